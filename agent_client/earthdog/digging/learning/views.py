"""All that the learners know of a task. Each digging task supplies one `Views`."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earthdog.options.domains import Description, describe
from earthdog.playing.environments import Steps
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Episode


class Gains(NamedTuple):
    """What each of a batch of digs achieved."""

    rewards: NDArray[np.floating]
    """As the learners count them. They differ by about 1 between a good dig and an idle one."""
    removed_m3: NDArray[np.floating]
    cleared: NDArray[np.floating]
    """The share of the job that is now done."""


class Sight(ABC):
    """What has been seen of the episode in each slot."""

    @abstractmethod
    def start(self, slots: Slots, settings: bytes, observations: Observation) -> None: ...

    @abstractmethod
    def sketches(self, slots: Slots) -> Tensor: ...

    @abstractmethod
    def commands(self, slots: Slots, actions: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def gains(self, steps: Steps, overcut_cost: float) -> Gains:
        """Of digs that it has yet to `see`."""

    @abstractmethod
    def see(self, slots: Slots, commands: NDArray[Any], observations: Observation) -> Tensor:
        """Takes in a dig, and returns its evidence of the soil, whose first feature is 1."""


class Views(ABC):
    """A sketch is what the critic reads of an episode, at the scale of the 13 t machine: the
    paper's state s. An action is the numbers that a learner chooses, each from -1 to 1, and a
    command is the task's own action. Every tensor here has a row for each episode.
    """

    task: ClassVar[Task]
    spreads: ClassVar[tuple[float, ...]]
    """For each number of an action, how widely the search scatters it around a good one."""
    sketch_type: ClassVar[np.dtype[Any]]
    """A sketch's shape and type in the buffer. One of float16 is float32 everywhere else."""
    overview_features: ClassVar[int]
    arc_features: ClassVar[int]
    evidence_features: ClassVar[int]

    @abstractmethod
    def sight(self) -> Sight: ...

    @abstractmethod
    def overview(self, sketches: Tensor) -> Tensor:
        """What the critic is told of a state, whatever the action."""

    @abstractmethod
    def arc_view(self) -> nn.Module:
        """From sketches and actions (batch, n, numbers) to what it is told of each action."""

    @abstractmethod
    def proposals(self, sketches: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """The search's first round. Every sketch gets the same random numbers."""

    @abstractmethod
    def guesses(self, sketches: Tensor) -> Tensor:
        """One sensible action for each, from which an actor starts."""

    @abstractmethod
    def random_actions(self, sketches: Tensor, rng: np.random.Generator) -> NDArray[np.floating]:
        """For exploring."""

    @abstractmethod
    def actions(self, commands: NDArray[np.float32]) -> Tensor: ...

    @abstractmethod
    def logged_evidence(self, episode: Episode) -> Tensor:
        """Of each of an episode's steps."""

    @abstractmethod
    def logged_sketches(self, episode: Episode) -> Tensor:
        """Before each."""

    def are_digs(self, commands: NDArray[np.float32]) -> NDArray[np.bool_]:
        """False for a command that no action stands for, such as a move."""
        return np.ones(len(commands), np.bool_)

    @property
    def numbers(self) -> int:
        """How many an action has."""
        return len(self.spreads)

    @cached_property
    def soil(self) -> Description:
        return describe(self.task.id)

    @property
    def usual_z(self) -> Tensor:
        """The least and the greatest z that `random` draws."""
        return torch.tensor([[-1.0], [1.0]]).repeat(1, len(self.soil.parameters))
