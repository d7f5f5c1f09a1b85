"""Every command and Python entry point, on a small and a large input, with its peak memory.

Memory is the most that the command and its private server held together, sampled every 20 ms.
"""

import argparse
import contextlib
import shlex
import subprocess
import sys
import tempfile
import time

import psutil

ACT = """
import earthdog, time
policy, episode = earthdog.load_policy("pretrained"), earthdog.open_log("dug-small").episode(0)
began = time.perf_counter()
for n in range({0}):
    policy.act(episode.observations[n % 50])
print(f"{{(time.perf_counter() - began) / {0} * 1000:.2f}} ms a dig")
"""
READ = "import earthdog; [e.observations.sum() for e in earthdog.open_log('dug-{1}').episodes()]"
GYM = """
import earthdog, gymnasium
envs = gymnasium.make_vec("earthdog/Excavation-v0", num_envs={0})
envs.reset(seed=0)
for _ in range(200):
    envs.step(envs.action_space.sample())
"""

FEW_AND_MANY = 100, 2000
PLAY = "--policy scripted --episodes {0} --seed 77"

# What is timed, its command or program, and its small and large size. {1} is "small" or "large".
JOBS = [
    ("--help", "--help", None),
    ("collect excavation, episodes", f"collect excavation {PLAY} --out dug-{{1}}", FEW_AND_MANY),
    ("collect herding, episodes", f"collect herding {PLAY} --out herd-{{1}}", (30, 600)),
    (
        "train excavation, digs",
        "train excavation --steps {0} --seed 77 --out train-{1}",
        (4000, 40_000),
    ),
    (
        "train herding, trials of 1 h",
        "train herding --sim-hours 1 --trials {0} --seed 77 --out dogs-{1}",
        (1, 10),
    ),
    (
        "eval pretrained, episodes a soil",
        "eval excavation --policy pretrained --episodes {0} --out eval-{1}",
        (3, 30),
    ),
    ("log list, episodes", "log list dug-{1}", FEW_AND_MANY),
    ("log show, episodes", "log show dug-{1} --episode 50", FEW_AND_MANY),
    ("log verify, episodes", "log verify dug-{1}", FEW_AND_MANY),
    ("log export (CSV), episodes", "log export dug-{1} --out {1}.csv", FEW_AND_MANY),
    ("replay --verify, episodes", "replay dug-{1} --verify", FEW_AND_MANY),
    ("replay --video, digs", "replay dug-small --video {1}.mp4 --steps {0}", (3, 30)),
    ("estimator train, episodes", "estimator train dug-{1} --out fit-{1}", FEW_AND_MANY),
    ("estimator predict, episodes", "estimator predict dug-{1} --estimator fit-{1}", FEW_AND_MANY),
    ("report, episodes a soil", "report eval-{1}", (3, 30)),
    ("open_log with observations, episodes", READ, FEW_AND_MANY),
    ("make_vec and 200 steps, environments", GYM, (16, 1024)),
    ("load_policy and act, digs", ACT, (100, 1000)),
]


def measure(job: str, folder: str) -> str:
    words = ["-c", job] if "import " in job else ["-m", "earthdog", *shlex.split(job)]
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *words], cwd=folder, stdout=output, stderr=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                process.wait(0.02)
        seconds = time.perf_counter() - began
        output.seek(0)
        printed = output.read().strip()
    if process.wait():
        sys.exit(f"{job} failed:\n{printed}")
    note = f", {printed}" if printed.endswith("ms a dig") else ""
    return f"{seconds:.2f} s, {peak / 1e6:.0f} MB{note}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small-only", action="store_true")
    names = ("small",) if parser.parse_args().small_only else ("small", "large")
    print("| job | small | large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, job, sizes in JOBS:
            cells = [
                f"{size:,}: {measure(job.format(size, name), folder)}"
                for size, name in zip(sizes or (), names, strict=False)
            ]
            print(f"| {title} | {' | '.join(cells or [measure(job, folder)])} |", flush=True)


if __name__ == "__main__":
    main()
