"""How well a job was done."""

from collections.abc import Mapping, Sequence

import numpy as np

from earthdog.kit import Contest
from earthdog_storage.episodes import Episode

BASELINES = ("random", "scripted", "oracle")
DOMAINS = ("sand", "loam", "firm-clay", "stiff-clay", "random")
CONTEST = Contest(
    "minutes a job",
    lambda scores: np.multiply(60, scores["hours"]),
    finished="finished",
    references={"oracle": "knows the soil"},
)


def score(episode: Episode) -> dict[str, float]:
    states = episode.states
    total = {
        name: float(states[name].sum(dtype=np.float64))
        for name in ("seconds", "waiting_s", "removed_m3", "overcut_m3", "collapsed_m3")
    }
    cycles = max(int(np.count_nonzero(states["fill_factor"])), 1)
    digging_s = float(states["seconds"][states["stations"] > 0].sum(dtype=np.float64))
    return {
        "finished": float(states["finished"][-1]),
        "hours": total["seconds"] / 3600,
        "removed_m3": total["removed_m3"],
        "overcut_m3": total["overcut_m3"],
        "on_grade": float(states["on_grade"][-1]),
        "fill_factor": float(states["fill_factor"].sum()) / cycles,
        "cycle_s": (digging_s - total["waiting_s"]) / cycles,
        "digs": float(np.count_nonzero(states["stations"])),
        "collapsed_m3": total["collapsed_m3"],
        "undermined": float(states["undermined"][-1]),
        "reward": float(episode.rewards.sum()),
    }


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return {"episodes": len(rows), **means}
