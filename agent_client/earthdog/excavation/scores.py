"""How well an episode was dug."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np

from earthdog.digging.analysis.study import TEST_SOILS
from earthdog.kit import Contest
from earthdog_api.excavation.sector import DIG_LIMIT
from earthdog_storage.reader import Episode

BASELINES = ("random", "scripted", "greedy", "oracle")
DOMAINS = (*TEST_SOILS, "random")
CONTEST = Contest(
    "digs to clear 90 %",
    itemgetter("digs_to_90"),
    reached="reached_90",
    references={"oracle": "knows the soil"},
)


def score(episode: Episode) -> dict[str, float]:
    cleared = episode.states["cleared"]
    reached = bool((cleared >= 0.9).any())
    return {
        "removed_m3": float(episode.rewards.sum()),
        "overcut_m3": float(episode.states["overcut_m3"].sum()),
        "cleared": float(cleared[-1]),
        "digs": len(episode.rewards),
        "reached_90": float(reached),
        "digs_to_90": int(np.argmax(cleared >= 0.9)) if reached else DIG_LIMIT,
    }


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Means, but the median of `digs_to_90`."""
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    median = float(np.median([row["digs_to_90"] for row in rows]))
    return {"episodes": len(rows), **means, "digs_to_90": median}
