"""The kit of a digging task, and the parts of it that are the same for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earthdog.digging.analysis import study
from earthdog.digging.learning.config import LearningConfig
from earthdog.digging.soil.results import SoilPrediction
from earthdog.kit import Kit, Study, Training, TrainingOrder, Weights
from earthdog.policy import BatchPolicy
from earthdog.results.result import Result
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log
from earthdog_storage.run import PathLike

if TYPE_CHECKING:
    from earthdog.digging.analysis.measures import DiggingMeasures
    from earthdog.digging.learning.views import Views
    from earthdog.digging.soil.fitting import Gauging

PPO_DEFAULTS = {
    "batch_size": 128,
    "epochs": 4,
    "learning_rate": 1e-3,
    "first_spread": 0.3,
    "last_spread": 0.05,
    "width": 64,
}


@dataclass(frozen=True, kw_only=True)
class DiggingKit(Kit):
    """Soil estimators can be fitted to its logs."""

    views: Callable[[], "Views"]
    gauging: Callable[[], "Gauging"] | None = None
    """How to fit the task's own part of an estimator, if it has one."""
    predict_soil: (
        Callable[[Log, Episode, PathLike | None, PathLike | None], SoilPrediction] | None
    ) = None
    """In the place of the network's, from an episode, any estimator, and any file to write."""


def training_of(
    views: Callable[[], "Views"],
    config: type[LearningConfig],
    load: Callable[[Task, Weights], BatchPolicy],
    pretrained: Path,
) -> Training[LearningConfig]:
    def train(order: TrainingOrder[LearningConfig]) -> Mapping[str, Any]:
        from earthdog.digging.learning import run

        return run.train(views(), order)

    objects, choices = ("sampler", "estimator"), ("estimator", "snapshot")
    return Training(config, train, load, objects, choices, pretrained)


def study_of(
    measures: Callable[[], "DiggingMeasures"],
    config: type[study.StudyConfig],
    methods: Sequence[str],
    baselines: Sequence[str],
    seeds: Sequence[int],
) -> Study[study.StudyConfig]:
    def measure(
        kit: Kit, policy: str | Path, options: study.StudyConfig, test: Path, server: str | None
    ) -> Result:
        return measures().measure(kit, policy, options, test, server)

    expand = partial(study.expand, baselines)
    return Study(config, methods, baselines, seeds, expand, study.training, measure)
