"""A task as a network needs it: a vector for each agent, and actions from -1 to 1."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api import fields
from earthdog_api.actions import ActionLike
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation, part_shape
from earthdog_api.tasks import Task

IMAGE_SIDE = 24
"""An image is averaged down until neither side is longer than this."""


class Features:
    """Turns observations into a vector for each agent, and a network's outputs into actions.

    These suit any task, and a kit may bring its own. An agent sees all that is observed, and
    where there are several, its own rows of that again.
    """

    def __init__(self, task: Task, settings: bytes) -> None:
        self._task, self._agents = task, task.count_agents(settings)
        self.choices = task.actions.choices
        """How many actions there are to choose among, or 0 where an action is numbers."""
        self.numbers = 0 if self.choices else len(task.actions.fields)
        blank = {f.name: np.zeros((1, *part_shape(task, f, settings))) for f in task.observed}
        self.size: int = self._vectors(blank).shape[2]

    def of(self, observations: Observation) -> NDArray[np.float32]:
        """(slots, agents, size). Where a slot has fewer agents than another, its last are NaN."""
        if isinstance(observations, Mapping):
            vectors = self._vectors(observations)
        elif self._task.observes_numbers:
            vectors = np.asarray(observations, np.float32)[:, None].repeat(self._agents, axis=1)
        else:
            vectors = self._vectors({self._task.observed[0].name: observations})
        if vectors.shape[2] != self.size or np.isnan(vectors).any():
            raise UserError("these features need whole observations of one size: keep the settings")
        return vectors

    def actions(self, observations: Observation, chosen: NDArray[Any]) -> ActionLike:
        """From (slots, agents) choices, or (slots, agents, numbers), which are clipped to ±1."""
        if self.choices:
            return chosen[:, 0]
        actions = np.zeros(chosen.shape)
        for column, field in enumerate(self._task.actions.fields):
            low, high = fields.bounds(field)
            # So that a choice's first and last have as wide a share as its others.
            margin = 0.5 if field.enum_type else 0
            values = np.interp(chosen[..., column], (-1, 1), (low - margin, high + margin))
            actions[..., column] = values.clip(low, high)
        return actions if self._task.agents else actions[:, 0]

    def _vectors(self, observations: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        own, shared = [], []
        for field in self._task.observed:
            part = observations[field.name]
            part = _coarse(part) if fields.is_image(field) else part
            shared.append(part.reshape(len(part), 1, -1).repeat(self._agents, axis=1))
            if self._task.agents and fields.options(field).array.count == self._task.agents:
                own.append(part.reshape(len(part), self._agents, -1))
        return np.concatenate([*own, *shared], axis=2, dtype=np.float32)


def _coarse(images: NDArray[Any]) -> NDArray[Any]:
    """The mean of each square of pixels, with zeros beyond the edges."""
    side = math.ceil(max(images.shape[2:]) / IMAGE_SIDE)
    for axis in 2, 3:
        images = np.add.reduceat(images, np.arange(0, images.shape[axis], side), axis)
    return np.asarray(images / side**2)
