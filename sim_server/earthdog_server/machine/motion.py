"""A path of the teeth as a timed motion of the joints, which PyBullet then checks."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from earthdog_api.errors import UserError
from earthdog_api.linkage import Linkage
from earthdog_server.machine.arm import ARM_START_S, SPIN_UP_S, TEETH, Arm

Floats = NDArray[np.float64]

JOINTS = "swing", "boom", "stick", "bucket"
SPACING_M = 0.02
"""Between waypoints, at most."""
STRAY_M = 0.005
"""How far from the path the teeth may be, at a waypoint or halfway to the next."""
_DOWN = -math.pi / 2


def motion_along(arm: Arm, path_m: Floats, teeth_m_s: float) -> tuple[Floats, Floats]:
    """The time and the joints' angles at each waypoint. It starts and ends at rest."""
    points_m = _divided(path_m)
    swings = np.unwrap(np.arctan2(points_m[:, 1], points_m[:, 0]))
    angles = np.column_stack([swings, [_posture(arm.linkage, point) for point in points_m]])
    times_s = _times_s(points_m, angles, np.array(arm.speeds_rad_s), teeth_m_s)
    check_motion(arm, points_m, times_s, angles)
    return times_s, angles


def check_motion(arm: Arm, points_m: Floats, times_s: Floats, angles: Floats) -> None:
    """Refuses a motion that breaks a limit of the URDF, or whose teeth would leave their path."""
    speeds = np.abs(np.diff(angles, axis=0, prepend=angles[:1]))
    speeds[1:] /= np.diff(times_s)[:, None]
    (low, high), top = np.transpose(arm.limits_rad), np.multiply(arm.speeds_rad_s, 1 + 1e-9)
    for fault, broken in (
        ("its limit", (angles < low) | (angles > high)),
        ("its speed", speeds > top),
    ):
        for waypoint, joint in np.argwhere(broken)[:1]:
            raise _refusal(points_m[waypoint], f"the {JOINTS[joint]} would pass {fault}")
    for point_m, (swing, *posture) in zip(_halved(points_m), _halved(angles).tolist(), strict=True):
        arm.move(swing, posture)
        if math.dist(arm.position(TEETH), point_m) > STRAY_M:
            raise _refusal(point_m, "the joints cannot keep the teeth on the path")
        if not arm.pull_n(posture):
            raise _refusal(point_m, "the arm cannot hold up its own weight")


def _refusal(point_m: Floats, cause: str) -> UserError:
    x_m, y_m, z_m = point_m
    place = f"{math.hypot(x_m, y_m):.2f} m out and {abs(z_m):.2f} m {'up' if z_m > 0 else 'down'}"
    return UserError(f"this arc cannot be driven, as at {place} {cause}: choose another")


def _divided(path_m: Floats) -> Floats:
    """It keeps the path's corners. Each side has two steps or more, so that one can end at rest."""
    points = [path_m[:1]]
    for start, end in itertools.pairwise(path_m):
        if (length_m := math.dist(start, end)) > 1e-6:
            points.append(np.linspace(start, end, max(math.ceil(length_m / SPACING_M), 2) + 1)[1:])
    return np.concatenate(points)


def _halved(rows: Floats) -> Floats:
    """With the middle of each step too."""
    twice = rows.repeat(2, axis=0)
    return np.asarray((twice[:-1] + twice[1:]) / 2)


def _posture(linkage: Linkage, point_m: Floats) -> list[float]:
    """The bucket hangs as nearly straight down as it can, which changes smoothly along a path."""
    place = math.hypot(*point_m[:2]), point_m[2]
    if not (angles := linkage.angles(*place)):
        raise _refusal(point_m, "the teeth are out of reach")
    can, cannot = sum(angles), _DOWN
    while abs(can - cannot) > 1e-5:
        middle = (can + cannot) / 2
        if nearer := linkage.angles_at(*place, middle):
            can, angles = middle, nearer
        else:
            cannot = middle
    return angles


def _times_s(points_m: Floats, angles: Floats, top: Floats, teeth_m_s: float) -> Floats:
    """The fastest pass along the path in which no joint turns or speeds up faster than it can.

    With s the distance along the path, a joint turns at q' s', and speeds up at q' s'' + q'' s'^2.
    Each of those two terms may have half of what the joint can do.
    """
    steps_m = np.linalg.norm(np.diff(points_m, axis=0), axis=1)
    slopes = np.diff(angles, axis=0) / steps_m[:, None]
    bends = 2 * np.diff(slopes, axis=0) / (steps_m[:-1] + steps_m[1:])[:, None]
    half = top / (SPIN_UP_S, *[ARM_START_S] * 3) / 2
    with np.errstate(divide="ignore"):
        fastest = np.minimum((top / np.abs(slopes)).min(axis=1), teeth_m_s)
        turning = (half / np.abs(bends)).min(axis=1)
        gains = 2 * steps_m * (half / np.abs(slopes)).min(axis=1)
    squares = np.pad(np.minimum(np.minimum(fastest[:-1], fastest[1:]) ** 2, turning), 1)
    for k, gain in enumerate(gains):
        squares[k + 1] = min(squares[k + 1], squares[k] + gain)
    for k, gain in reversed(list(enumerate(gains))):
        squares[k] = min(squares[k], squares[k + 1] + gain)
    speeds = np.sqrt(squares)
    return np.append(0, np.cumsum(2 * steps_m / (speeds[:-1] + speeds[1:])))
