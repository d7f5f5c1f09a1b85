"""The kit of Earthworks-v0."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from earthdog.digging.analysis.study import PAPER_METHODS
from earthdog.digging.kit import PPO_DEFAULTS, DiggingKit, study_of, training_of
from earthdog.digging.learning.config import DEFAULT_METHOD
from earthdog.digging.soil.results import SoilPrediction
from earthdog.earthworks import scores
from earthdog.earthworks.config import Options, TrainConfig
from earthdog.earthworks.settings import Settings
from earthdog.features import Features
from earthdog.kit import Learning, Report, Scores, TakenStep, Weights
from earthdog.policy import BatchPolicy
from earthdog.viewer.scenes import Viewer
from earthdog_api.tasks import TASKS, Domain, Task
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log
from earthdog_storage.run import PathLike

if TYPE_CHECKING:
    from earthdog.digging.analysis.measures import DiggingMeasures
    from earthdog.digging.learning.views import Views
    from earthdog.digging.soil.fitting import Gauging


def _scripted() -> BatchPolicy:
    from earthdog.earthworks.baselines.scripted import Scripted
    from earthdog.earthworks.planning.foreman import with_moves

    return with_moves(Scripted())


def _oracle() -> BatchPolicy:
    from earthdog.earthworks.baselines.oracle import ProbingOracle
    from earthdog.earthworks.planning.foreman import with_moves

    return with_moves(ProbingOracle())


def _features(task: Task, settings: bytes) -> Features:
    from earthdog.earthworks.features import StandFeatures

    return StandFeatures()


def _shaping(step: TakenStep) -> NDArray[np.float64]:
    """A charge for a dig that takes next to nothing, which costs less time than grading does."""
    return np.asarray(-0.5 * np.exp(-step.outcomes.states["removed_m3"] / 0.02), np.float64)


def _views() -> "Views":
    from earthdog.earthworks.learning.views import VIEWS

    return VIEWS


def _load(task: Task, weights: Weights) -> BatchPolicy:
    from earthdog.digging.learning.snapshots import load_trained
    from earthdog.earthworks.learning.learned import Learned
    from earthdog.earthworks.planning.foreman import with_moves

    return with_moves(Learned(*load_trained(_views(), weights)))


def _guess_domain(log: Log, episode: Episode) -> Domain:
    from earthdog.earthworks.real.recordings import check_ground
    from earthdog.earthworks.soil.soils import likely_soil

    check_ground(log.config, log.path)
    return likely_soil(episode)


def _gauging() -> "Gauging":
    from earthdog.earthworks.soil.fitting import fit_gauge

    return fit_gauge


def _predict_soil(
    log: Log, episode: Episode, estimator: PathLike | None, out: PathLike | None
) -> SoilPrediction:
    from earthdog.earthworks.real.recordings import check_ground
    from earthdog.earthworks.soil.soils import required_soil, write_soil

    check_ground(log.config, log.path)
    prediction = required_soil(episode, estimator, "give a run or an --episode that has")
    if out:
        write_soil(Path(out), prediction)
    return prediction


def _measures() -> "DiggingMeasures":
    from earthdog.earthworks.analysis.measures import StandMeasures

    return StandMeasures()


def _report() -> Report:
    from earthdog.earthworks.analysis import report

    return _measures().report(report.ORDER, report.exhibits)


def _viewer(log: Log) -> Viewer:
    from earthdog.earthworks.viewer import SiteViewer

    return SiteViewer(EARTHWORKS, log)


EARTHWORKS = DiggingKit(
    TASKS["Earthworks-v0"],
    Settings,
    policies={"scripted": _scripted, "oracle": _oracle},
    scores=Scores(
        scores.DOMAINS,
        scores.score,
        scores.summarise,
        ["hours", "finished"],
        contest=scores.CONTEST,
    ),
    learning=Learning(
        {**PPO_DEFAULTS, "steps": 100_000, "discount": 0.6},
        _features,
        _shaping,
    ),
    guess_domain=_guess_domain,
    views=_views,
    gauging=_gauging,
    predict_soil=_predict_soil,
    training=training_of(_views, TrainConfig, _load, Path(__file__).with_name("pretrained")),
    study=study_of(
        _measures, Options, (*PAPER_METHODS, DEFAULT_METHOD), scores.BASELINES, seeds=range(3)
    ),
    report=_report,
    viewer=_viewer,
)
