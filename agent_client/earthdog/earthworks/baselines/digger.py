"""Digs one site from whichever stand the machine is at, and learns from the force how to bite."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.baselines.search import (
    HALF_WINDOW,
    MINE,
    OTHERS,
    Bite,
    Found,
    Rule,
    Stand,
    best_dig,
)
from earthdog.earthworks.site_map import Seen, SiteMap
from earthdog_api.earthworks.actions import (
    MAX_DEPTH_M,
    MIN_DEPTH_M,
    USUAL_DUMP_M,
    USUAL_DUMP_RAD,
    Dig,
)
from earthdog_api.earthworks.frame import point_at
from earthdog_api.earthworks.jobs import is_held
from earthdog_api.earthworks.safety import plane_under
from earthdog_api.v1.earthworks_pb2 import SPOIL_TRUCKS

LAST_RESORT = 0.05
"""When nothing else is left, overcut is taken to cost only this share of what it did."""
_ALLOWANCE_MM = 18.0
_GRANULAR_BULK = 1.2
"""Soil that swells less than this runs back onto the floor, which must then have room for it."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_MISSES = 8
"""It gives up a stand after this many digs in a row that cut nothing, as on rock."""
_LOOKS = 4
"""How many times it looks, along other rays each time, before it says that nothing is left."""


class Felt(NamedTuple):
    """A dig, and the observations on either side of it."""

    before: Seen
    dig: Dig
    after: Seen


class Digger:
    """Show it every observation with `see`, tell it its work with `assign`, and ask for digs."""

    def __init__(self, site: SiteMap) -> None:
        self.site, self.rule = site, Rule()
        self.limit_mm = 250 * site.rig.scale
        """The thickest slice that the arm is thought to manage."""
        self.last: Dig | None = None
        """The dig that it last gave. Set this if another is made in its place."""
        self.felt: Felt | None = None
        """The latest dig that it has seen made."""
        self._seen: Seen = {}
        self._bulk, self.bucket, self._phase = 1.25, 0.0, 0.0
        self.assign()

    def assign(
        self,
        dump: tuple[float, float] | None = None,
        mine: NDArray[np.bool_] | None = None,
        lowest_mm: NDArray[np.float64] | None = None,
        least: float = 0.004,
    ) -> None:
        """Sets its work at the stand where the machine now is.

        `dump` is a swing and a radius in metres, by default the usual place. `mine` and
        `lowest_mm` are images of the stand's window: the cells to dig, by default the whole cut,
        and how low the bucket may go in each, beyond what the rule of safety asks. A dig that is
        worth less than `least` buckets is not made: raise that to leave scraps for a later stand.
        """
        self.least, self._misses = float(least), 0
        cells, rig, pose = self.site.cells, self.site.rig, self.site.pose
        self.dump = dump or (USUAL_DUMP_RAD, USUAL_DUMP_M * rig.scale)
        window = self.site.window(HALF_WINDOW)
        depth_mm = window.of(cells["survey_mm"]) - window.of(cells["design_mm"])
        own = window.on_site & (depth_mm > 0 if mine is None else mine)
        duty = np.where(own, MINE, OTHERS).astype(np.uint8)
        lowest_mm = np.full(own.shape, -np.inf) if lowest_mm is None else lowest_mm
        truck = plane_under(cells, *point_at(pose, *self.dump), rig.scale)
        if self.site.settings.spoil != SPOIL_TRUCKS:
            truck = truck._replace(height_mm=math.nan)
        tracks = plane_under(cells, pose.x_m, pose.y_m, rig.scale)
        self.stand = Stand(pose, tracks, truck, window.corner, duty, lowest_mm)
        # In a thin layer, the grade error would be much of the overcut, so the edge is held high.
        mean_mm = depth_mm[own].sum() / max(np.count_nonzero(own), 1)
        self._thin_mm = float(np.interp(mean_mm, (150, 500), (12, 0)))

    def see(self, seen: Seen) -> None:
        """After a move, its work is the default until it is assigned again."""
        self.site.see(seen, self.last)
        if self.last and seen["slice_m"].any():
            self._learn(seen)
            self._misses = 0
        elif self.last:
            self._misses += 1
        if self.last:
            self.felt = Felt(self._seen, self.last, seen)
        self._seen, self.last, self.bucket = seen, None, seen["bucket"].item()
        if self.site.pose != self.stand.pose:
            self.assign()

    def next_dig(self) -> Dig | None:
        """None if nothing is worth digging from this stand.

        As a last resort it takes what can only be had with much overcut.
        """
        depth_mm = self.bite_mm()
        found = self.search(depth_mm, last_resort=True)
        self.last = self.dig_for(found, depth_mm) if found else None
        return self.last

    @property
    def _offset_mm(self) -> float:
        """A job that ends when it is within tolerance ends sooner if the floor is left high."""
        settings = self.site.settings
        ends_there = is_held(settings) and not settings.until_parked
        saves_time = ends_there and self._bulk > _GRANULAR_BULK
        return max(self._thin_mm, _ALLOWANCE_MM * saves_time)

    def bite_mm(self, share: float = 1.0) -> float:
        """The depth that it would dig at, or a share of that."""
        scale_mm = 1000 * self.site.rig.scale
        depth_mm = share * min(self.rule.boldness * self.limit_mm, self.rule.thickest_m * scale_mm)
        return min(max(depth_mm, MIN_DEPTH_M * scale_mm), MAX_DEPTH_M * scale_mm)

    def share_of(self, bank_m3: float) -> float:
        """How much of the bucket it expects some soil to fill."""
        return self._bulk * bank_m3 / self.site.rig.capacity_m3

    def bite(self, depth_mm: float) -> Bite:
        share_per_mm = self.share_of(self.site.rig.cell_m**2 / 1000)
        return Bite(depth_mm, self._offset_mm, self.limit_mm, self.bucket, share_per_mm)

    def looks(self, last_resort: bool) -> Iterator[tuple[Rule, float]]:
        """What to value and how to shift the rays, for each search until one finds a dig."""
        cheap = self.rule._replace(overcut=LAST_RESORT * self.rule.overcut)
        for rule in (self.rule, cheap)[: 1 + last_resort] if self._misses < _MISSES else ():
            for _ in range(_LOOKS):
                self._phase = (self._phase + _GOLDEN) % 1
                yield rule, self._phase

    def search(self, depth_mm: float, last_resort: bool) -> Found | None:
        """The best dig with a given bite."""
        site, bite = self.site, self.bite(depth_mm)
        for rule, phase in self.looks(last_resort):
            found = best_dig(
                site.cells, site.swath, site.rig, self.stand, bite, rule, self.least, phase
            )
            if found.stations:
                return found
        return None

    def dig_for(self, found: Found, depth_mm: float) -> Dig:
        radius_m, length_m = (self.site.rig.cell_m * n for n in (found.radius, found.stations))
        return Dig(
            found.swing_rad,
            radius_m,
            depth_mm / 1000,
            length_m,
            self._offset_mm / 1000,
            *self.dump,
        )

    def _learn(self, seen: Seen) -> None:
        """From the force, how thick a slice can be. From the bucket, how much room soil takes."""
        rig, effort, slice_mm = self.site.rig, seen["effort"], 1000.0 * seen["slice_m"]
        hardest = int(effort.argmax())
        if (overloaded := effort > 0.999).any():
            found_mm = float(slice_mm[overloaded].mean())
        else:
            # Part of the force does not grow with the slice, so this errs on the thin side.
            found_mm = max(float(slice_mm[hardest] / max(effort[hardest], 0.2)), self.limit_mm)
        found_mm = max(found_mm, 1000 * MIN_DEPTH_M * rig.scale)
        self.limit_mm = self.limit_mm**self.rule.memory * found_mm ** (1 - self.rule.memory)
        if (filled := seen["bucket"].item() - self.bucket) > 0.1:
            cut_m3 = float(slice_mm.sum()) / 1000 * rig.width * rig.cell_m**2
            self._bulk += (filled * rig.capacity_m3 / cut_m3 - self._bulk) / 2
