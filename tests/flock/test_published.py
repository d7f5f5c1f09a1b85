"""The tables in docs/flock.md are those of results/."""

import re
from pathlib import Path

import earthdog

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/flock.md").read_text("utf-8")


def test_the_rules_and_default_training(benchmark):
    for table in benchmark("flock_results").tables(ROOT / "results/flock").split("\n\n"):
        assert f"\n\n{table}\n\n" in PAGE


def test_the_study(tmp_path):
    made = earthdog.report(ROOT / "results/flock-study", out=tmp_path, against="ppo")["markdown"]
    tables = re.findall(r"(?m)(?:^\|.*\n)+", Path(made).read_text("utf-8").replace("\\", ""))
    for table in tables[:2]:
        assert f"\n\n{table}\n" in PAGE
