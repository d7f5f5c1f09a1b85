"""A real site as the states of Earthworks-v0, so that its policies and its log can be used."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.real.recordings import TASK
from earthdog.policy import ONLY_SLOT
from earthdog_api import fields, tables
from earthdog_api.arrays import encode_arrays
from earthdog_api.changes import encode_changes
from earthdog_api.compiled import kernel
from earthdog_api.earthworks.frame import Pose
from earthdog_api.earthworks.grade import TOLERANCE_MM, is_cut, is_done, is_spike
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.sites import KEEP_OUT, Cells
from earthdog_api.earthworks.views import MAP_SIDE, Views, clipped, draw_around, fit_map, new_views
from earthdog_api.tables import Table

_UNKNOWN = dict.fromkeys(("loose_m3", "tonnes", "strength_kpa", "collapsed_m3"), np.nan)


class States:
    """Makes an episode's rows of states, in order, from a map that its owner keeps true."""

    def __init__(self, cells: Cells, rig: Rig) -> None:
        self._cells, self._rig, self._views, self._sent = cells, rig, new_views(1), new_views(1)
        cut = np.argwhere(
            (cells["design_mm"] < cells["survey_mm"]) & ~(cells["flags"] & KEEP_OUT > 0)
        )
        self._cut_cells = len(cut)
        (top, left), (bottom, right) = (cut.min(0), cut.max(0) + 1) if len(cut) else [(0, 0)] * 2
        self._box = int(top), int(bottom), int(left), int(right)

    def row(self, pose: Pose, told: Mapping[str, Any]) -> Table:
        """`told` has what the map does not show. Arrays are padded, and what is left out is 0."""
        rig, (top, left, block) = self._rig, fit_map(*self._box)
        views = Views(*(images[0] for images in self._views))
        left_mm, graded, spikes = _draw(self._cells, pose, rig.cell_m, self._box, views)
        values = {
            **_UNKNOWN,
            "pose": pose,
            "on_map": 2 * (np.divide(pose[:2], rig.cell_m) - (left, top)) / (MAP_SIDE * block) - 1,
            "remaining_m3": left_mm * rig.cell_m**2 / 1000,
            "on_grade": graded / self._cut_cells if self._cut_cells else 1,
            "spikes": spikes,
            "finished": self._cut_cells > 0 and is_done(self._cut_cells, graded, spikes),
            **told,
        }
        kind, table = TASK.states_type, {}
        for field in fields.of(kind):
            name = field.name
            if fields.is_image(field):
                sent, now = getattr(self._sent, name), getattr(self._views, name)
                table[name] = encode_changes(sent, now, ONLY_SLOT)
            elif fields.is_array(field):
                array = np.zeros(tuple(fields.options(field).array.shape))
                if name in values:
                    array[: len(values[name])] = values[name]
                table[name] = encode_arrays([array])
            else:
                table[name] = np.array([values.get(name, 0)], tables.dtypes(kind)[name])
        return table


@kernel
def _draw(
    cells: Cells, pose: Pose, cell_m: float, box: tuple[int, int, int, int], views: Views
) -> tuple[int, int, int]:
    """Returns the millimetres above the design, the cells on grade and the spikes."""
    draw_around(cells, pose, cell_m, views)
    top, left, block = fit_map(box[0], box[1], box[2], box[3])
    sums_mm: NDArray[np.int64] = np.zeros((MAP_SIDE, MAP_SIDE), np.int64)
    graded = spikes = 0
    for row in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            cell = cells[row, column]
            if is_cut(cell):
                above_mm = cell.top_mm - cell.design_mm
                sums_mm[(row - top) // block, (column - left) // block] += max(above_mm, 0)
                graded += abs(above_mm) <= TOLERANCE_MM
                spikes += is_spike(cells, row, column, cell.top_mm)
    for i in range(MAP_SIDE):
        for j in range(MAP_SIDE):
            views.job_map_m[MAP_SIDE - 1 - i, j] = clipped(int(sums_mm[i, j] / block**2 + 0.5))
    return sums_mm.sum(), graded, spikes
