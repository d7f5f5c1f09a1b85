"""Kills runs at random moments and checks their logs, resumes killed runs, and replays episodes.

It exits with 1 if a check fails. The full size is `--kills 100 --resumes 6 --episodes 1000`.
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import earthdog
from earthdog.connection import connect
from earthdog.options.domains import resolve_domain
from earthdog.playing.environments import Environments
from earthdog.playing.rollout import Draws, draw_spec, rollout
from earthdog.policy import RandomPolicy
from earthdog.replay import verify_replay
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.run import LATEST
from earthdog_api.tasks import find_task
from earthdog_storage.run import CONFIG, create_run
from earthdog_storage.verify import verify_log
from earthdog_storage.writer import LogWriter

SHORT_RUNS = {
    "earthworks": ["--steps", "600"],
    "excavation": ["--steps", "1000"],
    "flock": ["--steps", "12000", "--num-envs", "64"],
    "herding": ["--sim-hours", "1", "--trials", "4"],
}
TASKS = list(SHORT_RUNS)
TRAIN = """
import earthdog.cli, earthdog.training.run
earthdog.training.run.CHECKPOINT_EVERY_S = 0.5
earthdog.cli.main()
"""


def record(name: str, run: str, server: str) -> None:
    """Steps for ever, printing the time and the count of steps after each batch."""
    task, steps, numbers = find_task(name), 0, iter(range(sys.maxsize))
    domain = resolve_domain(task, "random")
    with connect(server) as connection:
        stream = connection.open(task, 16)
        create_run(run, {"task": name, "command": "collect"})
        with LogWriter(run, task, "collect", {}, stream.versions) as log:
            for batch in rollout(
                Environments(stream, log),
                RandomPolicy(task),
                lambda _: draw_spec(domain, b"", Draws.COLLECT, next(numbers)),
            ):
                steps += len(batch.slots)
                print(time.time(), steps, flush=True)


@contextlib.contextmanager
def running(*arguments: object, **options: object) -> Iterator[subprocess.Popen[str]]:
    words = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(words, text=True, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(path: Path, process: subprocess.Popen[str]) -> None:
    """Until the file holds something."""
    while not (path.exists() and path.stat().st_size):
        if process.poll() is not None:
            sys.exit(f"{process.args} ended before it made {path}")
        time.sleep(0.005)


def kill_once(task: str, victim: str, run: Path, delay_s: float) -> tuple[bool, float]:
    """Whether the log kept all that it had committed, and the age of the oldest step it lost."""
    report = run.with_suffix(".txt")
    with contextlib.ExitStack() as stack:
        serve = ("-m", "earthdog", "serve", "--address", "127.0.0.1:0", "--workers", 1)
        server = stack.enter_context(running(*serve, stdout=subprocess.PIPE))
        address = server.stdout.readline().split()[-1]
        output, impatient = stack.enter_context(report.open("w")), {"EARTHDOG_RECONNECT_S": "0"}
        recording = (__file__, "--record", task, run, address)
        client = stack.enter_context(running(*recording, stdout=output, env=os.environ | impatient))
        wait_for(report, client)
        time.sleep(delay_s)
        committed = [file.head for file in earthdog.open_log(run).files]
        (client if victim == "client" else server).kill()
        killed = time.time()
        client.wait(30)
    verdict, files = verify_log(run), earthdog.open_log(run).files
    kept = all(
        not head.position or next(file.scan(head.position - 1)).hash == head.hash
        for file, head in zip(files, committed, strict=False)
    )
    taken = [line.split() for line in report.read_text().split("\n")[:-1]]
    ages = [killed - float(when) for when, steps in taken if int(steps) > verdict.steps]
    return verdict.ok and kept and len(files) >= len(committed), max([0, *ages])


def kills(count: int, root: Path, rng: random.Random) -> bool:
    """The tasks take turns, so each has a client and a server killed in every eight."""
    print("| killed | task | times | logs whole | oldest step lost, s |\n|---|---|--:|--:|--:|")
    results: dict[tuple[str, str], list[tuple[bool, float]]] = {}
    for n in range(count):
        victim, task = "client" if 2 * n < count else "server", TASKS[n % len(TASKS)]
        result = kill_once(task, victim, root / f"killed-{n}", rng.uniform(0, 2))
        results.setdefault((victim, task), []).append(result)
    for (victim, task), own in sorted(results.items()):
        whole, ages = zip(*own, strict=True)
        print(f"| {victim} | {task} | {len(own)} | {sum(whole)} | {max(ages):.2f} |")
    return all(whole and age <= 1 for own in results.values() for whole, age in own)


def resumes(count: int, root: Path, rng: random.Random) -> bool:
    print("\n| trained | stops | same weights | same episodes |\n|---|--:|---|---|")
    passed = True
    for task, flags in SHORT_RUNS.items():
        steady, broken = root / f"{task}-steady", root / f"{task}-broken"
        train, stops = ("-c", TRAIN, "train", task, *flags, "--out"), 0
        with running(*train, steady, stdout=subprocess.DEVNULL) as process:
            wait_for(steady / CONFIG, process)
            began = time.monotonic()
            process.wait()
        length_s = time.monotonic() - began
        for attempt in range(count + 1):
            again = ["--resume"] if attempt else []
            with running(*train, broken, *again, stdout=subprocess.DEVNULL) as process:
                while len(writers(broken)) <= attempt and process.poll() is None:
                    time.sleep(0.05)
                try:
                    process.wait(rng.uniform(0, length_s / count) if attempt < count else None)
                except subprocess.TimeoutExpired:
                    (process.terminate if attempt % 3 == 2 else process.kill)()
                    process.wait()
                    stops += 1
        same = [view(steady) == view(broken) for view in (weights, contents)]
        print(f"| {task} | {stops} | {same[0]} | {same[1]} |")
        passed &= all(same) and verify_log(broken).state == "sealed"
    return passed


def writers(run: Path) -> list[dict[str, str]]:
    return earthdog.open_log(run).versions() if (run / CONFIG).exists() else []


def weights(run: Path) -> dict[str, bytes]:
    return {name: array.tobytes() for name, array in Checkpoint.load(run / LATEST).arrays.items()}


def contents(run: Path) -> list[tuple[object, ...]]:
    episodes = earthdog.open_log(run).episodes()
    return [(e.spec, e.outcome, e.actions.tobytes(), e.rewards.tobytes()) for e in episodes]


def replays(count: int, root: Path) -> bool:
    print("\n| replayed | recorded, replayed at once | episodes | steps | mismatches |")
    print("|---|---|--:|--:|--:|")
    passed = True
    for task in TASKS:
        for policy, recorded, replayed in (("scripted", 64, 37), ("random", 5, 128)):
            run = root / f"{task}-{policy}"
            # A dog that acts at random takes the longest to replay, so most episodes are scripted.
            episodes = count - count // 10 if policy == "scripted" else max(count // 10, 1)
            earthdog.collect(task, policy, episodes=episodes, num_envs=recorded, out=run)
            found = verify_replay(run, num_envs=replayed)
            figures = " | ".join(f"{found[key]:,}" for key in ("episodes", "steps", "mismatches"))
            print(f"| {task}, {policy} | {recorded}, {replayed} | {figures} |")
            passed &= found["episodes"] == episodes and not found["mismatches"]
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=8, help="half of clients, half of servers")
    parser.add_argument("--resumes", type=int, default=2, help="stops of each task's training")
    parser.add_argument("--episodes", type=int, default=50, help="replayed episodes of each task")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", nargs=3, help=argparse.SUPPRESS)
    sizes = parser.parse_args()
    if sizes.record:
        record(*sizes.record)
    with tempfile.TemporaryDirectory() as folder:
        root, rng = Path(folder), random.Random(sizes.seed)
        passed = [
            not sizes.kills or kills(sizes.kills, root, rng),
            not sizes.resumes or resumes(sizes.resumes, root, rng),
            not sizes.episodes or replays(sizes.episodes, root),
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
