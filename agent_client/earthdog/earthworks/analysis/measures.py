"""What a report on earthworks needs of a policy, besides its scores."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from earthdog.digging.analysis.measures import DiggingMeasures
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log


class StandMeasures(DiggingMeasures):
    curve_domain = "random"

    def of_test(self, episodes: Mapping[str, Sequence[Episode]]) -> dict[str, Any]:
        return {}

    def of_weights(self, run: Path, numbers: Sequence[int], test: Log) -> dict[str, Any]:
        from earthdog.digging.analysis.insides import estimator_errors
        from earthdog.earthworks.learning.views import VIEWS

        return estimator_errors(VIEWS, run, numbers, test.episodes())
