"""Faces that are too high for their strength fall in, and may take the machine with them."""

import math

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.culmann import overload
from earthdog_api.earthworks.safety import RADIUS, STEP, Plane, plane_mm
from earthdog_api.earthworks.sites import UNSURVEYED, lacks
from earthdog_server.earthworks.ground import Ground, add, bank_mm
from earthdog_server.earthworks.slumping import apart, beside, slump
from earthdog_server.earthworks.strata import Soil, sums, wall_strength

ROUNDS = 12
"""A fall bares a new face, which may fall in its turn, up to this many times in one step."""
SLIDES = 20_000_000
"""The most in one step. A cliff of sand would otherwise hold the server for minutes."""
FARTHEST = 120
"""The widest face, in cells."""
PROUD = 0.4
"""A face must stand this many cells above the slope of loose soil, or its fall changes nothing."""
BENCH = 5
"""A face ends where the ground is this many cells below that slope."""


@subkernel
def settle(ground: Ground, soil: Soil) -> int:
    """Lets the walls fall and the soil slide, wherever this step has been. Returns the mm of bank
    that came loose."""
    slides, total_mm = slump(ground, soil.repose, SLIDES), 0
    for _ in range(ROUNDS):
        fallen_mm = 0
        for k in range(ground.journal.length[0]):
            toe = ground.journal.entries[k]
            if _is_toe(ground, soil, toe.row, toe.column):
                fallen_mm += _try_face(ground, soil, toe.row, toe.column)
        if not fallen_mm:
            break
        total_mm += fallen_mm
        slides = slump(ground, soil.repose, slides)
        if not slides:
            break
    return total_mm


@subkernel
def _is_toe(ground: Ground, soil: Soil, row: int, column: int) -> bool:
    """Whether bank rises steeply from beside a cell, and might rise high enough to fall."""
    cells, toe_mm = ground.cells, ground.cells[row, column].top_mm
    if ground.highest_mm - toe_mm <= soil.standing_mm:
        return False
    for down in range(-1, 2):
        for right in range(-1, 2):
            near = cells[beside(cells, row, column, down, right)]
            steep_mm = toe_mm + soil.repose * ground.cell_mm * apart(down, right) + 2
            if bank_mm(near, ground.swell_256ths) > steep_mm and not near.flags & UNSURVEYED:
                return True
    return False


@subkernel
def _uphill(ground: Ground, row: int, column: int) -> tuple[float, float]:
    """The direction in which the bank within two cells rises above a toe, or zeros."""
    cells, down, right = ground.cells, 0.0, 0.0
    for i in range(-2, 3):
        for j in range(-2, 3):
            if lacks(cells, row + i, column + j, UNSURVEYED):
                height_mm = bank_mm(cells[row + i, column + j], ground.swell_256ths)
                rise_mm = max(height_mm - cells[row, column].top_mm, 0)
                down, right = down + i * rise_mm, right + j * rise_mm
    length = max(math.sqrt(down**2 + right**2), 1.0)
    return down / length, right / length


@subkernel
def _try_face(ground: Ground, soil: Soil, row: int, column: int) -> int:
    """Fails a face at its most overloaded crest, if it has one. Returns the mm fallen."""
    cells, cell_mm, toe_mm = ground.cells, ground.cell_mm, ground.cells[row, column].top_mm
    down, right = _uphill(ground, row, column)
    worst = slope = rise = highest = 0.0
    for step in range(1, FARTHEST if down or right else 0):
        i, j = round(step * down), round(step * right)
        if not lacks(cells, row + i, column + j, UNSURVEYED):
            break
        crest, run = cells[row + i, column + j], i * down + j * right
        height_mm = bank_mm(crest, ground.swell_256ths) - toe_mm
        proud = height_mm / cell_mm - soil.repose * run
        if proud < -BENCH:
            break
        if proud > PROUD and height_mm > max(highest + cell_mm / 10, soil.standing_mm):
            highest, depth_mm = float(height_mm), float(crest.survey_mm - toe_mm)
            cohesion, weight, friction = sums(soil, depth_mm - height_mm, depth_mm)
            cohesion *= wall_strength(soil, row + i, column + j)
            # The face is somewhere between the two cells' centres.
            run_mm, friction = max(run - 0.5, 0.0) * cell_mm, friction / height_mm
            over = overload(height_mm / 1000, run_mm / 1000, cohesion, weight, friction)
            if over > worst:
                worst, rise = over, height_mm / cell_mm
                slope = max(math.tan((math.atan2(height_mm, run_mm) + friction) / 2), soil.repose)
    return _loosen(ground, row, column, (down, right), slope, rise) if worst else 0


@subkernel
def _loosen(
    ground: Ground, row: int, column: int, uphill: tuple[float, float], slope: float, rise: float
) -> int:
    """Turns loose the bank above a half cone from a toe, out to where that meets the crest."""
    cells, toe_mm, fallen_mm = ground.cells, ground.cells[row, column].top_mm, 0
    reach = min(math.ceil(rise / slope) + 1, FARTHEST)
    for i in range(-reach, reach + 1):
        for j in range(-reach, reach + 1):
            ahead = i * uphill[0] + j * uphill[1] > 0 and i * i + j * j <= reach * reach
            if ahead and lacks(cells, row + i, column + j, UNSURVEYED):
                cone_mm = toe_mm + round(slope * ground.cell_mm * math.sqrt(i * i + j * j))
                above_mm = bank_mm(cells[row + i, column + j], ground.swell_256ths) - cone_mm
                if above_mm > 0:
                    add(ground, row + i, column + j, -above_mm, above_mm)
                    fallen_mm += above_mm
    return fallen_mm


@subkernel
def has_lost_footing(ground: Ground, stand: Plane) -> bool:
    """Whether this step has lowered the ground under the machine by more than it can bridge."""
    for k in range(ground.journal.length[0]):
        entry = ground.journal.entries[k]
        x, y = entry.column + 0.5, entry.row + 0.5
        if (x - stand.x) ** 2 + (y - stand.y) ** 2 <= RADIUS**2:
            drop_mm = plane_mm(stand, x, y) - ground.cells[entry.row, entry.column].top_mm
            if drop_mm > STEP * ground.cell_mm:
                return True
    return False


@subkernel
def breaks_the_edge(
    ground: Ground, soil: Soil, stand: Plane, bearing_rad: float, farthest: int, machine_kn: float
) -> bool:
    """Whether the machine's weight slides a wedge from under it into a cut on a bearing.

    The wedge is as wide as the machine, and carries a quarter, a half or three quarters of it.
    """
    outwards, width_m = (
        (math.cos(bearing_rad), math.sin(bearing_rad)),
        2 * RADIUS * ground.cell_mm / 1000,
    )
    for quarters in range(1, 4):
        head, load_kn_m = RADIUS - quarters * RADIUS // 2, machine_kn * quarters / 4 / width_m
        if _wedge_slides(ground, soil, stand, outwards, head, farthest, load_kn_m):
            return True
    return False


@subkernel
def _wedge_slides(
    ground: Ground,
    soil: Soil,
    stand: Plane,
    outwards: tuple[float, float],
    head: int,
    farthest: int,
    load_kn_m: float,
) -> bool:
    """On any plane from the surface at one radius down to the surface at a further one."""
    cells, cell_m, (cos, sin) = ground.cells, ground.cell_mm / 1000, outwards
    head_row, head_column = math.floor(stand.y + head * sin), math.floor(stand.x + head * cos)
    top, hollow_m2 = cells[head_row, head_column], 0.0
    for radius in range(head + 1, farthest + 1):
        row, column = math.floor(stand.y + radius * sin), math.floor(stand.x + radius * cos)
        if not lacks(cells, row, column, UNSURVEYED):
            break
        drop_mm, run_m = top.top_mm - cells[row, column].top_mm, (radius - head) * cell_m
        drop_m = drop_mm / 1000
        # The tracks bridge anything lower, such as a lump that they crush.
        if drop_m > max(soil.repose * run_m + PROUD * cell_m, STEP * cell_m):
            depth_mm = float(top.survey_mm - top.top_mm)
            cohesion, weight, friction = sums(soil, depth_mm, depth_mm + drop_mm)
            cohesion *= wall_strength(soil, head_row, head_column) / drop_mm
            weight_kn_m = max(drop_m * run_m / 2 - hollow_m2, 0.0) * weight / drop_mm + load_kn_m
            sliding = weight_kn_m * (drop_m - run_m * math.tan(friction / drop_mm))
            if sliding > cohesion * (drop_m**2 + run_m**2):
                return True
        hollow_m2 += drop_m * cell_m
    return False
