"""The dog that did best in a run's last two hours. It is a small table, so needs no device."""

from pathlib import Path

from earthdog.herding.config import TrainConfig
from earthdog.herding.learning.dogs import TrainedDog
from earthdog.herding.learning.schedules import make_learners
from earthdog.training.checkpoint import Checkpoint
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task

POLICY = "policy.safetensors"
ACTING = {"schedule", "test_epsilon", "persistence"}
"""The options that it stores, since they change how the dog acts."""


def unfinished(run: Path) -> UserError:
    resume = f"earthdog train herding --out {run} --resume"
    return UserError(f"{run} has not finished training: go on with `{resume}`")


def load_best_dog(task: Task, run: Path) -> TrainedDog:
    if not (run / POLICY).exists():
        raise unfinished(run)
    saved = Checkpoint.load(run / POLICY, task)
    acting = {name: value for name, value in saved.state.items() if name in ACTING}
    learners = make_learners(TrainConfig(**acting, trials=1))
    return learners.trained(saved.arrays["values"])
