"""What a learner is. docs/learners.md describes it, beside samplers and estimators."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import gymnasium
import numpy as np
from numpy.typing import NDArray

from earthdog.features import Features
from earthdog.playing.environments import Steps
from earthdog_api.actions import ActionLike
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation
from earthdog_api.tasks import Task

State = dict[str, Any]
"""Arrays, tensors, numbers and text, in any nest of dicts, lists and tuples."""
WEIGHTS = "weights"
"""The key of that part of a learner's state which acting needs."""


@dataclass(frozen=True)
class Setup:
    """The first argument of a learner's class. Any others are its hyper-parameters."""

    task: Task
    training: bool
    """False in a test, where it should not explore, and is never asked to learn."""
    slots: int
    """Every slot's number is below this."""
    steps: int
    """How many steps training takes, over all the slots."""
    device: str
    rng: np.random.Generator
    """Checkpoints keep it, as they do the global generators of Python, numpy and torch."""
    features: Features
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]


@dataclass(frozen=True)
class Transitions(Steps):
    """The `actions` of some `slots`, from what was seen `before` to the `observations` after."""

    before: Observation
    rewards: NDArray[np.float64]
    """The task's, with any shaping that its kit adds."""

    @property
    def terminated(self) -> NDArray[np.bool_]:
        return self.outcomes.terminated

    @property
    def truncated(self) -> NDArray[np.bool_]:
        """By the time limit, so a learner should bootstrap."""
        return self.outcomes.truncated


@runtime_checkable
class Learner(Protocol):
    """The part of a method that acts and learns. It may also have any of these:

    - `begin(slots, seeds)`: episodes start in these slots.
    - `reveal(slots, specs)`: in training alone, their true domains and settings.
    - `errors(slots)`: how wrong it was in the episodes that have just ended there, for a sampler.
    - `values(domains, rng)`: how well it expects to do in each, for a sampler.
    - `recall(episodes)`: after `restore`, the run's episodes so far, to fill a replay buffer from.
    - `learns_offline = True`: it can learn from actions that it did not choose.
    """

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        """An action for each slot."""

    def learn(self, steps: Transitions) -> Mapping[str, float] | None:
        """Takes in what those actions led to. Returns any metrics for the log."""

    def state(self) -> State:
        """All that it needs to go on. A snapshot keeps only its "weights", if it has that key."""

    def restore(self, state: State) -> None:
        """Goes on from a state."""
