"""The dog's own senses: a camera on a panning head, and odometry."""

import cmath
import math
import random

from earthdog_api.herding.arena import Arena
from earthdog_server.herding.robot import Robot, clip
from earthdog_server.herding.world import TICK_S, cast_ray

HALF_VIEW_RAD = math.radians(30)
HEAD_LIMIT_RAD = math.radians(135)
CENTRE_RAD = math.atan(math.tan(HALF_VIEW_RAD) / 4)
"""Half of the image's middle quarter."""

_TRACKING_RAD_S = 4.0
_SWEEP_RAD_S = 1.5
_SPIN_RAD_S = 3.2  # A whole turn within one option.
_TOO_NEAR_M = 0.2

Sighting = tuple[float, float]
"""A range in metres, as apparent size gives it, and a bearing left of the camera's axis."""


def image_x(seen: Sighting | None) -> float:
    return -math.tan(seen[1]) / math.tan(HALF_VIEW_RAD) if seen else 0.0


class Dog(Robot):
    """The options steer by this object's sightings and reckoning, never by its true pose."""

    def __init__(
        self, arena: Arena, position: complex, facing: complex, noise: float, rng: random.Random
    ) -> None:
        super().__init__(arena, position, facing)
        self.head = 0.0
        self.sheep: Sighting | None = None
        self.cage: Sighting | None = None
        self.gate, self.outwards = 0j, 1 + 0j
        """By odometry, in the body's frame: the gate, and the way from it to where it was seen."""
        self._noise, self._gauss = noise, rng.gauss

    @property
    def lined_up(self) -> bool:
        if not (self.sheep and self.cage):
            return False
        return abs(self.sheep[1]) < CENTRE_RAD and abs(self.cage[1]) < CENTRE_RAD

    def look(self, sheep: complex) -> None:
        """Takes a picture. Walls hide the sheep. The cage's marker shows above them, outwards."""
        arena, at = self.arena, self.position
        camera = self.facing * cmath.rect(1, self.head)
        self.sheep = self._sight((sheep - at) / camera)
        if self.sheep and cast_ray(arena, at, sheep) < 1:
            self.sheep = None
        self.cage = self._sight((arena.gate - at) / camera)
        if self.cage and arena.in_cage(at):
            self.cage = None
        if self.cage and self.cage[0] > _TOO_NEAR_M:
            self.gate = cmath.rect(self.cage[0], self.head + self.cage[1])
            self.outwards = -self.gate / self.cage[0]

    def reckon(self) -> None:
        """Moves what the dog remembers by one tick of what its wheels were asked for."""
        turned = cmath.rect(1, -self.turn * TICK_S)
        self.gate = (self.gate - self.speed * TICK_S) * turned
        self.outwards *= turned

    def watch(self, seen: Sighting | None) -> None:
        """Pans the head to keep something centred, or back to the front if it is not in view."""
        if seen:
            pan = clip(seen[1] - self.turn * TICK_S, _TRACKING_RAD_S * TICK_S)
            self.head = clip(self.head + pan, HEAD_LIMIT_RAD)
        else:
            self.head -= clip(self.head, _SWEEP_RAD_S * TICK_S)

    def search(self) -> None:
        """Spins the body and pans the head, both to the side that the head is on."""
        side = 1 if self.head >= 0 else -1
        self.turn = side * _SPIN_RAD_S
        self.head = clip(self.head + side * _SWEEP_RAD_S * TICK_S, HEAD_LIMIT_RAD)

    def _sight(self, offset: complex) -> Sighting | None:
        bearing = cmath.phase(offset)
        if abs(bearing) >= HALF_VIEW_RAD:
            return None
        gauss, noise = self._gauss, self._noise
        return abs(offset) * gauss(1, noise), clip(gauss(bearing, noise), HALF_VIEW_RAD)
