"""The sheep: it wanders, flees a near dog, and turns from walls."""

import cmath

from earthdog_api.herding.arena import Arena
from earthdog_api.tasks import Domain
from earthdog_server.herding.robot import Robot

WANDER_TURN_RAD_S = 0.5


class Sheep(Robot):
    swerve_ticks = 2

    def __init__(self, arena: Arena, position: complex, facing: complex, domain: Domain) -> None:
        super().__init__(arena, position, facing)
        self._flight_m = domain["flight_distance_m"]
        self._flight_speed = domain["sheep_speed_m_s"]
        self._wander_speed = domain["wander_speed_m_s"]

    def drive(self, dog: complex, wander_turn: float) -> None:
        away = self.position - dog
        if abs(away) < self._flight_m:
            self.steer(cmath.phase(away / self.facing), self._flight_speed)
            self.avoid_walls(self._flight_speed)
        else:
            self.speed, self.turn = self._wander_speed, wander_turn
            self.avoid_walls(self._wander_speed)
