"""Running jobs on this machine's cores, each in a process of its own."""

import os
import subprocess
import sys
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from earthdog.studies.jobs import Job

Endings = Generator[tuple[Job, str | None], None, None]
"""Each job as it ends, with why it failed if it did. Closing it stops the rest."""

OUTPUT = "output.txt"
MODULES = "EARTHDOG_JOB_MODULES"
"""The variable that names a folder of modules which came with a job."""


def run_locally(jobs: Sequence[Job], study: Path, workers: int) -> Endings:
    stop = threading.Event()
    with ThreadPoolExecutor(workers) as pool:
        started = {pool.submit(run_in_process, job, study, stop): job for job in jobs}
        try:
            for future in as_completed(started):
                yield started[future], future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def run_in_process(
    job: Job, study: Path, stop: threading.Event, variables: Mapping[str, str] | None = None
) -> str | None:
    """Why the job failed, if it did. All that it prints goes to a file in its folder."""
    output = job.folder(study) / OUTPUT
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        output.open("wb") as file,
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(study.absolute())],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            env={
                "OMP_NUM_THREADS": "1",
                "OPENBLAS_NUM_THREADS": "1",
                **os.environ,
                **(variables or {}),
            },
            start_new_session=True,  # A second interrupt would cut its checkpoint short.
        ) as process,
    ):
        assert process.stdin
        process.stdin.write(job.model_dump_json().encode() + b"\n")
        process.stdin.flush()
        while process.poll() is None and not stop.wait(0.1):
            pass
    if process.returncode < 0:
        return f"it was ended by signal {-process.returncode}"
    lines = output.read_text("utf-8", "replace").strip().splitlines() or ["it gave no reason"]
    return lines[-1] if process.returncode else None
