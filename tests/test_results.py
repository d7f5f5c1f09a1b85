"""Every cell of the manual's tables that comes from results/ agrees with it."""

import re
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.excavation.scores import DOMAINS, summarise
from earthdog.registry import find_kit
from earthdog.results.bootstrap import paired_difference
from earthdog.results.groups import plus_minus
from earthdog.results.result import Result

ROOT = Path(__file__).parents[1]


def table(page, heading):
    """The rows of the first table under a heading, less its header and any emphasis."""
    below = re.split(rf"(?m)^#+ {re.escape(heading)}.*", Path(page).read_text("utf-8"))[1]
    lines = re.search(r"(?m)(^\|.*\n)+", below)[0].splitlines()[2:]
    rows = [[re.sub("[`*]", "", cell).strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {name: cells for name, *cells in rows}


def results(pattern):
    return [Result.load(file) for file in sorted((ROOT / "results").glob(pattern))]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """The file of tables that `report` makes of a folder in results/."""
    return {
        name: earthdog.report(ROOT / "results" / name, out=tmp_path_factory.mktemp(name))[
            "markdown"
        ]
        for name in ("earthworks", "excavation", "held-out", "herding")
    }


@pytest.mark.parametrize(
    ("heading", "in_report"),
    [
        ("Digs to clear 90 %", "Digs to clear 90 %"),
        ("Cleared and overcut", "Cleared and overcut"),
        ("Volume removed", "Volume and digs"),
    ],
)
def test_the_excavation_study(reported, heading, in_report):
    shown = table(ROOT / "docs/results.md", heading)
    assert shown == table(reported["excavation"], in_report)


def test_the_earthworks_study(reported):
    shown = table(ROOT / "docs/earthworks.md", "Machine time")
    assert shown == table(reported["earthworks"], "Machine time")
    against = table(reported["earthworks"], "Against the rule")["spade"]
    for rule, own, percent in zip(shown["scripted"], shown["spade"], against, strict=True):
        rule, own, percent = (float(cell.split()[0]) for cell in (rule, own, percent))
        assert percent == pytest.approx(100 * (own / rule - 1), abs=0.2)


def test_the_long_runs():
    cell = "{digs_to_90:.1f}; {removed_m3:.1f}; {overcut_m3:.1f}"
    assert table(ROOT / "docs/results.md", "After 400,000 digs") == {
        result.method: [cell.format_map(summarise(result.rows(soil))) for soil in DOMAINS]
        for result in results("excavation-400k/*.json")
    }


def test_the_ablations():
    shown = table(ROOT / "docs/results.md", "What each part of `spade` does")
    assert 3 * len(shown) == len(results("ablations/*.json"))
    scores = (
        ("hard-solid", "digs_to_90", 1),
        ("hard-crumbly", "digs_to_90", 1),
        ("random", "overcut_m3", 2),
    )
    for label, cells in shown.items():
        method = re.match(r"\w+", label.replace("whole", "spade"))[0]
        seeds = results(f"ablations/*{method}-?.json")
        assert cells == [
            *(plus_minus([summarise(r.rows(d))[name] for r in seeds], n) for d, name, n in scores),
            plus_minus([r.details["estimator_error"][-1][0] for r in seeds], 2),
        ]


def test_results_that_were_kept_for_tables_can_stand_beside_a_new_test(server, tmp_path):
    earthdog.evaluate("excavation", "random", out=tmp_path, episodes=1, seed=5, server=server)
    kept = ROOT / "results/excavation-400k"
    written = earthdog.report(tmp_path, kept, figures=tmp_path / "figures")
    assert list(table(written["markdown"], "Volume and digs")) == [
        "random",
        "meta-qt-opt",
        "adversarial-iw",
    ]
    assert {file.stem for file in tmp_path.glob("figures/*.png")} == {
        "excavation-sites",
        "excavation-verdict",
    }


def test_herding(reported):
    made, expected = table(reported["herding"], "Captures an hour"), {}
    for label, (count, mean, _, least, _, in_cage) in made.items():
        name = re.match(r"\w+", label)[0]
        if count.endswith("episodes"):
            name, least = f"{name}, {int(count.split()[0]):,} episodes", ""
        expected.setdefault(name, []).extend([mean, least, f"{in_cage.split()[0]} %"])
    # The last column is the paper's.
    shown = table(ROOT / "docs/herding.md", "Results")
    assert {name: cells[:-1] for name, cells in shown.items()} == expected


def minutes_more(folder, row, rival):
    """By soil, as the manual writes a paired difference."""

    def minutes(name, soil):
        found = results(f"{folder}/{name}-?.json") or results(f"{folder}/{name}.json")
        return 60 * np.array([result.scores[soil]["hours"] for result in found])

    return [
        "{:+.2f} ({:+.2f}, {:+.2f})".format(*paired_difference(minutes(row, s), minutes(rival, s)))
        for s in results(f"{folder}/scripted.json")[0].scores
    ]


def test_the_held_out_study(reported):
    page = ROOT / "docs/generalising.md"
    assert table(page, "In and beyond") == table(reported["held-out"], "Machine time")
    for pair, cells in table(page, "Paired differences").items():
        assert cells == minutes_more("held-out", *pair.split(" less "))
    [rule] = results("held-out/scripted.json")
    assert {soil: cells[-1] for soil, cells in table(page, "Generalising").items()} == {
        soil: f"{np.mean(scores['collapsed_m3']):.1f}" for soil, scores in rule.scores.items()
    }


def test_the_offline_study(tmp_path):
    made = earthdog.report(ROOT / "results/offline", out=tmp_path, against="spade")["markdown"]
    for heading, in_report in (
        ("Learning from logs", "Mean digs_to_90"),
        ("Against online training", "Difference in digs_to_90"),
    ):
        expected = {k: [c.replace("\\", "") for c in v] for k, v in table(made, in_report).items()}
        assert table(ROOT / "docs/generalising.md", heading) == expected


def ppo_table():
    """Each task's rows are of the same test episodes, but untrained dogs met only the first 40."""

    def row(kit, soil, name, digits, *patterns, factor=1):
        summarise, count = find_kit(kit).scores.summarise, len(results(patterns[1])[0].rows(soil))
        return [
            plus_minus([factor * summarise(r.rows(soil)[:count])[name] for r in results(p)], digits)
            for p in patterns
        ]

    piles = "ppo/excavation/untrained.json", "ppo/excavation/ppo-?.json", "excavation/scripted.json"
    dogs = "ppo/herding/untrained.json", "ppo/herding/ppo-?.json", "ppo/herding/scripted.json"
    stands = "ppo/earthworks/untrained.json", "held-out/ppo-?.json", "held-out/scripted.json"
    return [
        row("excavation", "random", "digs_to_90", 1, *piles),
        row("excavation", "random", "overcut_m3", 2, *piles),
        row("herding", "random", "captures_per_hour", 1, *dogs),
        row("earthworks", "soft-solid", "finished", 0, *stands, factor=100),
        row("earthworks", "soft-solid", "hours", 1, *stands, factor=60),
    ]


def test_what_ppo_learns():
    assert list(table(ROOT / "docs/learners.md", "What it learns").values()) == ppo_table()
