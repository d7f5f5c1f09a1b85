"""What a process costs, from its start to its exit, with its private server."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    """The most that the process and its children held together, sampled every 50 ms."""
    printed: str


def measure(*words, **options) -> Cost:
    """Runs Python with these arguments, and with the options of `Popen`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, used_s, peak = time.perf_counter(), sum(os.times()[2:4]), 0
        command = [sys.executable, *map(str, words)]
        process = psutil.Popen(command, stdout=output, stderr=errors, **options)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                process.wait(0.05)
        seconds, cpu_s = time.perf_counter() - began, sum(os.times()[2:4]) - used_s
        output.seek(0)
        errors.seek(0)
        if process.wait():
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Cost(seconds, cpu_s, peak / 1e6, output.read().strip())
