"""The one training loop: any learner, on any task, with its log, snapshots and checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.output.progress import progress_bar
from earthdog.playing.environments import Environments, Steps
from earthdog.playing.rollout import rollout
from earthdog.policy import BatchPolicy
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.learner import WEIGHTS, Learner, State, Transitions
from earthdog.training.offline import LoggedStream
from earthdog.training.run import TrainingRun
from earthdog.training.snapshots import load_weights, snapshot_path
from earthdog.training.states import pack, unpack
from earthdog_api.actions import ActionLike
from earthdog_api.episodes import Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation
from earthdog_api.tasks import Task

_COURSE, _STEPS, _WHOLE = "earthdog.course", "steps", "earthdog.state"
"""Keys of ours in a checkpoint and in a snapshot."""


class Note(NamedTuple):
    """For the log and the progress bar."""

    step: int
    metrics: Mapping[str, float]
    words: str


class Course(ABC):
    """Which episodes a run plays, and how far through them it is."""

    total: float
    done: float

    @abstractmethod
    def next_spec(self, slot: int) -> Spec | None:
        """The episode that starts now in an idle slot, unless the slot has had its share."""

    @abstractmethod
    def see(self, steps: Transitions, metrics: Mapping[str, float]) -> Note | None:
        """Takes in steps that the learner has learned from."""

    @abstractmethod
    def spent(self) -> Slots:
        """The slots that take no more steps."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State, run: TrainingRun) -> None: ...

    def limited(self, steps: Steps) -> Steps:
        """The same steps, truncated too wherever it gives up an episode."""
        return steps

    def rewards(self, before: Observation, steps: Steps) -> NDArray[np.float64]:
        return steps.outcomes.rewards

    def snapshots_since(self, before: float) -> range:
        """The numbers of those that have fallen due since so much was done."""
        return range(0)


def fit(learner: Learner, course: Course, run: TrainingRun) -> None:
    """Trains to the end of the course, from wherever the run's checkpoint left off."""
    environments, player = run.environments, _Player(learner, run.environments)
    if run.restored:
        _resume(learner, course, run, unpack(run.restored))

    def checkpoint() -> None:
        stored = pack({**learner.state(), _COURSE: course.state()})
        run.checkpoint(stored.arrays, stored.state)

    environments.interrupt(course.spent())
    with progress_bar("training", course.total) as update:
        for taken in map(course.limited, rollout(environments, player, course.next_spec)):
            environments.interrupt(taken.slots[taken.outcomes.truncated])
            rewards = course.rewards(player.seen, taken)
            steps = Transitions(**vars(taken), before=player.seen, rewards=rewards)
            before = course.done
            if note := course.see(steps, learner.learn(steps) or {}):
                run.log.record_metrics(note.step, note.metrics)
                update(course.done, note.words)
            for number in course.snapshots_since(before):
                stored = _snapshot(learner, int(course.done))
                stored.save(snapshot_path(run.path, number), environments.task)
            environments.interrupt(course.spent())
            if run.checkpoint_due:
                checkpoint()
                run.raise_if_stopping()
        update(course.total, "")
    checkpoint()


def check_state(learner: Learner) -> None:
    """Refuses at once what would be refused at the first checkpoint."""
    if "log" in pack(learner.state()).state:
        raise UserError("a checkpoint keeps its place in the log as 'log': rename that in state()")


def load_snapshot(learner: Learner, task: Task, run: Path, snapshot: int | None = None) -> None:
    """Gives a learner the weights of a run, and leaves the rest of its state as it is."""
    stored = unpack(load_weights(task, run, snapshot))
    state = stored.get(_WHOLE) or learner.state() | {WEIGHTS: stored.get(WEIGHTS, stored)}
    try:
        learner.restore(state)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"the weights of {run} do not fit ({cause}): use the method, sizes and settings it had"
        ) from None


def _snapshot(learner: Learner, steps: int) -> Checkpoint:
    state = learner.state()
    # Weights that come as a checkpoint are in a form that others read too.
    if isinstance(weights := state.get(WEIGHTS), Checkpoint):
        return Checkpoint(weights.arrays, weights.state | {_STEPS: steps})
    stored = pack({_STEPS: steps} | ({WEIGHTS: weights} if WEIGHTS in state else {_WHOLE: state}))
    if WEIGHTS in state and any(np.isnan(array).any() for array in stored.arrays.values()):
        raise UserError("the learner's weights hold NaN: check how it is trained")
    return stored


def _resume(learner: Learner, course: Course, run: TrainingRun, state: State) -> None:
    # Release 0.1.0 kept the learner's state and the course's in one.
    own = state.pop(_COURSE, state)
    learner.restore(state)
    if recall := getattr(learner, "recall", None):
        recall(run.history())
    course.restore(own, run)


class _Player(BatchPolicy):
    """The learner as `rollout` sees it. Offline, the logs act in its place."""

    def __init__(self, learner: Learner, environments: Environments) -> None:
        self._learner, self._environments = learner, environments
        self.seen: Observation = None

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        if begin := getattr(self._learner, "begin", None):
            begin(slots, seeds)
        if reveal := getattr(self._learner, "reveal", None):
            reveal(slots, [self._environments.specs[slot] for slot in slots.tolist()])

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        self.seen = observations
        if isinstance(stream := self._environments.stream, LoggedStream):
            return stream.next_actions(slots)
        return self._learner.act_batch(slots, observations)
