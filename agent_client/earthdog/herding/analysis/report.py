"""What a report on herding shows."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from earthdog.herding.analysis.study import BASELINES, METHODS
from earthdog.herding.config import TrainConfig
from earthdog.herding.learning import figures
from earthdog.herding.learning.schedules import make_learners
from earthdog.herding.learning.trials import FINAL_S, Trial
from earthdog.herding.learning.views import OPTIONS
from earthdog.herding.scores import summarise
from earthdog.results.exhibits import Exhibit, Plot, Table
from earthdog.results.groups import CONFIDENCE, Group, plus_minus

ORDER = (*BASELINES, "pretrained", *METHODS)


def exhibits(groups: Sequence[Group]) -> Iterator[Exhibit]:
    trials = {
        g.label: [t for each in found for t in each]
        for g in groups
        if (found := g.details("trials"))
    }
    rows = [row for g in groups if g.label not in trials for row in _tested(g)]
    yield Table(
        "Captures an hour",
        "A dog that learns is judged by the last two hours of its training, and ± is a 90 % t "
        "interval over its independent trials. Its time in the cage is of all its training. The "
        "others are judged over test episodes, with ± over their seeds, or else from the standard "
        "error. Compare Table 2 of Kim et al.",
        rows + [_trained(label, found) for label, found in trials.items()],
    )
    if not trials:
        return
    if timed := {label: found for label, found in trials.items() if found[0]["captures"]}:
        yield Plot(
            "captures",
            "Captures during training",
            "The mean over trials, in a band from their 10th to their 90th percentile.",
            figures.captures_over_time(timed),
        )
    yield from (_policy_map(group) for group in groups if group.details("options"))
    yield Table(
        "Each trial",
        "Captures in the last two hours of training. Compare Table 2 of Kim et al.",
        [
            {"trial": str(number), **dict(zip(trials, map(_captures, row), strict=True))}
            for number, row in enumerate(itertools.zip_longest(*trials.values()))
        ],
    )


def _tested(group: Group) -> Iterator[dict[str, str]]:
    for domain in dict.fromkeys(domain for result in group.results for domain in result.scores):
        seeds = [summarise(r.rows(domain)) for r in group.results if domain in r.scores]
        mean = plus_minus([summary["captures_per_hour"] for summary in seeds], 1)
        if len(seeds) == 1 and (half := ndtri((1 + CONFIDENCE) / 2) * seeds[0]["standard_error"]):
            mean += f" ± {half:.1f}"
        yield {
            "method": f"{group.label} (domain {domain})",
            "from": f"{len(seeds)} seeds" if seeds[1:] else f"{seeds[0]['episodes']} episodes",
            "mean": mean,
            **dict.fromkeys(("median", "least", "most"), "-"),
            "% of time in the cage": plus_minus([100 * s["in_cage_share"] for s in seeds], 1),
        }


def _trained(label: str, trials: Sequence[Trial]) -> dict[str, str]:
    rates = [trial["captures_per_hour"] for trial in trials]
    return {
        "method": label,
        "from": f"{len(trials)} trials",
        "mean": plus_minus(rates, 1),
        "median": f"{np.median(rates):.1f}",
        "least": f"{min(rates):.1f}",
        "most": f"{max(rates):.1f}",
        "% of time in the cage": plus_minus([100 * trial["in_cage_share"] for trial in trials], 1),
    }


def _captures(trial: Trial | None) -> str:
    if trial is None:
        return "-"
    return f"{trial['captures_per_hour'] * min(FINAL_S / 3600, trial['sim_hours']):.0f}"


def _policy_map(group: Group) -> Plot:
    best = max(
        (result for result in group.results if "options" in result.details),
        key=lambda result: max(trial["captures_per_hour"] for trial in result.details["trials"]),
    )
    values = np.equal.outer(best.details["options"], np.arange(OPTIONS)).astype(np.float64)
    dog = make_learners(TrainConfig(schedule=best.config["schedule"], trials=1)).trained(values)
    return Plot(
        "-".join(["policy", *re.findall(r"\w+", group.label)]),
        f"The best dog of {group.label}",
        "Its option for each place of the sheep and the cage in its image. A blank is a tie. "
        "Compare Figure 2 of Kim et al.",
        figures.policy_map(dog),
    )
