"""Running jobs on a Ray cluster that the user has started.

A job works on its node's own disk. Its files come back closed, so no log is open on two hosts.
"""

import contextlib
import logging
import os
import re
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from earthdog.client.endpoint import Endpoint
from earthdog.connection import named_server
from earthdog.options.extras import require_extra
from earthdog.options.fingerprints import is_users
from earthdog.studies.jobs import Job
from earthdog.studies.local import MODULES, OUTPUT, Endings, run_in_process
from earthdog_api.errors import UserError
from earthdog_storage.outputs import write_bytes
from earthdog_storage.run import set_aside

PATIENCE_S = 10
RETRIES = 3
"""How often a job starts again after losing its worker or its node."""

Files = dict[str, bytes]
"""By their paths within the study."""


@dataclass(frozen=True)
class Luggage:
    """What a job would have found on the user's machine. None of it enters the study's folder."""

    modules: dict[str, bytes]
    """The user's own, by their paths for import."""
    variables: dict[str, str] = field(repr=False)
    certificate: bytes | None

    @classmethod
    def pack(cls, job: Job) -> Self:
        modules = _users_modules() if ":" in f"{job.method} {job.training.get('sampler')}" else {}
        if not (server := named_server(job.server)):
            return cls(modules, {}, None)
        names = "EARTHDOG_SERVER", "EARTHDOG_TOKEN", "EARTHDOG_RECONNECT_S"
        variables = {name: os.environ[name] for name in names if os.environ.get(name)}
        return cls(modules, variables, Endpoint.from_environment(server).authority)

    def unpack(self, folder: Path) -> dict[str, str]:
        """Returns the job's environment variables."""
        variables = self.variables | {MODULES: str(folder)}
        for name, source in self.modules.items():
            write_bytes(folder / name, source)
        if self.certificate:
            write_bytes(folder / "certificate.pem", self.certificate)
            variables["EARTHDOG_CA"] = str(folder / "certificate.pem")
        return variables


def _users_modules() -> dict[str, bytes]:
    """All that are imported, since a method's module may import others."""
    sources = {}
    for name, module in list(sys.modules.items()):
        if module and not name.startswith("__") and is_users(module):
            file = Path(str(module.__file__))
            if file.suffix == ".py" and file.is_file():
                end = "/__init__.py" if file.stem == "__init__" else ".py"
                sources[name.replace(".", "/") + end] = file.read_bytes()
    return sources


@contextlib.contextmanager
def joined(address: str) -> Iterator[None]:
    # Given "local", Ray would start a cluster of its own.
    if not (named := re.fullmatch(r"(?:ray://)?\[?([^\s/]+?)]?:(\d{1,5})", address)):
        raise UserError(f"{address!r} is not a Ray cluster's address: give its head's HOST:PORT")
    require_extra("ray", "ray")
    import ray

    try:
        # Ray itself would wait for minutes on a head that is not there.
        socket.create_connection((named[1], int(named[2])), PATIENCE_S).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        raise UserError(
            f"cannot join a Ray cluster at {address} ({error}): check that `ray start` ran there"
        ) from None
    # Ray tells of lost workers on stdout, which is for results.
    with contextlib.redirect_stdout(sys.stderr):
        try:
            yield
        finally:
            ray.shutdown()


def run(jobs: Sequence[Job], study: Path) -> Endings:
    import ray

    remote = ray.remote(num_cpus=1, max_retries=RETRIES)(run_on_node)
    running = {remote.remote(job, Luggage.pack(job)): job for job in jobs}
    while running:
        (done,), _ = ray.wait(list(running))
        job = running.pop(done)
        try:
            failure, files = ray.get(done)
        except ray.exceptions.RayError as error:
            output = (job.folder(Path()) / OUTPUT).as_posix()
            failure, files = str(error).strip().splitlines()[-1], {output: str(error).encode()}
        _publish(job, files, study)
        yield job, failure


def run_on_node(job: Job, luggage: Luggage) -> tuple[str | None, Files]:
    with (
        tempfile.TemporaryDirectory(prefix="earthdog-job-") as folder,
        tempfile.TemporaryDirectory(prefix="earthdog-luggage-") as beside,
    ):
        failure = run_in_process(job, Path(folder), threading.Event(), luggage.unpack(Path(beside)))
        files = (file for file in Path(folder).rglob(OUTPUT if failure else "*") if file.is_file())
        return failure, {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _publish(job: Job, files: Files, study: Path) -> None:
    """The result goes last, since it marks the job as done."""
    for run in job.folder(Path()) / "train", job.folder(Path()) / "test":
        if any(Path(name).is_relative_to(run) for name in files):
            set_aside(study / run)
    for name in sorted(files, key=lambda name: study / name == job.result_file(study)):
        write_bytes(study / name, files[name], "our state")
