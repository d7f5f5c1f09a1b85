"""The kit of Flock-v0."""

import numpy as np
from numpy.typing import NDArray

from earthdog.features import Features
from earthdog.flock import scores, training
from earthdog.flock.settings import Settings
from earthdog.kit import Kit, Learning, Scores, TakenStep
from earthdog.policy import BatchPolicy
from earthdog.viewer.scenes import Viewer
from earthdog_api.tasks import TASKS, Task
from earthdog_storage.reader import Log


def _strombom() -> BatchPolicy:
    from earthdog.flock.baselines.strombom import Strombom

    return Strombom()


def _scripted() -> BatchPolicy:
    from earthdog.flock.baselines.scripted import Scripted

    return Scripted()


def _pretrained() -> BatchPolicy:
    from earthdog.flock.shipped import Pretrained

    return Pretrained(FLOCK)


def _features(task: Task, settings: bytes) -> Features:
    from earthdog.flock.learning import DogFeatures

    return DogFeatures()


def _shaping(step: TakenStep) -> NDArray[np.float64]:
    from earthdog.flock.shaping import shaping

    return shaping(step)


def _viewer(log: Log) -> Viewer:
    from earthdog.flock.viewer import FlockViewer

    return FlockViewer(log)


FLOCK: Kit = Kit(
    TASKS["Flock-v0"],
    settings=Settings,
    policies={"strombom": _strombom, "scripted": _scripted, "pretrained": _pretrained},
    scores=Scores(
        scores.DOMAINS,
        scores.score,
        scores.summarise,
        ["seconds", "penned", "sheep_penned"],
        contest=scores.CONTEST,
        domains_for=scores.domains_for,
    ),
    learning=Learning(
        training.DEFAULTS,
        _features,
        _shaping,
        training.draw_settings,
        training.TrainOptions,
        training.METHODS,
    ),
    viewer=_viewer,
)
