"""What the dog and the sheep share: a two-wheeled body with an IR sensor at each corner."""

import cmath
import math

from earthdog_api.herding.arena import ROBOT, Arena, in_the_open
from earthdog_server.herding.world import cast_ray

MAX_TURN_RAD_S = 2.5
_STEERING_GAIN = 5.0

_LEFT_IR = ROBOT, ROBOT + cmath.rect(0.1, math.radians(35))
_RIGHT_IR = _LEFT_IR[0].conjugate(), _LEFT_IR[1].conjugate()
_IR_REACH_M = abs(_LEFT_IR[1])


def clip(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value


class Robot:
    """A pose, and the speed and rate of turn that the wheels are asked for."""

    swerve_ticks = 1
    """How long a swerve lasts, from the last tick at which a wall was sensed."""

    def __init__(self, arena: Arena, position: complex, facing: complex) -> None:
        self.arena, self.position, self.facing = arena, position, facing
        self.speed = self.turn = 0.0
        self._swerve, self._swerve_left = 0.0, 0

    def steer(self, bearing: float, speed: float) -> None:
        """Turns towards a bearing from the body's axis, and drives as far as that helps."""
        ahead = math.cos(bearing)
        self.speed = speed * ahead if ahead > 0 else 0.0
        self.turn = clip(_STEERING_GAIN * bearing, MAX_TURN_RAD_S)

    def avoid_walls(self, speed: float, reverse: bool = False) -> None:
        """Swerves from a wall that the leading IR sensors find, slowing from `speed` near it."""
        left = right = 1.0
        at = self.position
        if not in_the_open(at, _IR_REACH_M):
            way = -self.facing if reverse else self.facing
            left = cast_ray(self.arena, at + way * _LEFT_IR[0], at + way * _LEFT_IR[1])
            right = cast_ray(self.arena, at + way * _RIGHT_IR[0], at + way * _RIGHT_IR[1])
        if left < 1 or right < 1:
            # A swerve keeps its direction, or a robot would dither in a corner for ever.
            if not self._swerve_left:
                self._swerve = MAX_TURN_RAD_S if right < left else -MAX_TURN_RAD_S
            self._swerve_left = self.swerve_ticks
        elif self._swerve_left:
            self._swerve_left -= 1
        if self._swerve_left:
            self.speed, self.turn = speed * min(left, right), self._swerve
