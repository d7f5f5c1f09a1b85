"""A batch of environments on a server, with everything that happens in them logged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.connection import Stream
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.images import apply_change
from earthdog_api.tables import Table
from earthdog_storage.writer import LogWriter


@dataclass(frozen=True)
class Steps:
    """One step in each of some slots."""

    slots: Slots
    actions: NDArray[Any]
    outcomes: Outcomes
    observations: NDArray[np.float32]
    """What was seen after the step: an episode's true last observation, where it ended."""


class Environments:
    """Turns a stream's messages into observations, and appends them to a log if there is one."""

    def __init__(self, stream: Stream, log: LogWriter | None = None) -> None:
        self.stream, self.log, self.task = stream, log, stream.task
        self.specs: dict[int, Spec] = {}
        """The spec of each slot's latest episode."""
        self.running = np.zeros(stream.slots, np.bool_)
        kind = np.int16 if self.task.image else np.float32
        self._seen: NDArray[Any] = np.zeros((stream.slots, *self.task.observation_shape), kind)

    def reset(self, slots: Slots, specs: Sequence[Spec]) -> Table:
        """Starts episodes, interrupting any that the slots hold. Returns the first states."""
        return self.begin_reset(slots, specs)()

    def step(self, slots: Slots, actions: ArrayLike) -> Steps:
        outcomes = self.begin_step(slots, actions)()
        taken = np.array(actions, np.int64 if self.task.choices else np.float32)
        return Steps(slots, taken, outcomes, self.observations(slots))

    def begin_reset(self, slots: Slots, specs: Sequence[Spec]) -> Callable[[], Table]:
        """Sends the request, and returns what finishes it, so that two can share a round trip."""
        receive = self.stream.begin_reset(slots, specs)

        def finish() -> Table:
            states = receive()
            self.interrupt(slots)
            if self.log:
                self.log.start_episodes(slots, specs, states)
            self._seen[slots] = 0
            self._see(slots, states)
            self.specs.update(zip(slots.tolist(), specs, strict=True))
            self.running[slots] = True
            return states

        return finish

    def begin_step(self, slots: Slots, actions: ArrayLike) -> Callable[[], Outcomes]:
        table = self.task.action_table(actions)
        if (count := len(next(iter(table.values())))) != len(slots):
            raise UserError(f"got {count} actions for {len(slots)} environments")
        receive = self.stream.begin_step(slots, table)

        def finish() -> Outcomes:
            outcomes = receive()
            if self.log:
                self.log.record_steps(slots, table, outcomes)
            self._see(slots, outcomes.states)
            self.running[slots] = ~outcomes.ended
            return outcomes

        return finish

    def interrupt(self, slots: Slots) -> None:
        """Gives up whichever of these slots' episodes have not ended."""
        if self.log:
            self.log.interrupt_episodes(slots[self.running[slots]])
        self.running[slots] = False

    def observations(self, slots: Slots | slice | int) -> NDArray[np.float32]:
        counts_per_unit = self.task.image.counts_per_unit if self.task.image else 1
        seen: NDArray[np.float32] = np.divide(self._seen[slots], counts_per_unit, dtype=np.float32)
        return seen

    def _see(self, slots: Slots, states: Table) -> None:
        if not self.task.image:
            self._seen[slots] = self.task.observation_vectors(states)
            return
        for slot, change in zip(slots.tolist(), states[self.task.observed[0].name], strict=True):
            apply_change(self._seen[slot, 0], change)
