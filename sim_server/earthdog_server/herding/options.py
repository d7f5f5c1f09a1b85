"""The eight options of the paper's Table 1, each as one tick of control and a rule for ending."""

import cmath
import math
from collections.abc import Callable
from typing import NamedTuple

from earthdog_server.herding.dog import CENTRE_RAD, Dog

SPEED_M_S = 0.3
FOLLOW_M = 0.4
CIRCLE_M = 0.75
MIN_TICKS = 5


class Option(NamedTuple):
    drive: Callable[[Dog], None]
    max_ticks: int
    done: Callable[[Dog], bool] | None = None
    """Ends the option early, after MIN_TICKS."""


def _do_nothing(dog: Dog) -> None:
    dog.speed = dog.turn = 0.0
    dog.watch(dog.sheep)


def _follow_sheep(dog: Dog) -> None:
    if dog.sheep:
        distance, bearing = dog.sheep
        _go(dog, dog.head + bearing, min(SPEED_M_S, max(0.0, 2 * (distance - FOLLOW_M))))
    else:
        _go(dog, 0.0, SPEED_M_S)


def _circle(dog: Dog, clockwise: float) -> None:
    if dog.sheep:
        distance, bearing = dog.sheep
        inwards = min(0.8, max(-0.5, 3 * (distance - CIRCLE_M)))
        _go(dog, dog.head + bearing + clockwise * (math.pi / 2 - inwards), SPEED_M_S)
    else:
        dog.speed, dog.turn = 0.0, -clockwise
        dog.watch(None)


def _leave_sheep(dog: Dog) -> None:
    _go(dog, dog.head + dog.sheep[1] if dog.sheep else 0.0, -SPEED_M_S)


def _leave_cage(dog: Dog) -> None:
    # Along the line on which the gate was last seen, which from inside leads back through it.
    along = (-dog.gate / dog.outwards).real
    _go(dog, cmath.phase(dog.gate + dog.outwards * (along + 0.25)), SPEED_M_S)


def _look_for(dog: Dog, cage: bool) -> None:
    dog.speed = 0.0
    if seen := dog.cage if cage else dog.sheep:
        dog.turn = 0.0
        dog.watch(seen)
    else:
        dog.search()


def _go(dog: Dog, bearing: float, speed: float) -> None:
    dog.steer(bearing, speed)
    dog.avoid_walls(dog.speed, reverse=speed < 0)
    dog.watch(dog.sheep)


def _cage_behind_sheep(dog: Dog) -> bool:
    return bool(dog.sheep and dog.cage and abs(dog.sheep[1] - dog.cage[1]) < math.radians(3))


OPTIONS = (
    Option(_do_nothing, 10),
    Option(_follow_sheep, 10),
    Option(lambda dog: _circle(dog, clockwise=1), 20, _cage_behind_sheep),
    Option(lambda dog: _circle(dog, clockwise=-1), 20, _cage_behind_sheep),
    Option(_leave_sheep, 10),
    Option(lambda dog: _look_for(dog, cage=False), 20, lambda dog: bool(dog.sheep)),
    Option(_leave_cage, 20),
    Option(
        lambda dog: _look_for(dog, cage=True),
        20,
        lambda dog: bool(dog.cage and abs(dog.cage[1]) < CENTRE_RAD),
    ),
)
"""In the order of DogOption."""
