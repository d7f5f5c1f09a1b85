"""What the machine knows of its site: the survey and the design, and all that it has since seen."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import kernel
from earthdog_api.earthworks.actions import Dig
from earthdog_api.earthworks.frame import (
    AXIS_COLUMN,
    AXIS_ROW,
    COLUMNS,
    KEEP_OUT_MM,
    ROWS,
    Pose,
    frame_of,
    to_site,
)
from earthdog_api.earthworks.jobs import JOB_SEEDS, is_held, site_of
from earthdog_api.earthworks.rig import Rig, rig_of
from earthdog_api.earthworks.sites import KEEP_OUT, Cells, lacks
from earthdog_api.earthworks.swath import Swath, aim_mm, new_swath, trace
from earthdog_api.errors import UserError
from earthdog_api.machines import machine_of
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings

Seen = Mapping[str, NDArray[np.float32]]
"""One observation."""

_SURPRISE, _SMOOTHING = 5.0, 0.3
"""A reading within this many times `noise_m` of the map moves it by only this share."""
_FAR_SURPRISE = 11.0


class Window(NamedTuple):
    """A square of cells, which may hang over the site's edge."""

    corner: tuple[int, int]
    """Its first row and column."""
    on_site: NDArray[np.bool_]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    """For each pixel, those of the nearest cell that is on the site."""

    def of(self, image: NDArray[Any]) -> NDArray[Any]:
        (top, bottom), (left, right) = self.rows[[0, -1], 0], self.columns[0, [0, -1]]
        part = image[top : bottom + 1, left : right + 1]
        # A slice is many times quicker, and will do unless the window hangs over.
        return part.copy() if part.shape == self.rows.shape else image[self.rows, self.columns]


class SiteMap:
    """It is made from an episode's first observation, and must `see` each one."""

    def __init__(self, settings: EarthworksSettings, first: Seen) -> None:
        self.settings, self.rig = settings, rig_of(machine_of(settings))
        self.cells = site_of(settings, round(JOB_SEEDS * first["job_seed"].item())).cells
        """Only `top_mm` changes. Loose soil looks the same as bank."""
        self.pose = Pose(*first["pose"].tolist())
        self.swath = new_swath(self.rig)
        self._has_gaps = bool(settings.dropout or settings.occlusion)
        self._overhangs = self.rig.width / 2 > ROWS - AXIS_ROW + 0.5
        """Whether the bucket is so wide that, swung to one side, it cuts behind the images."""
        self._taken_m = np.full((ROWS, COLUMNS), np.nan, np.float32)
        """The readings that the map already holds. A dig changes few of them."""

    def window(self, half: int) -> Window:
        """The cells within `half` of the machine's axis."""
        top, left = (round(m / self.rig.cell_m) - half for m in (self.pose.y_m, self.pose.x_m))
        rows, columns = np.ogrid[top : top + 2 * half, left : left + 2 * half]
        i, j = rows.clip(0, self.cells.shape[0] - 1), columns.clip(0, self.cells.shape[1] - 1)
        return Window((top, left), (i == rows) & (j == columns), *np.broadcast_arrays(i, j))

    def see(self, seen: Seen, last_dig: Dig | None = None) -> None:
        """`last_dig`, if the last action was one, fills in what the sensor misses."""
        before, self.pose = self.pose, Pose(*seen["pose"].tolist())
        noise_mm = 1000 * self.settings.noise_m
        is_partial = self._has_gaps or noise_mm or self._overhangs
        if last_dig and is_partial:
            _reckon(self.cells, self.swath, self.rig, self.pose, last_dig, seen["slice_m"])
        if is_partial or self.pose != before:
            self._taken_m[:] = np.nan
        images = seen["above_design_m"][0], seen["design_m"][0], self._taken_m
        # A machine that moves must judge far ground too, where the noise is greatest. So it is
        # slower to be surprised, and it takes no notice of the noise unless it is digging.
        surprise, smoothing = _SURPRISE, _SMOOTHING
        if not is_held(self.settings):
            surprise, smoothing = _FAR_SURPRISE, _SMOOTHING / 2 if last_dig else 0.0
        faults = self._has_gaps, surprise * noise_mm, smoothing
        if not _read(self.cells, self.pose, self.rig.cell_m, *images, *faults):
            raise UserError(
                "the observation is of another site: give the policy the job's settings"
            )


@kernel
def _read(
    cells: Cells,
    pose: Pose,
    cell_m: float,
    above_design_m: NDArray[np.float32],
    design_m: NDArray[np.float32],
    taken_m: NDArray[np.float32],
    has_gaps: bool,
    surprise_mm: float,
    smoothing: float,
) -> bool:
    """Returns whether the design in the image is the one on the map."""
    frame, tracks_mm, agrees = frame_of(pose, cell_m), 1000 * pose.height_m, True
    for i in range(ROWS):
        for j in range(COLUMNS):
            if above_design_m[i, j] == taken_m[i, j]:
                continue
            taken_m[i, j] = above_design_m[i, j]
            row, column = to_site(frame, AXIS_ROW - i, AXIS_COLUMN - j)
            shown_mm = 1000.0 * design_m[i, j]
            if not lacks(cells, row, column, KEEP_OUT):
                agrees &= shown_mm > KEEP_OUT_MM - 1
            elif abs(shown_mm) < KEEP_OUT_MM - 2:
                cell = cells[row, column]
                agrees &= abs(tracks_mm + shown_mm - cell.design_mm) < 3
                if above_design_m[i, j] or not has_gaps:
                    change_mm = cell.design_mm + 1000.0 * above_design_m[i, j] - cell.top_mm
                    is_noise = abs(change_mm) < surprise_mm
                    cell.top_mm += round(change_mm * (smoothing if is_noise else 1.0))
    return agrees


@kernel
def _reckon(
    cells: Cells, swath: Swath, rig: Rig, pose: Pose, dig: Dig, slice_m: NDArray[np.float32]
) -> None:
    """Takes from the map the slices that the machine says it cut."""
    count = trace(swath, cells, rig, pose, dig.swing_rad, dig.radius_m, dig.length_m)
    is_dragged = False
    for station in range(count - 1, -1, -1):
        is_dragged |= slice_m[station] > 0
        if is_dragged or not slice_m.any():
            floor_mm = swath.stations[station].floor_mm + 1000 * dig.offset_m
            # Where it found no soil, there is none above the floor.
            edge_mm = aim_mm(swath, station, 1000 * (slice_m[station] or dig.depth_m), floor_mm)
            for covered in swath.covered[station, : swath.stations[station].cells]:
                cell = cells[covered.row, covered.column]
                cell.top_mm = min(cell.top_mm, round(edge_mm + covered.rise_mm))
