"""What is wrong with a design, for a soil or for a bucket, before anything is dug."""

import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from earthdog.earthworks.planning.blocks import Mask
from earthdog.earthworks.surveyed.plot import Plot
from earthdog.earthworks.surveyed.setting_out import Layout
from earthdog.options.domains import DomainRange
from earthdog.survey.lattice import Floats, Window
from earthdog_api.compiled import kernel, subkernel
from earthdog_api.earthworks.culmann import critical_height_m, overload
from earthdog_api.tasks import Domain

LOWEST_WALL_M = 0.3
"""A lower step is not called a wall, even in a soil that holds none."""
_FIRST_QUARTER = 0.4
"""Not a half, since a wall that runs at 45 degrees would then be on the edge of two."""
_WIDEST = 120
"""The widest face, in cells."""


class Wall(TypedDict):
    """A length of the design that would not stand, at the toe of its worst place."""

    easting: float
    northing: float
    height_m: float
    length_m: float
    slope_deg: float
    limit_m: float
    """The height to which the soil stands at that slope."""


def weak_end(soil: DomainRange, drawn: Domain) -> Domain:
    """The soil that was drawn, with whatever holds up a wall at the worse end of its range."""
    worse = {"cohesion_kpa": 0, "friction_angle_deg": 0, "unit_weight_kn_m3": 1}
    worse |= {"collapse_probability": 1, "collapse_degree": 1}
    ends = soil.possible.items()
    return {**drawn, **{n: e[end] for n, e in ends for k, end in worse.items() if n.endswith(k)}}


def unstable_walls(layout: Layout, soil: Domain) -> list[Wall]:
    """Of the cut in reach, by Culmann's critical height, and the worst first."""
    plot, reach_mm = layout.plot, layout.reach_mm
    window = plot.around(reach_mm > 0, _WIDEST)
    heights_m = np.where(plot.surveyed[window], layout.aim_mm[window] / 1000, np.nan)
    survey_m, toes = plot.cells["survey_mm"][window] / 1000, reach_mm[window] > 0
    faces = _worst_faces(heights_m, survey_m, toes, plot.rig.cell_m, _strata(soil))
    found = []
    for part, is_own in _walls(faces[..., 0] > 0, heights_m):
        over = faces[part][..., 0] * is_own
        # Of places that are equally bad, the middle one is well away from the wall's ends.
        worst = np.argwhere(over >= 0.999 * over.max())
        row, column = worst[len(worst) // 2] + (part[0].start, part[1].start)
        _, height_m, run_m, limit_m = faces[row, column].tolist()
        place = np.array([column + window[1].start, row + window[0].start]) + 0.5
        easting, northing = plot.to_site(place * plot.rig.cell_m).round(2).tolist()
        wall = Wall(
            easting=easting,
            northing=northing,
            height_m=round(height_m, 2),
            length_m=round(
                float(np.hypot(*np.ptp(np.argwhere(is_own), axis=0) + 1)) * plot.rig.cell_m, 1
            ),
            slope_deg=round(math.degrees(math.atan2(height_m, run_m))),
            limit_m=round(limit_m, 2),
        )
        found.append(wall)
    return sorted(found, key=lambda wall: wall["limit_m"] - wall["height_m"])


def _walls(fails: Mask, heights_m: Floats) -> Iterator[tuple[Window, Mask]]:
    """Cells that fail within a few of each other, and face the same quarter, are one wall."""
    if not fails.any():
        return
    # Smoothed, so that the steps in a slanting wall all face one way.
    filled_m = np.where(np.isnan(heights_m), np.nanmax(heights_m), heights_m)
    down, right = (ndimage.gaussian_filter(filled_m, 2, order) for order in ((1, 0), (0, 1)))
    quarters = np.floor(np.arctan2(down, right) / (math.pi / 2) + _FIRST_QUARTER) % 4
    for quarter in range(4):
        facing = fails & (quarters == quarter)
        walls, _ = ndimage.label(ndimage.maximum_filter(facing, 5))
        for number, (rows, columns) in enumerate(ndimage.find_objects(walls), 1):
            yield (rows, columns), facing[rows, columns] & (walls[rows, columns] == number)


def narrow_m3(plot: Plot, reach_mm: NDArray[np.int32]) -> float:
    """The cut in reach into which the bucket does not fit."""
    # Less a cell, which a trench as wide as the bucket may lose to the grid.
    side = max(round(plot.rig.width) - 1, 1)
    window, across = plot.around(reach_mm > 0, side), np.arange(side) - (side - 1) / 2
    design_mm = plot.cells["design_mm"][window]
    design_mm = np.where(plot.surveyed[window], design_mm, design_mm.max())
    bucket = np.hypot(*np.meshgrid(across, across)) <= side / 2
    resting_mm = ndimage.grey_closing(design_mm, footprint=bucket)
    # Less what a bend in a batter leaves, which is no reason for another bucket.
    below_mm = resting_mm - design_mm
    narrow = below_mm > 2000 * plot.rig.cell_m
    return plot.volume_m3(np.minimum(below_mm, reach_mm[window])[narrow])


def _strata(soil: Domain) -> Floats:
    """From the top down, each one's thickness, cohesion, unit weight and friction angle."""
    intact = 1 - soil["collapse_degree"] if soil["collapse_probability"] else 1
    return np.array(
        [
            (
                soil.get(f"{name}thickness_m", math.inf),
                soil[f"{name}cohesion_kpa"] * intact,
                soil[f"{name}unit_weight_kn_m3"],
                math.radians(soil[f"{name}friction_angle_deg"]),
            )
            for name in ("top_", "middle_", "")
        ]
    )


@kernel
def _worst_faces(
    heights_m: Floats, survey_m: Floats, toes: NDArray[np.bool_], cell_m: float, strata: Floats
) -> Floats:
    """For the face that rises from each toe: its overload, height, run and critical height."""
    rows, columns = heights_m.shape
    faces = np.zeros((rows, columns, 4), np.float64)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            down = heights_m[row + 1, column] - heights_m[row - 1, column]
            right = heights_m[row, column + 1] - heights_m[row, column - 1]
            steepness, last_m = math.hypot(down, right), 0.0
            for step in range(1, _WIDEST if toes[row, column] and steepness > cell_m / 4 else 0):
                i, j = round(step * down / steepness), round(step * right / steepness)
                if not (0 <= row + i < rows and 0 <= column + j < columns):
                    break
                rise_m = heights_m[row + i, column + j] - heights_m[row, column]
                span_m = (i * down + j * right) / steepness * cell_m
                if not rise_m >= max(last_m, span_m / 8):
                    break
                last_m, depth_m = rise_m, survey_m[row + i, column + j] - heights_m[row, column]
                if rise_m < LOWEST_WALL_M:
                    continue
                cohesion, weight, friction = _means(strata, depth_m - rise_m, depth_m)
                # The face is between the cells' centres. It must fail even if it runs to both.
                if overload(rise_m, span_m + cell_m / 2, cohesion, weight, friction) > 0:
                    run_m = max(span_m - cell_m, 0.0)
                    over = overload(rise_m, run_m, cohesion, weight, friction)
                    if over > faces[row, column, 0]:
                        limit_m = critical_height_m(rise_m, run_m, cohesion, weight, friction)
                        # Numba takes seconds to compile an assignment to a slice.
                        for k, figure in enumerate((over, rise_m, run_m, limit_m)):
                            faces[row, column, k] = figure
    return faces


@subkernel
def _means(strata: Floats, from_m: float, to_m: float) -> tuple[float, float, float]:
    """The cohesion, unit weight and friction angle between two depths."""
    top_m = cohesion = weight = friction = 0.0
    for k in range(len(strata)):
        share = max(min(to_m, top_m + strata[k, 0]) - max(from_m, top_m), 0.0) / (to_m - from_m)
        cohesion += share * strata[k, 1]
        weight += share * strata[k, 2]
        friction += share * strata[k, 3]
        top_m += strata[k, 0]
    return cohesion, weight, friction
