"""The kit of Herding-v0."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.herding import scores
from earthdog.herding.analysis import study
from earthdog.herding.baselines import Idle, Scripted
from earthdog.herding.config import TrainConfig
from earthdog.kit import (
    Kit,
    Learning,
    Report,
    Scores,
    Study,
    TakenStep,
    Training,
    TrainingOrder,
    Weights,
)
from earthdog.policy import BatchPolicy
from earthdog.results.result import Result
from earthdog.viewer.scenes import Viewer
from earthdog_api.tasks import TASKS, Task
from earthdog_storage.reader import Log


def _train(order: TrainingOrder[TrainConfig]) -> Mapping[str, Any]:
    from earthdog.herding.learning.run import train

    return train(order)


def _load(task: Task, weights: Weights) -> BatchPolicy:
    from earthdog.herding.learning.best_dog import load_best_dog

    return load_best_dog(task, weights.run)


def _measure(
    kit: Kit, policy: str | Path, options: study.Options, test: Path, server: str | None
) -> Result:
    from earthdog.herding.analysis.measures import measure

    return measure(kit, policy, options, test, server)


def _report() -> Report:
    from earthdog.herding.analysis import measures, report

    return Report(report.ORDER, measures.read_test, measures.read_training, report.exhibits)


def _shaping(step: TakenStep) -> NDArray[np.float64]:
    """The paper's reward B, at what its stepwise schedule pays for it."""
    return np.where(step.outcomes.states["approached"], 0.05, 0.0)


def _viewer(log: Log) -> Viewer:
    from earthdog.herding.viewer import ArenaViewer

    return ArenaViewer(log)


HERDING = Kit(
    TASKS["Herding-v0"],
    policies={"scripted": Scripted, "idle": Idle},
    scores=Scores(
        scores.DOMAINS, scores.score, scores.summarise, ["duration_s"], contest=scores.CONTEST
    ),
    training=Training(
        TrainConfig, _train, _load, ["sampler"], pretrained=Path(__file__).with_name("pretrained")
    ),
    study=Study(
        study.Options,
        study.METHODS,
        study.BASELINES,
        study.SEEDS,
        study.expand,
        study.training,
        _measure,
    ),
    report=_report,
    learning=Learning(
        {
            "steps": 100_000,
            "num_envs": 32,
            "batch_size": 128,
            "epochs": 4,
            "discount": 0.97,
            "width": 64,
        },
        shaping=_shaping,
    ),
    viewer=_viewer,
)
