"""A plan for what is left of a job: the stands in order, and why any soil has none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from earthdog.earthworks.planning.blocks import Blocks, Footings, Grid, Mask, Nodes, blocks_of
from earthdog.earthworks.planning.causes import Cause
from earthdog.earthworks.planning.heaps import open_ceiling_mm
from earthdog.earthworks.planning.reach import centre_lines
from earthdog.earthworks.planning.rewinding import (
    LANE,
    TRUCK_DISTANCES,
    Brief,
    Rewind,
    Visit,
    truck_lanes,
)
from earthdog.earthworks.planning.routes import LONGEST_MOVE, Navigator, Point, joined_to
from earthdog.earthworks.planning.setback import (
    BUMP,
    Caution,
    Floats,
    Planes,
    lowest_mm,
    slumped,
    support_mm,
)
from earthdog.earthworks.site_map import SiteMap
from earthdog_api.earthworks.frame import FAR, NEAR
from earthdog_api.earthworks.grade import SPIKE_MM
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import RADIUS, Plane
from earthdog_api.earthworks.sites import Cells
from earthdog_api.v1.earthworks_pb2 import SPOIL_TRUCKS

SIDE, FINE_SIDE = 5, 3
"""Of a block, in cells. The finer is for a cut so deep that a stand reaches only a strip of it."""
_MOST_FINE_CELLS = 3_000_000
_LEAST_MARGIN = 1.2
_CRUMBS = 0.01
"""The share of the cut's area that is not worth stands of its own, if it is thin."""
_PASSES = 6
_ROOMY = 1000
"""The cells of safe places that a machine and its spoil need."""
_NARROWEST_STRIP = 6
"""A cut is too deep where a stand would reach less of its floor than this many cells."""


class Plan(NamedTuple):
    grid: Grid
    blocks: Blocks
    visits: list[Visit]
    owners: NDArray[np.intp]
    """The visit that digs each block, or else the number of visits."""
    depths_mm: Floats
    """How far below the survey each block is to be dug, where that is short of the design."""
    causes: NDArray[np.uint8]
    """Why each block is not dug to the design."""
    ceiling_mm: Floats | None
    """The highest apex of a heap at each node, or None if trucks take the spoil."""

    @property
    def volume(self) -> float:
        """Of the blocks that its stands dig, in millimetres of one cell."""
        return float(sum(self.blocks["volume"][visit.nodes].sum() for visit in self.visits))


class Known(NamedTuple):
    """What a plan starts from, besides the map."""

    caution: Caution
    entry: Point
    given_up: Mask
    """The cells that are to be let be."""
    shunned: Sequence[Point] = ()
    """The stands that the machine has failed to get to, or has found no room at."""


def plan(site: SiteMap, known: Known) -> Plan:
    """For the ground as it is on the map."""
    cells, rig, caution = site.cells, site.rig, known.caution
    limit_mm = deepest_mm(rig, caution, _NARROWEST_STRIP)
    strip = _strip(
        rig, caution, min(int((cells["survey_mm"] - cells["design_mm"]).max()), limit_mm)
    )
    is_fine = strip <= 2.4 * SIDE and cells.size <= _MOST_FINE_CELLS
    grid = Grid.over(cells, FINE_SIDE if is_fine else SIDE)
    margin = float(np.clip((strip - grid.side) / 2, _LEAST_MARGIN, grid.corner))
    made = _plan(site, known, grid, margin, limit_mm)
    # On rough ground, a wide margin breaks the safe places into islands.
    cut_off = made.blocks["volume"][np.isin(made.causes, (Cause.no_route, Cause.too_steep))].sum()
    bucket = 1000 * rig.capacity_m3 / rig.cell_m**2
    if cut_off > bucket and margin > _LEAST_MARGIN and cells.size <= _MOST_FINE_CELLS:
        tight = _plan(site, known, Grid.over(cells, FINE_SIDE), _LEAST_MARGIN, limit_mm)
        made = tight if tight.volume > made.volume + max(bucket, 0.02 * made.volume) else made
    return made


def _plan(site: SiteMap, known: Known, grid: Grid, margin: float, limit_mm: float) -> Plan:
    cells, rig, caution = site.cells, site.rig, known.caution
    blocks = blocks_of(cells, grid, caution)
    blocks["work"][grid.nodes(*np.nonzero(known.given_up)[::-1])] = False
    today = Footings(grid, blocks, caution, margin)
    gate = _gate(site, today, known)
    reachable = np.zeros_like(today.safe) if gate is None else joined_to(grid, today.safe, gate)
    shut = None if site.settings.spoil == SPOIL_TRUCKS else _cut_and_slides(grid, blocks, caution)
    empty = Plan(
        grid,
        blocks,
        visits=[],
        owners=np.zeros(len(blocks), np.intp),
        depths_mm=np.full(len(blocks), np.inf),
        causes=(_far_causes(today, blocks) * blocks["work"]).astype(np.uint8),
        ceiling_mm=None if shut is None else open_ceiling_mm(grid, blocks, shut, caution),
    )
    if gate is None:
        return empty
    shunned = np.zeros(len(blocks), np.bool_)
    for point in known.shunned:
        shunned[grid.nodes(*point) + grid.ring(0, SIDE).offsets] = True
    lines = centre_lines(grid, blocks, rig)
    brief = Brief(
        grid, blocks.copy(), lines, rig, caution, margin, gate, reachable, shut, limit_mm, shunned
    )
    _spare_the_gate(brief, today, known.entry)
    return _best_pass(brief, empty)


def deepest_mm(rig: Rig, caution: Caution, strip: float) -> float:
    """The depth at which a stand on level ground reaches a strip of floor this many cells wide."""
    depths_mm = caution.cell_mm * np.arange(0, 60, 0.5)
    return float(max(mm for mm in depths_mm if not mm or _strip(rig, caution, mm) >= strip))


def _strip(rig: Rig, caution: Caution, depth_mm: float) -> float:
    """In cells, from the nearest that a floor may be to a stand to the furthest that it reaches."""
    level, radii = Plane(0, 0, 0, 0, 0), range(NEAR, FAR + 1)
    floors_mm = (max(lowest_mm(level, r, 0, caution, 0), rig.reach_mm[r, 0]) for r in radii)
    return sum(floor_mm <= -depth_mm for floor_mm in floors_mm) - 1


def _gate(site: SiteMap, today: Footings, known: Known) -> int | None:
    """The safe node that is nearest to the entry."""
    navigator, grid, (caution, entry, *_) = Navigator(site), today.grid, known
    near = grid.nodes(*entry) + grid.ring(0, LONGEST_MOVE).offsets
    for node in near[today.safe[near]][:20].tolist():
        if navigator.can_drive(entry, (today.planes[node, 0], today.planes[node, 1]), caution):
            return int(node)
    return None


def _cut_and_slides(grid: Grid, blocks: Blocks, caution: Caution) -> Mask:
    is_cut = blocks["cut"] > 0
    falls = is_cut & (blocks["survey_mm"] > blocks["floor_mm"] + caution.standing_mm)
    toes_mm = grid.image(np.where(falls, blocks["floor_mm"], np.inf))
    slid_mm = slumped(toes_mm, caution.repose_mm * grid.side).ravel()
    return is_cut | (slid_mm + caution.cell_mm < blocks["survey_mm"])


def _far_causes(today: Footings, blocks: Blocks) -> NDArray[np.intp]:
    """What would keep each block from being dug, judged by the stands around it today."""
    grid, reach = today.grid, FAR - today.grid.corner
    unfenced = grid.distance_to(blocks["closed"]) > RADIUS + grid.corner
    near = [grid.distance_to(stands) <= reach for stands in (today.safe, unfenced)]
    return np.select(near, [Cause.no_route, Cause.too_steep], Cause.keep_out)


def _spare_the_gate(brief: Brief, today: Footings, entry: Point) -> None:
    """Leaves the ground that holds up the entry, and then a truck beside it for the last stands."""
    grid, blocks, planes = brief.grid, brief.blocks, today.planes[[brief.gate, brief.gate]]
    planes[1, :2] = entry
    work = np.flatnonzero(blocks["work"])
    (x, y), floor_mm = grid.centres(work), blocks["floor_mm"][work]

    def under(planes: Planes) -> Nodes:
        bottom_mm = floor_mm.min(initial=0)
        return work[floor_mm < support_mm(planes, x, y, bottom_mm, brief.caution, brief.margin)]

    spared = under(planes)
    if len(spared) and brief.shut is None:
        lanes, is_open = truck_lanes(today, brief.gate)
        short = lanes[:, : np.searchsorted(LANE, TRUCK_DISTANCES[0]) + 1]
        aprons = [today.planes[lane] for lane in short[is_open[:, short.shape[1] - 1]]]
        choices = [under(np.vstack([planes, apron])) for apron in aprons]
        spared = min(choices, key=lambda nodes: blocks["volume"][nodes].sum(), default=spared)
    blocks["work"][spared] = False


def _best_pass(brief: Brief, empty: Plan) -> Plan:
    """A pass takes the soil that it fails to put back for a hole, which may be in its way, or may
    be a floor that it stands on. So the next digs that soil less deep, or else not at all."""
    blocks, best, most, limit_mm = brief.blocks, empty, 0.0, brief.deepest_mm
    depths_mm, causes = empty.depths_mm.copy(), empty.causes.copy()
    in_reach = brief.grid.distance_to(brief.reachable) <= FAR - brief.grid.corner
    for _ in range(_PASSES):
        rewind = Rewind(brief)
        visits, left = rewind.visits(), np.flatnonzero(rewind.unfilled)
        depth_mm = blocks["survey_mm"][left] - blocks["floor_mm"][left]
        deep = left[(depth_mm > limit_mm) & in_reach[left]]
        if brief.shut is not None or rewind.lacked_trucks:
            causes[left[in_reach[left] & np.isinf(depths_mm[left])]] = Cause.no_room_for_spoil
        causes[deep] = Cause.too_deep
        volume = sum(blocks["volume"][visit.nodes].sum() for visit in visits)
        if volume > most and not rewind.stands_on_unfilled(visits):
            best, most = empty._replace(visits=visits, depths_mm=depths_mm.copy()), volume
        if blocks["volume"][left].sum() <= 0.002 * most or not (visits or len(deep)):
            break
        if brief.shut is not None and not brief.is_frugal:
            brief = brief._replace(is_frugal=True)
        elif len(deep):
            depths_mm[deep] = limit_mm
            _lift(blocks, deep, limit_mm, brief)
            limit_mm -= 1.5 * brief.caution.cell_mm
        else:
            blocks["work"][left] = False
    return _settled(best._replace(causes=causes), brief)


def _settled(made: Plan, brief: Brief) -> Plan:
    """Gives each block its owner, and each stand its exact place."""
    blocks, crumbs = made.blocks, 0
    is_thin = blocks["highest_mm"] < blocks["deepest_mm"] + SPIKE_MM
    # The first stands are the last to be planned, and often have only crumbs. Those go to
    # whichever later stand reaches them, if any does.
    allowed = _CRUMBS * np.count_nonzero(blocks["cut"])
    for visit in made.visits:
        if not is_thin[visit.nodes].all() or (allowed := allowed - len(visit.nodes)) < 0:
            break
        crumbs += 1
    made.owners[:] = len(made.visits) - crumbs
    for number, visit in enumerate(made.visits):
        made.owners[visit.nodes] = max(number - crumbs, 0)
        made.causes[visit.nodes[np.isinf(made.depths_mm[visit.nodes])]] = 0
        _step_onto_line(visit, brief)
    # A block at the cut's edge may have too little of it to be work, and then shares its cause.
    beside = np.ravel(ndimage.maximum_filter(made.grid.image(made.causes), 3))
    causes = np.where(blocks["work"] | (blocks["cut"] == 1), made.causes, beside)
    return made._replace(visits=made.visits[crumbs:], causes=causes)


def _lift(blocks: Blocks, nodes: NDArray[np.intp], depth_mm: float, brief: Brief) -> None:
    """Sets the floor of some blocks at a depth below the survey."""
    floor_mm = blocks["survey_mm"][nodes] - depth_mm
    blocks["floor_mm"][nodes] = blocks["deepest_mm"][nodes] = floor_mm
    left_mm = blocks["ground_mm"][nodes] - floor_mm
    blocks["volume"][nodes] = np.minimum(blocks["volume"][nodes], brief.grid.side**2 * left_mm)
    blocks["work"][nodes] = left_mm > 2 * BUMP * brief.caution.cell_mm


def _step_onto_line(visit: Visit, brief: Brief) -> None:
    """Moves a stand that digs a trench from its node onto the trench's centre line."""
    lines, (x, y) = brief.lines[visit.nodes], visit.way[0, :2]
    weights = brief.blocks["volume"][visit.nodes] * (lines["slack"] < brief.rig.width)
    weights *= np.hypot(lines["x"], lines["y"]) / max(brief.blocks["volume"][visit.nodes].sum(), 1)
    if weights.sum() > 0.3:
        off_line = (lines["offset"] - lines["x"] * x - lines["y"] * y) * weights / weights.sum()
        step = np.array([off_line @ lines["x"], off_line @ lines["y"]])
        if math.hypot(*step) <= brief.grid.side:
            visit.way[0, :2] += step


def choose_entry(cells: Cells, caution: Caution, besides: Point | None = None) -> Point | None:
    """A safe place from which the most soil can be reached, and which the cut will leave safe.

    With `besides`, it is one that reaches some soil and cannot be driven to from there.
    """
    grid = Grid.over(cells, FINE_SIDE if cells.size <= _MOST_FINE_CELLS else SIDE)
    blocks = blocks_of(cells, grid, caution)
    today, finished = (
        Footings(grid, blocks, caution, grid.corner, is_dug).safe
        for is_dug in (False, blocks["work"])
    )
    if not today.any():
        return None
    regions = np.ravel(ndimage.label(grid.image(today), np.ones((3, 3)))[0])
    if besides:
        today &= regions != regions[grid.nearest(today)[grid.nodes(*besides)]]
    # An island with no room for a truck is a last resort.
    is_roomy = today & (np.bincount(regions)[regions] * grid.side**2 >= _ROOMY)
    if besides:
        blocks["volume"] *= blocks["work"] & (grid.distance_to(is_roomy) <= FAR - grid.corner)
        if not blocks["volume"].any():
            return None
    nearest = grid.nearest(is_roomy if is_roomy.any() else today)
    nodes = np.flatnonzero(
        regions == np.bincount(regions[nearest], blocks["volume"] + 1e-6).argmax()
    )
    from_cut = grid.distance_to(blocks["work"])[nodes]
    clear = np.where(finished[nodes], -np.abs(np.minimum(from_cut, 1e4) - 1.5 * FAR), -1e5)
    # Where the cut takes everything, the least is lost at its shallowest edge.
    lost = blocks["volume"][nodes] / grid.side**2 + grid.distance_to(blocks["closed"])[nodes]
    x, y = grid.centres(nodes[np.argmax(np.where(from_cut > RADIUS, clear, -2e5 - lost))])
    return float(x), float(y)
