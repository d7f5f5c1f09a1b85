"""What a URDF excavator can do, according to PyBullet: where its teeth reach, and how hard."""

import functools
import math
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthdog_api import workspace
from earthdog_api.linkage import Linkage
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_api.workspace import FAR_M, NEAR_M
from earthdog_server.bullet import bullet, client
from earthdog_server.excavation.urdf import GRAVITY, TRACKS_SHARE, build_urdf

TEETH = 4
TRACTION = 0.6
"""The tracks slide when the teeth pull with this share of the machine's weight."""

# The grid of the force table, in lengths of the 13 t machine.
TABLE_STEP_M = 0.2
TABLE_RADII_M = np.arange(NEAR_M - 1, FAR_M + 1.1, TABLE_STEP_M)
TABLE_HEIGHTS_M = np.arange(-7, 9.1, TABLE_STEP_M)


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
        pins = [self.position(link) for link in (1, 2, 3, TEETH)]
        lengths_m = [math.dist(pins[i], pins[i + 1]) for i in range(3)]
        self._linkage = Linkage(pins[0][2], lengths_m, [joint[8:10] for joint in joints])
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
        return self._linkage.angles(radius_m, height_m)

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


def force_table(machine: Machine) -> NDArray[np.float32]:
    """The pull at the teeth in kN, by radius and height: zero where they cannot reach."""
    return _cached_table(machine.SerializeToString())


@functools.lru_cache(maxsize=32)
def _cached_table(figures: bytes) -> NDArray[np.float32]:
    machine = Machine.FromString(figures)
    return measure_forces(build_urdf(machine), workspace.scale(machine))


def measure_forces(urdf: str, scale: float) -> NDArray[np.float32]:
    world = client("machine")
    bullet.resetSimulation(physicsClientId=world)
    bullet.setGravity(0, 0, -GRAVITY, world)
    arm = Arm(urdf, world)
    table = np.zeros((len(TABLE_RADII_M), len(TABLE_HEIGHTS_M)), np.float32)
    for i, radius_m in enumerate((scale * TABLE_RADII_M).tolist()):
        for j, height_m in enumerate((scale * TABLE_HEIGHTS_M).tolist()):
            if angles := arm.pose(radius_m, height_m):
                table[i, j] = arm.pull_n(angles) / 1000
    return table
