"""One action: what it does, how long it takes, and what it earns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import kernel, subkernel
from earthdog_api.earthworks.actions import DUMP_AT, Action, Dig, destination, dig_of, single
from earthdog_api.earthworks.frame import point_at
from earthdog_api.earthworks.limits import IDLE_LIMIT, step_limit
from earthdog_api.earthworks.rewards import FINISHING_REWARD, UNDERMINING_COST, reward_for
from earthdog_api.earthworks.safety import Plane, plane_under, route
from earthdog_api.earthworks.swath import limits_mm, trace
from earthdog_api.v1.earthworks_pb2 import (
    ACTION_KIND_MOVE,
    ACTION_REFUSAL_HELD,
    ACTION_REFUSAL_KEEP_OUT,
    ACTION_REFUSAL_OUT_OF_REACH,
)
from earthdog_server.earthworks import progress, spoil, views, walls
from earthdog_server.earthworks.cutting import drag
from earthdog_server.earthworks.excavator import CURL_RAD, Teeth, bucket_s, drive_s, travel_s
from earthdog_server.earthworks.ground import close
from earthdog_server.earthworks.records import (
    Job,
    Report,
    State,
    m3_per_mm,
    pose_of,
    stand_of,
)
from earthdog_server.earthworks.strata import draw

REFUSAL_S = 2.0
GRADE_ERROR_MM = 15.0
"""The standard deviation of the height at which a dig's edge stops."""
CARRYING = 0.0, 45.0, 10.0
"""The swing of the teeth after a move, and their radius and height in cells."""


@kernel
def start(job: Job, report: Report) -> None:
    """Sets the machine on the ground at its pose, and takes stock of the job."""
    state, (x_m, y_m, _, heading_rad) = job.state, pose_of(job.state)
    plane = plane_under(job.ground.cells, x_m, y_m, job.rig.scale)
    _arrive(state, plane, x_m, y_m, heading_rad, job.ground.cell_mm)
    progress.count_site(job.ground, state)
    buckets = state.remaining_mm * m3_per_mm(job.rig) / job.rig.capacity_m3
    state.step_limit = step_limit(buckets, state.cut_cells)
    progress.describe(job, report)
    views.look_around(job.ground, state, job.views)
    views.map_job(job.ground, state, job.views, job.map_sums_mm)


@kernel
def step(
    jobs: list[Job],
    slots: NDArray[np.intp],
    actions: Action,
    reports: NDArray[Any],
    told: NDArray[Any],
) -> None:
    """Takes an action in each of some slots' packed jobs, and fills a blank report for each.

    If soils are `told`, each for an equal run of the actions, these are only probed: with no grade
    error, with nothing falling, and leaving everything as it was.
    """
    is_probe, trial = len(told) > 0, jobs[0].state.copy()
    for k, slot in enumerate(slots):
        ground, rig, excavators, soils, states, swath, seen, sums_mm = jobs[slot]
        if is_probe:
            trial[0] = states[0]
            soils, states = told[k * len(told) // len(slots) :], trial
        job = Job(ground, rig, excavators[0], soils[0], states[0], swath, seen, sums_mm)
        _act(job, actions[k], reports[k], is_probe)
        if not is_probe:
            if actions[k, 0] == ACTION_KIND_MOVE and not reports[k].refusal:
                views.look_around(ground, job.state, seen)
            views.show_changes(ground, job.state, seen, sums_mm)
        close(ground, undo=is_probe)


@subkernel
def _arrive(
    state: State, plane: Plane, x_m: float, y_m: float, heading_rad: float, cell_mm: float
) -> None:
    for k, value in enumerate((x_m, y_m, round(plane.height_mm) / 1000, heading_rad)):
        state.pose[k] = single(value)
    for k, value in enumerate(plane):
        state.stand[k] = value
    state.truck_is_placed = False
    state.teeth[0], state.teeth[1], state.teeth[2] = CARRYING[0], CARRYING[1], CARRYING[2] * cell_mm


@subkernel
def _act(job: Job, action: Action, report: Report, is_probe: bool) -> None:
    state, is_move = job.state, action[0] == ACTION_KIND_MOVE
    remaining_mm, was_finished = state.remaining_mm, progress.is_finished(state)
    parks = is_move and action[-3] == action[-2] == action[-1] == 0
    if not is_move:
        _dig(job, dig_of(action, job.rig.scale), report, is_probe)
    elif not parks:
        _move(job, action, report)
    if report.refusal:
        report.seconds = REFUSAL_S
    progress.count_changes(job.ground, state)
    progress.describe(job, report)

    state.clock_s += report.seconds
    state.steps += 1
    if report.removed_m3 > 0:
        state.idle_steps = 0
    elif report.refusal or not is_move:
        state.idle_steps += 1
    gain_m3 = (remaining_mm - state.remaining_mm) * m3_per_mm(job.rig) - report.overcut_m3
    buckets = gain_m3 / job.rig.capacity_m3
    report.reward = reward_for(buckets, report.seconds, was_finished, report.finished)
    if report.undermined:
        report.reward -= UNDERMINING_COST + FINISHING_REWARD * report.finished
        report.finished = False
    report.terminated = parks or report.undermined or (report.finished and not state.until_parked)
    is_spent = state.steps >= state.step_limit or state.idle_steps >= IDLE_LIMIT
    report.truncated = is_spent and not report.terminated


@subkernel
def _move(job: Job, action: Action, report: Report) -> None:
    pose = pose_of(job.state)
    x_m, y_m, heading_rad = destination(pose, action, job.rig.scale)
    if job.state.held:
        report.refusal = ACTION_REFUSAL_HELD
        return
    end = route(job.ground.cells, (pose.x_m, pose.y_m), (x_m, y_m), job.rig.scale)
    report.refusal = end.refusal
    if not end.refusal:
        dx_m, dy_m = x_m - pose.x_m, y_m - pose.y_m
        report.seconds = drive_s(job.excavator, dx_m, dy_m, pose.heading_rad, heading_rad)
        _arrive(job.state, end.plane, x_m, y_m, heading_rad, job.ground.cell_mm)


@subkernel
def _dig(job: Job, dig: Dig, report: Report, is_probe: bool) -> None:
    state, pose, ground = job.state, pose_of(job.state), job.ground
    report.dump_m[0], report.dump_m[1] = point_at(pose, dig.dump_swing_rad, dig.dump_radius_m)
    stations = trace(
        job.swath, ground.cells, job.rig, pose, dig.swing_rad, dig.radius_m, dig.length_m
    )
    report.refusal = _hindrance(job, dig, stations) or spoil.prepare_dump(job, dig, stations)
    if report.refusal:
        return
    # Three uniform numbers add up to a bell with a standard deviation of a half.
    error = -1.5
    for k in range(3):
        error += draw(job.soil.seed, 2, state.steps, k)
    drag(job, dig, stations, 0.0 if is_probe else 2 * GRADE_ERROR_MM * error, report)
    _time_the_arm(job, dig, report)
    if state.bucket >= DUMP_AT:
        spoil.dump(job, dig, report)
    if not is_probe:
        report.collapsed_m3 = walls.settle(ground, job.soil) * m3_per_mm(job.rig)
        bearing_rad, farthest = pose.heading_rad + dig.swing_rad, int(dig.radius_m / job.rig.cell_m)
        report.undermined = walls.has_lost_footing(
            ground, stand_of(state)
        ) or walls.breaks_the_edge(
            ground, job.soil, stand_of(state), bearing_rad, farthest, job.excavator.weight_kn
        )


@subkernel
def _hindrance(job: Job, dig: Dig, stations: int) -> int:
    """Why the traced dig cannot be made."""
    for station in range(stations):
        if job.swath.stations[station].closed:
            return ACTION_REFUSAL_KEEP_OUT
    lowest_mm, highest_mm = limits_mm(
        job.rig, pose_of(job.state), dig.radius_m / job.rig.cell_m - 0.5
    )
    if lowest_mm > highest_mm or job.swath.stations[0].highest_mm > highest_mm:
        return ACTION_REFUSAL_OUT_OF_REACH
    return 0


@subkernel
def _time_the_arm(job: Job, dig: Dig, report: Report) -> None:
    """Adds the time to reach the dig, to close the bucket, and to carry a full one to its place."""
    state, tracks_mm, far = job.state, 1000 * job.state.pose[2], dig.radius_m / job.rig.cell_m
    entry = dig.swing_rad, far, 1000 * report.path_m[0, 2] - tracks_mm
    teeth = dig.swing_rad, far - report.stations, 1000 * report.path_m[-1, 2] - tracks_mm
    report.seconds += _carry_s(job, (state.teeth[0], state.teeth[1], state.teeth[2]), entry)
    report.seconds += bucket_s(job.excavator, CURL_RAD)
    if state.bucket >= DUMP_AT:
        over = spoil.dump_teeth(job, dig)
        report.seconds += _carry_s(job, teeth, over)
        teeth = over
    state.teeth[0], state.teeth[1], state.teeth[2] = teeth


@subkernel
def _carry_s(job: Job, start: Teeth, end: Teeth) -> float:
    """On its way to or from a place above the tracks, the bucket cannot swing in its hole."""
    low, high = (start, end) if start[2] < end[2] else (end, start)
    if not low[2] < 0 < high[2]:
        return travel_s(job.excavator, start, end)
    rim = low[0], low[1], 0.0
    return travel_s(job.excavator, low, rim) + travel_s(job.excavator, rim, high)
