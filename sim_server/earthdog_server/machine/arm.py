"""What a URDF excavator can do, according to PyBullet: where its teeth reach, and how hard."""

import functools
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog_api import machines
from earthdog_api.linkage import Linkage
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_server.bullet import bullet, client
from earthdog_server.machine.urdf import GRAVITY, TRACKS_SHARE, build_urdf

TEETH = 4
TRACTION = 0.6
"""The tracks slide when the teeth pull with this share of the machine's weight."""
# Figures that are typical of the class, and in no spec sheet.
DRAG_M_S = 1.0
"""The 13 t machine's teeth go no faster than this in the ground."""
SPIN_UP_S, ARM_START_S = 1.2, 0.4
"""How long the swing, and a joint of the arm, takes to reach its top speed."""


class Arm:
    """An excavator loaded into a PyBullet world."""

    def __init__(self, urdf: str, world: int) -> None:
        self._world = world
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "excavator.urdf")
            path.write_text(urdf)
            self.body: int = bullet.loadURDF(str(path), useFixedBase=True, physicsClientId=world)
        joints = [bullet.getJointInfo(self.body, j, world) for j in (1, 2, 3)]
        self._torques_nm = [joint[10] for joint in joints]
        self.speeds_rad_s = [bullet.getJointInfo(self.body, j, world)[11] for j in range(TEETH)]
        self.limits_rad = [bullet.getJointInfo(self.body, j, world)[8:10] for j in range(TEETH)]
        pins = [self.position(link) for link in (1, 2, 3, TEETH)]
        lengths_m = [math.dist(pins[i], pins[i + 1]) for i in range(3)]
        self.linkage = Linkage(pins[0][2], lengths_m, self.limits_rad[1:])
        mass_kg = sum(bullet.getDynamicsInfo(self.body, j, world)[0] for j in range(TEETH))
        # A fixed base reports no mass, so the tracks are added back.
        self._traction_n = TRACTION * GRAVITY * mass_kg / (1 - TRACKS_SHARE)

    def position(self, link: int) -> tuple[float, float, float]:
        x, y, z = bullet.getLinkState(self.body, link, 0, 1, self._world)[4]
        return x, y, z

    def move(self, swing: float, angles: list[float]) -> None:
        for joint, angle in enumerate([swing, *angles]):
            bullet.resetJointState(self.body, joint, angle, physicsClientId=self._world)

    def pose(self, radius_m: float, height_m: float) -> list[float] | None:
        """The boom, stick and bucket angles that put the teeth at a point, if any do."""
        return self.linkage.angles(radius_m, height_m)

    def pull_n(self, angles: list[float]) -> float:
        """The greatest force with which the teeth can pull towards the machine."""
        state = [0.0, *angles], [0.0] * 4, [0.0] * 4
        forward = bullet.calculateJacobian(self.body, TEETH, (0, 0, 0), *state, self._world)[0][0]
        holding = bullet.calculateInverseDynamics(self.body, *state, physicsClientId=self._world)
        if any(abs(hold) > most for hold, most in zip(holding[1:], self._torques_nm, strict=True)):
            return 0.0
        # A joint gives holding - lever * force, which must stay within its torque either way.
        forces = [
            (torque + math.copysign(1, lever) * hold) / abs(lever)
            for torque, lever, hold in zip(self._torques_nm, forward[1:], holding[1:], strict=True)
            if lever
        ]
        return float(max(0, min(self._traction_n, *forces)))


class Extent(NamedTuple):
    """The points of a table by radius and height, in lengths of the 13 t machine."""

    near_m: float
    far_m: float
    low_m: float
    high_m: float
    step_m: float

    def radii_m(self) -> NDArray[np.float64]:
        return np.arange(self.near_m, self.far_m + self.step_m / 2, self.step_m)

    def heights_m(self) -> NDArray[np.float64]:
        return np.arange(self.low_m, self.high_m + self.step_m / 2, self.step_m)


class ArmTable(NamedTuple):
    """What an arm can do with its teeth at each point of an `Extent`. Out of reach, it is zero."""

    pull_kn: NDArray[np.float32]
    angles_rad: NDArray[np.float32]
    """Those of the boom, the stick and the bucket, along a last axis."""
    speeds_rad_s: list[float]
    """The top speeds of the swing and of those three, which are the same everywhere."""


def arm_table(machine: Machine, extent: Extent) -> ArmTable:
    return _cached_table(machine.SerializeToString(), extent)


@functools.lru_cache(maxsize=32)
def _cached_table(figures: bytes, extent: Extent) -> ArmTable:
    machine = Machine.FromString(figures)
    return measure_arm(build_urdf(machine), machines.scale(machine), extent)


def load_arm(urdf: str) -> Arm:
    """It takes the place of the last arm that was loaded so."""
    world = client("machine")
    bullet.resetSimulation(physicsClientId=world)
    bullet.setGravity(0, 0, -GRAVITY, world)
    return Arm(urdf, world)


def measure_arm(urdf: str, scale: float, extent: Extent) -> ArmTable:
    arm, radii_m, heights_m = load_arm(urdf), extent.radii_m(), extent.heights_m()
    shape = len(radii_m), len(heights_m)
    table = ArmTable(
        np.zeros(shape, np.float32), np.zeros((*shape, 3), np.float32), arm.speeds_rad_s
    )
    for i, radius_m in enumerate((scale * radii_m).tolist()):
        for j, height_m in enumerate((scale * heights_m).tolist()):
            if angles := arm.pose(radius_m, height_m):
                table.pull_kn[i, j], table.angles_rad[i, j] = arm.pull_n(angles) / 1000, angles
    return table
