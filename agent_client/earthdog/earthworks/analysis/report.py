"""What a report on earthworks shows."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from earthdog.digging.analysis.exhibits import (
    INTERVALS,
    by_soil,
    cost_of_training,
    two_scores,
)
from earthdog.digging.analysis.measures import has_own_curve
from earthdog.digging.analysis.study import METHODS
from earthdog.earthworks.scores import BASELINES, DOMAINS, summarise
from earthdog.results.charts import Axis, Chart, Level, Mark, Panel
from earthdog.results.curves import curve_episodes
from earthdog.results.exhibits import Exhibit, Plot, Table, over_seeds
from earthdog.results.groups import Group, plus_minus
from earthdog.results.result import Result

ORDER = (*BASELINES, "pretrained", *METHODS)


def exhibits(groups: Sequence[Group]) -> Iterator[Exhibit]:
    rules = [group.results[0] for group in groups if group.method == "scripted"]
    yield by_soil(
        DOMAINS,
        groups,
        "Machine time",
        "The mean minutes of a job, and in parentheses the percentage of jobs that were finished. "
        f"A policy that gives up looks quick. {INTERVALS}",
        _minutes,
    )
    if rules and (others := [group for group in groups if group.method != "scripted"]):
        yield by_soil(
            DOMAINS,
            others,
            "Against the rule",
            f"Machine time over that of scripted on the same jobs, in percent more. {INTERVALS}",
            partial(_against, rules),
        )
    yield by_soil(
        DOMAINS,
        groups,
        "Digs and overcut",
        f"The digs of a job, and in parentheses the m³ taken from below the design. {INTERVALS}",
        two_scores(summarise, ("digs", 1), ("overcut_m3", 2)),
    )
    if trained := [group for group in groups if group.curves]:
        yield Table(
            "The cost of training",
            f"What a run took, and its estimator's squared error in z0, the cohesion. {INTERVALS}",
            [_training(group) for group in trained],
        )
    if curved := [g for g in groups if has_own_curve(g) and "random" in g.curves[0]["means"]]:
        yield Plot(
            "curves",
            "Machine time during training",
            "Each snapshot on the first fifth of the test jobs in random soils. Bands are 90 % t "
            "intervals over seeds.",
            _curves(curved, rules),
        )


def _minutes(results: Sequence[Result], soil: str) -> str:
    means = [summarise(result.rows(soil)) for result in results]
    minutes = plus_minus([60 * mean["hours"] for mean in means], 2)
    return f"{minutes} ({100 * np.mean([mean['finished'] for mean in means]):.1f})"


def _against(rules: Sequence[Result], results: Sequence[Result], soil: str) -> str:
    excess = []
    for result in results:
        if rule := _on_same_jobs(rules, result, soil):
            pairs = zip(result.scores[soil]["hours"], rule.scores[soil]["hours"], strict=False)
            own, its = np.sum(list(pairs), axis=0)
            excess.append(100 * (own / its - 1))
    return plus_minus(excess, 1)


def _on_same_jobs(rules: Sequence[Result], result: Result, soil: str) -> Result | None:
    return next((rule for rule in rules if rule.test == result.test and soil in rule.scores), None)


def _training(group: Group) -> dict[str, str]:
    return {
        **cost_of_training(group),
        "error of z0": plus_minus(
            [errors[-1][0] for errors in group.details("estimator_error")], 3
        ),
    }


def _curves(groups: Sequence[Group], rules: Sequence[Result]) -> Chart:
    marks, first = list[Mark](), groups[0].results[0]
    for group in groups:
        seeds = [(c["steps"], np.multiply(60, c["means"]["random"]["hours"])) for c in group.curves]
        marks.append(over_seeds(group.label, seeds))
    if rule := _on_same_jobs(rules, first, "random"):
        hours = rule.scores["random"]["hours"][: curve_episodes(first)]
        marks.append(Level("scripted", 60 * float(np.mean(hours))))
    panel = Panel("", Axis("Digs of training"), Axis("Minutes for a job"), marks)
    return Chart([panel], 1, is_tall=True)
