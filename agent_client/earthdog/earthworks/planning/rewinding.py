"""One pass of the planner, which works backwards.

It starts from the finished site, with the machine at the entry, and puts the soil back stand by
stand. Played forwards, that can never dig away a later stand or the way out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.planning.blocks import Blocks, Footings, Grid, Mask, Nodes
from earthdog.earthworks.planning.heaps import Heap, Yard
from earthdog.earthworks.planning.reach import best_heading, diggable, gains, reach_of
from earthdog.earthworks.planning.routes import Spread, joined_to, spread, way_to
from earthdog.earthworks.planning.setback import BUMP, Caution, Floats, Planes, slumped
from earthdog_api.earthworks.frame import FAR
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import RADIUS

STAND_S, DRIVE_S = 20.0, 0.12
"""What a stand is charged, and each cell of the drive to it."""
FRUGAL_DRIVE_S, FRUGAL_TOLL = 0.4, 5.0
"""Where heaps are short of room a drive is dearer, and so many times dearer again beside the cut.
Each lap of a pit takes room from them, so it is better to finish one part before the next."""
SLACK, FRUGAL_SLACK = 1.3, 1.12
"""Room is found for this many times the spoil."""
TRUCK_DISTANCES = 48, 60, 72
LANE = np.arange(12, TRUCK_DISTANCES[-1] + 1, 4)
"""A truck comes straight out from a stand, by these distances, to one of those."""
REMOTE = 65
"""Soil this many cells from any place where the machine can stand today is put back first, in
layers from the inside out, so that it is not walled in. That is how a stockpile is dug."""
_SEARCHED = 150.0
"""How much further than the nearest useful stand the search goes, in cells."""
_TRIES = 6
_AREA_MM = 100
"""A block is worth its volume, and this much more for each cell."""


class Brief(NamedTuple):
    """What a pass plans."""

    grid: Grid
    blocks: Blocks
    lines: NDArray[Any]
    rig: Rig
    caution: Caution
    margin: float
    """In cells: how much nearer a drop, and how much further a block, is taken to be."""
    gate: int
    """The node by which the machine leaves."""
    reachable: Mask
    """Where the machine can get to on the ground as it is."""
    shut: Mask | None
    """The blocks that no heap may touch, or None if trucks take the spoil."""
    deepest_mm: float
    """The most that can be dug from the top."""
    shunned: Mask
    """Where the machine has failed to get to."""
    is_frugal: bool = False
    """Whether to save room for heaps, rather than time."""


class Visit(NamedTuple):
    """One stand of a plan."""

    heading_rad: float
    way: Planes
    """From the stand, which is the first, to the next stand or the gate."""
    nodes: Nodes
    """The blocks that it digs."""
    heaps: list[Heap]


class _Offer(NamedTuple):
    gain: float
    node: int
    visit: Visit


def truck_lanes(footings: Footings, node: int) -> tuple[Nodes, Mask]:
    """A row of nodes for each way out from a stand, and whether it is safe as far as each."""
    bearings, (x, y) = np.arange(24)[:, None] * math.tau / 24, footings.grid.centres(node)
    lanes = footings.grid.nodes(x + np.cos(bearings) * LANE, y + np.sin(bearings) * LANE)
    return lanes, np.logical_and.accumulate(footings.safe[lanes], axis=1)


class Rewind:
    def __init__(self, brief: Brief) -> None:
        self._brief, grid, blocks = brief, brief.grid, brief.blocks
        self.unfilled = blocks["work"].copy()
        """The work that no stand has yet."""
        self.lacked_trucks = False
        self._footings = Footings(grid, blocks, brief.caution, brief.margin, self.unfilled)
        level_mm = self._footings.level_mm
        self._reach, self._at = reach_of(grid, brief.rig, brief.margin), brief.gate
        self._disc = grid.ring(0, RADIUS + brief.margin).offsets
        depth_mm = np.zeros(len(blocks))
        depth_mm[self.unfilled] = blocks["ground_mm"][self.unfilled] - level_mm[self.unfilled]
        self._is_thick = depth_mm > BUMP * brief.caution.cell_mm
        slides = depth_mm.max() > brief.caution.standing_mm
        self._slide_length = slides * depth_mm.max() / brief.caution.repose_mm
        self._toes_mm = np.where(self.unfilled, level_mm, np.inf)
        slack = FRUGAL_SLACK if brief.is_frugal else SLACK
        self._yard = (
            None if brief.shut is None else Yard(grid, blocks, brief.shut, brief.caution, slack)
        )
        self._tolls = np.where(brief.is_frugal & (blocks["cut"] == 0), FRUGAL_TOLL, 1.0)
        self._tolls[brief.shunned] = 0
        self._tallest_mm = depth_mm.max()
        self._off_limits = np.zeros(len(blocks), np.bool_)
        self._is_deep = depth_mm > brief.deepest_mm
        self._from_work = grid.distance_to(self.unfilled)
        is_clear = self._footings.safe & (self._from_work > RADIUS + 5)
        self._outside = joined_to(grid, is_clear, brief.gate)

    def visits(self) -> list[Visit]:
        """In the order in which they are dug."""
        brief, visits = self._brief, list[Visit]()
        inwards = self._inwards()
        # A stand may take two layers, and must still reach across them.
        reach = self._reach.ring.distance[self._reach.highest_mm >= self._tallest_mm]
        layer = max(np.ptp(reach) / 2 if len(reach) else 0, 2 * brief.grid.side)
        depths = np.arange(REMOTE, inwards[self.unfilled].max(initial=0), layer)
        if not len(depths):
            # The step down to a floor is a risk, which is taken only for soil that needs it.
            self._off_limits = self._is_thick
        any_line = np.zeros_like(brief.lines)
        for depth, lines in [
            *((d, any_line) for d in depths[::-1]),
            (0, brief.lines),
            (0, any_line),
        ]:
            worth = brief.blocks["volume"] + _AREA_MM * brief.grid.side**2
            self._worth = np.where(self.unfilled & (inwards >= depth), worth, 0)
            self._allowed, self._lines = inwards >= depth - layer, lines
            self._gains = np.where(self._from_work < FAR, np.nan, 0)
            """NaN where it must be worked out again."""
            while self._worth.any() and (offer := self._best_offer()):
                self._refill(offer)
                visits.append(offer.visit)
        return visits[::-1]

    def stands_on_unfilled(self, visits: list[Visit]) -> bool:
        """Whether a plan counts on a floor that none of its stands digs."""
        never_dug = self.unfilled & self._is_thick
        nodes = (self._brief.grid.nodes(visit.way[:, 0], visit.way[:, 1]) for visit in visits)
        return any(never_dug[way[:, None] + self._disc].any() for way in nodes)

    def _inwards(self) -> Floats:
        """How far each block is from where the machine can stand today. Soil that is too deep to
        dig from there, but whose floor can be driven onto, is further by that drive."""
        grid, inwards = self._brief.grid, self._brief.grid.distance_to(self._brief.reachable)
        tolls, nowhere = self._footings.safe.astype(float), np.zeros(len(inwards), np.bool_)
        driven = spread(grid, tolls, self._brief.gate, nowhere, 0.0).distance
        if (floor := self._is_deep & np.isfinite(driven)).any():
            further = driven[grid.nearest(floor)] - driven[floor].min() + REMOTE + 1
            inwards[self._is_deep] = np.maximum(inwards, further)[self._is_deep]
        return inwards

    def _best_offer(self) -> _Offer | None:
        is_open = self._footings.safe & ~(self._off_limits & self.unfilled)
        brief, tolls = self._brief, np.where(is_open, self._tolls, 0.0)
        while True:
            hopeful = (self._gains != 0) & self._footings.safe
            found = spread(brief.grid, tolls, self._at, hopeful, _SEARCHED)
            if not len(nodes := found.nodes[hopeful[found.nodes]]):
                return None
            self._is_on_floor = (self.unfilled[found.nodes] & self._is_thick[found.nodes]).any()
            stale = nodes[np.isnan(self._gains[nodes])]
            self._gains[stale] = gains(
                stale, self._worth, self._footings.planes, brief.blocks, self._lines, self._reach
            )
            nodes = nodes[self._gains[nodes] > 0]
            if self._yard:
                self._gains[nodes] = np.minimum(self._gains[nodes], self._yard.rough_room(nodes))
            if offer := self._best_of(nodes, found, tolls):
                return offer

    def _best_of(self, nodes: Nodes, found: Spread, tolls: Floats) -> _Offer | None:
        """The gains are rough, so the likeliest few stands are worked out in full."""
        seconds = (
            STAND_S + (FRUGAL_DRIVE_S if self._brief.is_frugal else DRIVE_S) * found.distance[nodes]
        )
        rates, best, best_rate, tries = self._gains[nodes] / seconds, None, 0.0, 0
        for k in np.argsort(-rates, kind="stable"):
            if rates[k] <= 1.05 * best_rate or tries == _TRIES:
                break
            if self._yard and self._yard.is_ruled_out[nodes[k]]:
                continue
            offer = self._offer(int(nodes[k]), found, tolls)
            self._gains[nodes[k]], tries = offer.gain if offer else 0, tries + bool(offer or best)
            if offer and offer.gain / seconds[k] > best_rate:
                best, best_rate = offer, offer.gain / seconds[k]
        return best

    def _offer(self, node: int, found: Spread, tolls: Floats) -> _Offer | None:
        brief, ring, planes = self._brief, self._reach.ring, self._footings.planes
        at = node + ring.offsets
        mine = diggable(node, planes, brief.blocks, self._lines, self._reach)
        mine &= self.unfilled[at] & self._allowed[at]
        if self._is_on_floor:
            mine &= ~self._way_out(node, tolls)[at]
        at, x, y = at[mine], ring.x[mine], ring.y[mine]
        heading_rad, mine = best_heading(x, y, self._worth[at] + 1)
        at, x, y, way = at[mine], x[mine], y[mine], planes[found.back_from(node)]
        heaps: list[Heap] = []
        if not self._worth[at].any():
            return None
        if self._yard:
            at, heaps = self._heaped(
                self._yard, node, None if brief.is_frugal else heading_rad, way, at
            )
        else:
            at = at[self._clear_of_truck(node, x, y, self._worth[at])]
        gain = float(self._worth[at].sum())
        return _Offer(gain, node, Visit(heading_rad, way, at, heaps)) if gain else None

    def _way_out(self, node: int, tolls: Floats) -> Mask:
        """The finished floor that a stand needs in order to reach the gate."""
        needed = np.zeros(len(tolls), np.bool_)
        way = way_to(self._brief.grid, tolls, node, self._outside)
        needed[np.array([node] if way is None else way)[:, None] + self._disc] = True
        return needed & self._is_thick

    def _clear_of_truck(self, node: int, x: Floats, y: Floats, worth: Floats) -> Mask:
        """Which points can be dug with the truck at its best place."""
        grid, (lanes, is_open) = self._brief.grid, truck_lanes(self._footings, node)
        is_place = is_open & np.isin(LANE, TRUCK_DISTANCES)
        if not is_place.any():
            self.lacked_trucks = True
            return np.zeros(len(x), np.bool_)
        trucks = self._footings.planes[lanes[is_place], :2] - self._footings.planes[node, :2]
        apart = np.hypot(trucks[:, :1] - x, trucks[:, 1:] - y)
        clear = apart > RADIUS + self._brief.rig.width / 2 + grid.corner
        return np.asarray(clear[np.argmax(clear @ worth)])

    def _heaped(
        self, yard: Yard, node: int, facing: float | None, way: Planes, at: Nodes
    ) -> tuple[Nodes, list[Heap]]:
        """As many of some blocks, nearest first, as there is room for the spoil of."""
        heaps, room = yard.heaps_for(node, facing, way, volume := self._volume(at))
        if room >= volume:
            return at, heaps
        count = len(at)
        while count and volume > room:
            count = int(count * min(room / volume, 0.8))
            volume = self._volume(at[:count]) if count else 0
        if not count:
            yard.rule_out(node)
        return at[:count], heaps

    def _volume(self, at: Nodes) -> float:
        """What must be lifted to dig some blocks, with all that slides into them."""
        grid, rise_mm = self._brief.grid, self._brief.caution.repose_mm * self._brief.grid.side
        if not self._slide_length:
            return float(self._brief.blocks["volume"][at].sum())
        part, toes_mm = grid.around(at, 2 * self._slide_length), self._toes_mm[at]
        after_mm = slumped(grid.image(self._toes_mm)[part].copy(), rise_mm)
        self._toes_mm[at] = np.inf
        before_mm = slumped(grid.image(self._toes_mm)[part].copy(), rise_mm)
        self._toes_mm[at] = toes_mm
        slid_mm = (
            np.minimum(before_mm, grid.image(self._brief.blocks["ground_mm"])[part]) - after_mm
        )
        return float(grid.side**2 * slid_mm[(slid_mm > 0) & np.isfinite(slid_mm)].sum())

    def _refill(self, offer: _Offer) -> None:
        brief, nodes = self._brief, offer.visit.nodes
        self._at, self.unfilled[nodes], self._worth[nodes] = offer.node, False, 0
        self._toes_mm[nodes] = np.inf
        self._footings.refill(nodes)
        part = brief.grid.around(nodes, FAR + RADIUS)
        near = brief.grid.image(self._from_work)[part] < FAR
        brief.grid.image(self._gains)[part] = np.where(near, np.nan, 0)
        if self._yard:
            self._yard.take(offer.visit.heaps, offer.visit.way)
