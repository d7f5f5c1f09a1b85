"""Finding the job in a survey of any size, and laying the simulator's cells over it."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from earthdog.earthworks.surveyed.config import Start
from earthdog.earthworks.surveyed.plot import Plot
from earthdog.survey.excess import excess_of
from earthdog.survey.lattice import Box, Floats, Lattice, apply
from earthdog.survey.outlines import Outline
from earthdog.survey.site import Site
from earthdog.survey.surface import Grid
from earthdog_api.earthworks.frame import FAR
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.sites import KEEP_OUT, MAX_CELLS, cells_of
from earthdog_api.errors import UserError

MARGIN = 160
"""The cells around the cut and the entry, in which to drive, stand, load and heap."""
_GAP = 30
"""Half the width, in cells, of a gap that a plan can use."""
SEARCHED = 1_000_000
"""The most places at which a survey is searched for its cut."""
_SHIFTS = (0, 0), (0, 0.5), (0.5, 0), (0.5, 0.5)
_CLOSE = 0.02


def crop(
    site: Site,
    boundary: Outline | None,
    keep_outs: Sequence[Outline],
    rig: Rig,
    start: Start | None,
) -> Plot | None:
    """The plot about the whole cut, or about a held machine. None if there is nothing to cut."""
    within = boundary.area if boundary else None
    if not (first := _cover(site, within, keep_outs, rig, start)):
        return None
    outline = _overlap(shapely.MultiPoint(first.corners).convex_hull, within)
    cut_m3 = excess_of(site.survey.shape, site.design, outline).cut
    cut_m3 *= site.units.plan_m**2 * site.units.height_m

    # A wall that runs through cells' centres would widen a trench by a whole cell.
    best, least_m3 = None, math.inf
    for x, y in _SHIFTS:
        lattice = Lattice(first.matrix @ [(1, 0, x), (0, 1, y), (0, 0, 1)], *first.shape)
        plot = _sample(site, boundary, keep_outs, rig, lattice, cut_m3)
        if (error_m3 := abs(plot.volume_m3(plot.depth_mm) - cut_m3)) < least_m3:
            best, least_m3 = plot, error_m3
        if least_m3 <= _CLOSE * cut_m3:
            break
    return best


def crop_around(
    site: Site, keep_outs: Sequence[Outline], rig: Rig, start: Start, cells: int
) -> Plot:
    """The plot within so many cells of a place, whatever there is to cut."""
    cell = rig.cell_m / site.units.plan_m
    lattice = _lattice(site, shapely.Point(start[:2]), 0, cell, cells)
    return _sample(site, None, keep_outs, rig, lattice, 0)


def _cover(
    site: Site,
    within: BaseGeometry | None,
    keep_outs: Sequence[Outline],
    rig: Rig,
    start: Start | None,
) -> Lattice | None:
    """Cells over the job and the ground that it is done from."""
    cell = rig.cell_m / site.units.plan_m
    if start and start.is_held:
        kept: BaseGeometry = shapely.Point(start[:2])
        cut = _find_cut(site, _overlap(kept.buffer(FAR * cell), within), cell)
    else:
        cut = _find_cut(site, within, cell)
        kept = cut.union(shapely.Point(start[:2])) if start else cut
    if cut.is_empty:
        return None
    turn_rad = _turn_rad(site, cut, cell)
    lattice = _lattice(site, kept, turn_rad, cell, MARGIN)
    if keep_outs and not (start and start.is_held):
        # The way round a fence may be far from the job.
        wider = (_lattice(site, kept, turn_rad, cell, MARGIN * 2**n) for n in range(1, 5))
        allowed = [lattice, *(each for each in wider if each.rows * each.columns <= MAX_CELLS)]
        lattice = min(allowed, key=lambda each: _islands(each, kept, keep_outs, cell))
    if lattice.rows * lattice.columns > MAX_CELLS:
        length_m, width_m = (rig.cell_m * side for side in sorted(lattice.shape, reverse=True))
        raise UserError(
            f"the job and the ground to work from span {length_m:,.0f} x {width_m:,.0f} m, and "
            f"this machine's plans cover at most {MAX_CELLS * rig.cell_m**2:,.0f} m2: "
            f"plan it in parts with --boundary{', each with an --entry near it' if start else ''}"
        )
    return lattice


def _overlap(area: BaseGeometry, within: BaseGeometry | None) -> BaseGeometry:
    return area if within is None else area.intersection(within)


def _find_cut(site: Site, within: BaseGeometry | None, cell: float) -> BaseGeometry:
    """The convex hull of the ground that is above grade."""
    box = site.survey.shape.box.overlap(site.design.box)
    if within is not None:
        if not within.area:
            return shapely.Polygon()
        box = box.overlap(Box(*within.bounds))
    step, ends = max(cell, math.sqrt(math.prod(box.size) / SEARCHED)), [np.empty((0, 2))]
    for _, tile in Lattice.covering(box, step).tiles(256, 4096):
        excess_m = (site.survey.shape.on(tile) - site.design.on(tile)) * site.units.height_m
        above = excess_m >= (TOLERANCE_MM - 0.5) / 1000
        if within is not None:
            above &= Outline(within).mask(tile)
        rows = np.flatnonzero(above.any(axis=1))
        for columns in above.argmax(axis=1), tile.columns - 1 - above[:, ::-1].argmax(axis=1):
            ends.append(apply(tile.matrix, np.column_stack([columns[rows], rows]) + 0.5))
    hull = shapely.MultiPoint(np.concatenate(ends)).convex_hull
    return hull.buffer(step / 2, cap_style="square", join_style="mitre")


def _turn_rad(site: Site, cut: BaseGeometry, cell: float) -> float:
    """Cells that run along a job keep its walls straight, and fewer of them cover it."""
    # A recorded run's design is on the simulator's cells already, and must stay on them.
    if isinstance(site.design, Grid):
        (cos, minus_sin), (sin, same_cos) = site.design.lattice.matrix[:2, :2] / cell
        if np.allclose([cos, sin, math.hypot(cos, sin)], [same_cos, -minus_sin, 1]):
            return math.atan2(sin, cos)
    tightest = cut.minimum_rotated_rectangle
    if tightest.area > 0.95 * cut.envelope.area:
        return 0.0
    east, north = max(np.diff(shapely.get_coordinates(tightest), axis=0), key=np.linalg.norm)
    return math.remainder(math.atan2(north, east), math.pi / 2)


def _islands(lattice: Lattice, job: BaseGeometry, keep_outs: Sequence[Outline], cell: float) -> int:
    """Into how many parts the keep-outs divide the ground from which a job is done."""
    ground = shapely.MultiPoint(lattice.corners).convex_hull
    for outline in keep_outs:
        ground = ground.difference(outline.area)
    parts = shapely.get_parts(ground.buffer(-_GAP * cell))
    return int(np.count_nonzero(shapely.distance(parts, job) < FAR * cell))


def _lattice(site: Site, kept: BaseGeometry, turn_rad: float, cell: float, margin: int) -> Lattice:
    """Where it can, it shares a grid's own cells, since heights between them blur a wall."""
    ground, cos, sin = site.survey.shape, cell * math.cos(turn_rad), cell * math.sin(turn_rad)
    east, north = ground.lattice.matrix[:2, 2] if isinstance(ground, Grid) else (0, 0)
    endless = Lattice(np.array([(cos, -sin, east), (sin, cos, north), (0, 0, 1)]), 0, 0)
    wanted = np.add(
        Box.around(endless.locate(shapely.get_coordinates(kept))), np.repeat([-margin, margin], 2)
    )
    box = Box(*wanted).overlap(Box.around(endless.locate(ground.box.corners)))
    left, bottom, right, top = map(round, box)
    return endless.part((slice(bottom, max(top, bottom + 1)), slice(left, max(right, left + 1))))


def _sample(
    site: Site,
    boundary: Outline | None,
    keep_outs: Sequence[Outline],
    rig: Rig,
    lattice: Lattice,
    cut_m3: float,
) -> Plot:
    ground_m: Floats = np.multiply(site.survey.shape.on(lattice), site.units.height_m, dtype=float)
    design_m: Floats = np.multiply(site.design.on(lattice), site.units.height_m, dtype=float)
    if boundary:
        design_m[~boundary.mask(lattice)] = np.nan
    cells = cells_of(ground_m, design_m)
    for outline in keep_outs:
        cells["flags"][outline.mask(lattice, touching=True)] |= KEEP_OUT
    return Plot(site, boundary, tuple(keep_outs), rig, lattice, cells, cut_m3)
