"""Pictures of an excavator on the ground, drawn by PyBullet."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_server.bullet import add_mesh, bullet, client, photograph_with_depths
from earthdog_server.machine.arm import Arm
from earthdog_server.machine.urdf import build_urdf

Colour = Sequence[float]
SOIL, GRADED, AROUND = (0.62, 0.42, 0.24, 1), (0.8, 0.72, 0.56, 1), (0.6, 0.66, 0.5, 1)
_OUT_OF_SIGHT = 0, 0, -10_000
_TUCKED_RAD = [0.6, -1.6, -0.6]


class Scene:
    """A machine, filmed from one place. It takes over the world of the last scene that was made.

    Add what stays still, then the machine. The still part is drawn once, behind every picture.
    """

    def __init__(
        self, eye: Sequence[float], target: Sequence[float], width: int, height: int
    ) -> None:
        self.world, self._camera = client("digging scene"), (eye, target, width, height)
        bullet.resetSimulation(physicsClientId=self.world)

    def add_machine(self, machine: Machine) -> None:
        still, self._still_depths = photograph_with_depths(self.world, *self._camera)
        self._still = np.ascontiguousarray(still)
        bullet.resetSimulation(physicsClientId=self.world)
        self._arm = Arm(build_urdf(machine), self.world)

    def photograph(self) -> NDArray[np.uint8]:
        moving, depths = photograph_with_depths(self.world, *self._camera)
        picture, in_front = self._still.copy(), np.nonzero(depths < self._still_depths)
        picture[in_front] = moving[in_front]
        return picture

    def pose(
        self,
        swing_rad: float,
        teeth_m: tuple[float, float],
        place_m: Sequence[float] = (0, 0, 0),
        heading_rad: float = 0,
    ) -> None:
        """Puts the machine there, with its teeth at this radius and height."""
        turn = bullet.getQuaternionFromEuler((0, 0, heading_rad))
        bullet.resetBasePositionAndOrientation(self._arm.body, place_m, turn, self.world)
        self._arm.move(swing_rad, self._arm.pose(*teeth_m) or _TUCKED_RAD)

    def add_ground(
        self, points: NDArray[np.float64], parts: Iterable[tuple[NDArray[np.bool_], Colour]]
    ) -> list[int]:
        """A surface through a grid of x, y and z, with each part of its cells in a colour.

        Seen from above, its columns run a quarter turn anticlockwise from its rows. Returns the
        bodies that it is made of.
        """
        normals = np.cross(*np.gradient(points, axis=(0, 1))).reshape(-1, 3)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        rows, stride, _ = points.shape
        index, bodies = np.arange(rows * stride).reshape(rows, stride)[:-1, :-1], []
        for cells, colour in parts:
            corners = index[cells[:-1, :-1], None] + [0, stride, 1, 1, stride, stride + 1]
            if corners.size:
                used, triangles = np.unique(corners.ravel(), return_inverse=True)
                mesh = points.reshape(-1, 3)[used], normals[used], triangles
                bodies.append(add_mesh(self.world, *mesh, colour))
        return bodies

    def hide(self, bodies: Iterable[int]) -> None:
        """If a body were removed, the renderer would give its shape to the next that is made."""
        for body in bodies:
            bullet.resetBasePositionAndOrientation(body, _OUT_OF_SIGHT, (0, 0, 0, 1), self.world)
