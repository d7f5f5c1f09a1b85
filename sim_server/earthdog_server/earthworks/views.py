"""Keeps the images up to date. A dig redraws only the pixels of the cells that it touched."""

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
    ROWS,
    frame_of,
    from_site,
)
from earthdog_api.earthworks.grade import is_cut
from earthdog_api.earthworks.sites import KEEP_OUT
from earthdog_api.earthworks.views import MAP_SIDE, Views, clipped, draw_around
from earthdog_server.earthworks.ground import Ground, left_mm
from earthdog_server.earthworks.records import State, pose_of


@subkernel
def look_around(ground: Ground, state: State, views: Views) -> None:
    draw_around(ground.cells, pose_of(state), ground.cell_mm / 1000, views)


@subkernel
def map_job(ground: Ground, state: State, views: Views, sums_mm: NDArray[np.int64]) -> None:
    """Draws the job's map. `sums_mm` holds what is left in each of its pixels."""
    for i in range(MAP_SIDE):
        for j in range(MAP_SIDE):
            sums_mm[i, j] = views.job_map_m[i, j] = 0
    (top, left), side = state.map_corner, MAP_SIDE * state.map_block
    for row in range(max(top, 0), min(top + side, ground.cells.shape[0])):
        for column in range(max(left, 0), min(left + side, ground.cells.shape[1])):
            cell = ground.cells[row, column]
            if is_cut(cell):
                more_mm = left_mm(cell, cell.design_mm, ground.swell_256ths)
                _add_to_map(state, views.job_map_m, sums_mm, row, column, more_mm)


@subkernel
def show_changes(ground: Ground, state: State, views: Views, sums_mm: NDArray[np.int64]) -> None:
    frame, tracks_mm = frame_of(pose_of(state), ground.cell_mm / 1000), round(1000 * state.pose[2])
    for k in range(ground.journal.length[0]):
        entry = ground.journal.entries[k]
        cell = ground.cells[entry.row, entry.column]
        if cell.flags & KEEP_OUT:
            continue
        ahead, left = from_site(frame, entry.row, entry.column)
        i, j = int(AXIS_ROW - ahead), int(AXIS_COLUMN - left)
        if 0 <= i < ROWS and 0 <= j < COLUMNS:
            views.above_design_m[i, j] = clipped(cell.top_mm - cell.design_mm)
        i, j = int(AROUND_FIRST - ahead), int(AROUND_FIRST - left)
        if (
            i % AROUND_STEP == j % AROUND_STEP == 0
            and min(i, j) >= 0
            and max(i, j) < AROUND_STEP * AROUND_SIDE
        ):
            views.around_m[i // AROUND_STEP, j // AROUND_STEP] = clipped(cell.top_mm - tracks_mm)
        if is_cut(cell):
            more_mm = left_mm(cell, cell.design_mm, ground.swell_256ths)
            more_mm -= left_mm(entry, cell.design_mm, ground.swell_256ths)
            _add_to_map(state, views.job_map_m, sums_mm, entry.row, entry.column, more_mm)


@subkernel
def _add_to_map(
    state: State,
    image: NDArray[np.int16],
    sums_mm: NDArray[np.int64],
    row: int,
    column: int,
    more_mm: int,
) -> None:
    i = MAP_SIDE - 1 - int((row - state.map_corner[0]) / state.map_block)
    j = int((column - state.map_corner[1]) / state.map_block)
    sums_mm[i, j] += more_mm
    image[i, j] = clipped(int(sums_mm[i, j] / state.map_block**2 + 0.5))
