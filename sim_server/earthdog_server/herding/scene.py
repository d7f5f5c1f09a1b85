"""Pictures of the field, drawn by PyBullet."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earthdog_api.herding.arena import CAGE_M, FENCE, FIELD_M, ROBOT, Arena, Box
from earthdog_server.bullet import bullet, client, photograph
from earthdog_server.herding.dog import HALF_VIEW_RAD
from earthdog_server.herding.episode import Frame
from earthdog_server.herding.world import quaternion

_EYE, _TARGET = (1.5, -1.9, 4.3), (1.5, 1.3, 0)
_GRASS, _STRAW, _WOOD = (0.42, 0.62, 0.33, 1), (0.87, 0.76, 0.45, 1), (0.55, 0.42, 0.3, 1)
_RED, _BLACK, _WHITE = (0.8, 0.2, 0.15, 1), (0.15, 0.15, 0.18, 1), (1, 1, 1, 1)
_YELLOW = (1, 0.85, 0.1, 1)

_Part = tuple[Box, float, float, tuple[float, ...]]
"""A box in a body's frame, the heights of its bottom and top, and its colour."""


def film(
    arena: Arena, trail: Sequence[Frame], frames: int, width: int, height: int
) -> NDArray[np.uint8]:
    """Evenly spaced pictures of an option. The last shows its end."""
    world = client("herding pictures")
    bullet.resetSimulation(physicsClientId=world)
    _add_field(world, arena)
    dog = [_add(world, (Box(0, ROBOT), 0, 0.1, _BLACK))]
    dog.append(_add(world, (Box(0.14, 0.03 + 0.05j), 0.1, 0.11, _YELLOW)))
    sheep = [_add(world, (Box(0, ROBOT), 0, 0.1, _WHITE))]
    sheep.append(_add(world, (Box(0.14, 0.04 + 0.035j), 0.1, 0.15, _BLACK)))
    head = _add(world, (Box(0.01, 0.05 + 0.035j), 0.1, 0.17, _YELLOW))
    edges = [_add(world, (Box(0.25, 0.25 + 0.005j), 0.13, 0.135, _YELLOW)) for _ in range(2)]
    pictures = []
    for moment in np.linspace(0, len(trail) - 1, frames + 1)[1:]:
        dog_at, dog_facing, pan, sheep_at, sheep_facing = _between(trail, moment)
        camera = dog_facing * cmath.rect(1, pan)
        poses = [(body, dog_at, dog_facing) for body in dog]
        poses += [(body, sheep_at, sheep_facing) for body in sheep]
        poses.append((head, dog_at, camera))
        for body, side in zip(edges, (-1, 1), strict=True):
            poses.append((body, dog_at, camera * cmath.rect(1, side * HALF_VIEW_RAD)))
        for body, at, facing in poses:
            place = at.real, at.imag, 0
            bullet.resetBasePositionAndOrientation(body, place, quaternion(facing), world)
        pictures.append(photograph(world, _EYE, _TARGET, width, height))
    return np.stack(pictures)


def _between(trail: Sequence[Frame], moment: float) -> Frame:
    before, after = np.array(trail[math.floor(moment)]), np.array(trail[math.ceil(moment)])
    dog_at, dog_facing, pan, sheep_at, sheep_facing = before + (moment % 1) * (after - before)
    return (
        dog_at,
        dog_facing / abs(dog_facing),
        pan.real,
        sheep_at,
        sheep_facing / abs(sheep_facing),
    )


def _add_field(world: int, arena: Arena) -> None:
    field, cage = complex(FIELD_M, FIELD_M) / 2, complex(CAGE_M, CAGE_M) / 2
    parts: list[_Part] = [(Box(field, field), -0.1, 0, _GRASS), (Box(cage, cage), 0, 0.002, _STRAW)]
    parts += [(wall, -0.1, 0.16, _WOOD) for wall in FENCE]
    parts += [(wall, 0, 0.15, _RED) for wall in arena.cage_walls]
    parts.append((Box(arena.gate, 0.025 + 0.025j), 0.25, 0.3, _RED))
    for part in parts:
        _add(world, part)


def _add(world: int, part: _Part) -> int:
    (centre, half), bottom, top, colour = part
    shape = bullet.createVisualShape(
        bullet.GEOM_BOX,
        halfExtents=(half.real, half.imag, (top - bottom) / 2),
        visualFramePosition=(centre.real, centre.imag, (top + bottom) / 2),
        rgbaColor=colour,
        physicsClientId=world,
    )
    return int(bullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=world))
