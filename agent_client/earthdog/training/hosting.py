"""Training ppo or a user's learner, and playing what it has learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.kit import TakenStep, TrainingOrder, Weights
from earthdog.options.config import resolve_config
from earthdog.options.stored import stored_options
from earthdog.playing import spaces
from earthdog.playing.environments import Steps
from earthdog.playing.generators import OwnDraws, as_generator, global_generators
from earthdog.playing.rollout import Draws
from earthdog.policy import BatchPolicy
from earthdog.training.course import StepCourse, Trained
from earthdog.training.learner import Learner, Setup, State
from earthdog.training.learners import LearnerConfig, users_learner
from earthdog.training.loop import load_snapshot
from earthdog.training.networks import find_device, one_thread
from earthdog.training.ppo import Ppo
from earthdog.training.run import TrainingRun
from earthdog.training.samplers import UniformSampler, as_sampler
from earthdog.training.snapshots import load_weights
from earthdog_api.actions import ActionLike
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation

MOST_SLOTS = 1024
"""In a test."""
_LEARNERS_OWN, _GLOBAL = 4, 5
"""Among the streams of training's random draws."""


def train(order: TrainingOrder[LearnerConfig]) -> Trained:
    config = order.config
    with one_thread(), _own_draws(config, config.device).in_use():
        setup = _setup(config, config.encode(), config.device, training=True)
        return _Course(order, _build(config, setup), setup.rng).train()


class _Course(StepCourse):
    """It adds the kit's shaping, and keeps every generator that the learner may draw from."""

    def __init__(
        self, order: TrainingOrder[LearnerConfig], learner: Learner, rng: np.random.Generator
    ) -> None:
        usual = as_sampler(order.objects.get("sampler", UniformSampler()))
        super().__init__(order, learner, order.config.sampler_for(usual))
        self._shaping, weight = order.config.kit.learning.shaping, order.config.shaping
        self.episode_steps = order.config.episode_steps
        self._weight = 1 if weight is None else weight
        self._generators = [*filter(None, [as_generator(rng.bit_generator)]), *global_generators()]

    def rewards(self, before: Observation, steps: Steps) -> NDArray[np.float64]:
        progress = self.done / self.total
        step = TakenStep(before, steps.observations, steps.outcomes, progress, self.config)
        added = self._weight * self._shaping(step) if self._shaping else 0
        return steps.outcomes.rewards + added

    def state(self) -> State:
        return super().state() | {"random": [each.get_state() for each in self._generators]}

    def restore(self, state: State, run: TrainingRun) -> None:
        super().restore(state, run)
        # A GPU's come last, and there may be more or fewer of those now.
        for generator, stored in zip(self._generators, state["random"], strict=False):
            generator.set_state(stored)


class LearnedPolicy(BatchPolicy):
    """A learner with a snapshot's weights. It is made once the settings are known."""

    learner: Learner

    def __init__(self, kind: type[LearnerConfig], weights: Weights) -> None:
        self._config, self._weights = resolve_config(kind, stored_options(weights.run)), weights
        self._hash = load_weights(kind.kit.task, weights.run, weights.snapshot).digest()

    def __repr__(self) -> str:
        """Its fingerprint is made of this."""
        return f"<{self._config.method} with weights {self._hash}>"

    def prepare(self, settings: bytes) -> None:
        config, (run, device, _, snapshot) = self._config, self._weights
        self._draws = _own_draws(config, device)
        with self._draws.in_use():
            self.learner = _build(config, _setup(config, settings, device, training=False))
        load_snapshot(self.learner, config.kit.task, run, snapshot)
        self.reset()

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        if begin := getattr(self.learner, "begin", None):
            with self._draws.in_use():
                begin(slots, seeds)

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        with one_thread(), self._draws.in_use():
            return self.learner.act_batch(slots, observations)


def _own_draws(config: LearnerConfig, device: str) -> OwnDraws:
    find_device(device)  # A GPU has no generator until it is first used.
    return OwnDraws(global_generators(), (Draws.TRAIN, _GLOBAL, config.seed))


def _setup(config: LearnerConfig, settings: bytes, device: str, training: bool) -> Setup:
    task = config.kit.task
    return Setup(
        task,
        training,
        slots=config.num_envs if training else MOST_SLOTS,
        steps=config.steps,
        device=str(find_device(device)),
        rng=np.random.default_rng((Draws.TRAIN, _LEARNERS_OWN, config.seed)),
        features=config.kit.learning.features(task, settings),
        observation_space=spaces.observation_space(task, settings),
        action_space=spaces.action_space(task, settings, flat=True),
    )


def _build(config: LearnerConfig, setup: Setup) -> Learner:
    kind: Any = users_learner(config.method) or Ppo
    learner: Learner = kind(
        setup, **{name: getattr(config, name) for name in config.hyperparameters}
    )
    return learner
