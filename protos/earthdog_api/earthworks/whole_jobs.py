"""Drawn jobs that take many stands, in metres for the 13 t machine. None is over 3 m deep."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earthdog_api.earthworks.stand_jobs import Rng, Surface


class Box(NamedTuple):
    """A rectangle about the line between two points."""

    start: tuple[float, float]
    end: tuple[float, float]
    width_m: float


class Outline(NamedTuple):
    """Boxes about the origin, and how deep they are dug."""

    boxes: Sequence[Box]
    depth_m: float

    def reach_m(self) -> float:
        return max(math.hypot(*end) + box.width_m / 2 for box in self.boxes for end in box[:2])

    def outside_m(self, x: Surface, y: Surface) -> Surface:
        """How far each point is from the nearest box."""
        return np.asarray(np.minimum.reduce([_outside_m(box, x, y) for box in self.boxes]))


def trench(rng: Rng, bucket_m: float) -> Outline:
    """Straight, bent or a T, from one to two buckets wide."""
    half_m, branch_m, bend_rad, depth_m = rng.uniform((6, 6, 0.5, 0.8), (12, 10, math.pi / 2, 2))
    width_m = bucket_m * rng.choice([1, 1, 1.5, 2])
    straight = Box((-half_m, 0), (half_m, 0), width_m)
    # The first leg runs on far enough to fill the outside of the bend.
    first = Box((-half_m, 0), (width_m / 2 * math.tan(bend_rad / 2), 0), width_m)
    second = Box((0, 0), (branch_m * math.cos(bend_rad), branch_m * math.sin(bend_rad)), width_m)
    shapes = [straight], [first, second], [straight, Box((0, 0), (0, branch_m), width_m)]
    return Outline(shapes[rng.integers(3)], depth_m)


def pit(rng: Rng) -> Outline:
    """A rectangle, an L, a U or a ring."""
    x, y, arm_m, depth_m = rng.uniform((6, 5.5, 3, 1), (9, 7.5, 4.5, 3))
    inner_x, inner_y = x - arm_m / 2, y - arm_m / 2
    sides = [
        Box((-x, -inner_y), (x, -inner_y), arm_m),
        Box((-inner_x, -y), (-inner_x, y), arm_m),
        Box((inner_x, -y), (inner_x, y), arm_m),
        Box((-x, inner_y), (x, inner_y), arm_m),
    ]
    rectangle = [Box((2 - x, 0), (x - 2, 0), 2 * y - 5)]
    return Outline((rectangle, sides[:2], sides[:3], sides)[rng.integers(4)], depth_m)


def platform(rng: Rng) -> Outline:
    """A level pad, whose mean depth is given, to be cut into a slope."""
    half_m, width_m, depth_m = rng.uniform((5, 7, 0.7), (9, 12, 1.2))
    return Outline([Box((-half_m, 0), (half_m, 0), width_m)], depth_m)


def stockpile(rng: Rng) -> Outline:
    """The crest of a cone, a windrow or a dog-leg. Its depth is the pile's height."""
    first_m, second_m, bend_rad, top_m, height_m = rng.uniform(
        (0.1, 0.1, 0, 0.1, 1.8), (6, 6, 1.2, 2, 3)
    )
    end = second_m * math.cos(bend_rad), second_m * math.sin(bend_rad)
    return Outline([Box((-first_m, 0), (0, 0), top_m), Box((0, 0), end, top_m)], height_m)


def _outside_m(box: Box, x: Surface, y: Surface) -> Surface:
    (x0, y0), (x1, y1), length_m = box.start, box.end, math.dist(box.start, box.end)
    cos, sin, dx, dy = (
        (x1 - x0) / length_m,
        (y1 - y0) / length_m,
        x - (x0 + x1) / 2,
        y - (y0 + y1) / 2,
    )
    along = np.maximum(np.abs(dx * cos + dy * sin) - length_m / 2, 0)
    across = np.maximum(np.abs(dy * cos - dx * sin) - box.width_m / 2, 0)
    return np.asarray(np.sqrt(along * along + across * across))
