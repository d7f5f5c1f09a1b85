"""`--offline`: logged episodes in the place of a simulator."""

import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from earthdog.connection import Connection, Stream
from earthdog.kit import Guess
from earthdog.playing.rollout import Draws
from earthdog.replay import with_states
from earthdog_api import tables
from earthdog_api.actions import ActionLike, stack_actions
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.tables import Table
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Episode, Summary
from earthdog_storage.reader import Log, open_log
from earthdog_storage.resume import ResumePoint

S = TypeVar("S", bound=Summary)


class LoggedStream(Stream):
    """Serves the finished episodes of some runs in a shuffled order, over and over.

    The new run logs them as any others, so it says what it learned from, and resumes the same way.
    Only compact episodes need the server. A real machine's episode is served with a guess at its
    domain, which the new log does not keep, and as if a time limit had ended it.
    """

    def __init__(
        self,
        task: Task,
        slots: int,
        runs: Sequence[str],
        seed: int,
        server: str | Connection | None,
        guess: Guess | None = None,
    ) -> None:
        self.task, self.slots, self._server = task, slots, server
        logs = [open_log(Path(run)) for run in runs]
        for log in logs:
            if log.task is not task:
                raise UserError(f"{log.path} is a run of {log.task.id}: give runs of {task.id}")
        found: list[tuple[Log, int, str | None]] = []
        self._real: dict[str, Spec] = {}
        """By the labels that they are logged with."""
        for log, episode in ((run, each) for run in logs for each in run.summaries()):
            if episode.spec and episode.ran_to_end:
                found.append((log, episode.number, None))
            elif guess and episode.steps and not episode.spec:
                count, domain = len(self._real), guess(log, log.episode(episode.number))
                label = f"real-{count}"
                self._real[label] = Spec(count, domain, episode.settings, label, is_real=True)
                found.append((log, episode.number, label))
        if not found:
            raise UserError("those runs have no finished episode: `collect` makes some")
        shuffled = np.random.default_rng((Draws.TRAIN, seed)).permutation(len(found))
        self._episodes = [found[place] for place in shuffled]
        self.versions = found[0][0].versions()[0]
        self._coming = self._in_turns(itertools.count())
        self._playing: dict[int, Episode] = {}
        self._ages = np.zeros(slots, np.intp)

    def next_spec(self, slot: int) -> Spec | None:
        self._playing[slot] = next(self._coming)
        return self._playing[slot].spec

    def rewind(self, point: ResumePoint) -> None:
        held = (episode.number - point.first_episode for episode in point.open_episodes)
        self._coming = self._in_turns(itertools.chain(held, itertools.count(point.head.episodes)))
        for episode in point.open_episodes:
            self.next_spec(episode.slot)

    def respecified(self, logged: S) -> S:
        """An episode of the new run's log, with the spec that it was served with."""
        return logged if logged.spec else dataclasses.replace(logged, spec=self._real[logged.label])

    def close(self) -> None:
        self._coming.close()

    def next_actions(self, slots: Slots) -> ActionLike:
        return stack_actions([episode.actions[age] for episode, age in self._now(slots)])

    def begin_reset(self, slots: Slots, specs: Sequence[Spec]) -> Callable[[], Table]:
        self._ages[slots] = 0
        return lambda: _states(self._now(slots))

    def begin_step(self, slots: Slots, actions: Table) -> Callable[[], Outcomes]:
        self._ages[slots] += 1
        now = self._now(slots)
        return lambda: logged_outcomes(now)

    def _in_turns(self, turns: Iterable[int]) -> Generator[Episode, None, None]:
        places = (self._episodes[turn % len(self._episodes)] for turn in turns)
        yield from with_states(itertools.starmap(self._served, places), self._server)

    def _served(self, log: Log, number: int, label: str | None) -> Episode:
        episode = log.episode(number)
        if label is None:
            return episode
        return dataclasses.replace(episode, spec=self._real[label], outcome="truncated")

    def _now(self, slots: Slots) -> list[tuple[Episode, int]]:
        return [(self._playing[slot], int(self._ages[slot])) for slot in slots.tolist()]


def logged_outcomes(now: Sequence[tuple[Episode, int]]) -> Outcomes:
    """Of the step that brought each episode to its age."""
    return Outcomes(
        np.array([episode.rewards[age - 1] for episode, age in now]),
        np.array([episode.terminated and age == episode.steps for episode, age in now]),
        np.array([episode.truncated and age == episode.steps for episode, age in now]),
        _states(now),
    )


def _states(now: Sequence[tuple[Episode, int]]) -> Table:
    return tables.concatenate([tables.take(e.states, slice(age, age + 1)) for e, age in now])
