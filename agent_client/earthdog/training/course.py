"""The course of a run that is counted in steps, and whose episodes a sampler chooses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from earthdog.kit import TrainingOrder
from earthdog.options.config import resolve_config
from earthdog.options.domains import DomainRange, resolve_domain
from earthdog.options.stored import is_learners, stored_options
from earthdog.output.progress import console
from earthdog.playing.environments import Steps
from earthdog.playing.rollout import Draws
from earthdog.training.curriculum import Curriculum
from earthdog.training.learner import Learner, State, Transitions
from earthdog.training.learners import LearnerConfig
from earthdog.training.loop import Course, Note, check_state, fit, load_snapshot
from earthdog.training.offline import LoggedStream
from earthdog.training.options import RunOptions
from earthdog.training.run import LATEST, TrainingRun, open_training
from earthdog.training.samplers import (
    AdversarialSampler,
    Finished,
    LevelReplay,
    Sampler,
    UniformSampler,
)
from earthdog.training.snapshots import SNAPSHOTS
from earthdog_api.episodes import Slots, Spec
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode

RECENT_EPISODES = 20
NOTES = 200
"""About how often a run records its metrics."""
_EPISODES = 2
"""Among the streams of training's random draws."""


class Trained(TypedDict):
    method: str
    steps: int
    episodes: int


class _Choice(NamedTuple):
    """A checkpoint keeps it, since a run from release 0.1.0 has its files' values nowhere else."""

    domains: list[DomainRange]
    settings: bytes
    varied: bool


class StepCourse(Course):
    """Every draw is keyed by the seed and the count of steps, and the log has the episodes."""

    done: int
    total: int
    episode_steps: int | None = None
    """After which an episode is given up."""

    def __init__(self, order: TrainingOrder[Any], learner: Learner, sampler: Sampler) -> None:
        """It refuses whatever it can before the run is made, so a mistake leaves no folder."""
        self.config: RunOptions = order.config
        self._order, self._learner = order, learner
        self._curriculum = Curriculum(order.task, sampler)
        self.done, self.total, self.started = 0, self.config.steps, 0
        self.steps_per_note = max(self.total // NOTES, 1)
        self.finished = self._curriculum.finished
        self._playing: dict[int, tuple[Spec, list[float]]] = {}
        self._metrics: dict[str, float] = {}
        self._logs = self._open_logs()
        if isinstance(sampler, LevelReplay) and not hasattr(learner, "errors"):
            raise UserError("level replay needs the learner's errors(slots): add that method to it")
        if not order.resume and self._choice.varied:
            self.config.draw_settings(np.random.default_rng(0))
        if self.config.init and not (order.resume and (order.out / LATEST).exists()):
            self._start_from(self.config.init)
        check_state(learner)

    def train(self) -> Trained:
        slots, compact = self.config.num_envs, self.config.compact_log
        with open_training(self._order, slots, logs=self._logs, compact=compact) as run:
            going_on = ", from its checkpoint" if run.restored else ""
            console.print(f"training {self.config.method} for {self.total:,} steps{going_on}")
            fit(self._learner, self, run)
        return {"method": self.config.method, "steps": self.done, "episodes": self.started}

    def next_spec(self, slot: int) -> Spec | None:
        if self.done + slot >= self.total:
            return None
        if spec := self._logs.next_spec(slot) if self._logs else self._sampled(slot):
            self._playing[slot] = spec, []
            self.started += 1
        return spec

    def limited(self, steps: Steps) -> Steps:
        if not self.episode_steps:
            return steps
        ages = np.array([len(self._playing[slot][1]) + 1 for slot in steps.slots.tolist()])
        is_over = (ages >= self.episode_steps) & ~steps.outcomes.terminated
        outcomes = replace(steps.outcomes, truncated=steps.outcomes.truncated | is_over)
        return replace(steps, outcomes=outcomes)

    def see(self, steps: Transitions, metrics: Mapping[str, float]) -> Note | None:
        before, outcomes = self.done, steps.outcomes
        self.done += len(steps.slots)
        self._metrics |= {name: float(value) for name, value in metrics.items()}
        for slot, reward in zip(steps.slots.tolist(), outcomes.rewards.tolist(), strict=True):
            self._playing[slot][1].append(reward)
        if len(ended := steps.slots[outcomes.ended]):
            for slot, error in zip(ended.tolist(), self._errors(ended), strict=True):
                spec, rewards = self._playing[slot]
                self.finish(Finished(spec, len(rewards), math.fsum(rewards), error))
        if not self.finished or self.done // self.steps_per_note == before // self.steps_per_note:
            return None
        figures = self.figures(self.finished[-RECENT_EPISODES:])
        name, value = next(iter(figures.items()))
        return Note(self.done, figures | self._metrics, f"{name} {value:.2f}")

    def finish(self, episode: Finished) -> None:
        self.finished.append(episode)

    def figures(self, recent: Sequence[Any]) -> dict[str, float]:
        """Metrics of the latest episodes, the chief one first."""
        total_reward, steps = np.mean([(e.total_reward, e.steps) for e in recent], axis=0)
        return {"return": total_reward, "episode_steps": steps}

    def spent(self) -> Slots:
        return np.arange(min(self.total - self.done, self.config.num_envs), self.config.num_envs)

    def snapshots_since(self, before: float) -> range:
        due = (SNAPSHOTS * int(steps) // self.total + 1 for steps in (before, self.done))
        return range(*due)

    def state(self) -> State:
        domains, settings, varied = self._choice
        named = [[domain.name, domain.ranges] for domain in domains]
        errors = np.array([episode.error for episode in self.finished])
        return {
            "curriculum": {"domains": named, "settings": settings.hex(), "varied": varied},
            **({} if np.isnan(errors).all() else {"errors": errors}),
            "memory": self._curriculum.memory,
            "metrics": self._metrics,
        }

    def restore(self, state: State, run: TrainingRun) -> None:
        stored, task = state["curriculum"], self._order.task
        domains = [DomainRange(name, task, ranges) for name, ranges in stored["domains"]]
        self._choice = _Choice(domains, bytes.fromhex(stored["settings"]), stored["varied"])
        self._curriculum.memory, self._metrics = state.get("memory", {}), state.get("metrics", {})
        ages, ended = [0] * self.config.num_envs, {}
        for episode in run.summaries():
            assert episode.spec
            self.started += 1
            ages[episode.slot] += episode.steps
            if episode.ran_to_end or episode.steps == self.episode_steps:
                figures = episode.spec, episode.steps, episode.total_reward
                ended[ages[episode.slot], episode.slot] = figures
            elif isinstance(episode, Episode):
                self._playing[episode.slot] = episode.spec, episode.rewards.tolist()
        self.done = sum(ages)
        errors = state.get("errors", np.full(len(ended), np.nan)).tolist()
        for moment, error in zip(sorted(ended), errors, strict=True):
            self.finish(Finished(*ended[moment], error))

    @cached_property
    def _choice(self) -> _Choice:
        domains = [resolve_domain(self._order.task, each) for each in self.config.domain]
        return _Choice(domains, self.config.encode(), self.config.varied)

    def _start_from(self, run: Path) -> None:
        """A task's own methods share one form of weights, which no `Learner`'s have."""
        if is_learners(run) and not isinstance(self.config, LearnerConfig):
            raise UserError(
                f"the weights of {run} do not fit {self.config.method}: "
                f"use its own method, {stored_options(run)['method']}"
            )
        load_snapshot(self._learner, self._order.task, run)

    def _open_logs(self) -> LoggedStream | None:
        config = self.config
        if not config.offline:
            return None
        if not getattr(self._learner, "learns_offline", False):
            raise UserError(f"{config.method} learns only from its own actions: leave offline out")
        task, server = self._order.task, self._order.server
        return LoggedStream(
            task, config.num_envs, config.offline, config.seed, server, self._order.guess_domain
        )

    def _sampled(self, slot: int) -> Spec:
        rng = np.random.default_rng((Draws.TRAIN, _EPISODES, self.done, slot, self.config.seed))
        domains = self._choice.domains[rng.integers(len(self._choice.domains))]
        own = getattr(self._learner, "values", None)
        values = partial(own, rng=rng) if callable(own) else None
        encode = partial(self._encode, rng)
        return self._curriculum.choose(self.done, self.total, domains, rng, encode, values)

    def _encode(self, rng: np.random.Generator, changes: Mapping[str, Any]) -> bytes:
        if not changes:
            return self.config.draw_settings(rng) if self._choice.varied else self._choice.settings
        kind = self._order.settings
        usual = self.config.model_dump(include=set(kind.model_fields))
        return resolve_config(kind, usual, changes).encode()

    def _errors(self, slots: Slots) -> list[float]:
        """Two of our samplers never look, and so spare the learner the work."""
        errors = getattr(self._learner, "errors", None)
        if not errors or type(self._curriculum.sampler) in (UniformSampler, AdversarialSampler):
            return [math.nan] * len(slots)
        found = np.asarray(errors(slots), np.float64)
        if found.shape != slots.shape or not np.isfinite(found).all():
            raise UserError(f"the learner's errors() gave {found}: return a number for each slot")
        return list(found.tolist())
