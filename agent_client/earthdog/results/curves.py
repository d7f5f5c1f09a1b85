"""Learning curves, as a result holds them."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from earthdog.results.result import Result, rounded

CURVE_SHARE = 5
"""A curve from snapshots uses one in this many of the test episodes."""

Rows = Sequence[Mapping[str, float]]
Means = dict[str, dict[str, list[float]]]
"""By domain and score, the mean at each point of a curve."""


class Curve(TypedDict):
    steps: list[int]
    means: Means


def curve_episodes(result: Result) -> int:
    """How many of each domain's test episodes the learning curve is from."""
    return -(-len(result.rows(next(iter(result.scores)))) // CURVE_SHARE)


def means_along(points: Sequence[Mapping[str, Rows]]) -> Means:
    """Each point has the scores of some episodes, by their domain."""
    return {
        domain: {
            name: rounded([np.mean([row[name] for row in point[domain]]) for point in points], 4)
            for name in rows[0]
        }
        for domain, rows in points[-1].items()
    }
