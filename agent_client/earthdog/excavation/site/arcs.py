"""An action as the bucket's path on a site, and back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import distance_transform_edt, label, map_coordinates

from earthdog.excavation.site.lattice import Floats
from earthdog.excavation.site.pose import Pose
from earthdog_api import workspace
from earthdog_api.workspace import ARC_HALF_LENGTH_M, ARC_MIDDLE, ARC_RISE_M, ARC_SPREAD, CELL_M

_HALF = round(ARC_HALF_LENGTH_M / CELL_M)
_ALONG = np.linspace(1, -1, 2 * _HALF + 1)
_ASIDE = sorted(np.arange(-12, 13) / 20, key=abs)
"""Shares of the bucket's width by which an arc may move to be on ground that has data."""


@dataclass(frozen=True, eq=False)
class Arc:
    """Where the middle of the cutting edge is to go, as easting, northing and height."""

    path: Floats
    """Points from the far end to the near end."""
    deepest: Floats
    """The point that is deepest in relation to the design."""

    @property
    def entry(self) -> Floats:
        return np.asarray(self.path[0])

    @property
    def exit(self) -> Floats:
        return np.asarray(self.path[-1])


class Workspace:
    """The design ahead of a machine, in metres above its tracks, as its policy works to it."""

    def __init__(self, pose: Pose, design_m: Floats) -> None:
        self.pose, self.drawn_m = pose, design_m
        self.design_m: Floats = np.maximum(design_m, pose.reach_m()[0])
        """Raised to the lowest that the teeth go, so that soil beyond them draws no digs."""
        self.known = np.isfinite(self.design_m)
        self.workable = self.known & workspace.SECTOR
        self._followed_m = _filled(self.design_m, self.known)

    def volume_m3(self, excess_m: NDArray[np.floating]) -> float:
        return float(excess_m.clip(0).sum(dtype=np.float64)) * (self.pose.scale * CELL_M) ** 2

    def arc(self, action: ArrayLike, excess_m: NDArray[np.floating]) -> Arc:
        """The arc as commanded. In hard soil the bucket rides above it."""
        swing, radius, depth = ARC_MIDDLE + np.asarray(action, np.float64) * ARC_SPREAD
        along, scale = radius + ARC_HALF_LENGTH_M * _ALONG, self.pose.scale
        level_m = self._level_m(swing, radius, excess_m) - scale * depth
        heights_m = self._design_line_m(swing, along) + level_m + scale * ARC_RISE_M * _ALONG**2

        # It stops at the sector's edge, as the simulated cut does, and keeps off missing data.
        inside = np.abs(along - ARC_MIDDLE[1]) < ARC_SPREAD[1] + 1.01 * CELL_M
        allowed = self._read(self.known, swing, along, _ASIDE, order=0).T * inside
        line = int(allowed.any(axis=1).argmax())
        runs = label(allowed[line])[0]
        deepest = int(np.argmin(np.abs(_ALONG) + 2 * (runs == 0)))
        aside_m = _ASIDE[line] * self.pose.figures.bucket_width_m
        plan_m = (scale * along + 1j * aside_m) * np.exp(1j * swing)
        path = self.pose.to_site(np.column_stack([plan_m.real, plan_m.imag, heights_m]))
        return Arc(path[runs == runs[deepest]] if runs.any() else path[[deepest]], path[deepest])

    def action(self, deepest: ArrayLike, excess_m: NDArray[np.floating]) -> NDArray[np.float32]:
        """The action whose arc is deepest nearest to a point."""
        x_m, y_m, height_m = self.pose.to_machine(deepest)
        swing, radius = np.arctan2(y_m, x_m), np.hypot(x_m, y_m) / self.pose.scale
        top_m = self._design_line_m(swing, radius)[0] + self._level_m(swing, radius, excess_m)
        arc = np.array([swing, radius, (top_m - height_m) / self.pose.scale])
        return np.asarray(((arc - ARC_MIDDLE) / ARC_SPREAD).clip(-1, 1), np.float32)

    def _level_m(self, swing: float, radius: float, excess_m: NDArray[np.floating]) -> float:
        unread = np.isnan(excess_m) & self.workable
        excess_m = np.where(unread, _filled(excess_m, self.workable & ~unread), excess_m)
        shares = workspace.BUCKET_ACROSS
        return float(self._read(np.nan_to_num(excess_m), swing, radius, shares).mean())

    def _design_line_m(self, swing: float, radii: ArrayLike) -> Floats:
        shares = -workspace.BUCKET_GAUSS, workspace.BUCKET_GAUSS
        return np.asarray(self._read(self._followed_m, swing, radii, shares).mean(axis=1))

    def _read(
        self,
        image: NDArray[np.generic],
        swing: float,
        radii: ArrayLike,
        shares: ArrayLike,
        order: Literal[0, 1] = 1,
    ) -> Floats:
        """An image at some radii (rows), and at shares of the bucket's width (columns)."""
        across = np.atleast_1d(shares) * self.pose.figures.bucket_width_m / self.pose.scale
        spots = (np.reshape(radii, (-1, 1)) + 1j * across) * np.exp(1j * swing) / CELL_M
        cells = np.array([workspace.AXIS_ROW - spots.real, workspace.AXIS_COLUMN - spots.imag])
        return np.asarray(map_coordinates(image.astype(float), cells, order=order, mode="nearest"))


def _filled(image: NDArray[np.floating], known: NDArray[np.bool_]) -> Floats:
    """Each pixel that is not known takes the nearest that is."""
    if known.all():
        return np.asarray(image, np.float64)
    nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
    return np.asarray(image[tuple(nearest)], np.float64)
