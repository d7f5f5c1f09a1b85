"""Appending to a run's log."""

import collections
import contextlib
import functools
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from earthdog_api import tables
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.tables import Table
from earthdog_api.tasks import Task
from earthdog_api.v1 import events_pb2 as pb
from earthdog_storage import database
from earthdog_storage.encoder import Encoder
from earthdog_storage.episodes import Purpose
from earthdog_storage.exits import close_at_exit
from earthdog_storage.outputs import writing
from earthdog_storage.resume import ResumePoint
from earthdog_storage.rows import Head
from earthdog_storage.run import PathLike, list_log_file, new_log_file

COMMIT_EVERY_S = 0.4
OVERDUE_S = 0.7
"""Callers wait for the disk rather than let a record go uncommitted for longer than this."""


class LogWriter:
    """Appends to a file of its own in a run's log.

    Its methods only queue their arguments. A thread encodes and commits the queue, so that nothing
    waits on a caller who has gone quiet, and Ctrl-C cannot land inside a commit.

    With `resume` it goes on with an older file instead, and with the episodes that were open.
    With `compact`, the simulated episodes that it starts keep only hashes of their states.
    """

    def __init__(
        self,
        run: PathLike,
        task: Task,
        purpose: Purpose,
        config: Mapping[str, Any],
        versions: Mapping[str, str],
        resume: ResumePoint | None = None,
        compact: bool = False,
    ) -> None:
        self.path = resume.path if resume else new_log_file(run, purpose).absolute()
        self._encoder = Encoder(task, purpose, compact)
        self._queue: collections.deque[Callable[[], None]] = collections.deque()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._failure: BaseException | None = None
        self._finished = threading.Event()
        self._committed, self._pid = time.monotonic(), os.getpid()

        with self._writing():
            if not resume:
                with writing(self.path) as partial:
                    database.create(partial, task)
                list_log_file(self.path)
            self._file = database.Appender(self.path, compact)
        opened = pb.WriterOpened(
            task=task.id,
            purpose=purpose,
            config_json=json.dumps(dict(config), default=str),
            versions=versions,
            unix_time_s=time.time(),
        )
        self._add(pb.Event(writer_opened=opened))
        if resume:
            self._add(pb.Event(run_resumed=pb.RunResumed(position=resume.head.position)))
            self._encoder.episodes = resume.head.episodes
            for episode in resume.open_episodes:
                number = episode.number - resume.first_episode
                self._encoder.adopt(episode.slot, number, episode.rewards.tolist(), episode.compact)
        self.sync()
        threading.Thread(target=self._keep_committing, name="log", daemon=True).start()
        self._forget_exit = close_at_exit(self.close)

    def start_episodes(self, slots: Slots, specs: Sequence[Spec], states: Table) -> None:
        rows = np.arange(len(slots))
        self._put(self._encoder.start, slots[rows], list(specs), tables.take(states, rows))

    def record_steps(self, slots: Slots, actions: Table, outcomes: Outcomes) -> None:
        # Copied, since the caller may go on to scale its rewards in place.
        if len(rows := np.arange(len(slots))):
            self._put(
                self._encoder.step, slots[rows], tables.take(actions, rows), outcomes.take(rows)
            )

    def interrupt_episodes(self, slots: Slots) -> None:
        if len(slots):
            self._put(self._encoder.interrupt, slots.copy())

    def record_metrics(self, step: int, values: Mapping[str, float]) -> None:
        numbers = {name: float(value) for name, value in values.items()}
        metrics = pb.MetricsRecorded(step=int(step), values=numbers, unix_time_s=time.time())
        self._add(pb.Event(metrics_recorded=metrics))

    def record_checkpoint(self, head: Head) -> None:
        self._add(pb.Event(checkpoint_saved=pb.CheckpointSaved(position=head.position)))

    def sync(self) -> Head:
        """Puts everything recorded so far on the disk, and returns the file's head."""
        with self._lock:
            return self._commit(len(self._queue))

    def close(self) -> None:
        """Interrupts the open episodes and seals the file."""
        # A forked child inherits the writer without its thread, and must leave the file alone.
        if self._pid != os.getpid():
            return
        first = not self._closing.is_set()
        self._closing.set()
        self._finished.wait()
        self._forget_exit()
        if first and self._failure:
            raise self._failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add(self, event: pb.Event) -> None:
        self._put(self._encoder.add, event)

    def _put(self, method: Callable[..., None], *arguments: Any) -> None:
        if self._pid != os.getpid():
            raise UserError(
                f"{self.path} is another process's, so nothing would be logged: "
                "fork before the first reset, or make the environment in the child"
            )
        if time.monotonic() - self._committed > OVERDUE_S:
            with self._lock:
                pass
        if self._failure:
            raise self._failure
        if self._closing.is_set():
            raise UserError(f"{self.path} is closed: open a new writer")
        self._queue.append(functools.partial(method, *arguments))

    def _keep_committing(self) -> None:
        # The caller gets any exception, from `_failure`.
        with contextlib.suppress(BaseException), contextlib.closing(self._file):
            while not self._closing.wait(self._committed + COMMIT_EVERY_S - time.monotonic()):
                self.sync()
            with self._lock:
                self._commit(len(self._queue))
                self._encoder.interrupt(slice(None))
                self._commit(0)
                self._encoder.add(pb.Event(writer_closed=pb.WriterClosed()))
                self._commit(0)
        self._finished.set()

    def _commit(self, queued: int) -> Head:
        """Commits what the encoder holds, with so many records from the queue."""
        with self._writing():
            began = time.monotonic()
            for _ in range(queued):
                self._queue.popleft()()
            if entries := self._encoder.drain():
                self._file.append(entries, self._encoder.episodes)
            self._committed = began
            return self._file.head

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """After one failure nothing more is written, so the file is whole as far as it goes."""
        if self._failure:
            raise self._failure
        try:
            yield
        except sqlite3.OperationalError as error:
            self._failure = UserError(
                f"cannot write {self.path} ({error}): {database.remedy(error)}; "
                "the log is whole up to its last commit"
            )
            raise self._failure from None
        except BaseException as error:
            self._failure = error
            raise
