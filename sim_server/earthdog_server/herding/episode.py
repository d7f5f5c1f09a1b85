"""One episode as plain data, and the loop that runs an option in it."""

import cmath
import math
import random
from typing import NamedTuple

from earthdog_api.episodes import Spec
from earthdog_api.herding.arena import CAGE_M, FIELD_M, ROBOT, Arena, may_collide
from earthdog_server.herding.dog import Dog, image_x
from earthdog_server.herding.options import MIN_TICKS, Option
from earthdog_server.herding.sheep import WANDER_TURN_RAD_S, Sheep
from earthdog_server.herding.world import TICK_S, ContactWorld

LIMIT_TICKS = 6000
_APPROACH_M = 0.05

Frame = tuple[complex, complex, float, complex, complex]
"""The dog's position, facing and head angle, then the sheep's position and facing."""


class State(NamedTuple):
    """A row of HerdingStates."""

    sheep_image_x: float
    sheep_visible: bool
    cage_image_x: float
    cage_visible: bool
    head_angle_deg: float
    duration_s: float
    lined_up: bool
    approached: bool
    in_cage_s: float
    dog_x_m: float
    dog_y_m: float
    sheep_x_m: float
    sheep_y_m: float


class Episode:
    def __init__(self, spec: Spec) -> None:
        domain = spec.domain
        # Separate streams, so that what the camera sees never changes the other draws.
        self._rng, camera_rng = (random.Random(2 * spec.seed + stream) for stream in range(2))
        self._slip = domain["wheel_slip"]
        self.arena = Arena(domain["cage_opening_m"])
        dog, sheep = self._draw_pose(), self._draw_pose()
        while abs(dog[0] - sheep[0]) < 0.5:
            sheep = self._draw_pose()
        self.dog = Dog(self.arena, *dog, domain["camera_noise"], camera_rng)
        self.sheep = Sheep(self.arena, *sheep, domain)
        self.dog.look(self.sheep.position)
        self.ticks, self.captured = 0, False
        self.trail = [self._frame()]
        """The last option, tick by tick."""
        self._contacts: ContactWorld | None = None

    def run(self, option: Option) -> State:
        dog, sheep, arena, uniform = self.dog, self.sheep, self.arena, self._rng.uniform
        left, right = uniform(1 - self._slip, 1), uniform(1 - self._slip, 1)
        grip, pull = (right + left) / 2, (right - left) / 2
        wander_turn = uniform(-WANDER_TURN_RAD_S, WANDER_TURN_RAD_S)
        drive, max_ticks, done = option
        self._contacts, self.trail = None, [self._frame()]
        approach_m = in_cage_s = 0.0
        for tick in range(1, max_ticks + 1):
            drive(dog)
            sheep.drive(dog.position, wander_turn)
            if dog.lined_up:
                approach_m += dog.speed * math.cos(dog.head) * TICK_S
            # Wheels that slip unequally turn some speed into spin, and some spin into speed.
            self._move(
                grip * dog.speed + pull * dog.turn * ROBOT.imag,
                grip * dog.turn + pull * dog.speed / ROBOT.imag,
            )
            dog.reckon()
            dog.look(sheep.position)
            self.trail.append(self._frame())
            if arena.in_cage(dog.position):
                in_cage_s += TICK_S
            self.captured = arena.in_cage(sheep.position, ROBOT.real)
            if self.captured or (done and tick >= MIN_TICKS and done(dog)):
                break
        self.ticks += tick
        return self.state(tick * TICK_S, approach_m, in_cage_s)

    def state(self, duration_s: float = 0, approach_m: float = 0, in_cage_s: float = 0) -> State:
        dog, sheep, lined_up = self.dog, self.sheep, self.dog.lined_up
        return State(
            image_x(dog.sheep),
            bool(dog.sheep),
            image_x(dog.cage),
            bool(dog.cage),
            math.degrees(dog.head),
            duration_s,
            lined_up,
            lined_up and approach_m >= _APPROACH_M,
            in_cage_s,
            dog.position.real,
            dog.position.imag,
            sheep.position.real,
            sheep.position.imag,
        )

    def _move(self, dog_speed: float, dog_turn: float) -> None:
        """One tick. Bullet would just integrate free motion, so it is asked only near a contact."""
        dog, sheep, arena = self.dog, self.sheep, self.arena
        dog_velocity, sheep_velocity = dog.facing * dog_speed, sheep.facing * sheep.speed
        dog_at = dog.position + dog_velocity * TICK_S
        sheep_at = sheep.position + sheep_velocity * TICK_S
        dog_facing = dog.facing * cmath.rect(1, dog_turn * TICK_S)
        sheep_facing = sheep.facing * cmath.rect(1, sheep.turn * TICK_S)
        if (
            arena.may_touch(dog_at, dog_facing)
            or arena.may_touch(sheep_at, sheep_facing)
            or may_collide(sheep_at - dog_at, dog_facing, sheep_facing)
        ):
            self._contacts = self._contacts or ContactWorld(arena)
            (dog_at, dog_facing), (sheep_at, sheep_facing) = self._contacts.step(
                [
                    (dog.position, dog.facing, dog_velocity, dog_turn),
                    (sheep.position, sheep.facing, sheep_velocity, sheep.turn),
                ]
            )
        dog.position, dog.facing = dog_at, dog_facing
        sheep.position, sheep.facing = sheep_at, sheep_facing

    def _frame(self) -> Frame:
        dog, sheep = self.dog, self.sheep
        return dog.position, dog.facing, dog.head, sheep.position, sheep.facing

    def _draw_pose(self) -> tuple[complex, complex]:
        uniform = self._rng.uniform
        while True:
            x, y = uniform(0.25, FIELD_M - 0.25), uniform(0.25, FIELD_M - 0.25)
            if max(x, y) > CAGE_M + 0.3:
                return complex(x, y), cmath.rect(1, uniform(-math.pi, math.pi))
