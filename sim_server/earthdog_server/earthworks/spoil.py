"""Where a bucket is emptied: into a truck, or onto a heap."""

import math

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.actions import Dig
from earthdog_api.earthworks.frame import point_at
from earthdog_api.earthworks.rig import reach_at
from earthdog_api.earthworks.safety import can_land, footing, is_clear_of_truck
from earthdog_api.v1.earthworks_pb2 import (
    ACTION_REFUSAL_KEEP_OUT,
    ACTION_REFUSAL_NO_PLACE_FOR_TRUCK,
    ACTION_REFUSAL_NONE,
    ACTION_REFUSAL_OUT_OF_REACH,
)
from earthdog_server.earthworks.excavator import DUMP_RAD, Teeth, bucket_s
from earthdog_server.earthworks.heaping import heap
from earthdog_server.earthworks.records import Job, Report, m3_per_mm, pose_of

EXCHANGE_S = 42.0
"""From one truck's last bucket until the next is in its place."""
SHUNT_S = 20.0
"""How long a truck takes to come to another place."""
# In cells.
SAME_PLACE = 10
"""A truck can be loaded this far from its middle."""
OVER_TRUCK, OVER_HEAP = 27, 5
"""How high above the ground the teeth are when they dump."""


@subkernel
def dump_teeth(job: Job, dig: Dig) -> Teeth:
    """Where the teeth dump. The place must be on the site."""
    x_m, y_m = point_at(pose_of(job.state), dig.dump_swing_rad, dig.dump_radius_m)
    top_mm = job.ground.cells[int(y_m / job.rig.cell_m), int(x_m / job.rig.cell_m)].top_mm
    over_mm = (OVER_TRUCK if job.state.truck_m3 else OVER_HEAP) * job.ground.cell_mm
    height_mm = top_mm + over_mm - 1000 * job.state.pose[2]
    return dig.dump_swing_rad, dig.dump_radius_m / job.rig.cell_m, height_mm


@subkernel
def prepare_dump(job: Job, dig: Dig, stations: int) -> int:
    """Why the spoil cannot go where a dig says. If it can, a truck is called there."""
    state, cell_m = job.state, job.rig.cell_m
    x_m, y_m = point_at(pose_of(state), dig.dump_swing_rad, dig.dump_radius_m)
    # Not "further than", since before the first truck this is NaN.
    stays = math.hypot(x_m - state.truck_at_m[0], y_m - state.truck_at_m[1]) <= SAME_PLACE * cell_m
    if state.truck_m3:
        far, apart_rad = dig.radius_m / cell_m, dig.dump_swing_rad - dig.swing_rad
        if not is_clear_of_truck(
            apart_rad, dig.dump_radius_m / cell_m, far - stations, far, job.rig.width
        ):
            return ACTION_REFUSAL_NO_PLACE_FOR_TRUCK
        is_new = not (stays and state.truck_is_placed)
        if is_new and footing(job.ground.cells, x_m, y_m, job.rig.scale).refusal:
            return ACTION_REFUSAL_NO_PLACE_FOR_TRUCK
    elif not can_land(job.ground.cells, math.floor(y_m / cell_m), math.floor(x_m / cell_m)):
        return ACTION_REFUSAL_KEEP_OUT
    _, radius, height_mm = dump_teeth(job, dig)
    if height_mm > reach_at(job.rig, radius)[1]:
        return ACTION_REFUSAL_OUT_OF_REACH
    if state.truck_m3 and is_new:
        if not (stays or math.isnan(state.truck_at_m[0])):
            state.truck_ready_s = max(state.truck_ready_s, state.clock_s + SHUNT_S)
        state.truck_at_m[0], state.truck_at_m[1], state.truck_is_placed = x_m, y_m, True
    return ACTION_REFUSAL_NONE


@subkernel
def dump(job: Job, dig: Dig, report: Report) -> None:
    """Empties the bucket, which is over its place by now."""
    state = job.state
    report.fill_factor = state.load_mm * m3_per_mm(job.rig) * job.soil.swell / job.rig.capacity_m3
    report.seconds += bucket_s(job.excavator, DUMP_RAD)
    if state.truck_m3:
        _load_truck(job, report)
    else:
        x_m, y_m = point_at(pose_of(state), dig.dump_swing_rad, dig.dump_radius_m)
        row, column = int(y_m / job.rig.cell_m), int(x_m / job.rig.cell_m)
        heap(job.ground, job.soil.repose, row, column, state.load_mm)
    state.load_mm, state.bucket = 0, 0.0


@subkernel
def truck_loads(job: Job, soil_mm: int) -> float:
    loads: float = soil_mm * m3_per_mm(job.rig) * job.soil.swell / job.state.truck_m3
    return loads


@subkernel
def _load_truck(job: Job, report: Report) -> None:
    """The machine digs on while trucks change, and waits only if it has a bucketful ready."""
    state = job.state
    arrival_s = state.clock_s + report.seconds - bucket_s(job.excavator, DUMP_RAD)
    before = int(truck_loads(job, state.trucked_mm))
    state.trucked_mm += state.load_mm
    filled = int(truck_loads(job, state.trucked_mm)) - before
    report.waiting_s = max(state.truck_ready_s - arrival_s, 0.0) + max(filled - 1, 0) * EXCHANGE_S
    report.seconds += report.waiting_s
    if filled:
        state.truck_ready_s = state.clock_s + report.seconds + EXCHANGE_S
        state.truck_is_placed = False
