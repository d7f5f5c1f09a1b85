"""Starting a server's process. The client never imports the server."""

import importlib.util
import os
import secrets
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import NoReturn

from earthdog.client.endpoint import Endpoint, ServerLost
from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS, READY, Address, token_hash
from earthdog_api.tasks import Task

MAX_WORKERS = 256


def server_command(workers: int, *arguments: object) -> list[str]:
    if not 1 <= workers <= MAX_WORKERS:
        raise UserError(f"workers is {workers}: it must be from 1 to {MAX_WORKERS}")
    for library in ("pybullet", "numba"):
        if not importlib.util.find_spec(library):
            raise UserError(
                f"{library} is not installed, so no simulator can run here: name a server with "
                f"--server or EARTHDOG_SERVER, or install {library}"
            )
    # -P keeps a user's own `random.py` in the working folder from shadowing a library.
    module = [sys.executable, "-P", "-m", "earthdog_server"]
    return [*module, "--workers", str(workers), *map(str, arguments)]


def server_environment() -> dict[str, str]:
    # Each worker is one core, so a pool of BLAS threads would only slow the start.
    quiet = {"GRPC_VERBOSITY": "NONE", "OPENBLAS_NUM_THREADS": "1"}
    return {**quiet, **os.environ, "GRPC_ENABLE_FORK_SUPPORT": "0"}


def become_server(
    address: str, workers: int, max_envs: int, tls: Path | None, tokens: Path | None
) -> NoReturn:
    """Replaces this process with a server, which is told only the hashes of its tokens."""
    arguments: list[object] = [f"--address={address}", "--max-envs", max_envs]
    if tls:
        from earthdog.client.credentials import tls_files

        arguments += ["--tls", *tls_files(tls.absolute())]
    if tokens:
        from earthdog.client.credentials import read_tokens

        if not (users := read_tokens(tokens)):
            raise UserError(f"{tokens} holds no token: add one with `earthdog token NAME`")
        for name, user in users.items():
            arguments += ["--user", name, user.sha256, user.max_envs]
    os.execve(sys.executable, server_command(workers, *arguments), server_environment())


class PrivateServer:
    """A child that answers only this process's token, and ends when this process does."""

    process: subprocess.Popen[str]
    _endpoint: Endpoint | None

    def __init__(self, workers: int, task: Task | None) -> None:
        self._token, self._lock = secrets.token_urlsafe(32), threading.Lock()
        user = ("--user", "this program", token_hash(self._token), LIMITS.slots * LIMITS.streams)
        self._command = server_command(workers, "--private", *user)
        self._command += ["--task", task.id] if task else []
        self._launch()

    def endpoint(self) -> Endpoint:
        """Waits until the server listens, having started another if it has died."""
        with self._lock:
            if self.process.poll() is not None:
                self.close()
                self._launch()
            if not self._endpoint:
                assert self.process.stdout
                line = self.process.stdout.readline()
                if not line and self.process.wait() < 0:
                    raise ServerLost("it was killed as it started")
                if not line:
                    raise UserError("the private server could not start: see its message above")
                address = Address.parse(line.removeprefix(READY))
                self._endpoint = Endpoint(address, self._token)
            return self._endpoint

    def close(self) -> None:
        self._end()

    def _launch(self) -> None:
        self._endpoint = None
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=server_environment(),
            start_new_session=True,  # Ctrl-C is for the client, which may have a run to save.
        )
        self._end = weakref.finalize(self, _kill, self.process)


def _kill(process: subprocess.Popen[str]) -> None:
    with process:
        process.kill()  # A server holds nothing that needs saving.
