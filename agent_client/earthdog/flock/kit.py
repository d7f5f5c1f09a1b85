"""The kit of Flock-v0."""

import numpy as np

from earthdog.features import Features
from earthdog.flock import scores
from earthdog.flock.settings import Settings
from earthdog.kit import Kit, Learning, Scores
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


def _features(task: Task, settings: bytes) -> Features:
    from earthdog.flock.learning import DogFeatures

    return DogFeatures()


def _draw_settings(rng: np.random.Generator) -> bytes:
    """From 10 to 100 sheep, of which the larger flocks are on the hill, and up to three dogs."""
    sheep, dogs = round(10 * 10 ** rng.random()), int(rng.integers(1, 4))
    return Settings(field="hill" if sheep > 50 else "paddock", sheep=sheep, dogs=dogs).encode()


def _viewer(log: Log) -> Viewer:
    from earthdog.flock.viewer import FlockViewer

    return FlockViewer(log)


FLOCK = Kit(
    TASKS["Flock-v0"],
    settings=Settings,
    policies={"strombom": _strombom, "scripted": _scripted},
    scores=Scores(
        scores.DOMAINS,
        scores.score,
        scores.summarise,
        ["seconds", "penned", "sheep_penned"],
        held_out="stubborn_share",
        contest=scores.CONTEST,
    ),
    learning=Learning(
        {"steps": 1_000_000, "num_envs": 256, "compact_log": True},
        _features,
        draw_settings=_draw_settings,
    ),
    viewer=_viewer,
)
