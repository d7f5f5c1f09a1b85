"""When a cell is done, and when a job is."""

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.sites import KEEP_OUT, Cell, Cells, lacks

TOLERANCE_MM = 50
SPIKE_MM = 250
FINISHED_SHARE = 0.95


@subkernel
def is_cut(cell: Cell) -> bool:
    """Whether a cell is part of the job."""
    return bool(cell.design_mm < cell.survey_mm and not cell.flags & KEEP_OUT)


@subkernel
def has_fallen(cell: Cell) -> bool:
    """Whether a cell is beyond the cut, and is no longer as high as it was."""
    return bool(cell.design_mm == cell.survey_mm > cell.top_mm + TOLERANCE_MM)


@subkernel
def is_spike(cells: Cells, row: int, column: int, top_mm: float) -> bool:
    """Whether this height is too far above the design.

    A wall may stand one cell inside its line, or inside the edge of a keep-out.
    """
    if top_mm <= cells[row, column].design_mm + SPIKE_MM:
        return False
    for i in range(row - 1, row + 2):
        for j in range(column - 1, column + 2):
            if not lacks(cells, i, j, KEEP_OUT) or top_mm <= cells[i, j].design_mm + SPIKE_MM:
                return False
    return True


@subkernel
def is_done(cut_cells: int, graded_cells: int, spikes: int) -> bool:
    """Whether a job is finished."""
    return bool(spikes == 0 and graded_cells >= FINISHED_SHARE * cut_cells)
