"""A run's weights at each tenth of its training."""

from pathlib import Path

from earthdog.options.stored import stored_options
from earthdog.training.checkpoint import Checkpoint
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.run import CHECKPOINTS

SNAPSHOTS = 10


def snapshot_path(run: Path, number: int) -> Path:
    return run / CHECKPOINTS / f"snapshot-{number:02}.safetensors"


def snapshot_numbers(run: Path) -> list[int]:
    return [n for n in range(1, SNAPSHOTS + 1) if snapshot_path(run, n).exists()]


def load_weights(task: Task, run: Path, snapshot: int | None = None) -> Checkpoint:
    """One of a run's snapshots: by default its latest."""
    if not (numbers := snapshot_numbers(run)):
        stored_options(run)  # This refuses whatever is no training run.
        raise UserError(f"{run} has no weights yet: go on with `train {task.name} --resume`")
    if snapshot and snapshot not in numbers:
        raise UserError(f"{run} has no snapshot {snapshot}: choose from {numbers}")
    return Checkpoint.load(snapshot_path(run, snapshot or numbers[-1]), task)


def snapshot_steps(task: Task, run: Path) -> dict[int, int]:
    """How many steps lay behind each snapshot that the run has. Release 0.1.0 called them digs."""
    stored = {n: load_weights(task, run, n).state for n in snapshot_numbers(run)}
    return {n: state.get("steps") or state["digs"] for n, state in stored.items()}
