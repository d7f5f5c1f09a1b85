"""The tables in docs/flock.md are those of results/."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/flock.md").read_text("utf-8")


def test_the_rules_and_default_training(benchmark):
    for table in benchmark("flock_results").tables(ROOT / "results/flock").split("\n\n"):
        assert f"\n\n{table}\n\n" in PAGE
