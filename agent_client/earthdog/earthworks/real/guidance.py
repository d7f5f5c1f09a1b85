"""Between an Earthworks policy and a real machine: scans and forces in, arcs and moves out."""

import cmath
import itertools
import math
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.pose import Pose
from earthdog.earthworks.planning.setback import Caution, lowest_mm, refusal_at
from earthdog.earthworks.real.plots import Scan
from earthdog.earthworks.real.recordings import TASK
from earthdog.earthworks.real.strokes import Strip, nearest_dig, polar, strip_of
from earthdog.earthworks.real.worksite import Told, Worksite, check_bucket
from earthdog.policy import ONLY_SLOT
from earthdog.survey.lattice import Floats
from earthdog.survey.units import alike
from earthdog_api.actions import ActionLike, stack_actions
from earthdog_api.compiled import kernel
from earthdog_api.earthworks import frame
from earthdog_api.earthworks.actions import (
    USUAL_DUMP_M,
    USUAL_DUMP_RAD,
    Action,
    Dig,
    destination,
    dig_action,
    dig_of,
)
from earthdog_api.earthworks.bucket import ROOM
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import (
    ROUTE_STEP,
    UNSAFE,
    Plane,
    can_land,
    is_clear_of_truck,
    route,
)
from earthdog_api.earthworks.sites import Cells
from earthdog_api.earthworks.swath import Swath, aim_mm, limits_mm
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation, select
from earthdog_api.v1 import earthworks_pb2 as pb

LEAST_SWELL = 1.12
"""An arc ends where even a soil that swells as little as this has filled the bucket."""
# In cells.
_SHORT_OF_LIMIT = 1.5
"""An arc stays this far inside the highest and the lowest that the teeth go."""
_ON_GROUND, _ARRIVED = 2, 5
"""How near the pose must be to the ground on the map, and to the end of a move."""
_SAME_HEADING_RAD = math.radians(5)
_IF_WEAK = " that the weakest soil might not hold it"


class Move(NamedTuple):
    to: Pose
    """Drive there in a straight line, and turn to its heading."""
    parks: bool
    """Whether the policy has finished, and the machine is to stay where it is."""


def observe(
    points: Scan | None,
    pose: Pose,
    site: Worksite,
    executed: Arc | ArrayLike | None,
    force_kn: ArrayLike | None,
    bucket: float | None,
) -> Observation:
    now, goal = _locate(pose, site), site.goal
    has_turned = abs(frame.wrapped(now.heading_rad - site.stand.heading_rad)) > _SAME_HEADING_RAD
    stand = now if goal or has_turned or site.has_moved(now) else site.stand
    if force_kn is not None and executed is None:
        raise UserError("forces need the points at which they were measured: give executed= too")
    check_bucket(bucket)
    stroke = None if executed is None else site.stroke(executed, force_kn, stand)
    sighting = None if points is None else site.sight(points)

    site.stand = stand
    has_arrived = goal and math.dist(goal[:2], now[:2]) < _ARRIVED * site.rig.cell_m
    told: Told = {"refusal": 0 if has_arrived else site.refusal}
    if stroke:
        _, told = site.dig(stroke, sighting, None, bucket)
    else:
        site.bucket = site.bucket if bucket is None else bucket
        if sighting:
            sighting.draw(site.cells)
    site.goal, site.refusal = None, 0
    site.observer.see(ONLY_SLOT, site.states.row(stand, told | {"bucket": min(site.bucket, 1)}))
    return select(site.observer.observations(ONLY_SLOT), 0)


def action_to_move(action: ActionLike, pose: Pose, site: Worksite) -> Move | None:
    """Where an Earthworks action drives the machine, or None if it is a dig.

    A move that is unsafe on the site's map, in its weakest soil, is refused.
    """
    numbers, stand = _checked(action), site.stand
    if numbers[0] != pb.ACTION_KIND_MOVE:
        return None
    if not numbers[-3:].any():
        return Move(pose, parks=True)
    _check_pose(pose, site)
    if site.settings.held:
        _refuse(site, pb.ACTION_REFUSAL_HELD, "move", "the machine is held to one stand")
    x_m, y_m, heading_rad = map(float, destination(stand, numbers, site.rig.scale))
    end = route(site.cells, stand[:2], (x_m, y_m), site.rig.scale)
    if end.refusal:
        _refuse(site, end.refusal, "move", f"the machine would be {UNSAFE[end.refusal]}")
    steps = math.ceil(math.dist(stand[:2], (x_m, y_m)) / (ROUTE_STEP * site.rig.cell_m))
    way_m = np.linspace(stand[:2], (x_m, y_m), steps + 1).tolist()
    # A machine may leave a place that has become unsafe, but must not come to another.
    faults = list(itertools.dropwhile(bool, (_refusal(site, *place) for place in way_m)))
    if not faults or any(faults):
        cause = f"the machine would be {UNSAFE[pb.ACTION_REFUSAL_NEAR_AN_EDGE]}{_IF_WEAK}"
        _refuse(site, pb.ACTION_REFUSAL_NEAR_AN_EDGE, "move", cause)
    site.goal = frame.Pose(x_m, y_m, end.plane.height_mm / 1000, heading_rad)
    site.refusal = pb.ACTION_REFUSAL_TOO_ROUGH
    easting, northing, height = site.plot.to_site(site.goal[:3]).tolist()
    heading_deg = site.plot.heading_deg(heading_rad)
    return Move(Pose(easting, northing, height, heading_deg, pose.machine, pose.units), parks=False)


def action_to_arc(action: ActionLike, pose: Pose, site: Worksite) -> Arc:
    """The simulator lets a dig undermine the machine, and tilts the edge. This arc does neither."""
    numbers, stand, rig = _checked(action), site.stand, site.rig
    if numbers[0] == pb.ACTION_KIND_MOVE:
        raise UserError("this action is a move, which has no arc: give it to action_to_move")
    tracks, dig = _check_pose(pose, site), Dig(*map(float, dig_of(numbers, rig.scale)))
    stations = round(dig.length_m / rig.cell_m)
    strip = strip_of(site.cells, rig, stand, dig.swing_rad, dig.radius_m, stations)
    _check_places(dig, strip, site)
    edges_mm = _edges_mm(site.cells, strip.swath, rig, stand, dig, tracks, site.caution)
    if not (count := len(edges_mm)):
        _refuse(site, pb.ACTION_REFUSAL_OUT_OF_REACH, "dig", "its ground is out of reach")

    tops_mm = np.where(strip.used, strip.of(site.cells["top_mm"]), -np.inf)[:count]
    cuts_mm = (tops_mm - edges_mm[:, None]).clip(0)
    room_mm = (
        (1 - min(site.bucket, 1)) * ROOM * rig.capacity_m3 / LEAST_SWELL / rig.cell_m**2 * 1000
    )
    count = min(count, int(np.searchsorted(cuts_mm.sum(axis=1).cumsum(), room_mm)) + 1)
    radii_m = dig.radius_m - rig.cell_m * (np.arange(count) + 0.5)
    places_m = np.array([frame.point_at(stand, dig.swing_rad, m) for m in radii_m.tolist()])
    # Both ends are a cell above the ground, which the map may have a little too low.
    clear_mm = np.maximum(tops_mm.max(axis=1), edges_mm)[:count] + 1000 * rig.cell_m
    edge, above = (
        site.plot.to_site(np.column_stack([places_m, heights_mm[:count] / 1000]))
        for heights_mm in (edges_mm, clear_mm)
    )
    x_m, y_m = frame.point_at(stand, dig.dump_swing_rad, dig.dump_radius_m)
    ground_m = site.cells["top_mm"][int(y_m / rig.cell_m), int(x_m / rig.cell_m)] / 1000
    site.refusal = pb.ACTION_REFUSAL_OUT_OF_REACH
    path, deepest = np.vstack([above[0], edge, above[-1]]), cuts_mm[:count].sum(axis=1).argmax()
    slope = complex(tracks.x_mm, tracks.y_mm) * cmath.rect(0.001 / rig.cell_m, site.plot.turn_rad)
    dump = site.plot.to_site((x_m, y_m, ground_m))
    return Arc(path, edge[deepest], dump, (slope.real, slope.imag))


def arc_to_action(arc: Arc | ArrayLike, site: Worksite) -> Action:
    rig, stroke = site.rig, site.stroke(arc, None, site.stand)
    strip = strip_of(site.cells, rig, site.stand, *stroke[:2], len(stroke.edges_m))
    dump = USUAL_DUMP_RAD, USUAL_DUMP_M * rig.scale
    if isinstance(arc, Arc) and arc.dump is not None:
        dump = polar(site.stand, *site.to_plot(arc.dump)[:2])
    return dig_action(nearest_dig(stroke, strip, site.cells, rig, dump), rig.scale)


def _checked(action: ActionLike) -> Action:
    return TASK.only_action(stack_actions([action]))


def _refuse(site: Worksite, refusal: int, kind: str, cause: str) -> NoReturn:
    site.refusal = refusal
    raise UserError(f"this {kind} is refused, as {cause}: observe again, and take another action")


def _locate(pose: Pose, site: Worksite) -> frame.Pose:
    """A trajectory takes its machine and its units from the pose alone, so they must not change."""
    units = site.plot.site.units
    if pose.figures != site.machine or not all(map(alike, pose.site_units, units)):
        raise UserError(
            f"the pose has another machine or other units than the site, which is in {units}: "
            "give every pose the machine= and units= of the first"
        )
    return site.locate(pose)


def _check_pose(pose: Pose, site: Worksite) -> Plane:
    """Returns the ground under the tracks."""
    if site.has_moved(_locate(pose, site)):
        raise UserError("the machine has moved since it was last observed: observe again")
    return site.ground_within(_ON_GROUND)


def _refusal(site: Worksite, x_m: float, y_m: float) -> int:
    """Of a place for the machine or a truck, in the weakest soil."""
    rig = site.rig
    return refusal_at(site.cells, x_m / rig.cell_m, y_m / rig.cell_m, rig, site.caution)


def _check_places(dig: Dig, strip: Strip, site: Worksite) -> None:
    """Of the machine, the bucket and the spoil."""
    cells, rig = site.cells, site.rig
    if refusal := _refusal(site, *site.stand[:2]):
        soil = _IF_WEAK * (refusal == pb.ACTION_REFUSAL_NEAR_AN_EDGE)
        _refuse(site, refusal, "dig", f"the machine stands {UNSAFE[refusal]}{soil}")
    x_m, y_m = frame.point_at(site.stand, dig.dump_swing_rad, dig.dump_radius_m)
    row, column = math.floor(y_m / rig.cell_m), math.floor(x_m / rig.cell_m)
    if strip.swath.stations["closed"].any():
        _refuse(site, pb.ACTION_REFUSAL_KEEP_OUT, "dig", "it is in a keep-out or off the survey")
    if site.settings.spoil == pb.SPOIL_TRUCKS:
        far, apart_rad = dig.radius_m / rig.cell_m, dig.dump_swing_rad - dig.swing_rad
        ends = far - len(strip.used), far
        if _refusal(site, x_m, y_m) or not is_clear_of_truck(
            apart_rad, dig.dump_radius_m / rig.cell_m, *ends, rig.width
        ):
            cause = "its truck's place is unsafe or in its way"
            _refuse(site, pb.ACTION_REFUSAL_NO_PLACE_FOR_TRUCK, "dig", cause)
    elif not can_land(cells, row, column):
        cause = "its heap is in or beside a keep-out, or off the survey"
        _refuse(site, pb.ACTION_REFUSAL_KEEP_OUT, "dig", cause)


@kernel
def _edges_mm(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    pose: frame.Pose,
    dig: Dig,
    tracks: Plane,
    caution: Caution,
) -> Floats:
    """The height of a level edge at each station, as far as the ground is in reach."""
    edges_mm, spare_mm = np.empty(len(swath.stations)), 1000 * _SHORT_OF_LIMIT * rig.cell_m
    for station in range(len(edges_mm)):
        at = swath.stations[station]
        low_mm, high_mm = limits_mm(rig, pose, dig.radius_m / rig.cell_m - station - 0.5)
        floor_mm, highest_mm = low_mm + spare_mm, -math.inf
        for covered in swath.covered[station, : at.cells]:
            covered.top_mm = cells[covered.row, covered.column].top_mm
            safe_mm = lowest_mm(tracks, covered.column + 0.5, covered.row + 0.5, caution, 0.0)
            design_mm = at.floor_mm + covered.rise_mm + 1000 * dig.offset_m
            floor_mm = max(floor_mm, design_mm, min(safe_mm, covered.top_mm))
            highest_mm = max(highest_mm, covered.top_mm)
        if not at.cells and station:  # A narrow bucket can pass between the cells' centres.
            edges_mm[station] = edges_mm[station - 1]
            continue
        if not at.cells or max(highest_mm, floor_mm) > high_mm - 2 * spare_mm:
            return edges_mm[:station]
        edges_mm[station] = aim_mm(swath, station, 1000 * dig.depth_m, floor_mm)
    return edges_mm
