"""How far the machine keeps from a cut: the simulator's rule, widened for a soil that may slide.

Throughout the planner, as in the simulator, distances are in cells and heights in millimetres.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.options.domains import DomainRange
from earthdog_api.compiled import kernel, subkernel
from earthdog_api.earthworks.culmann import critical_height_m
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import (
    APRON,
    RADIUS,
    STEP,
    Plane,
    allowed_drop,
    footing,
    plane_mm,
)
from earthdog_api.earthworks.sites import KEEP_OUT, UNSURVEYED, Cells, lacks
from earthdog_api.v1.earthworks_pb2 import ACTION_REFUSAL_NEAR_AN_EDGE

Floats = NDArray[np.float64]
Planes = NDArray[np.float64]
"""A row for each of some places, with the fields of a `Plane`."""

SAFETY_FACTOR = 1.5
"""A vertical face is trusted up to Culmann's height over this."""
UNKNOWN_REPOSE_DEG, UNKNOWN_SWELL = 30.0, 1.3
"""A soil that nobody has named is taken to be like this, with no cohesion."""
# In cells.
LOOK = 120
"""How far from the machine a drop can matter."""
BUMP = 1.2
"""A plan allows this much roughness under the tracks, which is less than the simulator does."""
_BERM = 5
"""Level ground between a keep-out and a batter, for a bucket that follows a fallen wall."""
_BATTER = 0.9
"""A batter's slope over the repose. `slumped` makes it up to 8 % steeper in some directions."""
_IN_HAND = 0.6
"""What a plan keeps above the lowest that is safe, for the grade error."""


class Caution(NamedTuple):
    """The weakest soil that is planned for."""

    cell_mm: float
    standing_mm: float
    """The highest vertical face that is trusted."""
    repose_mm: float
    """The rise for each cell of any face that is higher, and of a heap."""
    swell: float


def caution_for(soils: Sequence[DomainRange], rig: Rig) -> Caution:
    repose_deg = min((s.possible["repose_angle_deg"][0] for s in soils), default=UNKNOWN_REPOSE_DEG)
    return Caution(
        1000 * rig.cell_m,
        1000 * min(map(_standing_m, soils), default=0) / SAFETY_FACTOR,
        1000 * rig.cell_m * math.tan(math.radians(repose_deg)),
        max((soil.possible["swell"][1] for soil in soils), default=UNKNOWN_SWELL),
    )


def _standing_m(soil: DomainRange) -> float:
    """Culmann's height, for a vertical face in the weakest patch of the weakest stratum."""
    low, high = ({name: ends[end] for name, ends in soil.possible.items()} for end in (0, 1))
    fissured = high["collapse_degree"] if high["collapse_probability"] else 0
    strata = ["", *(name for name in ("top_", "middle_") if high[f"{name}thickness_m"])]
    return (
        (1 - high["patchiness"])
        * (1 - fissured)
        * min(
            critical_height_m(
                1,
                0,
                low[f"{name}cohesion_kpa"],
                high[f"{name}unit_weight_kn_m3"],
                math.radians(low[f"{name}friction_angle_deg"]),
            )
            for name in strata
        )
    )


@subkernel
def lowest_mm(plane: Plane, x: float, y: float, caution: Caution, margin: float) -> float:
    """How low a point may be dug, for a machine that stands within `margin` of a plane's centre."""
    distance = math.sqrt((x - plane.x) ** 2 + (y - plane.y) ** 2)
    if distance - margin <= RADIUS:
        return plane_mm(plane, x, y) - BUMP * caution.cell_mm
    by_rule_mm = plane_mm(plane, x, y) - caution.cell_mm * allowed_drop(distance - margin)
    by_soil_mm = _undermining_mm(plane, x, y, distance, caution, margin)
    return max(by_rule_mm, by_soil_mm) + _IN_HAND * caution.cell_mm


@subkernel
def _undermining_mm(
    plane: Plane, x: float, y: float, distance: float, caution: Caution, margin: float
) -> float:
    """The toe of a face that, once it has slid to rest, takes too much of the apron, or
    reaches the tracks."""
    rim = RADIUS + APRON
    rim_mm = plane.height_mm + (plane_mm(plane, x, y) - plane.height_mm) * min(rim / distance, 1.0)
    slid_mm = STEP * caution.cell_mm + caution.repose_mm * max(distance - margin - rim, 0.0)
    slid_mm = min(slid_mm, caution.repose_mm * (distance - margin - RADIUS))
    return rim_mm - max(slid_mm, (BUMP + _IN_HAND) * caution.cell_mm, caution.standing_mm)


@subkernel
def influence(plane: Plane, bottom_mm: float, caution: Caution) -> float:
    """The distance beyond which ground as low as `bottom_mm` does not matter, with any margin."""
    depth_mm = max(plane.height_mm - bottom_mm, 0.0)
    fall_mm = caution.cell_mm - math.hypot(plane.x_mm, plane.y_mm)
    if depth_mm > caution.standing_mm - STEP * caution.cell_mm:
        fall_mm = min(fall_mm, caution.repose_mm)
    return min(RADIUS + APRON + 8 + depth_mm / max(fall_mm, 1.0), LOOK)


@subkernel
def plane_at(planes: Planes, k: int) -> Plane:
    return Plane(planes[k, 0], planes[k, 1], planes[k, 2], planes[k, 3], planes[k, 4])


@kernel
def support_mm(
    planes: Planes, x: Floats, y: Floats, bottom_mm: float, caution: Caution, margin: float
) -> Floats:
    """How low each point may be dug, down to `bottom_mm`, and leave all of some places safe."""
    lowest = np.full(len(x), bottom_mm)
    for k in range(len(planes)):
        plane = plane_at(planes, k)
        square = influence(plane, bottom_mm, caution) ** 2
        for n in range(len(x)):
            if (x[n] - plane.x) ** 2 + (y[n] - plane.y) ** 2 < square:
                lowest[n] = max(lowest[n], lowest_mm(plane, x[n], y[n], caution, margin))
    return lowest


@kernel
def refusal_at(cells: Cells, x: float, y: float, rig: Rig, caution: Caution) -> int:
    """Why a place on the map is not safe in this soil, as an ActionRefusal, or else 0."""
    found = footing(cells, x * rig.cell_m, y * rig.cell_m, rig.scale)
    if found.refusal or caution.standing_mm > LOOK * caution.cell_mm / 2:
        return found.refusal
    for row in range(int(y) - LOOK, int(y) + LOOK, 3):
        for column in range(int(x) - LOOK, int(x) + LOOK, 3):
            distance = math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2)
            if RADIUS < distance < LOOK and lacks(cells, row, column, UNSURVEYED):
                # A face at rest is a little uneven, and that is no danger.
                toe_mm = _undermining_mm(
                    found.plane, column + 0.5, row + 0.5, distance, caution, -2
                )
                if cells[row, column].top_mm < toe_mm:
                    return ACTION_REFUSAL_NEAR_AN_EDGE
    return 0


def holding_up_keep_outs(cells: Cells, caution: Caution) -> Cells:
    """With the design raised to a batter wherever a face would slide back into a keep-out."""
    is_kept = cells["flags"] & (KEEP_OUT | UNSURVEYED) == KEEP_OUT
    if not is_kept.any():
        return cells
    rise_mm, held = _BATTER * caution.repose_mm, cells.copy()
    batter_mm = _BERM * rise_mm - slumped(np.where(is_kept, -cells["survey_mm"], np.inf), rise_mm)
    lowest = np.minimum(batter_mm, cells["survey_mm"] - caution.standing_mm)
    held["design_mm"] = np.where(
        is_kept, cells["design_mm"], np.maximum(cells["design_mm"], lowest)
    )
    return held


@kernel
def slumped(heights_mm: Floats, rise_mm: float) -> Floats:
    """The highest surface under an image of heights that nowhere rises by more for each pixel."""
    result, (rows, columns) = heights_mm.copy(), heights_mm.shape
    for way in (1, -1):
        for i in range(rows) if way > 0 else range(rows - 1, -1, -1):
            for j in range(columns) if way > 0 else range(columns - 1, -1, -1):
                for down, right in ((0, 1), (1, 1), (1, 0), (1, -1)):
                    row, column = i - way * down, j - way * right
                    if 0 <= row < rows and 0 <= column < columns:
                        step_mm = rise_mm * math.sqrt(2) if down and right else rise_mm
                        result[i, j] = min(result[i, j], result[row, column] + step_mm)
    return result
