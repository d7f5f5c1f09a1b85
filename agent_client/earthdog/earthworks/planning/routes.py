"""Shortest ways over the safe blocks, and the straight moves that follow them on the map."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from earthdog.earthworks.planning.blocks import Footings, Grid, Mask, Nodes, blocks_of
from earthdog.earthworks.planning.setback import Caution, Floats, refusal_at
from earthdog.earthworks.site_map import SiteMap
from earthdog_api.compiled import kernel
from earthdog_api.earthworks.safety import route

Point = tuple[float, float]
"""An x and a y, in cells."""

LONGEST_MOVE = 70
"""In cells. The machine sees nearly all the ground that such a move needs."""
BERTH = 1.0
"""In cells. Where it can, it keeps this much further from harm than it must."""
_LEAST_BERTH = 0.25
"""The simulator looks at points along a route, and this covers the slivers between their discs."""
_SIDE, _DETOURS = 3, 40
_TIGHT_TOLL = 6.0
"""How much further it would rather drive than pass where the blocks leave no margin."""


class Spread(NamedTuple):
    """What Dijkstra's search found."""

    nodes: Nodes
    """Nearest first."""
    distance: Floats
    parents: Nodes

    def back_from(self, node: int) -> Nodes:
        """The way from a node to the start, with both."""
        way = [node]
        while (node := int(self.parents[node])) >= 0:
            way.append(node)
        return np.array(way)


@kernel
def spread(grid: Grid, tolls: Floats, start: int, goals: Mask, beyond: float) -> Spread:
    """Searches until `beyond` past the nearest goal. A node whose toll is 0 is shut."""
    distance, parents = np.full(len(tolls), math.inf), np.full(len(tolls), -1)
    nodes, count, limit = np.empty(len(tolls), np.intp), 0, math.inf
    distance[start], queue = 0.0, [(0.0, start)]
    while queue and queue[0][0] <= limit:
        so_far, node = heapq.heappop(queue)
        if so_far > distance[node]:
            continue
        nodes[count], count = node, count + 1
        if goals[node]:
            limit = min(limit, so_far + beyond)
        for down in range(-1, 2):
            for right in range(-1, 2):
                near = node + down * grid.columns + right
                further = so_far + tolls[near] * grid.side * (math.sqrt(2) if down and right else 1)
                if tolls[near] and further < distance[near]:
                    distance[near], parents[near] = further, node
                    heapq.heappush(queue, (further, near))
    return Spread(nodes[:count], distance, parents)


def joined_to(grid: Grid, safe: Mask, start: int) -> Mask:
    """The nodes that can be driven to from one, over those that are safe."""
    joined = np.zeros_like(safe)
    joined[spread(grid, safe.astype(float), start, joined, 0.0).nodes] = True
    return joined


def way_to(grid: Grid, tolls: Floats, start: int, goals: Mask) -> Nodes | None:
    """From the nearest goal back to the start."""
    found = spread(grid, tolls, start, goals, 0.0)
    reached = found.nodes[goals[found.nodes]]
    return found.back_from(int(reached[0])) if len(reached) else None


class Navigator:
    """Finds moves that are safe on the machine's map, cell by cell."""

    def __init__(self, site: SiteMap) -> None:
        self._site = site
        self._refused: list[tuple[Point, Point]] = []

    @property
    def here(self) -> Point:
        return here(self._site)

    def is_safe(self, point: Point, caution: Caution) -> bool:
        return not refusal_at(self._site.cells, *point, self._site.rig, caution)

    def was_refused(self, end: Point) -> None:
        """The map is wrong somewhere between here and there."""
        self._refused.append((self.here, end))

    def can_drive(self, start: Point, end: Point, caution: Caution, berth: float = 0.0) -> bool:
        """In a straight line, and also along those that are `berth` to either side of it.

        Only a `firm` caution allows no berth. A machine may leave an unsafe place, as the
        simulator allows.
        """
        berth = max(berth, 0.0 if caution == firm(caution) else _LEAST_BERTH)
        if any(math.dist(start, a) + math.dist(end, b) < 15 for a, b in self._refused):
            return False
        rig, line = self._site.rig, np.array([start, end])
        bearing_rad = math.atan2(end[1] - start[1], end[0] - start[0])
        for aside in (0, berth, -berth) if berth else (0,):
            shift = aside * np.array([-math.sin(bearing_rad), math.cos(bearing_rad)])
            start_m, end_m = ((x, y) for x, y in (rig.cell_m * (line + shift)).tolist())
            if route(self._site.cells, start_m, end_m, rig.scale).refusal:
                return False
        points = np.linspace(end, start, math.ceil(math.dist(start, end) / 15) + 1)[:-1]
        return all(self.is_safe((x, y), caution) for x, y in points.tolist())

    def moves(self, goal: Point, hint: Floats, caution: Caution) -> list[Point] | None:
        """Where each move to a goal ends. `hint` has the points of a way that should be open."""
        if not self.is_safe(goal, caution):
            return None
        straight = np.linspace(self.here, goal, int(math.dist(self.here, goal) / LONGEST_MOVE) + 2)
        for berth in (BERTH, 0.0):
            for way in (straight[1:], np.vstack([hint, goal])):
                ends, passed = self._pull(way, caution, berth)
                if passed == len(way):
                    return ends
            if found := self._search(goal, caution, berth):
                return found
        return None

    def escape(self, caution: Caution) -> Point | None:
        """The nearest safe place, from one that no longer is."""
        x, y = start = self.here
        for distance in range(10, LONGEST_MOVE, 10):
            for bearing in np.arange(16) * math.tau / 16:
                end = x + distance * math.cos(bearing), y + distance * math.sin(bearing)
                if self.is_safe(end, caution) and self.can_drive(start, end, firm(caution)):
                    return end
        return None

    def _pull(self, way: Floats, caution: Caution, berth: float) -> tuple[list[Point], int]:
        """Cuts the corners of a way. Also returns how many of its points that got past."""
        points, at, passed = [(x, y) for x, y in way.tolist()], self.here, 0
        ends: list[Point] = []
        while passed < len(points):
            near = [
                k for k in range(passed, len(points)) if math.dist(at, points[k]) <= LONGEST_MOVE
            ]
            tried = (
                k
                for k in near[:2:-3] + near[2::-1]
                if self.can_drive(at, points[k], caution, berth)
            )
            if (farthest := next(tried, None)) is None:
                break
            at, passed = points[farthest], farthest + 1
            ends.append(at)
        return ends, passed

    def _search(self, goal: Point, caution: Caution, berth: float) -> list[Point] | None:
        """The blocks are judged leniently, and each that then fails on the map is shut."""
        grid = Grid.over(self._site.cells, _SIDE)
        blocks = blocks_of(self._site.cells, grid, caution)
        roomy, tight = (
            Footings(grid, blocks, caution, margin).safe for margin in (grid.side, -grid.side)
        )
        tolls, goals = np.where(roomy, 1.0, _TIGHT_TOLL * tight), np.zeros(len(blocks), np.bool_)
        start, end = int(grid.nodes(*goal)), grid.nodes(*self.here)
        goals[end], tolls[end] = True, 1
        for _ in range(_DETOURS):
            if (nodes := way_to(grid, tolls, start, goals)) is None:
                break
            way = np.vstack([np.transpose(grid.centres(nodes[1:-1])), goal])
            ends, passed = self._pull(way, caution, berth)
            if passed == len(way):
                return ends
            if len(nodes) == 1:  # The goal is in the machine's own block, so none can be shut.
                break
            tolls[nodes[1 + passed] + grid.ring(0, grid.side).offsets] = 0
            tolls[end] = 1
        return None


def here(site: SiteMap) -> Point:
    return site.pose.x_m / site.rig.cell_m, site.pose.y_m / site.rig.cell_m


def firm(caution: Caution) -> Caution:
    """For a soil whose every wall stands, so that only the simulator's rule is left."""
    return caution._replace(standing_mm=math.inf)
