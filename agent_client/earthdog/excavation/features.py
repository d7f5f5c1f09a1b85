"""What ppo, or a user's learner, sees and chooses: a dig near the most soil, and its depth."""

import numpy as np

from earthdog.digging.aiming import AimedFeatures, Fan, Floats
from earthdog_api.actions import ActionLike
from earthdog_api.excavation import sector
from earthdog_api.observations import Observation


class SectorFeatures(AimedFeatures):
    def __init__(self) -> None:
        swings_rad = np.linspace(-sector.HALF_SWING_RAD, sector.HALF_SWING_RAD, 61)[:, None]
        radii_m = np.linspace(sector.NEAR_M, sector.FAR_M, 39)
        super().__init__(Fan(*sector.cells_at(swings_rad, radii_m, 0).round().astype(np.intp)), 3)

    def above_design_m(self, observations: Observation) -> Floats:
        return np.asarray(observations)[:, 0]

    def actions(self, observations: Observation, chosen: Floats) -> ActionLike:
        return self.placed(observations, chosen)
