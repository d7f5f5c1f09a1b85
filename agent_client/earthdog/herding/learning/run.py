"""Training many dogs side by side, each on its own simulated clock."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import numpy as np

from earthdog.herding.config import TrainConfig
from earthdog.herding.learning.best_dog import POLICY, load_best_dog
from earthdog.herding.learning.dogs import Learners
from earthdog.herding.learning.figures import captures_over_time, policy_map
from earthdog.herding.learning.qlearning import QLearners
from earthdog.herding.learning.schedules import make_learners
from earthdog.herding.learning.trials import TRIALS, project_trials
from earthdog.kit import TrainingOrder
from earthdog.options.domains import resolve_domain
from earthdog.options.stored import is_learners
from earthdog.output.progress import console
from earthdog.playing.rollout import Draws, draw_spec
from earthdog.results.drawing import png_of
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.learner import State, Transitions
from earthdog.training.loop import Course, Note, fit
from earthdog.training.run import LATEST, TrainingRun, open_training
from earthdog_api.episodes import Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.outputs import write_bytes, write_json
from earthdog_storage.run import read_config

METRICS_EVERY = 500
"""Options of each dog: about ten simulated minutes."""


class TrainedDogs(TypedDict):
    run: str
    schedule: str
    captures_per_hour: list[float]
    """Of each trial, in its last two hours."""
    mean_captures_per_hour: float
    in_cage_share: float
    best_trial: int


def train(order: TrainingOrder[TrainConfig]) -> TrainedDogs:
    config, learners = order.config, make_learners(order.config)
    course = _Course(order, learners)
    if config.init and not (order.resume and (order.out / LATEST).exists()):
        _start_from(order.task, config.init, learners)
    with open_training(order, config.trials, config.workers) as run:
        console.print(f"training with the {config.schedule} schedule")
        fit(learners, course, run)
    return _conclude(order, learners)


def _start_from(task: Task, run: Path, learners: Learners) -> None:
    if not isinstance(learners, QLearners):
        raise UserError("an adaptive dog plans from its own model, not from values: leave init out")
    read_config(run)
    if (
        is_learners(run)
        or (values := load_best_dog(task, run).values).shape != learners.values.shape[1:]
    ):
        raise UserError(f"the weights of {run} do not fit: give a run of direct or stepwise")
    learners.values[:] = values


class _Course(Course):
    """Each dog has so many simulated hours, and its domains take turns."""

    def __init__(self, order: TrainingOrder[TrainConfig], learners: Learners) -> None:
        config, self._clock_s = order.config, learners.clock_s
        self._seed, self.done, self.total = config.seed, 0.0, config.sim_hours * 3600
        self._domains = [resolve_domain(order.task, domain) for domain in config.domain]
        self._episodes = np.zeros(config.trials, np.int64)
        self._tally = {"steps": 0.0, "captures": 0.0, "seconds": 0.0}
        """Steps of the batch so far, and what all the dogs have done since the last metrics."""

    def next_spec(self, slot: int) -> Spec | None:
        if self._clock_s[slot] >= self.total:
            return None
        number = int(self._episodes[slot])
        self._episodes[slot] += 1
        domain = self._domains[number % len(self._domains)]
        return draw_spec(domain, b"", Draws.TRAIN, slot, number, self._seed)

    def see(self, steps: Transitions, metrics: Mapping[str, float]) -> Note | None:
        tally = self._tally
        tally["steps"] += 1
        tally["captures"] += float(steps.rewards.sum())
        tally["seconds"] += float(steps.outcomes.states["duration_s"].sum())
        if tally["steps"] % METRICS_EVERY:
            return None
        rate, self.done = 3600 * tally["captures"] / tally["seconds"], float(self._clock_s.mean())
        tally["captures"] = tally["seconds"] = 0.0
        figures = {"sim_hours": self.done / 3600, "captures_per_hour": rate}
        return Note(int(tally["steps"]), figures, f"{rate:.0f} captures an hour")

    def spent(self) -> Slots:
        return np.flatnonzero(self._clock_s >= self.total)

    def state(self) -> State:
        return {"episodes": self._episodes, "tally": self._tally}

    def restore(self, state: State, run: TrainingRun) -> None:
        self._episodes, self._tally = state["episodes"], state["tally"]


def _conclude(order: TrainingOrder[TrainConfig], learners: Learners) -> TrainedDogs:
    """Writes the trials' rows, the best dog and the figures."""
    config, out = order.config, order.out
    trials = project_trials(out)
    write_json(out / TRIALS, {"trials": trials}, "our state")
    rates = [trial["captures_per_hour"] for trial in trials]
    best = int(np.argmax(rates))
    values = learners.values[best]
    Checkpoint({"values": values}, {"schedule": config.schedule, "trial": best}).save(
        out / POLICY, order.task
    )
    for name, chart in (
        ("policy_map.png", policy_map(learners.trained(values))),
        ("captures.png", captures_over_time({config.schedule: trials})),
    ):
        write_bytes(out / name, png_of(chart), "our output")
    return {
        "run": str(out),
        "schedule": config.schedule,
        "captures_per_hour": rates,
        "mean_captures_per_hour": float(np.mean(rates)),
        "in_cage_share": float(np.mean([trial["in_cage_share"] for trial in trials])),
        "best_trial": best,
    }
