"""An action as the bucket's path on a site, and back."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import (
    binary_opening,
    distance_transform_edt,
    label,
    map_coordinates,
    maximum_filter,
)

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.pose import Pose
from earthdog.excavation.guidance.placing import reach_m
from earthdog.survey.lattice import Floats
from earthdog_api.errors import UserError
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import (
    ARC_HALF_LENGTH_M,
    BUCKET_GAUSS,
    actions_for,
    arcs_for,
    rise_m,
)
from earthdog_api.excavation.sector import CELL_M

_HALF = round(ARC_HALF_LENGTH_M / CELL_M)
_ALONG = np.linspace(1, -1, 2 * _HALF + 1)
_ACROSS = (np.arange(36) + 0.5) / 36 - 0.5
"""Shares of the bucket's width, close enough together that no wall hides between two."""
_ASIDE = sorted(np.arange(-12, 13) / 20, key=abs)
"""Shares of the bucket's width by which an arc may move to be on ground that has data."""


class Workspace:
    """The design ahead of a machine, in metres above its tracks, as its policy works to it."""

    def __init__(self, pose: Pose, design_m: Floats) -> None:
        self.pose, self.drawn_m = pose, design_m
        self.design_m: Floats = np.maximum(design_m, reach_m(pose)[0])
        """Raised to the lowest that the teeth go, so that soil beyond them draws no digs."""
        self.known = np.isfinite(self.design_m)
        self.workable = self.known & sector.SECTOR
        self._followed_m = self.design_m[_nearest(self.known)]

    def arc(self, action: ArrayLike, excess_m: NDArray[np.floating]) -> Arc:
        """The arc as commanded. In hard soil the bucket rides above it.

        The simulator takes the ground beyond its sector to be at the design, and lets an arc run
        into a bank or down a step in the design. This one is never deeper than the action says.
        """
        swing, radius, depth = arcs_for(action)
        along, scale = radius + ARC_HALF_LENGTH_M * _ALONG, self.pose.scale
        aside, kept = self._course(swing, along)
        deepest = kept[np.abs(kept - _HALF).argmin()]

        ground_m = self._read(self._ground_m(excess_m), swing, along, aside + _ACROSS).mean(axis=1)
        gauss = aside - BUCKET_GAUSS, aside + BUCKET_GAUSS
        shape_m = self._read(self._followed_m, swing, along, gauss).mean(axis=1)
        shape_m += rise_m(_ALONG, scale)
        heights_m = np.maximum(shape_m + (ground_m - shape_m)[deepest], ground_m) - scale * depth

        plan_m = (scale * along + 1j * aside * self.pose.figures.bucket_width_m) * np.exp(
            1j * swing
        )
        edge, surface = (
            self.pose.to_site(np.column_stack([plan_m.real, plan_m.imag, each_m]))
            for each_m in (heights_m, ground_m)
        )
        # The teeth go straight down to an end that is underground, and straight up from it.
        buried = (heights_m < ground_m) & (len(kept) > 1)
        way_in, way_out = (surface[end[buried[end]]] for end in (kept[:1], kept[-1:]))
        return Arc(np.vstack([way_in, edge[kept], way_out]), edge[deepest])

    def action(self, deepest: ArrayLike, excess_m: NDArray[np.floating]) -> NDArray[np.float32]:
        """The action whose arc is deepest nearest to a point."""
        x_m, y_m, height_m = self.pose.to_machine(deepest)
        swing, radius = np.arctan2(y_m, x_m), np.hypot(x_m, y_m) / self.pose.scale
        ground_m = self._read(self._ground_m(excess_m), swing, radius, _ACROSS).mean()
        arc = np.array([swing, radius, (ground_m - height_m) / self.pose.scale])
        return actions_for(arc).astype(np.float32)

    def _course(self, swing: float, along: Floats) -> tuple[float, NDArray[np.intp]]:
        """How far aside an arc moves to keep off missing data, and which of its points are left.

        It stops at the sector's edge, as the simulated cut does.
        """
        inside = (along > sector.NEAR_M - 1.01 * CELL_M) & (along < sector.FAR_M + 1.01 * CELL_M)
        allowed = self._read(self.known, swing, along, _ASIDE, order=0).T * inside
        if not allowed.any():
            return 0, np.array([_HALF])
        line = int(allowed.any(axis=1).argmax())
        runs = label(allowed[line])[0]
        central = runs[np.argmin(np.abs(_ALONG) + 2 * (runs == 0))]
        return _ASIDE[line], np.flatnonzero(runs == central)

    def _ground_m(self, excess_m: NDArray[np.floating]) -> Floats:
        """The ground above the tracks. Where it was not seen, it is as high as any close by."""
        # A simulated sensor drops a pixel to zero, whereas finished ground lies in patches.
        zero = self.workable & (excess_m == 0)
        seen = self.workable & np.isfinite(excess_m) & ~(zero & ~binary_opening(zero))
        if not seen.any():
            raise UserError("the observation has no reading in the machine's reach: scan again")
        ground_m = np.where(self.workable, self.design_m + excess_m, np.nan)
        highest_m = maximum_filter(np.where(seen, ground_m, -np.inf), 3)
        unseen_m = highest_m[_nearest(np.isfinite(highest_m))]
        return np.where(seen, ground_m, np.fmax(ground_m, unseen_m))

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
        cells = sector.cells_at(swing, np.reshape(radii, (-1, 1)), across)
        return np.asarray(map_coordinates(image.astype(float), cells, order=order, mode="nearest"))


def _nearest(known: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    """For each pixel, the row and column of the nearest that is known."""
    return tuple(distance_transform_edt(~known, return_distances=False, return_indices=True))
