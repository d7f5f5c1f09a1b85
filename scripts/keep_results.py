"""Copies results into results/, with only what the manual's tables are made of.

python scripts/keep_results.py runs/excavation results/excavation [METHOD ...]
"""

import sys
from pathlib import Path
from typing import Any

from earthdog.reports.sources import read_results
from earthdog.results.result import Result
from earthdog.studies.jobs import Job

DECIMALS = {"removed_m3": 3, "duration_s": 1, "in_cage_s": 1}


def short(name: str, value: float) -> float:
    value = round(value, DECIMALS.get(name, 4))
    return int(value) if value == int(value) else value


def for_tables(details: dict[str, Any]) -> dict[str, Any]:
    kept = {name: details[name] for name in ("habits", "told_depth_m") if name in details}
    if "estimator_error" in details:
        kept["estimator_error"] = details["estimator_error"][-1:]
    if "trials" in details:
        kept["trials"] = [trial | {"captures": []} for trial in details["trials"]]
    return kept


def keep(source: Path, out: Path, methods: list[str]) -> None:
    for result in read_results(source, episodes=30, server=None):
        if not isinstance(result, Result):
            print(result, file=sys.stderr)
        elif not methods or result.method in methods:
            result.details = for_tables(result.details)
            for columns in result.scores.values():
                columns |= {name: [short(name, v) for v in row] for name, row in columns.items()}
            # A study's own name for it tells the points of a sweep apart.
            found, job = Path(result.source), Job(task="", method=result.method, seed=result.seed)
            result.save(out / found.name if found.is_file() else job.result_file(out))


if __name__ == "__main__":
    keep(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
