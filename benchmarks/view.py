"""`earthdog view` from start to exit, and the size of its page, for large jobs and large runs.

The runs take some minutes to make. Those that are in the folder already are used again.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from plan import FILES, write_geotiff, write_pit

import earthdog


def foundation(out):
    earthdog.plan(FILES / "flat50.tif", FILES / "foundation.xml", out=out, domain="firm-clay")


def pit(out):
    survey, design = out.with_name("survey.tif"), out.with_name("pit.csv")
    write_geotiff(survey, 2400)
    write_pit(design, 48, 32, 2)
    earthdog.plan(survey, design, out=out, domain="firm-clay")


def flocks(out):
    earthdog.collect("flock", "scripted", out=out, episodes=10_000, num_envs=256, dogs=2)


def learned(out):
    earthdog.evaluate("earthworks", "pretrained", out=out, episodes=20)


RUNS = {
    "the plan of a house's foundation": foundation,
    "the plan of a pit of 48 x 32 m": pit,
    "`collect flock`": flocks,
    "`eval earthworks` of `pretrained`, with its soil estimates": learned,
}


def measure(run):
    command, seconds = [sys.executable, "-m", "earthdog", "view", run, "--json"], []
    for _ in range(3):
        began = time.perf_counter()
        written = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        seconds.append(time.perf_counter() - began)
    steps = [episode.steps for episode in earthdog.open_log(run).summaries()]
    megabytes = Path(written["page"]).stat().st_size / 1e6
    counts = f"{len(steps):,} | {sum(steps):,} | {written['episodes']}"
    return f"{counts} | {megabytes:.1f} | {statistics.median(seconds):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/view-benchmark"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for make in RUNS.values():
        if not (folder / make.__name__).exists():
            make(folder / make.__name__)
    print("| run | episodes | steps | episodes shown | MB | seconds |\n|---" + 5 * "|--:" + "|")
    for name, make in RUNS.items():
        print(f"| {name} | {measure(folder / make.__name__)} |", flush=True)


if __name__ == "__main__":
    main()
