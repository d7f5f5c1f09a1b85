"""What training is for every task: a locked run, its checkpoints, stopping and resuming."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from earthdog.connection import Connection, Stream, reach
from earthdog.kit import TrainingOrder
from earthdog.options.conditions import parts_of
from earthdog.playing.environments import Environments
from earthdog.replay import revive, with_states
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.offline import LoggedStream, S
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Episode, Summary
from earthdog_storage.locks import locked
from earthdog_storage.outputs import PARTIAL
from earthdog_storage.reader import Log, open_log
from earthdog_storage.resume import rewind
from earthdog_storage.rows import Head
from earthdog_storage.run import (
    CHECKPOINTS,
    create_run,
    identity,
)
from earthdog_storage.writer import LogWriter

CHECKPOINT_EVERY_S = 20.0
LATEST = Path(CHECKPOINTS, "latest.safetensors")
LOCK = "train.lock"


class TrainingRun:
    """A trainer's view of its run. See `open_training`."""

    def __init__(
        self,
        environments: Environments,
        log: LogWriter,
        past: Log,
        restored: Checkpoint | None,
        server: str | Connection | None,
    ) -> None:
        self.path, self.environments, self.log = past.path, environments, log
        self.restored = restored
        """The checkpoint that the run goes on from, or None at its start."""
        self._past, self._server = past, server
        self._saved = time.monotonic()
        self._stopping = False

    def history(self) -> Iterator[Episode]:
        """The training episodes as they stood at `restored`, in order of starting.

        The open ones are running again in their slots. `rollout` does not announce those to the
        policy, so a trainer restores whatever it keeps for each slot.
        """
        return with_states(self._as_played(self._past.episodes(purpose="train")), self._server)

    def summaries(self) -> Iterator[Summary]:
        """Of the same episodes. One that is open is an `Episode`, which may be compact."""
        return self._as_played(self._past.summaries(purpose="train"))

    def _as_played(self, episodes: Iterator[S]) -> Iterator[S]:
        stream = self.environments.stream
        return map(stream.respecified, episodes) if isinstance(stream, LoggedStream) else episodes

    @property
    def checkpoint_due(self) -> bool:
        return self._stopping or time.monotonic() - self._saved > CHECKPOINT_EVERY_S

    def checkpoint(self, arrays: Mapping[str, NDArray[Any]], state: Mapping[str, Any]) -> None:
        """Replaces the run's checkpoint. The key "log" of its state names the log's position."""
        head = self.log.sync()
        place = head._asdict() | {"hash": head.hash.hex()}
        Checkpoint(dict(arrays), {**state, "log": place}).save(
            self.path / LATEST, self.environments.task
        )
        self.log.record_checkpoint(head)
        self.log.sync()  # From now on, a resume notices if the checkpoint is missing.
        self._saved = time.monotonic()

    def stop(self) -> None:
        """Asks the trainer to checkpoint and stop, as Ctrl-C does."""
        self._stopping = True

    def raise_if_stopping(self) -> None:
        if self._stopping:
            command = f"earthdog train {self.environments.task.name} --out {self.path} --resume"
            raise KeyboardInterrupt(f"stopped at a checkpoint: go on with `{command}`")


@contextlib.contextmanager
def open_training(
    order: TrainingOrder[Any],
    slots: int,
    logs: LoggedStream | None = None,
    compact: bool = False,
) -> Iterator[TrainingRun]:
    """Connects, unless `logs` stand in for a server, then makes or reopens the run and locks it."""
    task, out, resume, server = order.task, order.out, order.resume, order.server
    stored = identity(task, "train") | order.config.model_dump(mode="json")
    stored["parts"] = parts_of(order.config, order.objects)
    lock, busy = out / LOCK, f"{out} is being trained now"
    if lock.exists():
        with locked(lock, busy):  # So that a live run is called live, rather than fit to resume.
            pass
    with contextlib.ExitStack() as stack:
        stream: Stream = stack.enter_context(
            logs or stack.enter_context(reach(server)).open(task, slots)
        )
        if not resume:
            create_run(out, stored)
        stack.enter_context(locked(lock, busy))
        restored, head = _restore(task, out)
        past, environments = open_log(out), Environments(stream)
        if point := rewind(past, head):
            going_on = list(point.open_episodes)
            if logs:
                logs.rewind(point)
                going_on = list(map(logs.respecified, going_on))
            revive(environments, going_on)
        for leftover in (out / CHECKPOINTS).glob(f".*{PARTIAL}.*"):
            leftover.unlink()
        log = stack.enter_context(
            LogWriter(out, task, "train", stored, stream.versions, point, compact)
        )
        environments.log = log
        run = TrainingRun(environments, log, past, restored, server)
        stack.enter_context(_on_stop_signal(run.stop))
        yield run


def _restore(task: Task, run: Path) -> tuple[Checkpoint | None, Head]:
    if not (run / LATEST).exists():
        return None, Head()
    checkpoint = Checkpoint.load(run / LATEST, task)
    if not (place := checkpoint.state.pop("log", None)):
        raise UserError(
            f"{run / LATEST} holds only weights, as a snapshot does, so training cannot go on "
            "from it: put back the run's own checkpoint, or train anew with another --out"
        )
    return checkpoint, Head(place["position"], bytes.fromhex(place["hash"]), place["episodes"])


@contextlib.contextmanager
def _on_stop_signal(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `stop`, and another Ctrl-C interrupts at once."""

    def handle(*_: object) -> None:
        stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield
