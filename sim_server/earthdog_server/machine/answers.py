"""The responses of machine.proto."""

import numpy as np

from earthdog_api import machines
from earthdog_api.errors import UserError
from earthdog_api.v1 import machine_pb2 as messages
from earthdog_server.machine.arm import DRAG_M_S, Extent, arm_table, load_arm
from earthdog_server.machine.motion import motion_along
from earthdog_server.machine.urdf import build_urdf

MAX_POINTS, MAX_LENGTH_M = 1000, 40
_REACH = Extent(2.0, 8.6, -7, 9, 0.2)


def describe(request: messages.DescribeArmRequest) -> messages.DescribeArmResponse:
    scale = machines.scale(request.machine)
    return messages.DescribeArmResponse(
        urdf=build_urdf(request.machine),
        radii_m=scale * _REACH.radii_m(),
        heights_m=scale * _REACH.heights_m(),
        pull_kn=arm_table(request.machine, _REACH).pull_kn.ravel(),
    )


def drive(request: messages.DriveArmRequest) -> messages.DriveArmResponse:
    count, spare = divmod(len(request.path_m), 3)
    if spare or not 2 <= count <= MAX_POINTS:
        raise UserError(f"a path needs the x, y and z of from 2 to {MAX_POINTS:,} points")
    path_m = np.reshape(request.path_m, (-1, 3))
    if not np.isfinite(path_m).all():
        raise UserError("the path has a coordinate that is not finite")
    length_m = np.linalg.norm(np.diff(path_m, axis=0), axis=1).sum()
    if not 0.01 <= length_m <= MAX_LENGTH_M:
        raise UserError(f"the path is {length_m:.3g} m long: give one of 0.01 to {MAX_LENGTH_M} m")
    arm = load_arm(build_urdf(request.machine))
    times_s, angles_rad = motion_along(arm, path_m, DRAG_M_S * machines.scale(request.machine))
    return messages.DriveArmResponse(times_s=times_s, angles_rad=angles_rad.ravel())
