"""What is to be dug at one stand, cell by cell."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from earthdog.earthworks.baselines.search import HALF_WINDOW
from earthdog.earthworks.planning.blocks import Mask
from earthdog.earthworks.planning.causes import Cause
from earthdog.earthworks.planning.planner import Plan
from earthdog.earthworks.planning.routes import here
from earthdog.earthworks.planning.setback import Caution, Floats, Planes, slumped, support_mm
from earthdog.earthworks.site_map import SiteMap
from earthdog_api.earthworks.frame import FAR, NEAR, wrapped
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.safety import RADIUS, plane_under
from earthdog_api.earthworks.sites import KEEP_OUT

MARGIN = 1.0
"""In cells. It is less than any plan's, so that the blocks that a plan gives a stand are free."""
_SWING_COST = 0.11
"""The share by which each radian of swing lengthens a cycle."""
_SHEER = 4
"""No loose soil drops by this many cells within two."""


class Duty:
    """Its images are of the digger's window around the stand."""

    def __init__(self, site: SiteMap, caution: Caution, plan: Plan | None, number: int) -> None:
        """For a visit of a plan, or with no plan for all that a held machine can reach."""
        self.site, self.caution, self._plan, self.at = site, caution, plan, here(site)
        self._window = window = site.window(HALF_WINDOW)
        steps = np.arange(2 * HALF_WINDOW) + 0.5
        self.x, self.y = np.meshgrid(window.corner[1] + steps, window.corner[0] + steps)
        cells = window.of(site.cells)
        self.design_mm, self._first_mm = cells["design_mm"], cells["top_mm"]
        self._survey_mm = cells["survey_mm"]
        self._is_open = window.on_site & (cells["flags"] & KEEP_OUT == 0)
        self._is_cut = self._is_open & (cells["design_mm"] < cells["survey_mm"])
        self.bottom_mm = self.design_mm[self._is_open].min() - 3 * caution.cell_mm
        self._swing_rad, self._radius = self.polar(self.x, self.y)
        self.in_view = (np.abs(self._swing_rad) <= math.pi / 2) & (self._radius <= FAR)

        self.later = self.plane(*self.at)
        """This stand, and every place that the machine has yet to be."""
        self.mine, self._aim_mm = self._is_cut, self.design_mm
        if plan:
            ways = [visit.way[::2] for visit in plan.visits[number:]]
            later, nodes = (
                np.vstack([*ways, plan.visits[-1].way[-1]]),
                plan.grid.nodes(self.x, self.y),
            )
            is_near = np.hypot(*(later[:, :2] - self.at).T) < 3 * FAR
            self.later = np.vstack([self.later, np.unique(later[is_near], axis=0)])
            self.mine = self._is_cut & (plan.owners[nodes] <= number)
            self._aim_mm = np.maximum(self.design_mm, cells["survey_mm"] - plan.depths_mm[nodes])
        self._owned, self._support_mm = self.mine, self.support(self.later)
        self.lowest_mm = np.where(self._aim_mm > self.design_mm, self._aim_mm, -np.inf)
        self.lowest_mm = np.maximum(self.lowest_mm, self._support_mm)
        self._take_slides()
        self.no_room = np.zeros_like(self.mine)
        """The cells that a truck keeps from being dug."""

    @property
    def has_slopes(self) -> bool:
        """Whether some of its soil may be dug only part of the way, which takes thin slices."""
        return bool((self.mine & self.in_view & (self.lowest_mm > self.design_mm)).any())

    def label(self, labels: NDArray[np.uint8], cause: Cause) -> None:
        """Says why its soil is left, if it is. `cause` is for what nothing else explains."""
        lowest_mm, highest_mm = self.site.rig.reach_mm[
            self._radius.round().astype(int).clip(0, FAR)
        ].transpose(2, 0, 1)
        tracks_mm = 1000 * self.site.pose.height_m
        in_reach = self.in_view & (self._radius >= NEAR) & (self._top_mm <= tracks_mm + highest_mm)
        in_reach &= self.design_mm >= tracks_mm + lowest_mm
        found = np.select(
            [
                ~in_reach,
                self.no_room | (cause != Cause.scraps),
                self._aim_mm > self.design_mm,
                self._support_mm > self.design_mm,
            ],
            [
                Cause.scraps if self._plan else Cause.out_of_reach,
                np.where(self.no_room, Cause.no_room_for_spoil, cause),
                Cause.too_deep,
                Cause.scraps if self._plan else Cause.set_back,
            ],
            cause,
        )
        is_new = (found != Cause.scraps) | (self._window.of(labels) == 0)
        labels[self._cells(self._owned & is_new)] = found[self._owned & is_new]

    def give_up(self, given_up: Mask) -> None:
        is_left = self._top_mm > self.design_mm + TOLERANCE_MM
        given_up[self._cells(self._owned & self.in_view & is_left)] = True

    def has_given_way(self) -> bool:
        """Whether ground that a later stand needs has fallen."""
        needed_mm = np.minimum(self._support_mm, self._first_mm) - 2 * self.caution.cell_mm
        return bool(np.count_nonzero(self._is_open & (self._top_mm < needed_mm)) > RADIUS)

    def tallest_face_mm(self) -> float:
        """The greatest drop within two cells."""
        top_mm, is_seen = self._top_mm, self._is_open & self.in_view
        return max(
            float((np.abs(mm[2:] - mm[:-2]) * (seen[2:] & seen[:-2])).max())
            for mm, seen in ((top_mm, is_seen), (top_mm.T, is_seen.T))
        )

    def has_slid(self) -> bool:
        """Whether ground has fallen that no bucket can have touched."""
        touched = ndimage.maximum_filter(self.mine, 2 * round(self.site.rig.width) + 1)
        fallen = self._top_mm < self._first_mm - 3 * self.caution.cell_mm
        return bool(np.count_nonzero(fallen & self._is_open & ~touched & ~self._is_cut) > RADIUS)

    @property
    def _top_mm(self) -> NDArray[np.int32]:
        return self._window.of(self.site.cells["top_mm"])

    def _cells(self, mask: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self._window.rows[mask], self._window.columns[mask]

    def polar(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        dx, dy = x - self.at[0], y - self.at[1]
        swing_rad = wrapped(np.arctan2(dy, dx) - self.site.pose.heading_rad)
        return swing_rad, np.hypot(dx, dy)

    def plane(self, x: float, y: float) -> Planes:
        rig = self.site.rig
        return np.array([plane_under(self.site.cells, x * rig.cell_m, y * rig.cell_m, rig.scale)])

    def support(self, planes: Planes) -> Floats:
        found = support_mm(
            planes, self.x.ravel(), self.y.ravel(), self.bottom_mm, self.caution, MARGIN
        )
        return found.reshape(self.x.shape)

    def _take_slides(self) -> None:
        """Soil that would slide into its blocks is quicker to dig where it lies."""
        caution, toe_mm = self.caution, np.maximum(self.design_mm, self.lowest_mm)
        falls = self.mine & self.in_view & (self._first_mm > toe_mm + caution.standing_mm)
        rest_mm = slumped(np.where(falls, toe_mm, np.inf), caution.repose_mm)
        slides = self._is_cut & ~self.mine & (self._first_mm > rest_mm + 2 * caution.cell_mm)
        self.mine = self.mine | slides if slides.any() else self.mine
        self.lowest_mm[slides] = np.maximum(self.lowest_mm, rest_mm - 4 * caution.cell_mm)[slides]

    def drops_slides(self) -> bool:
        """Leaves that soil to later stands once a face is seen to stand. Says when it does so."""
        if self.mine is self._owned or self.tallest_face_mm() < _SHEER * self.caution.cell_mm:
            return False
        self.mine = self._owned
        return True

    def left_mm(self) -> int:
        """The sum of what is above the design, or has yet to fall, in all the window's cut."""
        is_work = self._is_cut | (self._top_mm < self._survey_mm)
        return int((self._top_mm - self.design_mm)[is_work & self._is_open].sum())

    def work_mm(self) -> Floats:
        """What can still be dug of each cell."""
        left_mm = self._top_mm - np.maximum(self.design_mm, self.lowest_mm)
        return np.where(
            self.mine & self.in_view & (self._radius >= NEAR) & (left_mm > TOLERANCE_MM), left_mm, 0
        )

    def swing_costs(self, swing_rad: Floats) -> Floats:
        """For each of some places to dump at, the share by which the swing lengthens a cycle."""
        work_mm = self.work_mm()[::4, ::4]
        apart_rad = wrapped(swing_rad[:, None] - self._swing_rad[::4, ::4][work_mm > 0])
        return _SWING_COST * np.abs(apart_rad) @ work_mm[work_mm > 0] / max(work_mm.sum(), 1)
