"""What a report on excavation needs of a policy, besides its scores."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earthdog.digging.analysis.measures import DiggingMeasures
from earthdog.results.result import rounded
from earthdog_api.excavation.arcs import arcs_for
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log

PICTURED_SOIL = "hard-crumbly"


class SectorMeasures(DiggingMeasures):
    def of_test(self, episodes: Mapping[str, Sequence[Episode]]) -> dict[str, Any]:
        pictured = episodes.get(PICTURED_SOIL, next(iter(episodes.values())))[0]
        before, after = rounded(pictured.observations[[0, -1], 0, ::2, ::2] * 100, 0)
        return {
            "habits": {soil: _habits(each) for soil, each in episodes.items()},
            "site": {"soil": pictured.label, "before_cm": before, "after_cm": after},
        }

    def of_weights(self, run: Path, numbers: Sequence[int], test: Log) -> dict[str, Any]:
        from earthdog.excavation.analysis.insides import look

        return look(run, numbers, list(test.episodes()))


def _habits(episodes: Sequence[Episode]) -> dict[str, float]:
    """The mean commanded dig, at the scale of the 13 t machine."""
    actions = np.concatenate([episode.actions for episode in episodes])
    _, radius_m, depth_m = arcs_for(actions.mean(axis=0))
    return {"radius_m": rounded(radius_m, 3), "depth_m": rounded(depth_m, 3)}
