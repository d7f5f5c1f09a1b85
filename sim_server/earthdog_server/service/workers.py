"""Where simulators live: in the listener's own process, or in processes behind it."""

import contextlib
import logging
import multiprocessing
import signal
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from earthdog_api.errors import UserError
from earthdog_server import cancellation
from earthdog_server.cancellation import Cancelled, Wanted
from earthdog_server.registry import SIMULATORS
from earthdog_server.service.logs import log
from earthdog_server.simulator import BatchSimulator

_ASK_IF_WANTED_EVERY_S = 0.1


class Call(NamedTuple):
    """`open`, `close` or a method of BatchSimulator, for one stream's simulator.

    Or else `machine`, with the name of a function of `machine.answers` and its request.
    """

    stream: int
    method: str
    arguments: tuple[Any, ...]


class WorkerDied(Exception):
    """The simulators that it held are gone."""


class Worker(Protocol):
    """Carries out one call at a time. Hold `lock` from `send` until `receive` returns."""

    lock: threading.Lock
    replacements: int

    def send(self, call: Call, wanted: Wanted | None = None) -> None:
        """With `wanted`, the call may be given up part of the way through."""

    def receive(self) -> Any:
        """The call's result, or the exception that it raised."""


class LocalWorker:
    """Simulates in the caller's thread."""

    def __init__(self) -> None:
        self.lock, self.replacements = threading.Lock(), 0
        self._simulators: dict[int, BatchSimulator] = {}
        self._results: list[Any] = []

    def send(self, call: Call, wanted: Wanted | None = None) -> None:
        cancellation.wanted.set(wanted)
        try:
            result = self._carry_out(*call)
        except (UserError, WorkerDied, Cancelled) as error:
            result = error
        except Exception:
            # As text, since neither a traceback nor every exception can be pickled.
            result = RuntimeError(traceback.format_exc())
        self._results.append(result)

    def receive(self) -> Any:
        return self._results.pop()

    def _carry_out(self, stream: int, method: str, arguments: tuple[Any, ...]) -> Any:
        if method == "open":
            task, slots = arguments
            self._simulators[stream] = SIMULATORS[task.id](slots)
        elif method == "close":
            self._simulators.pop(stream, None)
        elif method == "machine":
            from earthdog_server.machine import answers  # Only a worker loads PyBullet.

            name, request = arguments
            return getattr(answers, name)(request)
        elif stream not in self._simulators:
            raise WorkerDied
        else:
            return getattr(self._simulators[stream], method)(*arguments)
        return None


class ProcessWorker:
    """Simulates in a process of its own, which is replaced whenever it dies."""

    def __init__(self) -> None:
        self.lock, self.replacements = threading.Lock(), 0
        self._start()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, call: Call, wanted: Wanted | None = None) -> None:
        self._wanted = wanted
        with contextlib.suppress(OSError):  # `receive` reports it.
            self._pipe.send(call)

    def receive(self) -> Any:
        try:
            while self._wanted and not self._pipe.poll(_ASK_IF_WANTED_EVERY_S):
                if not self._wanted():
                    self._pipe.send(None)  # Anything that arrives during a call cancels it.
                    break
            return self._pipe.recv()
        except (EOFError, OSError):
            return WorkerDied()

    def _start(self) -> None:
        # Never forked: gRPC's threads would not survive it.
        spawn = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_work, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        log("worker started", pid=self._process.pid)

    def _watch(self) -> None:
        while True:
            self._process.join()
            log("worker died", logging.WARNING, pid=self._process.pid, exit=self._process.exitcode)
            with self.lock:
                self._pipe.close()
                self._start()
                self.replacements += 1


def _work(pipe: Connection) -> None:
    # Ctrl-C is the listener's to act on. This ends when the listener does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    worker = LocalWorker()
    with contextlib.suppress(EOFError, OSError):
        while True:
            if call := pipe.recv():
                worker.send(call, lambda: not pipe.poll())
                pipe.send(worker.receive())


def start_workers(count: int) -> list[Worker]:
    return [LocalWorker()] if count == 1 else [ProcessWorker() for _ in range(count)]
