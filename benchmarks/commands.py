"""Every command and Python entry point, on a small and a large input, with its peak memory.

A row that reads another's run has that one run first. plan.py, volume.py, view.py and real_digs.py
have larger sites and runs.
"""

import argparse
import re
import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple

from measuring import measure

PROGRAMS = Path(__file__).absolute().with_name("entry_points.py")
PLAY = "--policy scripted --seed 77 --episodes {n}"
TRAIN = "--seed 77 --steps {n}"


class Row(NamedTuple):
    title: str
    """What is timed, and what its size counts."""
    words: str
    """A command, or with `:` a program. {n} is the size, and {s} is "small" or "large"."""
    sizes: tuple[int, ...] = ()
    """By default those of the run that it reads."""


# A row makes the run after its `--out`, and reads any other that it names.
ROWS = [
    Row("--help", "--help"),
    Row("urdf", "urdf --out machine.urdf"),
    Row("certificate", "certificate localhost"),
    Row("token", "token ada"),
    Row("serve and status, workers", ":serve {n}", (1, 2)),
    Row("the first plan after installing", ":first_plan 0"),
    Row("collect excavation, episodes", f"collect excavation {PLAY} --out dug-{{s}}", (100, 400)),
    Row("collect earthworks, jobs", f"collect earthworks {PLAY} --out jobs-{{s}}", (10, 100)),
    Row("collect herding, episodes", f"collect herding {PLAY} --out herd-{{s}}", (30, 150)),
    Row("collect flock, episodes", f"collect flock {PLAY} --out flocks-{{s}}", (30, 300)),
    Row("train excavation, digs", f"train excavation {TRAIN} --out digger-{{s}}", (500, 2000)),
    Row("train earthworks, digs", f"train earthworks {TRAIN} --out stand-{{s}}", (300, 1000)),
    Row(
        "train herding, trials of 1 h",
        "train herding --sim-hours 1 --trials {n} --seed 77 --out dog-{s}",
        (1, 4),
    ),
    Row("train flock, steps", f"train flock {TRAIN} --out dogs-{{s}}", (5000, 50_000)),
    Row(
        "train excavation --method ppo, digs",
        f"train excavation --method ppo {TRAIN} --out ppo-{{s}}",
        (1000, 5000),
    ),
    Row(
        "train excavation --offline, digs",
        f"train excavation --offline dug-small {TRAIN} --out offline-{{s}}",
        (500, 2000),
    ),
    *(
        Row(
            f"eval {task} of pretrained, episodes a domain",
            f"eval {task} --policy pretrained --seed 77 --episodes {{n}} --out {task}-test-{{s}}",
            sizes,
        )
        for task, sizes in (("excavation", (1, 8)), ("earthworks", (1, 4)), ("flock", (3, 30)))
    ),
    Row(
        "study herding, seeds of a 0.2 h trial",
        "study herding --methods stepwise --sim-hours 0.2 --trials 1 --episodes 10"
        " --seeds {seeds} --out study-{s}",
        (1, 3),
    ),
    Row("report, episodes a domain", "report excavation-test-{s}"),
    Row("view, jobs", "view jobs-{s}"),
    Row("log list, episodes", "log list dug-{s}"),
    Row("log show, episodes", "log show dug-{s} --episode 50"),
    Row("log tail, episodes", "log tail dug-{s} --wait 0"),
    Row("log verify, episodes", "log verify dug-{s}"),
    Row("log export (CSV), episodes", "log export dug-{s} --out {s}.csv"),
    Row("replay --verify, excavation episodes", "replay dug-{s} --verify"),
    Row("replay --verify, earthworks jobs", "replay jobs-{s} --verify"),
    Row("replay --verify, flock episodes", "replay flocks-{s} --verify"),
    *(
        Row(
            f"replay --video, {task} steps",
            f"replay {run}-small --video {task}-{{s}}.mp4 --steps {{n}}",
            (2, 10),
        )
        for task, run in (("excavation", "dug"), ("earthworks", "jobs"), ("flock", "flocks"))
    ),
    Row(
        "estimator train, excavation episodes",
        "estimator train dug-{s} --updates 200 --out fit-{s}",
    ),
    Row("estimator predict, excavation episodes", "estimator predict dug-{s} --estimator fit-{s}"),
    Row(
        "estimator train, 100 earthworks jobs",
        "estimator train jobs-large --updates 200 --out gauge",
    ),
    Row("guidance and Recorder, digs", ":guide {n} --out site-{s}", (5, 40)),
    Row("log import, digs", "log import site-{s} --out real-{s}"),
    Row("estimator predict of a recording, digs", "estimator predict real-{s}"),
    Row("replay of a recording, digs", "replay real-{s} --soil loam"),
    Row("plan the rest of a recording, digs", "plan real-{s} --soil loam --out rest-{s}"),
    Row("open_log with observations, episodes", ":read_log {n} dug-{s}"),
    Row("with_states, flock steps", ":restore_states {n} dogs-{s}"),
    *(
        Row(f"make_vec of {task} and 50 steps, environments", f":step_batch {{n}} {task}", sizes)
        for task, sizes in (
            ("Excavation", (16, 512)),
            ("Earthworks", (4, 64)),
            ("Flock", (16, 512)),
        )
    ),
    Row("parallel_env, steps", ":step_agents {n}", (50, 500)),
    Row("save_state, probe and go back, times", ":go_back {n}", (2, 20)),
    Row("load_policy and act, digs", ":act {n} dug-small", (20, 200)),
    Row("draw_ground, images", ":draw_ground {n} dug-small", (1, 8)),
]
RUN = r"([a-z-]+)-(?:\{s\}|small|large)(?= |$)"
MAKERS = {found[1]: row for row in ROWS if (found := re.search(f"--out {RUN}", row.words))}


def sources(row: Row) -> list[Row]:
    """The rows that make the runs which it reads."""
    return [MAKERS[run] for run in re.findall(f" {RUN}", row.words) if MAKERS[run] is not row]


def with_sources(rows: list[Row]) -> set[Row]:
    return {each for row in rows for each in (row, *with_sources(sources(row)))}


def sizes_of(row: Row) -> tuple[int, ...]:
    return row.sizes or (sizes_of(sources(row)[0]) if "{s}" in row.words else ())


def cell(row: Row, folder: str, name: str = "", size: int = 0) -> str:
    seeds = " ".join(str(77 + number) for number in range(size))
    words = shlex.split(row.words.format(n=size, s=name, seeds=seeds))
    if is_program := words[0].startswith(":"):
        cost = measure(PROGRAMS, words[0][1:], *(w for w in words[1:] if w != "--out"), cwd=folder)
    else:
        cost = measure("-m", "earthdog", *words, cwd=folder)
    figures = f"{cost.seconds:.1f} s, {cost.cpu_s:.1f} s of CPU, {cost.peak_mb:.0f} MB"
    note = f"; {cost.printed}" if is_program and cost.printed else ""
    return f"{f'{size:,}: ' if size else ''}{figures}{note}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", help="a regular expression for their titles")
    pattern = parser.parse_args().rows
    chosen = with_sources([row for row in ROWS if re.search(pattern, row.title)])
    print("| job, and what its size counts | small | large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in filter(chosen.__contains__, ROWS):
            sized = zip(("small", "large"), sizes_of(row), strict=False)
            cells = [cell(row, folder, *each) for each in sized] or [cell(row, folder), ""]
            print(f"| {row.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
