"""The flock's rules and default training: python benchmarks/flock_results.py RUNS RESULTS.

It trains whichever runs RUNS lacks, plays whichever results RESULTS lacks, and prints their table.
The episodes are those of `earthdog eval flock --seed 0`, which tuned nothing.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flock_trials import TASK, draw, endings

import earthdog
from earthdog.options.stored import stored_conditions
from earthdog.results.bootstrap import paired_difference
from earthdog.results.result import Result, rounded
from earthdog_api.flock.geometry import FIELDS

SEEDS, EPISODES = range(3), 1000
STALLED_EPISODES = 100
"""For `strombom` with few neighbours, which takes all 8,000 steps of nearly every episode."""


class Case(NamedTuple):
    field: str
    dogs: int
    domain: str

    def file(self, results: Path, method: str, seed: int | None) -> Path:
        name = method if seed is None else f"{method}-{seed}"
        return results / f"{self.field}-{self.dogs}-{self.domain}" / f"{name}.json"


CASES = [
    Case("paddock", 1, "random"),
    Case("hill", 1, "random"),
    Case("hill", 3, "random"),
    Case("open", 1, "strombom"),
    Case("open", 1, "strombom-20"),
    Case("open", 1, "strombom-10"),
]
PLAYERS = [("strombom", None), ("scripted", None), *(("ppo", seed) for seed in SEEDS)]


def trained(runs: Path, case: Case, seed: int) -> Path:
    kind, settings = ("open", {"field": "open"}) if case.field == "open" else ("fenced", {})
    run = runs / f"{kind}-{seed}"
    earthdog.train("flock", run, resume=run.exists(), seed=seed, **settings)
    return run


def measure(runs: Path, case: Case, method: str, seed: int | None) -> Result:
    run = None if seed is None else trained(runs, case, seed)
    settings = {"field": case.field, "dogs": case.dogs}
    count = STALLED_EPISODES if method == "strombom" and "-" in case.domain else EPISODES
    specs = draw(count, 0, case.domain, **settings)
    last = endings(earthdog.load_policy(run or method, "flock", **settings), specs)
    penned = last["penned"] == 1
    seconds = np.where(penned, last["seconds"], FIELDS[case.field].limit_s)
    return Result(
        task=TASK.name,
        task_id=TASK.id,
        method=method,
        seed=seed,
        test={"seed": 0, **settings},
        config=stored_conditions(run) if run else {},
        scores={case.domain: {"penned": rounded(penned, 0), "seconds": rounded(seconds, 1)}},
    )


def tables(results: Path) -> str:
    """The share penned, then the seconds. `ppo` has a figure for each seed that has a result."""
    about = "| field | dogs | domain | `strombom` | `scripted` | `ppo`, by seed |"
    rule = "|---|--:|---|--:|--:|--:|"
    shares, times = [about, rule], [f"{about} against `scripted`, % |", f"{rule}--:|"]
    for case in CASES:
        files = (case.file(results, *player) for player in PLAYERS)
        found = [Result.load(file).scores[case.domain] for file in files if file.exists()]
        shares.append(row(case, [100 * np.mean(each["penned"]) for each in found]))
        seconds = [each["seconds"] for each in found]
        scripted, learned = np.array(seconds[1:2]), np.array(seconds[2:])
        change = 100 * np.array(paired_difference(learned, scripted)) / scripted.mean()
        means = row(case, list(map(np.mean, seconds)))
        times.append("{} {:+.1f} [{:+.1f}, {:+.1f}] |".format(means, *change))
    return "\n\n".join(map("\n".join, (shares, times)))


def row(case: Case, means: list[float]) -> str:
    strombom, scripted, *learned = (f"{mean:,.1f}" for mean in means)
    about = f"| `{case.field}` | {case.dogs} | `{case.domain}` |"
    return f"{about} {strombom} | {scripted} | {'; '.join(learned)} |"


if __name__ == "__main__":
    runs, results = map(Path, sys.argv[1:])
    for player in PLAYERS:
        for case in CASES:
            if not (file := case.file(results, *player)).exists():
                measure(runs, case, *player).save(file)
    print(tables(results))
