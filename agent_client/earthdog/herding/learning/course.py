"""Which episodes the dogs play, each on its own simulated clock."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from earthdog.herding.config import TrainConfig
from earthdog.herding.learning.dogs import Learners
from earthdog.kit import TrainingOrder
from earthdog.options.config import resolve_config
from earthdog.options.domains import DomainRange, resolve_domain
from earthdog.playing.rollout import Draws, draw_spec
from earthdog.training.curriculum import Curriculum
from earthdog.training.learner import State, Transitions
from earthdog.training.loop import Course, Note
from earthdog.training.offline import LoggedStream
from earthdog.training.run import TrainingRun
from earthdog.training.samplers import Finished, Sampler, UniformSampler, as_sampler
from earthdog_api.episodes import Slots, Spec

METRICS_EVERY = 500
"""Options of each dog: about ten simulated minutes."""


class DogCourse(Course):
    """Each dog has so many simulated hours, and its domains take turns."""

    def __init__(self, order: TrainingOrder[TrainConfig], learners: Learners) -> None:
        config, self._clock_s = order.config, learners.clock_s
        self._seed, self.done, self.total = config.seed, 0.0, config.sim_hours * 3600
        self._domains = [resolve_domain(order.task, domain) for domain in config.domain]
        self._episodes = np.zeros(config.trials, np.int64)
        self._tally = {"steps": 0.0, "captures": 0.0, "seconds": 0.0}
        """Steps of the batch so far, and what all the dogs have done since the last metrics."""
        self.logs: LoggedStream | None = None
        if config.offline:
            runs, seed = config.offline, config.seed
            self.logs = LoggedStream(order.task, config.trials, runs, seed, order.server)

    def next_spec(self, slot: int) -> Spec | None:
        if self._clock_s[slot] >= self.total:
            return None
        number = int(self._episodes[slot])
        self._episodes[slot] += 1
        if self.logs:
            return self.logs.next_spec(slot)
        domain = self._domains[number % len(self._domains)]
        return self.draw(slot, domain, (Draws.TRAIN, slot, number, self._seed))

    def draw(self, slot: int, domain: DomainRange, key: tuple[int, ...]) -> Spec:
        return draw_spec(domain, b"", *key)

    def see(self, steps: Transitions, metrics: Mapping[str, float]) -> Note | None:
        tally = self._tally
        tally["steps"] += 1
        tally["captures"] += float(steps.rewards.sum())
        tally["seconds"] += float(steps.outcomes.states["duration_s"].sum())
        if tally["steps"] % METRICS_EVERY:
            return None
        rate, self.done = 3600 * tally["captures"] / tally["seconds"], float(self._clock_s.mean())
        tally["captures"] = tally["seconds"] = 0.0
        figures = {"sim_hours": self.done / 3600, "captures_per_hour": rate}
        return Note(int(tally["steps"]), figures, f"{rate:.0f} captures an hour")

    def spent(self) -> Slots:
        return np.flatnonzero(self._clock_s >= self.total)

    def state(self) -> State:
        return {"episodes": self._episodes, "tally": self._tally}

    def restore(self, state: State, run: TrainingRun) -> None:
        self._episodes, self._tally = state["episodes"], state["tally"]


class SampledCourse(DogCourse):
    """Each dog has a curriculum of its own, so that trials stay independent."""

    def __init__(
        self, order: TrainingOrder[TrainConfig], learners: Learners, sampler: Sampler
    ) -> None:
        super().__init__(order, learners)
        self._learners, self._settings, trials = learners, order.settings, order.config.trials
        # Nearly every episode ends in a capture, so its length says how well it went.
        self._curricula = [
            Curriculum(order.task, sampler, lambda episode: -episode.steps) for _ in range(trials)
        ]
        self._specs: dict[int, Spec] = {}
        self._ages, self._error_sums = np.zeros(trials, np.int64), np.zeros(trials)

    def draw(self, slot: int, domain: DomainRange, key: tuple[int, ...]) -> Spec:
        about = int(self._clock_s[slot]), round(self.total), domain, np.random.default_rng(key)
        self._specs[slot] = self._curricula[slot].choose(*about, self._encode)
        self._ages[slot] = self._error_sums[slot] = 0
        return self._specs[slot]

    def see(self, steps: Transitions, metrics: Mapping[str, float]) -> Note | None:
        self._ages[steps.slots] += 1
        self._error_sums[steps.slots] += self._learners.last_errors
        for row in np.flatnonzero(steps.outcomes.ended):
            slot, reward = int(steps.slots[row]), float(steps.rewards[row])
            age = int(self._ages[slot])
            episode = Finished(self._specs[slot], age, reward, float(self._error_sums[slot] / age))
            self._curricula[slot].finished.append(episode)
        return super().see(steps, metrics)

    def state(self) -> State:
        return super().state() | {
            "error_sums": self._error_sums,
            "errors": [np.array([e.error for e in each.finished]) for each in self._curricula],
            "memories": [each.memory for each in self._curricula],
        }

    def restore(self, state: State, run: TrainingRun) -> None:
        super().restore(state, run)
        self._error_sums = state["error_sums"]
        for curriculum, memory in zip(self._curricula, state["memories"], strict=True):
            curriculum.memory = memory
        for episode in run.summaries():
            assert episode.spec
            slot, finished = episode.slot, self._curricula[episode.slot].finished
            self._specs[slot], self._ages[slot] = episode.spec, episode.steps
            if episode.ran_to_end:
                error = float(state["errors"][slot][len(finished)])
                finished.append(Finished(episode.spec, episode.steps, episode.total_reward, error))

    def _encode(self, changes: Mapping[str, Any]) -> bytes:
        return resolve_config(self._settings, changes).encode()


def course_for(order: TrainingOrder[TrainConfig], learners: Learners) -> DogCourse:
    usual = as_sampler(order.objects.get("sampler", UniformSampler()))
    if type(sampler := order.config.sampler_for(usual)) is UniformSampler:
        return DogCourse(order, learners)
    return SampledCourse(order, learners, sampler)
