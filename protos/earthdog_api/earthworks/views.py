"""The images of an observation, whether of a simulated site or of a real one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.frame import (
    AROUND_FIRST,
    AROUND_SIDE,
    AROUND_STEP,
    AXIS_COLUMN,
    AXIS_ROW,
    COLUMNS,
    KEEP_OUT_MM,
    ROWS,
    Pose,
    frame_of,
    to_site,
)
from earthdog_api.earthworks.sites import KEEP_OUT, Cells, lacks

MAP_SIDE = 32


class Views(NamedTuple):
    """The images in the order of the proto, in millimetres, for one slot or for each of many."""

    above_design_m: NDArray[np.int16]
    design_m: NDArray[np.int16]
    around_m: NDArray[np.int16]
    job_map_m: NDArray[np.int16]


def new_views(slots: int) -> Views:
    shapes = (ROWS, COLUMNS), (ROWS, COLUMNS), (AROUND_SIDE,) * 2, (MAP_SIDE,) * 2
    return Views(*(np.zeros((slots, *shape), np.int16) for shape in shapes))


@subkernel
def clipped(height_mm: int) -> int:
    return min(max(height_mm, -KEEP_OUT_MM), KEEP_OUT_MM - 1)


@subkernel
def draw_around(cells: Cells, pose: Pose, cell_m: float, views: Views) -> None:
    """Draws everything that is seen from the machine."""
    frame, tracks_mm = frame_of(pose, cell_m), round(1000 * pose.height_m)
    for i in range(ROWS):
        for j in range(COLUMNS):
            row, column = to_site(frame, AXIS_ROW - i, AXIS_COLUMN - j)
            views.above_design_m[i, j], views.design_m[i, j] = 0, KEEP_OUT_MM
            if lacks(cells, row, column, KEEP_OUT):
                cell = cells[row, column]
                views.above_design_m[i, j] = clipped(cell.top_mm - cell.design_mm)
                views.design_m[i, j] = clipped(cell.design_mm - tracks_mm)
    for i in range(AROUND_SIDE):
        for j in range(AROUND_SIDE):
            row, column = to_site(
                frame, AROUND_FIRST - AROUND_STEP * i, AROUND_FIRST - AROUND_STEP * j
            )
            is_open = lacks(cells, row, column, KEEP_OUT)
            views.around_m[i, j] = (
                clipped(cells[row, column].top_mm - tracks_mm) if is_open else KEEP_OUT_MM
            )


@subkernel
def fit_map(top: int, bottom: int, left: int, right: int) -> tuple[int, int, int]:
    """The first row and column of the job's map around a cut, and the cells along one pixel."""
    block = max(math.ceil(max(bottom - top, right - left) / MAP_SIDE), 1)
    return (top + bottom - MAP_SIDE * block) // 2, (left + right - MAP_SIDE * block) // 2, block
