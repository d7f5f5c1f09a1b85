"""What ppo, or a user's learner, sees and chooses at one stand."""

import numpy as np
from numpy.typing import NDArray

from earthdog.digging.aiming import AimedFeatures, Fan, Floats
from earthdog_api.actions import ActionLike
from earthdog_api.earthworks.actions import SIZE, STATIONS
from earthdog_api.earthworks.frame import AXIS_COLUMN, AXIS_ROW, FAR, NEAR
from earthdog_api.observations import Observation


class StandFeatures(AimedFeatures):
    """An action is a dig's swing, radius, depth and length. It also feels its last dig."""

    def __init__(self) -> None:
        swings_rad = np.linspace(-np.pi / 2, np.pi / 2, 151)[:, None]
        cells = np.linspace(NEAR + 1, FAR, STATIONS) * np.exp(1j * swings_rad)
        pixels = np.array([AXIS_ROW - cells.real, AXIS_COLUMN - cells.imag])
        super().__init__(Fan(*pixels.clip(0, 2 * AXIS_COLUMN).round().astype(np.intp)), 4, felt=3)

    def above_design_m(self, observations: Observation) -> Floats:
        return np.asarray(observations["above_design_m"])[:, 0]

    def of(self, observations: Observation) -> NDArray[np.float32]:
        felt = [observations[part].max(axis=1) for part in ("bucket", "effort", "slice_m")]
        return np.dstack([super().of(observations), np.column_stack(felt)[:, None]])

    def actions(self, observations: Observation, chosen: Floats) -> ActionLike:
        """The zeros around them make it a dig on grade, which is dumped in the usual place."""
        return np.pad(self.placed(observations, chosen), ((0, 0), (1, SIZE - 1 - self.numbers)))
