"""Turns what happens in a batch of slots into the events of each episode."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earthdog_api import tables
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.tables import Table
from earthdog_api.tasks import Task
from earthdog_api.v1 import events_pb2 as pb
from earthdog_storage.compact import hash_states
from earthdog_storage.rows import NO_EPISODE, Entry


class Encoder:
    """Is told of starts, steps and interruptions in order, and gives their events at `drain`."""

    def __init__(self, task: Task, purpose: str, compact: bool) -> None:
        self._task, self._purpose, self._compact = task, purpose, compact
        self.episodes = 0
        self._entries: list[Entry] = []
        self._stored = {b""}
        self._in_slot: NDArray[np.int64] = np.zeros(0, np.int64)
        self._rewards: dict[int, list[float]] = {}
        """Those so far, of each open episode."""
        self._hashed: set[int] = set()
        """The open episodes that are compact."""
        self._steps: list[tuple[NDArray[np.int64], Table, Outcomes]] = []
        self._interrupted: list[int] = []

    def add(self, event: pb.Event) -> None:
        self._entries.append((NO_EPISODE, event))

    def adopt(self, slot: int, number: int, rewards: list[float], compact: bool) -> None:
        """Takes an episode as the one that is open in a slot."""
        if slot >= len(self._in_slot):
            self._in_slot = np.pad(self._in_slot, (0, slot + 1), constant_values=NO_EPISODE)
        self._interrupted.append(int(self._in_slot[slot]))
        self._in_slot[slot], self._rewards[number] = number, rewards
        if compact:
            self._hashed.add(number)

    def start(self, slots: Slots, specs: Sequence[Spec], states: Table) -> None:
        for row, (slot, spec) in enumerate(zip(slots.tolist(), specs, strict=True)):
            if spec.settings not in self._stored:
                self._stored.add(spec.settings)
                self.add(pb.Event(blob_stored=pb.BlobStored(data=spec.settings)))
            first = tables.take(states, slice(row, row + 1))
            # Nothing could restore the states of a real machine.
            compact = self._compact and not spec.is_real
            started = pb.EpisodeStarted(
                spec=spec.to_proto(self._task),
                purpose=self._purpose,
                slot=slot,
                label=spec.label,
                states=None if compact else tables.pack_table(self._task.states_type, first),
                states_hash=hash_states(first) if compact else b"",
            )
            self._entries.append((self.episodes, pb.Event(episode_started=started)))
            self.adopt(slot, self.episodes, [], compact)
            self.episodes += 1

    def step(self, slots: Slots, actions: Table, outcomes: Outcomes) -> None:
        self._steps.append((self._in_slot[slots], actions, outcomes))

    def interrupt(self, slots: Slots | slice) -> None:
        self._interrupted += self._in_slot[slots].tolist()

    def drain(self) -> list[Entry]:
        if self._steps:
            self._encode_steps()
        for number in self._interrupted:
            if number in self._rewards:
                self._end(number, pb.ENDING_INTERRUPTED)
        entries, self._entries, self._steps, self._interrupted = self._entries, [], [], []
        return entries

    def _encode_steps(self) -> None:
        """Sorts the batches' rows by episode, and makes one event of each episode's."""
        batches, action_tables, results = zip(*self._steps, strict=True)
        numbers = np.concatenate(batches)
        order = np.argsort(numbers, kind="stable")
        actions = tables.take(tables.concatenate(action_tables), order)
        outcomes = Outcomes.concatenate(results).take(order)
        episodes, firsts = np.unique(numbers[order], return_index=True)
        spans = itertools.starmap(slice, itertools.pairwise([*firsts.tolist(), len(order)]))
        for number, rows in zip(episodes.tolist(), spans, strict=True):
            rewards, own = self._rewards[number], outcomes.take(rows)
            compact = number in self._hashed
            steps = pb.StepsRecorded(
                first_step=len(rewards),
                actions=tables.pack_table(self._task.actions_type, tables.take(actions, rows)),
                outcomes=own.to_proto(self._task, with_states=not compact),
                states_hash=hash_states(own.states) if compact else b"",
            )
            self._entries.append((number, pb.Event(steps_recorded=steps)))
            rewards += own.rewards.tolist()
            if own.terminated[-1]:
                self._end(number, pb.ENDING_TERMINATED)
            elif own.truncated[-1]:
                self._end(number, pb.ENDING_TRUNCATED)

    def _end(self, number: int, ending: "pb.Ending.ValueType") -> None:
        rewards = self._rewards.pop(number)
        self._hashed.discard(number)
        ended = pb.EpisodeEnded(ending=ending, steps=len(rewards), total_reward=math.fsum(rewards))
        self._entries.append((number, pb.Event(episode_ended=ended)))
