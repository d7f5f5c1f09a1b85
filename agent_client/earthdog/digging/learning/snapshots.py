"""Saving and loading a learner's and an estimator's weights."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import torch

from earthdog.digging.learning.estimators import ESTIMATORS, Estimator, as_module, build_estimator
from earthdog.digging.learning.q_learning import Blueprint, QLearner
from earthdog.digging.learning.qt_opt import QtOpt
from earthdog.digging.learning.sac import Sac
from earthdog.digging.learning.views import Views
from earthdog.kit import Weights
from earthdog.options.imports import load_object
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.networks import find_device, load_module, module_arrays
from earthdog.training.snapshots import load_weights as load_weights
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.run import PathLike

ESTIMATOR_FILE = "estimator.safetensors"
_BLUEPRINT = "design"
"""Its key in a snapshot."""
_LEARNERS: dict[str, type[QLearner]] = {"qt-opt": QtOpt, "sac": Sac}


def build_learner(views: Views, blueprint: Blueprint) -> QLearner:
    return _LEARNERS[blueprint.learner](views, blueprint)


def estimator_weights(estimator: Estimator | None) -> Checkpoint:
    if not estimator:
        return Checkpoint({}, {"estimator": None})
    kind = type(estimator)
    ours = (name for name, known in ESTIMATORS.items() if known is kind)
    name = next(ours, f"{kind.__module__}:{kind.__qualname__}")
    return Checkpoint(module_arrays(as_module(estimator), "estimator"), {"estimator": name})


def weights(learner: QLearner, estimator: Estimator | None, **facts: Any) -> Checkpoint:
    own = estimator_weights(estimator)
    state = {_BLUEPRINT: dataclasses.asdict(learner.blueprint), **own.state, **facts}
    return Checkpoint(module_arrays(learner, "learner") | own.arrays, state)


def read_estimator(task: Task, folder: PathLike) -> Checkpoint:
    if not (path := Path(folder, ESTIMATOR_FILE)).is_file():
        raise UserError(f"{folder} holds no estimator: give the --out of `estimator train`")
    return Checkpoint.load(path, task)


def load_estimator(
    views: Views, stored: Checkpoint, into: Estimator | None = None
) -> Estimator | None:
    """A user's own estimator is imported by its name, unless `into` is one to fill."""
    if (name := stored.state["estimator"]) is None:
        return None
    if into is None:
        try:
            kind = ESTIMATORS.get(name) or load_object(name)
            if not (isinstance(kind, type) and hasattr(kind, "estimate")):
                raise UserError("that is no estimator's class")
            into = build_estimator(kind, views, **stored.state.get("estimator_sizes", {}))
        except (UserError, TypeError) as error:
            raise UserError(
                f"cannot make the run's estimator {name} ({error}): "
                "give one to earthdog.load_policy(run, estimator=...)"
            ) from None
    load_module(as_module(into), stored.arrays, "estimator")
    return into


def load_learner(views: Views, stored: Checkpoint) -> QLearner:
    learner = build_learner(views, Blueprint(**stored.state[_BLUEPRINT]))
    load_module(learner, stored.arrays, "learner")
    return learner


def load_trained(views: Views, choice: Weights) -> tuple[QLearner, Estimator | None, torch.Tensor]:
    """What a `TrainedPolicy` is made of.

    The chosen estimator is a folder from `estimator train`, or an object for the run's own weights.
    """
    run, device, estimator, snapshot = choice
    stored, where = load_weights(views.task, run, snapshot), find_device(device)
    learner = load_learner(views, stored).to(where)
    if isinstance(estimator, str | os.PathLike):
        if not learner.blueprint.knows_soil:
            raise UserError(f"{run} is of a method that uses no soil estimate: drop --estimator")
        chosen = load_estimator(views, read_estimator(views.task, estimator))
    elif estimator and not stored.state["estimator"]:
        raise UserError(f"{run} was trained with no estimator: leave estimator= out")
    else:
        chosen = load_estimator(views, stored, estimator)
    if chosen:
        as_module(chosen).to(where).eval()
    return learner, chosen, torch.tensor(stored.state.get("z_range", views.usual_z.tolist()))
