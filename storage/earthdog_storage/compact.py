"""The log's compact form, in which an episode has hashes in the place of its states."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from earthdog_api import tables
from earthdog_api.tables import Table
from earthdog_storage.rows import digest


class StateHashes(NamedTuple):
    spans: Sequence[tuple[range, bytes]]
    """Some of an episode's states, of which 0 is the reset's, and their hash. They are in order."""
    versions: Sequence[Mapping[str, str]]
    """Those of each simulator that wrote to the episode's file."""

    def first_changed(self, states: Table) -> range | None:
        """The first span in which these states are not the logged ones."""
        for span, logged in self.spans:
            if hash_states(tables.take(states, slice(span.start, span.stop))) != logged:
                return span
        return None


def hash_states(states: Table) -> bytes:
    """Of the values, since protobuf does not promise that equal messages have equal bytes."""
    cells: list[bytes] = []
    for _, column in sorted(states.items()):
        cells += column.tolist() if column.dtype == object else [column.tobytes()]
    return digest(b"".join(cells))
