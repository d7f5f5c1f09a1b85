"""What the server's PyBullet says of a machine: its URDF, its pull, and its joints' motions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from earthdog.connection import Connection, reach
from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.pose import Pose, points_of
from earthdog.digging.machines import MachineLike, load_machine
from earthdog.survey.lattice import Floats
from earthdog_api.v1 import machine_pb2 as messages
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_api.v1.machine_pb2_grpc import MachineServiceStub
from earthdog_storage.outputs import check_free, write_bytes
from earthdog_storage.run import PathLike

Server = str | Connection | None
"""HOST:PORT, or an open connection. By default EARTHDOG_SERVER, or else a private server."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Waypoints, between which each joint turns at a steady speed. It starts and ends at rest."""

    times_s: Floats
    angles_rad: Floats
    """A row for each time, with a column for each of `joints`, as the URDF measures them."""
    joints = "swing", "boom", "stick", "bucket"

    def at(self, times_s: ArrayLike) -> Floats:
        """The joints' angles at any times, such as a controller's ticks."""
        times = np.asarray(times_s, np.float64)
        return np.stack([np.interp(times, self.times_s, each) for each in self.angles_rad.T], -1)


def arc_to_trajectory(arc: Arc | ArrayLike, pose: Pose, server: Server = None) -> Trajectory:
    """The motion that takes the teeth along an arc, or along any rows of points on the site.

    It allows for the pose's tilt, or else for the arc's `slope`. One that the machine's joints
    cannot make is refused.
    """
    path, slope = (arc.path, arc.slope) if isinstance(arc, Arc) else (arc, None)
    path_m = pose.to_machine(points_of(path, "the path")) @ pose.tracks(slope).T
    request = messages.DriveArmRequest(machine=pose.figures, path_m=path_m.ravel())
    with reach(server) as connection:
        motion = connection.locate().ask(lambda way: MachineServiceStub(way).DriveArm, request)
    return Trajectory(np.array(motion.times_s), np.reshape(motion.angles_rad, (-1, 4)))


def export_urdf(out: PathLike, machine: MachineLike = "13t", server: Server = None) -> None:
    """Writes the URDF that the simulator and `arc_to_trajectory` use for a machine."""
    check_free(Path(out))
    write_bytes(Path(out), _describe(load_machine(machine), server).urdf.encode())


def pull_of(machine: Machine, server: Server) -> Callable[[Floats, Floats], Floats]:
    """The most kN with which the teeth pull, by their radius and height in metres."""
    from scipy.interpolate import NearestNDInterpolator

    arm = _describe(machine, server)
    places = np.stack(np.meshgrid(arm.radii_m, arm.heights_m, indexing="ij"), -1).reshape(-1, 2)
    pulls_kn = np.array(arm.pull_kn)
    nearest = NearestNDInterpolator(places[pulls_kn > 0], pulls_kn[pulls_kn > 0])
    return lambda radii_m, heights_m: np.asarray(nearest(radii_m, heights_m), np.float64)


def _describe(machine: Machine, server: Server) -> messages.DescribeArmResponse:
    request = messages.DescribeArmRequest(machine=machine)
    with reach(server) as connection:
        return connection.locate().ask(lambda way: MachineServiceStub(way).DescribeArm, request)
