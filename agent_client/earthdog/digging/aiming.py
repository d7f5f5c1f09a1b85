"""What ppo, or a user's learner, sees and chooses where it digs: the ground around the most soil.

A small network that is shown the whole image spends its training on learning to point at the soil.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from earthdog.features import Features
from earthdog_api.observations import Observation

Floats = NDArray[np.floating]

LEAST_M, FULL_M = 0.05, 0.5
"""Thinner soil draws no aim, and thicker soil no more than this does."""
BUCKET = 7
"""About a bucket's width, in points of the fan."""
ACROSS, ALONG = np.arange(-6, 7, 2)[:, None], np.arange(-15, 16, 3)
"""The points of the fan that are shown, from the aim."""


class Fan(NamedTuple):
    """Points about a cell apart, by swing and then radius, that span the actions from -1 to 1."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


class AimedFeatures(Features):
    """The aim is the place with the most soil within a bucket's width.

    The first two numbers of an action are a swing and a radius from there.
    """

    def __init__(self, fan: Fan, numbers: int, felt: int = 0) -> None:
        """`felt` counts the features that a task adds."""
        self._fan, self.numbers, self.choices = fan, numbers, 0
        self.size = ACROSS.size * ALONG.size + 3 + felt

    @abstractmethod
    def above_design_m(self, observations: Observation) -> Floats:
        """(slots, rows, columns)."""

    def of(self, observations: Observation) -> NDArray[np.float32]:
        heights_m, aims = self._aim(observations)
        swings, radii = aims.T[..., None, None]
        around = np.pad(heights_m, ((0, 0), (ACROSS.max(),) * 2, (ALONG.max(),) * 2))[
            np.arange(len(aims))[:, None, None],
            swings + ACROSS + ACROSS.max(),
            radii + ALONG + ALONG.max(),
        ]
        parts = [
            np.tanh(around.reshape(len(aims), -1) / FULL_M),
            self._as_actions(aims),
            np.sqrt(heights_m.clip(0).mean(axis=(1, 2)))[:, None],
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)[:, None]

    def placed(self, observations: Observation, chosen: Floats) -> Floats:
        """The chosen numbers, with the swing and the radius as the task counts them."""
        numbers = chosen[:, 0].clip(-1, 1)
        places = self._aim(observations)[1] + numbers[:, :2] * (ACROSS.max(), ALONG.max())
        return np.column_stack([self._as_actions(places).clip(-1, 1), numbers[:, 2:]])

    def _aim(self, observations: Observation) -> tuple[Floats, NDArray[np.intp]]:
        """The heights on the fan, and each slot's point of it."""
        heights_m = self.above_design_m(observations)[:, self._fan.rows, self._fan.columns]
        soil = (heights_m > LEAST_M) * (heights_m.clip(max=FULL_M) + heights_m / 100)
        near = uniform_filter(soil, BUCKET, mode="constant", axes=(1, 2))
        best = near.reshape(len(near), -1).argmax(axis=1)
        return heights_m, np.column_stack(np.unravel_index(best, near.shape[1:]))

    def _as_actions(self, places: NDArray[np.number]) -> Floats:
        return np.asarray(2 * places / np.subtract(self._fan.rows.shape, 1) - 1)
