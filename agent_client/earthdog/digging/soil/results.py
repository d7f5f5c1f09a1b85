"""What estimators report, and how they are scored."""

import math
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

SCORED_AFTER_DIGS = 10
IDENTIFIED_R2 = 0.1


class HeldOutScores(TypedDict):
    r2: dict[str, float | None]
    """For z0, z1, ..., and in Earthworks `strength` and `strength_by_depth`. None where one never
    varies."""
    coverage: dict[str, float]
    unidentified: list[str]


class EstimatorFit(HeldOutScores):
    form: str
    episodes: int
    held_out: int


class ParameterEstimate(TypedDict):
    value: float
    low: float
    high: float
    unit: str
    identified: bool


class Strength(TypedDict):
    """The draft for each m2 of cut, with its 90 % interval."""

    kpa: float
    low: float
    high: float


class Band(Strength):
    """Between two depths below the survey."""

    from_m: float
    to_m: float
    cut_m3: float


class SoilPrediction(TypedDict):
    """Only Earthworks has the keys that are not required."""

    episode: int
    soil: dict[str, ParameterEstimate]
    digs: NotRequired[int]
    """Those that had a force, and cut undisturbed soil."""
    bite_m: NotRequired[float]
    """The thickness of slice at which the strengths are stated."""
    strength: NotRequired[Strength]
    """Of all the soil that those digs cut."""
    by_depth: NotRequired[list[Band]]


def conformal_rank(count: int) -> int:
    """A new episode's miss is as likely to take any place among n others as another, so it is
    within the kth least with a chance of k / (n + 1). This is the k for 90 %."""
    return math.ceil(9 * (count + 1) / 10)


def r2_of(estimates: NDArray[np.floating], truths: NDArray[np.float64]) -> float | None:
    """It has no meaning for what never varies."""
    varies = len(truths) and truths.var() > 1e-9
    return float(1 - np.square(estimates - truths).mean() / truths.var()) if varies else None
