"""The herding policies that have names, and loading a trained one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthdog.checkpoint import Checkpoint
from earthdog.herding.config import TrainConfig
from earthdog.herding.dogs import TrainedDog
from earthdog.herding.schedules import make_learners
from earthdog.policy import BatchPolicy
from earthdog_api.episodes import Slots
from earthdog_api.errors import UserError
from earthdog_api.v1 import herding_pb2 as pb

POLICY = "policy.safetensors"
"""The table of the run's best trial."""

_CIRCLES = _CLOCKWISE, _COUNTERCLOCKWISE = (
    pb.DOG_OPTION_CIRCLE_CLOCKWISE,
    pb.DOG_OPTION_CIRCLE_COUNTERCLOCKWISE,
)


class Idle(BatchPolicy):
    """Does nothing, to show how often the sheep cages itself."""

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> list[int]:
        return [pb.DOG_OPTION_DO_NOTHING] * len(slots)


class Scripted(BatchPolicy):
    """Circles the sheep until the cage is behind it, then follows it."""

    def __init__(self) -> None:
        self._last: dict[int, int] = {}

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self._last.update(dict.fromkeys(slots.tolist(), pb.DOG_OPTION_DO_NOTHING))

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> list[int]:
        for slot, seen in zip(slots.tolist(), observations.tolist(), strict=True):
            self._last[slot] = self._choose(seen, self._last[slot])
        return [self._last[slot] for slot in slots.tolist()]

    @staticmethod
    def _choose(seen: Sequence[float], last: int) -> int:
        sheep_x, sheep_visible, cage_x, cage_visible, head_angle = seen
        if not sheep_visible:
            # Only the cage's walls can hide the sheep from a whole look round.
            looked = last == pb.DOG_OPTION_LOOK_FOR_SHEEP
            return pb.DOG_OPTION_LEAVE_CAGE if looked else pb.DOG_OPTION_LOOK_FOR_SHEEP
        if not cage_visible:
            return last if last in _CIRCLES else _CLOCKWISE if head_angle < 0 else _COUNTERCLOCKWISE
        if abs(cage_x - sheep_x) < 0.12:
            return pb.DOG_OPTION_FOLLOW_SHEEP
        return _CLOCKWISE if sheep_x < cage_x else _COUNTERCLOCKWISE


NAMED: dict[str, Callable[[], BatchPolicy]] = {"scripted": Scripted, "idle": Idle}


def unfinished(run: Path) -> UserError:
    resume = f"earthdog train herding --out {run} --resume"
    return UserError(f"{run} has not finished training: go on with `{resume}`")


def load(folder: Path, *, device: str = "cpu") -> TrainedDog:
    """The dog that did best in a run's last two hours. It is a small table, so needs no device."""
    if not (folder / POLICY).exists():
        raise unfinished(folder)
    saved = Checkpoint.load(folder / POLICY)
    learners = make_learners(TrainConfig(schedule=saved.state["schedule"], trials=1))
    return learners.trained(saved.arrays["values"])
