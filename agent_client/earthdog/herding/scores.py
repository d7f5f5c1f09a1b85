"""How well a policy herds."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from earthdog.kit import Contest
from earthdog.results.result import Columns
from earthdog_storage.reader import Episode

DOMAINS = ("default", "random")


def score(episode: Episode) -> dict[str, float]:
    return {
        "captured": float(episode.terminated),
        "duration_s": float(episode.states["duration_s"].sum(dtype=np.float64)),
        "in_cage_s": float(episode.states["in_cage_s"].sum(dtype=np.float64)),
    }


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Rates are over all the time spent, so a failed episode counts for its whole ten minutes."""
    captured, seconds, in_cage = (
        np.array([row[name] for row in rows]) for name in ("captured", "duration_s", "in_cage_s")
    )
    rate = captured.sum() / seconds.sum()
    # The standard error of a ratio of sums.
    error = np.linalg.norm(captured - rate * seconds) / seconds.sum()
    return {
        "episodes": len(rows),
        "captures_per_hour": float(3600 * rate),
        "standard_error": float(3600 * error),
        "captured": float(captured.mean()),
        "in_cage_share": float(in_cage.sum() / seconds.sum()),
    }


def _rates(scores: Columns) -> ArrayLike:
    """A trial has its own rate. Episodes get values with the mean and the error of theirs."""
    if "captures_per_hour" in scores:
        return scores["captures_per_hour"]
    captured, hours = np.array(scores["captured"]), np.divide(scores["duration_s"], 3600)
    rate = captured.sum() / hours.sum()
    return np.asarray(rate + (captured - rate * hours) / hours.mean())


CONTEST = Contest("captures an hour", _rates, more_is_better=True)
