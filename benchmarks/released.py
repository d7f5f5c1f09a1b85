"""The service, training and filming, beside release 0.1.0 in the same run.

The release is unpacked from git. Each side first does the same work briefly and untimed, so that
its kernels are compiled.
"""

import argparse
import io
import os
import statistics
import subprocess
import tarfile
import tempfile
from pathlib import Path

from measuring import measure

ROOT, RELEASE = Path(__file__).parents[1], "14aa24d"
FOLDERS = "agent_client", "protos", "sim_server", "storage", "benchmarks"
FEW_DIGS, MANY_DIGS = 3, 43

# Each side plays with its own service.py. The batches take turns, since a machine's speed drifts.
SERVICE = """
import gymnasium, service, service_peers
tapes = service.record()
served = [gymnasium.make_vec(service.EXCAVATION, 64, workers=workers) for workers in (1, 2)]
batches = [service_peers.DirectBatch(64, observe=True), *served]
for _ in range({rounds}):
    print(*(service.rate(0.5, service.play_batch, envs, tapes) for envs in batches))
"""


class Side:
    def __init__(self, name, source, work):
        self.name, self.work = name, work / name
        self.work.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join(str(source / folder) for folder in FOLDERS)
        self._variables = os.environ | {"PYTHONPATH": path}

    def python(self, *words):
        return measure(*words, cwd=self.work, env=self._variables)

    def earthdog(self, command):
        return self.python("-m", "earthdog", *command.split())


def service(sides, given):
    print("| digs a second, 64 environments | in-process | 1 worker | ratio | 2 workers | ratio |")
    print("|---" + 5 * "|--:" + "|")
    for side in sides:
        lines = side.python("-c", SERVICE.format(rounds=given.rounds)).printed.splitlines()
        direct, *served = zip(*(map(float, line.split()) for line in lines), strict=True)
        cells = [f"{statistics.median(direct):,.0f}"]
        for rates in served:
            ratios = [rate / other for rate, other in zip(rates, direct, strict=True)]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            cells += [f"{statistics.median(rates):,.0f}", spread]
        print(f"| {side.name} | {' | '.join(cells)} |", flush=True)


def train(sides, given):
    print("| `train excavation` | seconds | CPU seconds | peak MB |\n|---|--:|--:|--:|")
    for side in sides:
        side.earthdog("collect excavation --policy random --episodes 1 --out before-training")
        cost = side.earthdog("train excavation --out trained")
        figures = f"{cost.seconds:.0f} | {cost.cpu_s:.0f} | {cost.peak_mb:.0f}"
        print(f"| {side.name} | {figures} |", flush=True)


def video(sides, given):
    """A dig's time is the difference between two videos, which leaves out starting up."""
    print(f"| `replay --video` | seconds for {MANY_DIGS} digs | seconds a dig | peak MB |")
    print("|---|--:|--:|--:|")
    for side in sides:
        side.earthdog("collect excavation --policy scripted --episodes 1 --seed 77 --out dug")
        _, short, long = (
            side.earthdog(f"replay dug --video {digs}.mp4 --steps {digs}")
            for digs in (1, FEW_DIGS, MANY_DIGS)
        )
        each_s = (long.seconds - short.seconds) / (MANY_DIGS - FEW_DIGS)
        figures = f"{long.seconds:.1f} | {each_s:.2f} | {long.peak_mb:.0f}"
        print(f"| {side.name} | {figures} |", flush=True)


def unpack(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, *FOLDERS], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")


def main():
    parts = {part.__name__: part for part in (service, train, video)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=5, help="of the service's")
    parser.add_argument("--release", type=Path, help="a folder in which to keep the release")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        release, work = (
            (given.release or Path(folder, "source")).absolute(),
            given.work or Path(folder),
        )
        if not release.exists():
            unpack(release)
        sides = [Side("0.1.0", release, work), Side("now", ROOT.absolute(), work)]
        for name in given.parts:
            parts[name](sides, given)
            print()


if __name__ == "__main__":
    main()
