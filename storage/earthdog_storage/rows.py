"""Events as the rows of a log file: compressed, and chained by their hashes."""

import enum
import hashlib
import struct
import threading
from typing import NamedTuple

import zstandard

from earthdog_api.v1.events_pb2 import Event


class Kind(enum.IntEnum):
    """The fields of Event."""

    WRITER_OPENED = Event.WRITER_OPENED_FIELD_NUMBER
    BLOB_STORED = Event.BLOB_STORED_FIELD_NUMBER
    EPISODE_STARTED = Event.EPISODE_STARTED_FIELD_NUMBER
    STEPS_RECORDED = Event.STEPS_RECORDED_FIELD_NUMBER
    EPISODE_ENDED = Event.EPISODE_ENDED_FIELD_NUMBER
    METRICS_RECORDED = Event.METRICS_RECORDED_FIELD_NUMBER
    CHECKPOINT_SAVED = Event.CHECKPOINT_SAVED_FIELD_NUMBER
    RUN_RESUMED = Event.RUN_RESUMED_FIELD_NUMBER
    WRITER_CLOSED = Event.WRITER_CLOSED_FIELD_NUMBER


NO_EPISODE = -1
Entry = tuple[int, Event]
"""An event, after the number of its episode or NO_EPISODE."""


class Head(NamedTuple):
    """How far a file has come."""

    position: int = 0
    hash: bytes = b""
    episodes: int = 0

    @property
    def checksum(self) -> bytes:
        return digest(struct.pack("<2q", self.position, self.episodes) + self.hash)


class _Codec(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codec = _Codec()


class Row(NamedTuple):
    position: int
    kind: int
    episode: int
    previous: bytes
    hash: bytes
    payload: bytes

    @property
    def whole(self) -> bool:
        """Whether the row is as it was written."""
        try:
            return self.hash == _hash(*self[:4], self.payload)
        except (TypeError, struct.error):  # SQLite lets any column hold any type.
            return False

    def event(self) -> Event:
        return Event.FromString(_codec.decompress(self.payload))


def next_row(position: int, previous: bytes, episode: int, event: Event) -> Row:
    kind, payload = event.ListFields()[0][0].number, _codec.compress(event.SerializeToString())
    chained = _hash(position, kind, episode, previous, payload)
    return Row(position, kind, episode, previous, chained, payload)


def _hash(position: int, kind: int, episode: int, previous: bytes, payload: bytes) -> bytes:
    return digest(struct.pack("<3q", position, kind, episode) + previous + payload)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
