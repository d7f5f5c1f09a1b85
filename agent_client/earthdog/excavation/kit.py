"""The kit of Excavation-v0."""

from pathlib import Path
from typing import TYPE_CHECKING

from earthdog.digging.analysis import study
from earthdog.digging.kit import PPO_DEFAULTS, DiggingKit, study_of, training_of
from earthdog.excavation import scores
from earthdog.excavation.baselines.oracle import GreedyOracle
from earthdog.excavation.config import Options, TrainConfig
from earthdog.excavation.settings import Settings
from earthdog.features import Features
from earthdog.kit import Learning, Report, Scores, Weights
from earthdog.policy import BatchPolicy
from earthdog.viewer.scenes import Viewer
from earthdog_api.tasks import TASKS, Task
from earthdog_storage.reader import Log

if TYPE_CHECKING:
    from earthdog.digging.analysis.measures import DiggingMeasures
    from earthdog.digging.learning.views import Views


def _scripted() -> BatchPolicy:
    from earthdog.excavation.baselines.scripted import Scripted

    return Scripted()


def _greedy() -> BatchPolicy:
    from earthdog.excavation.baselines.greedy import Greedy

    return Greedy()


def _features(task: Task, settings: bytes) -> Features:
    from earthdog.excavation.features import SectorFeatures

    return SectorFeatures()


def _views() -> "Views":
    from earthdog.excavation.views import VIEWS

    return VIEWS


def _load(task: Task, weights: Weights) -> BatchPolicy:
    from earthdog.digging.learning.snapshots import load_trained
    from earthdog.excavation.digger import SectorDigger

    return SectorDigger(*load_trained(_views(), weights))


def _measures() -> "DiggingMeasures":
    from earthdog.excavation.analysis.measures import SectorMeasures

    return SectorMeasures()


def _report() -> Report:
    from earthdog.excavation.analysis import report

    return _measures().report(report.ORDER, report.exhibits)


def _viewer(log: Log) -> Viewer:
    from earthdog.excavation.viewer import SectorViewer

    return SectorViewer(EXCAVATION, log)


EXCAVATION = DiggingKit(
    TASKS["Excavation-v0"],
    Settings,
    policies={"scripted": _scripted, "greedy": _greedy, "oracle": GreedyOracle},
    scores=Scores(
        scores.DOMAINS, scores.score, scores.summarise, ["digs_to_90"], contest=scores.CONTEST
    ),
    views=_views,
    training=training_of(_views, TrainConfig, _load, Path(__file__).with_name("pretrained")),
    study=study_of(_measures, Options, study.METHODS, scores.BASELINES, seeds=range(5)),
    report=_report,
    learning=Learning(
        {**PPO_DEFAULTS, "steps": 40_000, "discount": 0.8, "reward_scale": 2},
        _features,
        draw_settings=lambda rng: TrainConfig().draw_settings(rng),
    ),
    viewer=_viewer,
)
