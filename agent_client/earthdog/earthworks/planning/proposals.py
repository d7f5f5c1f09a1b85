"""Lets any policy that knows `stand` jobs dig one stand of a whole job."""

import math

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.baselines.search import MINE, Stand
from earthdog.earthworks.site_map import Seen
from earthdog.policy import BatchPolicy
from earthdog_api.compiled import kernel
from earthdog_api.earthworks.actions import Dig, dig_of
from earthdog_api.earthworks.frame import AXIS_COLUMN, AXIS_ROW, COLUMNS, ROWS, frame_of, to_site
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import is_clear_of_truck
from earthdog_api.earthworks.sites import Cells
from earthdog_api.earthworks.swath import Swath, aim_mm, limits_mm, trace
from earthdog_api.tasks import TASKS
from earthdog_api.v1.earthworks_pb2 import ACTION_KIND_DIG

_LEAST = 0.15
"""A proposal must take this many buckets of the stand's soil."""


def vetted(policy: BatchPolicy, slot: int, digger: Digger, seen: Seen) -> Dig | None:
    """The policy's dig, when it is shown this stand's soil alone. If that is unsafe or gains
    little, the rule digs in its place, and so it is the rule that says when a stand is done."""
    task, site = TASKS["Earthworks-v0"], digger.site
    shown = {name: part[None].copy() for name, part in seen.items()}
    _hide_others(shown["above_design_m"][0, 0], digger.stand, site.rig.cell_m)
    action = task.only_action(policy.act_batch(np.array([slot]), shown))
    dig = Dig(*map(float, dig_of(action, site.rig.scale)[:-2]), *digger.dump)  # type: ignore[call-arg]
    if action[0] == ACTION_KIND_DIG:
        gain_m3 = (
            _gain_mm(site.cells, site.swath, site.rig, digger.stand, dig)
            * site.rig.cell_m**2
            / 1000
        )
        if digger.share_of(gain_m3) >= _LEAST:
            digger.last = dig
            return dig
    return digger.next_dig()


@kernel
def _hide_others(above_design_m: NDArray[np.float32], stand: Stand, cell_m: float) -> None:
    frame = frame_of(stand.pose, cell_m)
    for i in range(ROWS):
        for j in range(COLUMNS):
            row, column = to_site(frame, AXIS_ROW - i, AXIS_COLUMN - j)
            row, column = row - stand.corner[0], column - stand.corner[1]
            is_inside = 0 <= min(row, column) <= max(row, column) < len(stand.duty)
            if not (is_inside and stand.duty[row, column] == MINE):
                above_design_m[i, j] = min(above_design_m[i, j], 0)


@kernel
def _gain_mm(cells: Cells, swath: Swath, rig: Rig, stand: Stand, dig: Dig) -> float:
    """The stand's soil that a dig would cut, less its overcut. Zero if it must not be made."""
    count = trace(swath, cells, rig, stand.pose, dig.swing_rad, dig.radius_m, dig.length_m)
    far, truck, gain_mm = dig.radius_m / rig.cell_m, dig.dump_radius_m / rig.cell_m, 0.0
    is_clear = is_clear_of_truck(
        dig.dump_swing_rad - dig.swing_rad, truck, far - count, far, rig.width
    )
    if not (is_clear or math.isnan(stand.truck.height_mm)):
        return 0.0
    for station in range(count):
        at, (lowest_mm, highest_mm) = (
            swath.stations[station],
            limits_mm(rig, stand.pose, far - station - 0.5),
        )
        if at.closed or max(at.highest_mm, lowest_mm) > highest_mm:
            return 0.0
        floor_mm = max(at.floor_mm + 1000 * dig.offset_m, lowest_mm)
        edge_mm = aim_mm(swath, station, 1000 * dig.depth_m, floor_mm)
        for covered in swath.covered[station, : at.cells]:
            cell, left_mm = cells[covered.row, covered.column], edge_mm + covered.rise_mm
            i, j = covered.row - stand.corner[0], covered.column - stand.corner[1]
            if left_mm < cell.top_mm and 0 <= min(i, j) <= max(i, j) < len(stand.duty):
                if left_mm < stand.lowest_mm[i, j]:
                    return 0.0
                under_mm = max(min(cell.design_mm, cell.top_mm) - left_mm, 0.0)
                gain_mm += (stand.duty[i, j] == MINE) * (
                    cell.top_mm - left_mm - under_mm
                ) - under_mm
    return gain_mm
