"""The field's geometry, and cheap bounds that rule out contacts and ray hits.

Points and directions are complex numbers, x + iy in metres, from the cage's corner of the field.
"""

import math
from typing import NamedTuple

FIELD_M = 3.0
CAGE_M = 0.8
WALL_M = 0.04
ROBOT = complex(0.17, 0.06)
"""From a robot's centre to its front left corner."""

_CAGE_OUTSIDE_M = CAGE_M + WALL_M
_MARGIN_M = 0.002
_REACH_M = abs(ROBOT) + _MARGIN_M


class Box(NamedTuple):
    """A wall, square to the axes."""

    centre: complex
    half: complex


FENCE = tuple(
    wall
    for across in (-0.1, FIELD_M + 0.1)
    for wall in (
        Box(complex(across, FIELD_M / 2), complex(0.1, FIELD_M / 2 + 0.2)),
        Box(complex(FIELD_M / 2, across), complex(FIELD_M / 2 + 0.2, 0.1)),
    )
)


class Arena:
    """A square field, with a square cage in one corner that opens across its own inner corner."""

    def __init__(self, opening_m: float) -> None:
        tip = CAGE_M - opening_m / math.sqrt(2)
        self.opening_m = opening_m
        self.gate = complex(1, 1) * (CAGE_M + tip) / 2
        """The middle of the opening."""
        # The walls keep their length, and slide into the fence to widen the opening.
        along, across = tip - CAGE_M / 2, CAGE_M + WALL_M / 2
        self.cage_walls = (
            Box(complex(along, across), complex(CAGE_M, WALL_M) / 2),
            Box(complex(across, along), complex(WALL_M, CAGE_M) / 2),
        )
        self._gate_line = CAGE_M + tip

    def in_cage(self, point: complex, depth_m: float = 0.0) -> bool:
        """Whether a point is in the cage, and at least `depth_m` past the opening."""
        x, y = point.real, point.imag
        return x < CAGE_M and y < CAGE_M and x + y < self._gate_line - depth_m * math.sqrt(2)

    def may_touch(self, position: complex, facing: complex) -> bool:
        """Whether a robot is against a wall, or within a margin of one."""
        if in_the_open(position, _REACH_M):
            return False
        x, y, cos, sin = position.real, position.imag, abs(facing.real), abs(facing.imag)
        wide = ROBOT.real * cos + ROBOT.imag * sin + _MARGIN_M
        tall = ROBOT.real * sin + ROBOT.imag * cos + _MARGIN_M
        if not (wide < x < FIELD_M - wide and tall < y < FIELD_M - tall):
            return True
        if x - wide > _CAGE_OUTSIDE_M or y - tall > _CAGE_OUTSIDE_M:
            return False
        return any(_overlap(at - position, facing, 1, half) for at, half in self.cage_walls)


def in_the_open(point: complex, radius_m: float) -> bool:
    """Whether a disc is clear of the fence and of the whole cage."""
    x, y, far = point.real, point.imag, FIELD_M - radius_m
    beyond = _CAGE_OUTSIDE_M + radius_m
    return radius_m < x < far and radius_m < y < far and (x > beyond or y > beyond)


def may_hit(start: complex, end: complex) -> bool:
    """Whether a ray from inside the field could meet a wall."""
    x, y = end.real, end.imag
    if not (0 < x < FIELD_M and 0 < y < FIELD_M):
        return True
    return (x < _CAGE_OUTSIDE_M or start.real < _CAGE_OUTSIDE_M) and (
        y < _CAGE_OUTSIDE_M or start.imag < _CAGE_OUTSIDE_M
    )


def may_collide(offset: complex, facing: complex, other_facing: complex) -> bool:
    """Whether two robots, `offset` apart, are within a margin of each other."""
    return abs(offset) < 2 * _REACH_M and _overlap(offset, facing, other_facing, ROBOT)


def _overlap(offset: complex, facing: complex, box_facing: complex, half: complex) -> bool:
    """The separating-axis test of a robot and a box."""
    turn = facing / box_facing
    cos, sin = abs(turn.real), abs(turn.imag)
    for gap, own, other in ((offset / facing, ROBOT, half), (offset / box_facing, half, ROBOT)):
        if (
            abs(gap.real) > own.real + other.real * cos + other.imag * sin + _MARGIN_M
            or abs(gap.imag) > own.imag + other.real * sin + other.imag * cos + _MARGIN_M
        ):
            return False
    return True
