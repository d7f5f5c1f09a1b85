"""What the machine can do, from its URDF: how hard it pulls, and how long it takes."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np

from earthdog_api.compiled import subkernel
from earthdog_api.earthmoving import edge_mm
from earthdog_api.earthworks.frame import CELL_M, FAR, NEAR, wrapped
from earthdog_api.earthworks.rig import HIGHEST, LOWEST
from earthdog_api.machines import scale
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_server.grids import bilinear
from earthdog_server.machine.arm import ARM_START_S, DRAG_M_S, SPIN_UP_S, Extent, arm_table
from earthdog_server.machine.urdf import GRAVITY

# Figures that are typical of the class, and in no spec sheet.
POWER_SHARE = 0.43
"""The share of the engine's power that reaches the teeth."""
DRIVE_START_S = 3.0
"""What starting and stopping adds to a move."""
CURL_RAD, DUMP_RAD = math.radians(70), math.radians(125)
"""How far the bucket turns to close, and to empty."""
TURNING_RADIUS_M = 2.0
"""Turning on the spot takes as long as driving round a circle of this radius."""
USUAL_KW_PER_T, USUAL_TRAVEL_KM_H = 5.4, 3.3

_STEP = 2
TABLE = Extent(NEAR * CELL_M, FAR * CELL_M, LOWEST * CELL_M, HIGHEST * CELL_M, _STEP * CELL_M)
_SHAPE = len(TABLE.radii_m()), len(TABLE.heights_m())

EXCAVATOR = np.dtype(
    [
        ("pull_kn", "f4", _SHAPE),
        ("angles_rad", "f4", (2, *_SHAPE)),  # of the boom and the stick
        ("speeds_rad_s", "f8", 4),  # of the swing, boom, stick and bucket
        ("cell_mm", "f8"),
        ("edge_mm", "f8"),
        ("drag_m_s", "f8"),
        ("power_kw", "f8"),
        ("travel_m_s", "f8"),
        ("turn_rad_s", "f8"),
        ("weight_kn", "f8"),
    ]
)
Excavator: TypeAlias = Any
"""One record of EXCAVATOR."""

Teeth: TypeAlias = tuple[float, float, float]
"""Their swing in radians, their radius in cells, and their height above the tracks in mm."""


def excavator_of(machine: Machine) -> Excavator:
    return _cached_excavator(machine.SerializeToString())


@functools.lru_cache(maxsize=32)
def _cached_excavator(figures: bytes) -> Excavator:
    from scipy.ndimage import distance_transform_edt

    machine = Machine.FromString(figures)
    table, size = arm_table(machine, TABLE), scale(machine)
    # The rig says where the reach ends. Beyond it the nearest values hold, to interpolate with.
    beyond = np.asarray(~table.angles_rad.any(axis=2))
    nearest = tuple(distance_transform_edt(beyond, return_distances=False, return_indices=True))
    travel_m_s = (machine.travel_km_h or USUAL_TRAVEL_KM_H) / 3.6
    fields = (
        table.pull_kn[nearest],
        np.moveaxis(table.angles_rad[nearest], 2, 0)[:2],
        table.speeds_rad_s,
        1000 * CELL_M * size,
        edge_mm(machine),
        DRAG_M_S * size,
        POWER_SHARE * (machine.engine_kw or USUAL_KW_PER_T * machine.mass_t),
        travel_m_s,
        travel_m_s / (TURNING_RADIUS_M * size),
        GRAVITY * machine.mass_t,
    )
    return np.array([fields], EXCAVATOR)[0]


@subkernel
def _look_up(table: Any, excavator: Excavator, radius: float, height_mm: float) -> float:
    return bilinear(
        table, (radius - NEAR) / _STEP, (height_mm / excavator.cell_mm - LOWEST) / _STEP
    )


@subkernel
def pull_kn(excavator: Excavator, radius: float, height_mm: float) -> float:
    return _look_up(excavator.pull_kn, excavator, radius, height_mm)


@subkernel
def travel_s(excavator: Excavator, start: Teeth, end: Teeth) -> float:
    """The time to take the teeth through the air, which is that of the slowest joint."""
    speeds = excavator.speeds_rad_s
    seconds = _motion_s(abs(wrapped(end[0] - start[0])) / speeds[0], SPIN_UP_S)
    for joint in range(2):
        angles = excavator.angles_rad[joint]
        turn = _look_up(angles, excavator, end[1], end[2]) - _look_up(
            angles, excavator, start[1], start[2]
        )
        seconds = max(seconds, _motion_s(abs(turn) / speeds[1 + joint], ARM_START_S))
    return seconds


@subkernel
def _motion_s(at_full_speed_s: float, start_s: float) -> float:
    """With steady acceleration and braking. A short motion never reaches full speed."""
    if at_full_speed_s < start_s:
        return 2 * math.sqrt(at_full_speed_s * start_s)
    return at_full_speed_s + start_s


@subkernel
def cutting_s(excavator: Excavator, length_mm: float, force_kn: float) -> float:
    """The time to push the teeth through the ground, by their top speed or the engine's power."""
    seconds: float = length_mm / 1000 * max(1 / excavator.drag_m_s, force_kn / excavator.power_kw)
    return seconds


@subkernel
def bucket_s(excavator: Excavator, angle_rad: float) -> float:
    seconds: float = angle_rad / excavator.speeds_rad_s[3]
    return seconds


@subkernel
def drive_s(
    excavator: Excavator, dx_m: float, dy_m: float, from_rad: float, to_rad: float
) -> float:
    """It turns onto the line, drives along it forwards or backwards, and turns to its heading."""
    distance_m, turn_rad = math.hypot(dx_m, dy_m), abs(wrapped(to_rad - from_rad))
    if distance_m:
        line = math.atan2(dy_m, dx_m)
        forwards = abs(wrapped(line - from_rad)) + abs(wrapped(to_rad - line))
        turn_rad = min(forwards, math.tau - forwards)
    seconds: float = distance_m / excavator.travel_m_s + turn_rad / excavator.turn_rad_s
    return DRIVE_START_S + seconds
