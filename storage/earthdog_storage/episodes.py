"""Logged episodes as frozen values."""

import functools
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earthdog_api import fields
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation, episode_observations
from earthdog_api.tables import Table
from earthdog_api.tasks import Domain, Task
from earthdog_storage.compact import StateHashes

Outcome = Literal["terminated", "truncated", "interrupted", "open"]
Purpose = Literal["train", "eval", "collect", "plan", "record"]


@dataclass(frozen=True, eq=False)
class Summary:
    """What can be told of an episode without reading its steps."""

    number: int
    slot: int
    purpose: str
    label: str
    """What the user called the domain."""
    spec: Spec | None = field(repr=False)
    """None for an episode from a real machine."""
    settings: bytes = field(repr=False)
    """The task's Settings message, serialised. A real machine's episode has them too."""
    outcome: Outcome
    steps: int
    total_reward: float

    @property
    def domain(self) -> Domain | None:
        return self.spec.domain if self.spec else None

    @property
    def terminated(self) -> bool:
        return self.outcome == "terminated"

    @property
    def truncated(self) -> bool:
        return self.outcome == "truncated"

    @property
    def ran_to_end(self) -> bool:
        """Whether it is neither open nor interrupted."""
        return self.terminated or self.truncated


@dataclass(frozen=True, eq=False)
class Episode(Summary):
    """T actions and rewards, between T+1 states and observations."""

    task: Task = field(repr=False)
    actions: NDArray[Any] = field(repr=False)
    rewards: NDArray[np.float64] = field(repr=False)
    kept: Table | StateHashes = field(repr=False)
    """What it has of its states."""

    @property
    def compact(self) -> bool:
        """Whether it has only hashes of its states, until `earthdog.with_states` restores them."""
        return isinstance(self.kept, StateHashes)

    @property
    def states(self) -> Table:
        if isinstance(self.kept, StateHashes):
            raise UserError(
                f"episode {self.number} was logged without its states: "
                "`earthdog.with_states(episodes)` simulates them again"
            )
        return self.kept

    @property
    def reported(self) -> Table:
        """The columns of `states` that the agent did not observe."""
        return self.task.reported(self.states)

    @property
    def figures(self) -> dict[str, float]:
        """The episode in a few numbers, whatever its task."""
        figures = {"steps": self.steps, "return": self.total_reward}
        for name, column in self.reported.items():
            if column.ndim > 1:
                continue
            if fields.options(self.task.states_type.DESCRIPTOR.fields_by_name[name]).per_step:
                figures[f"total_{name}"] = float(column[1:].sum())
            else:
                figures[f"last_{name}"] = float(column[-1])
        return figures

    @functools.cached_property
    def observations(self) -> Observation:
        """Decoded at first use, and equal bit for bit to what the agent saw."""
        return episode_observations(self.task, self.states)
