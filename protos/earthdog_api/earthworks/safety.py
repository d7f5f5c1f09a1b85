"""Where a machine or a truck may stand, judged by the shape of the ground alone.

Either is a disc. The ground under it must be open, and near to a plane that is not too steep, and
the ground around it must not fall away from that plane faster than 1 in 1.
"""

import math
from typing import NamedTuple

from earthdog_api.compiled import kernel, subkernel
from earthdog_api.earthworks.frame import CELL_M
from earthdog_api.earthworks.sites import KEEP_OUT, UNSURVEYED, Cells, lacks
from earthdog_api.v1.earthworks_pb2 import (
    ACTION_REFUSAL_KEEP_OUT,
    ACTION_REFUSAL_NEAR_AN_EDGE,
    ACTION_REFUSAL_NONE,
    ACTION_REFUSAL_TOO_ROUGH,
    ACTION_REFUSAL_TOO_STEEP,
)

# In cells, so they grow with the machine.
RADIUS = 22
ROUGHEST = 1.5
"""How far the ground under the disc may be from its plane."""
APRON, STEP = 10, 3
"""Within APRON of the disc, the ground may be only STEP below the plane."""
LOOK = 60
"""How far beyond the disc a drop is looked for."""
SPREAD = 4
"""A heap's middle must be further than this from any keep-out."""
ROUTE_STEP = 5
STEEPEST = math.tan(math.radians(15))

UNSAFE: dict[int, str] = {
    ACTION_REFUSAL_KEEP_OUT: "in a keep-out or off the survey",
    ACTION_REFUSAL_TOO_STEEP: "on ground that is too steep",
    ACTION_REFUSAL_TOO_ROUGH: "on ground that is too rough",
    ACTION_REFUSAL_NEAR_AN_EDGE: "so near to a drop",
}


class Plane(NamedTuple):
    """The best fit to the ground under a disc, whose centre is at x and y, in cells."""

    x: float
    y: float
    height_mm: float
    x_mm: float
    """The rise for each cell along x."""
    y_mm: float


class Footing(NamedTuple):
    refusal: int
    """An ActionRefusal, which is 0 where it is safe."""
    hazard: float
    """The worst of its faults, over what is allowed: at most 1 where it is safe."""
    plane: Plane


@kernel
def footing(cells: Cells, x_m: float, y_m: float, scale: float) -> Footing:
    """Judges a stand, or a place for a truck."""
    plane, cell_mm = plane_under(cells, x_m, y_m, scale), 1000 * (CELL_M * scale)
    if math.isnan(plane.height_mm):
        return Footing(ACTION_REFUSAL_KEEP_OUT, math.inf, plane)
    steep = math.hypot(plane.x_mm, plane.y_mm) / cell_mm / STEEPEST
    rough, edge = _departures(cells, plane, cell_mm)
    hazard = max(steep, rough, edge)
    if steep > 1:
        return Footing(ACTION_REFUSAL_TOO_STEEP, hazard, plane)
    if rough > 1:
        return Footing(ACTION_REFUSAL_TOO_ROUGH, hazard, plane)
    return Footing(ACTION_REFUSAL_NEAR_AN_EDGE if edge > 1 else ACTION_REFUSAL_NONE, hazard, plane)


@kernel
def route(
    cells: Cells, start_m: tuple[float, float], end_m: tuple[float, float], scale: float
) -> Footing:
    """The footing at the end of a straight drive, or else at the first place that forbids it.

    A machine whose stand has become unsafe may leave it, over ground that is no worse.
    """
    (x_m, y_m), dx_m, dy_m = start_m, end_m[0] - start_m[0], end_m[1] - start_m[1]
    steps = math.ceil(math.hypot(dx_m, dy_m) / (ROUTE_STEP * CELL_M * scale))
    allowed = footing(cells, x_m, y_m, scale).hazard
    for step in range(1, steps):
        here = footing(cells, x_m + dx_m * step / steps, y_m + dy_m * step / steps, scale)
        if here.hazard > max(allowed, 1.0):
            return here
        if not here.refusal:
            allowed = 1.0
    return footing(cells, end_m[0], end_m[1], scale)


@subkernel
def allowed_drop(distance: float) -> float:
    """How far below a disc's plane the ground may be, this far from its centre. Both in cells."""
    beyond = distance - RADIUS
    return beyond if beyond >= APRON else float(STEP)


@subkernel
def plane_mm(plane: Plane, x: float, y: float) -> float:
    return plane.height_mm + plane.x_mm * (x - plane.x) + plane.y_mm * (y - plane.y)


@subkernel
def is_clear_of_truck(
    swing_apart_rad: float, truck: float, near: float, far: float, width: float
) -> bool:
    """Whether a drag between two radii misses a truck at another. Lengths are in cells."""
    along, across = truck * math.cos(swing_apart_rad), truck * math.sin(swing_apart_rad)
    return (
        math.hypot(max(near - along, along - far, 0.0), max(abs(across) - width / 2, 0.0)) >= RADIUS
    )


@subkernel
def _span(centre: float, radius: float, off_centre: float) -> tuple[int, int]:
    """The range of cells whose centres are in a disc, along a line this far from its centre."""
    half = math.sqrt(max(radius**2 - off_centre**2, 0.0))
    return math.ceil(centre - half - 0.5), math.floor(centre + half - 0.5) + 1


@kernel
def plane_under(cells: Cells, x_m: float, y_m: float, scale: float) -> Plane:
    """By least squares. Its height is NaN if the disc touches a keep-out."""
    x, y = x_m / (CELL_M * scale), y_m / (CELL_M * scale)
    if not (0 < x < cells.shape[1] and 0 < y < cells.shape[0]):
        return Plane(x, y, math.nan, 0.0, 0.0)
    datum_mm = cells[int(y), int(x)].top_mm
    count = dxs = dys = squares = total = by_x = by_y = 0.0
    for row in range(*_span(y, RADIUS, 0.0)):
        dy = row + 0.5 - y
        for column in range(*_span(x, RADIUS, dy)):
            if not lacks(cells, row, column, KEEP_OUT):
                return Plane(x, y, math.nan, 0.0, 0.0)
            dx, z = column + 0.5 - x, cells[row, column].top_mm - datum_mm
            count, dxs, dys, squares = count + 1, dxs + dx, dys + dy, squares + dx * dx + dy * dy
            total, by_x, by_y = total + z, by_x + z * dx, by_y + z * dy
    mean = total / count
    x_mm, y_mm = 2 * (by_x - mean * dxs) / squares, 2 * (by_y - mean * dys) / squares
    return Plane(x, y, datum_mm + mean - (x_mm * dxs + y_mm * dys) / count, x_mm, y_mm)


@subkernel
def _departures(cells: Cells, plane: Plane, cell_mm: float) -> tuple[float, float]:
    """The roughness under the disc and the worst drop around it, each over what is allowed."""
    rough_mm = edge_mm = 0.0
    top, bottom = _span(plane.y, RADIUS + LOOK, 0.0)
    for row in range(max(top, 0), min(bottom, cells.shape[0])):
        dy = row + 0.5 - plane.y
        left, right = _span(plane.x, RADIUS + LOOK, dy)
        for column in range(max(left, 0), min(right, cells.shape[1])):
            cell, square = cells[row, column], (column + 0.5 - plane.x) ** 2 + dy * dy
            drop_mm = plane_mm(plane, column + 0.5, row + 0.5) - cell.top_mm
            if square <= RADIUS**2:
                rough_mm = max(rough_mm, abs(drop_mm))
            elif drop_mm > STEP * cell_mm and not cell.flags & UNSURVEYED:
                edge_mm = max(edge_mm, drop_mm / allowed_drop(math.sqrt(square)))
    return rough_mm / (ROUGHEST * cell_mm), edge_mm / cell_mm


@kernel
def can_land(cells: Cells, row: int, column: int) -> bool:
    """Whether a bucket may be emptied onto a heap there."""
    for i in range(row - SPREAD, row + SPREAD + 1):
        for j in range(column - SPREAD, column + SPREAD + 1):
            if not lacks(cells, i, j, KEEP_OUT):
                return False
    return True
