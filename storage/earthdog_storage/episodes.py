"""Logged episodes as frozen values."""

import functools
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earthdog_api import fields
from earthdog_api.episodes import Spec
from earthdog_api.images import apply_change
from earthdog_api.tables import Table
from earthdog_api.tasks import Domain, Task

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


@dataclass(frozen=True, eq=False)
class Episode(Summary):
    """T actions and rewards, between T+1 states and observations."""

    task: Task = field(repr=False)
    actions: NDArray[Any] = field(repr=False)
    rewards: NDArray[np.float64] = field(repr=False)
    states: Table = field(repr=False)

    @property
    def reported(self) -> Table:
        """The columns of `states` that the agent did not observe."""
        hidden = self.states.keys() - {observed.name for observed in self.task.observed}
        return {name: column for name, column in self.states.items() if name in hidden}

    @property
    def figures(self) -> dict[str, float]:
        """The episode in a few numbers, whatever its task."""
        figures = {"steps": self.steps, "return": self.total_reward}
        for name, column in self.reported.items():
            if fields.options(self.task.states_type.DESCRIPTOR.fields_by_name[name]).per_step:
                figures[f"total_{name}"] = float(column[1:].sum())
            else:
                figures[f"last_{name}"] = float(column[-1])
        return figures

    @functools.cached_property
    def observations(self) -> NDArray[np.float32]:
        """Decoded at first use, and equal bit for bit to what the agent saw."""
        if not self.task.image:
            return self.task.observation_vectors(self.states)
        counts = np.empty((self.steps + 1, *self.task.observation_shape), np.int16)
        image = np.zeros(counts.shape[2:], np.int16)
        for step, change in enumerate(self.states[self.task.observed[0].name]):
            apply_change(image, change)
            counts[step] = image
        return np.divide(counts, self.task.image.counts_per_unit, dtype=np.float32)
