"""Training many dogs side by side, each on its own simulated clock."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from earthdog.herding.config import TrainConfig
from earthdog.herding.learning.best_dog import ACTING, POLICY, load_best_dog
from earthdog.herding.learning.course import course_for
from earthdog.herding.learning.dogs import Floats, Learners
from earthdog.herding.learning.figures import captures_over_time, policy_map
from earthdog.herding.learning.qlearning import QLearners
from earthdog.herding.learning.schedules import make_learners
from earthdog.herding.learning.trials import TRIALS, project_trials
from earthdog.kit import TrainingOrder
from earthdog.options.stored import is_learners
from earthdog.output.progress import console
from earthdog.playing.lookup import trained_for
from earthdog.results.drawing import png_of
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.loop import fit
from earthdog.training.run import LATEST, open_training
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.outputs import write_bytes, write_json
from earthdog_storage.run import read_config


class TrainedDogs(TypedDict):
    run: str
    schedule: str
    captures_per_hour: list[float]
    """Of each trial, in its last two hours."""
    mean_captures_per_hour: float
    in_cage_share: float
    best_trial: int


class TrainedOffline(TypedDict):
    run: str
    schedule: str


def train(order: TrainingOrder[TrainConfig]) -> TrainedDogs | TrainedOffline:
    config, learners = order.config, make_learners(order.config)
    course = course_for(order, learners)
    if config.init and not (order.resume and (order.out / LATEST).exists()):
        _start_from(order.task, config.init, learners)
    with open_training(order, config.trials, course.logs) as run:
        console.print(f"training with the {config.schedule} schedule")
        fit(learners, course, run)
    if not config.offline:
        return _conclude(order, learners)
    # The logs' captures were another policy's, so they cannot tell which dog is the best.
    _keep(order, learners, learners.values.mean(axis=0), trial=None)
    return {"run": str(order.out), "schedule": config.schedule}


def _start_from(task: Task, run: Path, learners: Learners) -> None:
    if not isinstance(learners, QLearners):
        raise UserError("an adaptive dog plans from its own model, not from values: leave init out")
    read_config(run)
    if (
        trained_for(run) is not task
        or is_learners(run)
        or (values := load_best_dog(task, run).values).shape != learners.values.shape[1:]
    ):
        raise UserError(f"the weights of {run} do not fit: give a run of direct or stepwise")
    learners.values[:] = values


def _conclude(order: TrainingOrder[TrainConfig], learners: Learners) -> TrainedDogs:
    """Writes the trials' rows, the best dog and the figures."""
    config, out = order.config, order.out
    trials = project_trials(out)
    write_json(out / TRIALS, {"trials": trials}, "our state")
    rates = [trial["captures_per_hour"] for trial in trials]
    best = int(np.argmax(rates))
    _keep(order, learners, learners.values[best], best)
    write_bytes(
        out / "captures.png", png_of(captures_over_time({config.schedule: trials})), "our output"
    )
    return {
        "run": str(out),
        "schedule": config.schedule,
        "captures_per_hour": rates,
        "mean_captures_per_hour": float(np.mean(rates)),
        "in_cage_share": float(np.mean([trial["in_cage_share"] for trial in trials])),
        "best_trial": best,
    }


def _keep(
    order: TrainingOrder[TrainConfig], learners: Learners, values: Floats, trial: int | None
) -> None:
    """Writes the run's policy, and its map."""
    acting = order.config.model_dump(include=ACTING, exclude_none=True)
    Checkpoint({"values": values}, acting | {"trial": trial}).save(order.out / POLICY, order.task)
    write_bytes(
        order.out / "policy_map.png", png_of(policy_map(learners.trained(values))), "our output"
    )
