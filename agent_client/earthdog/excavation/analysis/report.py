"""What a report on excavation shows."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from earthdog.digging.analysis.exhibits import INTERVALS, by_soil, cost_of_training, two_scores
from earthdog.digging.analysis.measures import has_own_curve
from earthdog.digging.analysis.study import IN_SOIL, METHODS, TEST_SOILS
from earthdog.digging.learning.config import DEFAULT_METHOD
from earthdog.excavation.analysis import figures
from earthdog.excavation.scores import BASELINES, DOMAINS, summarise
from earthdog.results.exhibits import Exhibit, Plot, Table
from earthdog.results.groups import Group, plus_minus
from earthdog.results.result import Result

ORDER = (*BASELINES, *(f"qt-opt{IN_SOIL}{s}" for s in TEST_SOILS), *METHODS)
FEATURED = "adversarial-iw"
"""The paper's full method, which the plots of one method show where it is there."""

_by_soil, _scores = partial(by_soil, DOMAINS), partial(two_scores, summarise)


def exhibits(groups: Sequence[Group]) -> Iterator[Exhibit]:
    yield _by_soil(
        groups,
        "Digs to clear 90 %",
        "The median episode, where one that never gets there counts as the dig limit. Unless all "
        f"get there, the share that do is in parentheses. {INTERVALS}",
        _digs_to_90,
    )
    volumes = _by_soil(
        groups,
        "Volume and digs",
        "Bank m³ removed in a test episode, with its digs in parentheses. scripted and greedy "
        f"are rules, and oracle knows the soil and tries digs in the simulator. {INTERVALS} "
        "Compare Table II of Osa et al.",
        _scores(("removed_m3", 1), ("digs", 0)),
    )
    yield dataclasses.replace(volumes, is_main=True)
    yield _by_soil(
        groups,
        "Cleared and overcut",
        "The share of the soil above the design that was cleared, and in parentheses the m³ taken "
        f"from below it. {INTERVALS}",
        _scores(("cleared", 3), ("overcut_m3", 2)),
    )
    yield _by_soil(
        groups,
        "Depth by soil",
        "The mean commanded depth in cm. In parentheses is the depth chosen on one fixed set of "
        f"states when told the soil, which only the soil can change. {INTERVALS}",
        _depths,
    )
    if trained := [group for group in groups if has_own_curve(group)]:
        yield Table(
            "The cost and course of training",
            "The worst soil's m³ and digs to clear 90 % on the learning curve; the estimator's "
            "final mean squared error; and the mean z of episodes begun in the second half of "
            f"training. {INTERVALS}",
            [_training(group) for group in trained],
        )
    # The results that the project keeps have only what tables need.
    if whole := [group for group in groups if len(group.details("site")) == len(group.results)]:
        yield from _plots(whole, [group for group in trained if group in whole])


def _plots(groups: Sequence[Group], trained: Sequence[Group]) -> Iterator[Plot]:
    bounds = [group for group in groups if group.method in figures.BOUNDS]
    alone = [group for group in trained if IN_SOIL in group.method]
    general = [group for group in trained if IN_SOIL not in group.method]
    featured = next((g for g in general if g.method == FEATURED), (general or groups)[-1])
    details = featured.results[0].details
    site, bands = details["site"], "Bands are 90 % t intervals over seeds."
    before_m = np.divide(site["before_cm"], 100)
    after_m = {
        f"After {group.label}": np.divide(own["after_cm"], 100)
        for group in (featured, *(g for g in general if g.method == DEFAULT_METHOD), *bounds)
        if (own := group.details("site")[0]) | {"after_cm": site["after_cm"]} == site
    }
    yield Plot(
        "sites",
        "The ground before and after",
        f"The first test episode in {site['soil']} soil. Blue is below the design. Distances "
        "along the ground are at the scale of the 13 t machine. Compare Figure 4 of Osa et al.",
        figures.grounds({"Before": before_m, **after_m}),
    )
    tested = f"Points and level lines are means over the first fifth of the test episodes. {bands}"
    if alone:
        caption = f"Each is trained and tested in one soil. {tested} Compare Figure 5 of Osa et al."
        yield Plot(
            "one-soil", "Learning in one soil", caption, figures.learning_curves(alone, bounds)
        )
    if not general:
        return
    caption = f"Tested with the soil hidden. {tested} Compare Figure 6 of Osa et al."
    yield Plot(
        "curves", "Learning in many soils", caption, figures.learning_curves(general, bounds)
    )
    if any(group.details("estimator_error") for group in general):
        yield Plot(
            "estimator",
            "The estimator's error",
            "After each dig of the final test's episodes in random soils, averaged over the "
            f"episode. {bands} Compare Figure 6(f) of Osa et al.",
            figures.estimator_errors(general),
        )
    yield Plot(
        "q",
        "Where the critic would dig, by soil",
        f"The greatest Q over depth in one state, for {featured.label} with seed "
        f"{featured.results[0].seed}. Each panel has its own scale, and a dot at its best. "
        "Compare Figure 7 of Osa et al.",
        figures.q_maps(before_m, details["q"]),
    )
    yield Plot(
        "soils",
        "The soils of training",
        f"Episodes of {featured.label}, from all its seeds, and their mean. z0 = -1 is the hardest "
        "soil and z2 = 1 the crumbliest. Compare Figure 8 of Osa et al.",
        figures.training_soils(featured.details("training_soils")),
    )


def _digs_to_90(results: Sequence[Result], soil: str) -> str:
    cell = _scores(("digs_to_90", 1), ("reached_90", 2))(results, soil)
    return cell.removesuffix(" (1.00)").removesuffix(" (1.00 ± 0.00)")


def _depths(results: Sequence[Result], soil: str) -> str:
    used = [100 * result.details["habits"][soil]["depth_m"] for result in results]
    told = [100 * m[soil] for r in results if soil in (m := r.details.get("told_depth_m", {}))]
    return plus_minus(used, 0) + (f" ({plus_minus(told, 0)})" if told else "")


def _training(group: Group) -> dict[str, str]:
    def worst(score: str, pick: Callable[..., Any]) -> list[Any]:
        """For each seed, the curve of whichever soil is worst at each snapshot."""
        curves = [curve["means"] for curve in group.curves]
        return [pick([soil[score] for soil in curve.values()], axis=0) for curve in curves]

    volumes, needed = worst("removed_m3", np.min), worst("digs_to_90", np.max)
    digs = max(curve["steps"][-1] for curve in group.curves)
    late = [
        np.array(soils["z"])[later].mean(axis=0)
        for soils in group.details("training_soils")
        if (later := np.array(soils["digs"]) >= digs / 2).any()
    ]
    return {
        **cost_of_training(group),
        "m³ halfway": plus_minus([curve[(len(curve) - 1) // 2] for curve in volumes], 1),
        "m³ at best": plus_minus([curve.max() for curve in volumes], 1),
        "m³ at end": plus_minus([curve[-1] for curve in volumes], 1),
        "to 90 % halfway": plus_minus([curve[(len(curve) - 1) // 2] for curve in needed], 0),
        "to 90 % at end": plus_minus([curve[-1] for curve in needed], 0),
        "error of z": plus_minus([np.mean(e[-1]) for e in group.details("estimator_error")], 3),
        "z0": plus_minus([z[0] for z in late], 2),
        "z2": plus_minus([z[2] for z in late], 2),
    }
