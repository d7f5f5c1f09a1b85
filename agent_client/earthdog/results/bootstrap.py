"""Percentile bootstrap intervals for scores that have a row for each seed of training.

Every seed meets the same test episodes, so seeds and episodes are resampled independently of each
other: the pigeonhole bootstrap of Owen (2007).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.results.groups import CONFIDENCE

RESAMPLES = 2000
_AT_ONCE = 100

Scores = NDArray[np.float64]
"""(seeds, episodes)."""


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def bootstrap(scores: Scores) -> Estimate:
    return _estimate(scores.mean(), _resampled(scores, side=0), scores.shape[1])


def paired_difference(scores: Scores, others: Scores) -> Estimate:
    """`scores` less `others`, on the episodes that both have. Their seeds are not paired."""
    shared = min(scores.shape[1], others.shape[1])
    scores, others = scores[:, :shared], others[:, :shared]
    resampled = _resampled(scores, side=0) - _resampled(others, side=1)
    return _estimate(scores.mean() - others.mean(), resampled, shared)


def _resampled(scores: Scores, side: int) -> NDArray[np.float64]:
    """The mean of each resample. Either side draws the same episodes, and its own seeds."""
    (seeds, episodes), rng = scores.shape, np.random.default_rng(0)
    draws = (
        rng.integers(episodes, size=(_AT_ONCE, episodes)) for _ in range(0, RESAMPLES, _AT_ONCE)
    )
    by_seed = np.hstack([scores[:, drawn].mean(axis=2) for drawn in draws])
    chosen = np.random.default_rng(1 + side).integers(seeds, size=by_seed.shape)
    return np.asarray(np.take_along_axis(by_seed, chosen, axis=0).mean(axis=0))


def _estimate(mean: float, resampled: NDArray[np.float64], episodes: int) -> Estimate:
    """One episode gives no interval, since no number of seeds shows how episodes vary."""
    ends = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(mean), *(ends.tolist() if episodes > 1 else (np.nan, np.nan)))
