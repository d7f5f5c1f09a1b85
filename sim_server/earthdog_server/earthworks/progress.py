"""How far a job has come, kept up to date cell by cell."""

import math

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.grade import TOLERANCE_MM, is_cut, is_done, is_spike
from earthdog_api.earthworks.sites import Cell
from earthdog_api.earthworks.views import MAP_SIDE, fit_map
from earthdog_server.earthworks.ground import Ground, left_mm
from earthdog_server.earthworks.records import Job, Report, State, m3_per_mm
from earthdog_server.earthworks.spoil import truck_loads


@subkernel
def count(ground: Ground, state: State, row: int, column: int, was: Cell, sign: int) -> None:
    """Adds a cell of the cut to the tallies, or with a sign of -1 takes it from them."""
    design_mm = ground.cells[row, column].design_mm
    state.remaining_mm += sign * left_mm(was, design_mm, ground.swell_256ths)
    state.graded_cells += sign * (abs(was.top_mm - design_mm) <= TOLERANCE_MM)
    state.spikes += sign * is_spike(ground.cells, row, column, was.top_mm)


@subkernel
def count_site(ground: Ground, state: State) -> None:
    """Starts the tallies, and fits the job's map around the cut."""
    rows, columns = ground.cells.shape
    top, bottom, left, right = rows, 0, columns, 0
    for row in range(rows):
        for column in range(columns):
            if is_cut(ground.cells[row, column]):
                count(ground, state, row, column, ground.cells[row, column], 1)
                state.cut_cells += 1
                top, bottom = min(top, row), row + 1
                left, right = min(left, column), max(right, column + 1)
    state.map_corner[0], state.map_corner[1], state.map_block = fit_map(top, bottom, left, right)


@subkernel
def count_changes(ground: Ground, state: State) -> None:
    for k in range(ground.journal.length[0]):
        entry = ground.journal.entries[k]
        cell = ground.cells[entry.row, entry.column]
        if is_cut(cell):
            count(ground, state, entry.row, entry.column, entry, -1)
            count(ground, state, entry.row, entry.column, cell, 1)


@subkernel
def is_finished(state: State) -> bool:
    return is_done(state.cut_cells, state.graded_cells, state.spikes)


@subkernel
def describe(job: Job, report: Report) -> None:
    """Reports how things stand."""
    state = job.state
    for k in range(4):
        report.pose[k] = state.pose[k]
    for k in range(2):
        cells = state.pose[k] / job.rig.cell_m - state.map_corner[1 - k]
        report.on_map[k] = 2 * cells / (MAP_SIDE * state.map_block) - 1
    report.bucket, report.job_seed = state.bucket, state.job_seed
    report.remaining_m3 = state.remaining_mm * m3_per_mm(job.rig)
    report.on_grade = state.graded_cells / state.cut_cells if state.cut_cells else 1.0
    report.spikes, report.finished = state.spikes, is_finished(state)
    if state.truck_m3:
        report.truck = truck_loads(job, state.trucked_mm) % 1
        report.truck_loads = math.ceil(truck_loads(job, state.trucked_mm + state.load_mm))
