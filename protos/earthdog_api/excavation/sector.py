"""The ground that is seen and dug, and when an episode on it ends.

The machine swings about the origin, with x forward, y to its left and z up from its tracks. These
figures are for the 13 t machine: every length grows with another machine's `scale`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog_api.errors import UserError

ROWS, COLUMNS = 65, 84
CELL_M = 0.1
AXIS_ROW, AXIS_COLUMN = 79.5, 41.5
"""Where the swing axis lies on the image's grid: x is (AXIS_ROW - row) cells, and y likewise."""

NEAR_M, FAR_M = 3.2, 7.0
HALF_SWING_RAD = math.radians(35)

DIG_LIMIT = 250
EMPTY_SHARE = 0.04
"""A dig ends the episode if its reward is under this share of the bucket's capacity."""

_rows, _columns = np.indices((ROWS, COLUMNS))
X_M: NDArray[np.float64] = (AXIS_ROW - _rows) * CELL_M
Y_M: NDArray[np.float64] = (AXIS_COLUMN - _columns) * CELL_M
RADIUS_M: NDArray[np.float64] = np.hypot(X_M, Y_M)
SWING_RAD: NDArray[np.float64] = np.arctan2(Y_M, X_M)
SECTOR: NDArray[np.bool_] = (
    (RADIUS_M >= NEAR_M) & (RADIUS_M <= FAR_M) & (np.abs(SWING_RAD) <= HALF_SWING_RAD)
)
"""The cells that are seen and dug. No soil crosses its edge."""


def as_image(observation: ArrayLike) -> NDArray[Any]:
    """One observation, without its first axis."""
    if (image := np.asarray(observation)).shape not in ((1, ROWS, COLUMNS), (ROWS, COLUMNS)):
        raise UserError(f"a depth image has shape {(1, ROWS, COLUMNS)}, not {image.shape}")
    return image.reshape(ROWS, COLUMNS)


def cells_at(swing_rad: ArrayLike, radius_m: ArrayLike, left_m: ArrayLike) -> NDArray[np.float64]:
    """The fractional rows and columns of points that are out along a swing, then to its left."""
    spots = np.add(radius_m, np.multiply(1j, left_m)) * np.exp(np.multiply(1j, swing_rad)) / CELL_M
    return np.array([AXIS_ROW - spots.real, AXIS_COLUMN - spots.imag])
