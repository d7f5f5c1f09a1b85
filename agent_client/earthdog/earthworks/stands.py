"""The places from which a job was dug."""

import numpy as np
from numpy.typing import NDArray

Stand = NDArray[np.intp]
"""The steps of a job that were digs from one place."""


def stands_of(digs: NDArray[np.intp], poses: NDArray[np.floating]) -> list[Stand]:
    """`digs` are the steps that took any soil, and `poses` has a row for every step."""
    moved = np.diff(poses[digs], axis=0).any(axis=1)
    return np.split(digs, np.flatnonzero(moved) + 1) if len(digs) else []
