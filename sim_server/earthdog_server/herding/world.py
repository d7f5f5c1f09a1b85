"""What PyBullet does for the task: ray tests against the walls, and contacts."""

import cmath
import functools
import math
from collections.abc import Sequence

from earthdog_api.herding.arena import FENCE, ROBOT, Arena, Box, may_hit
from earthdog_server.bullet import bullet, client

TICK_S = 0.1
"""The robots sense and steer at 10 Hz."""

Motion = tuple[complex, complex, complex, float]
"""A robot's position, facing, velocity and rate of turn."""

_PHYSICS_STEPS_A_TICK = 4
# Bodies are tall, so that a contact always pushes sideways.
_HALF_HEIGHT_M = 0.5
_MASS_KG = 2.0
_LEVEL = (0, 0, 0, 1)


class _RayWorld:
    """The walls alone. This world is never stepped, so it keeps nothing of any episode."""

    def __init__(self) -> None:
        self._client, self._arena = client("herding rays"), Arena(0)
        _add_walls(self._client, FENCE)
        self._cage = [_add_walls(self._client, [Box(0, w.half)]) for w in self._arena.cage_walls]

    def cast(self, arena: Arena, start: complex, end: complex) -> float:
        if arena.opening_m != self._arena.opening_m:
            self._arena = arena
            for body, (centre, _) in zip(self._cage, arena.cage_walls, strict=True):
                bullet.resetBasePositionAndOrientation(body, _xyz(centre), _LEVEL, self._client)
        hit = bullet.rayTest(_xyz(start), _xyz(end), physicsClientId=self._client)[0]
        return float(hit[2])


_ray_world = functools.cache(_RayWorld)


def cast_ray(arena: Arena, start: complex, end: complex) -> float:
    """The share of a ray that lies before the first wall: 1 where it meets none."""
    return _ray_world().cast(arena, start, end) if may_hit(start, end) else 1.0


class ContactWorld:
    """Walls and robots as rigid bodies. Making one ends the one before.

    Bullet's caches make a contact depend on the world's past, so each option starts a new world.
    """

    def __init__(self, arena: Arena) -> None:
        self._client = world = client("herding contacts")
        bullet.resetSimulation(physicsClientId=world)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=TICK_S,
            numSubSteps=_PHYSICS_STEPS_A_TICK,
            numSolverIterations=10,
            physicsClientId=world,
        )
        _add_walls(world, FENCE + arena.cage_walls)
        half = (ROBOT.real, ROBOT.imag, _HALF_HEIGHT_M)
        shape = bullet.createCollisionShape(
            bullet.GEOM_BOX, halfExtents=half, physicsClientId=world
        )
        self._robots = [_add_body(world, shape, _MASS_KG) for _ in range(2)]
        yaw_inertia = _MASS_KG * abs(ROBOT) ** 2 / 3
        for body in self._robots:
            bullet.changeDynamics(
                body,
                -1,
                mass=_MASS_KG,
                lateralFriction=0,
                linearDamping=0,
                angularDamping=0,
                localInertiaDiagonal=(1e6, 1e6, yaw_inertia),
                physicsClientId=world,
            )

    def step(self, motions: Sequence[Motion]) -> list[tuple[complex, complex]]:
        """Where the robots are, and which way they face, a tick after setting off like this."""
        world = self._client
        for body, (position, facing, velocity, turn) in zip(self._robots, motions, strict=True):
            bullet.resetBasePositionAndOrientation(body, _xyz(position), quaternion(facing), world)
            bullet.resetBaseVelocity(body, _xyz(velocity), (0, 0, turn), world)
        bullet.stepSimulation(world)
        poses = [bullet.getBasePositionAndOrientation(body, world) for body in self._robots]
        return [
            (complex(x, y), cmath.rect(1, 2 * math.atan2(z, w))) for (x, y, _), (*_, z, w) in poses
        ]


def quaternion(facing: complex) -> tuple[float, float, float, float]:
    half_turn = cmath.sqrt(facing)
    return 0, 0, half_turn.imag, half_turn.real


def _xyz(point: complex) -> tuple[float, float, float]:
    return point.real, point.imag, 0


def _add_walls(world: int, walls: Sequence[Box]) -> int:
    shape = bullet.createCollisionShapeArray(
        [bullet.GEOM_BOX] * len(walls),
        halfExtents=[(wall.half.real, wall.half.imag, _HALF_HEIGHT_M) for wall in walls],
        collisionFramePositions=[_xyz(wall.centre) for wall in walls],
        physicsClientId=world,
    )
    return _add_body(world, shape, mass_kg=0)


def _add_body(world: int, shape: int, mass_kg: float) -> int:
    body = bullet.createMultiBody(mass_kg, shape, useMaximalCoordinates=True, physicsClientId=world)
    return int(body)
