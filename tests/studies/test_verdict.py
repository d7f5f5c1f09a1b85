"""The sentence and the chart that a report opens with."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from earthdog.registry import find_kit
from earthdog.reports.contents import grouped, verdict_of
from earthdog.results.result import Result

RESULTS = Path(__file__).parents[2] / "results"
GROUND = np.random.default_rng(0).normal(10, 2, 200)
"""Minutes that each job takes any policy, which pairing takes out."""


def jobs(method, extra=0.0, finished=1, count=200, seed=None, test_seed=0, domains=("loam",)):
    noise = np.random.default_rng(list(method.encode())).normal(0, 0.2, count)
    hours = (GROUND[:count] + extra + noise - noise.mean()) / 60
    scores = {"hours": hours.tolist(), "finished": (np.arange(count) < finished * count).tolist()}
    facts = {"task": "earthworks", "method": method, "seed": seed, "test": {"seed": test_seed}}
    return Result(scores=dict.fromkeys(domains, scores), **facts)


def judged(*results, against=None):
    kit = find_kit(results[0].task)
    return verdict_of(kit, grouped(kit, results), against)


def interval_in(verdict):
    return [float(end) for end in re.search(r"interval, (\S+) to (\S+),", verdict.title).groups()]


def test_a_lead_is_a_win_only_if_its_paired_interval_excludes_zero():
    ours, theirs = jobs("ours"), jobs("theirs", 0.1)
    verdict = judged(theirs, jobs("slow", 0.4), ours)
    assert re.fullmatch(
        rf"ours won, with {GROUND.mean():.3f} minutes a job: that is 0.100 less than theirs, "
        r"and the 90 % interval, \S+ to \S+, excludes zero\.",
        verdict.title,
    )
    minutes = (60 * np.array(result.scores["loam"]["hours"]) for result in (theirs, ours))
    assert interval_in(verdict) == pytest.approx(
        stats.ttest_rel(*minutes).confidence_interval(0.9), abs=0.004
    )
    assert verdict.chart.panels[0].marks[1].x == pytest.approx([0, 0.1, 0.4])
    assert re.match("ours came first.* includes zero", judged(ours, jobs("near", 0.01)).title)
    assert "0.400 less than slow" in judged(ours, theirs, jobs("slow", 0.4), against="slow").title


def test_a_lead_is_no_win_if_a_rival_is_near_or_the_evidence_is_thin():
    ours, slow = jobs("ours"), jobs("slow", 1)
    for results, doubt in [
        ([ours, jobs("near", 0.01), slow], "its lead over near may be chance"),
        ([jobs("ours", count=4), jobs("slow", 1, count=4)], "fewer than 5 episodes are too few"),
        ([jobs("ours", seed=0), slow], "ours was trained with only one seed"),
    ]:
        title = judged(*results, against="slow").title
        assert re.match(f"ours came first, .* than slow, .* excludes zero, but {doubt}", title)
    assert judged(jobs("ours", seed=0), jobs("ours", seed=1), slow).title.startswith("ours won")


def test_a_tie_is_called_one_and_a_small_lead_does_not_read_as_zero():
    ours = jobs("ours")
    twin = ours.model_copy(update={"method": "twin"})
    assert judged(ours, twin, jobs("slow", 1), against="slow").title.startswith(
        "ours tied with twin, at "
    )
    verdict = judged(ours, jobs("ours", 3e-4).model_copy(update={"method": "close"}))
    assert "0.0003 less" in verdict.title
    assert min(interval_in(verdict)) > 0


def test_the_sentence_says_when_failures_are_counted_as_the_limit():
    scores = {"default": {"seconds": [300, 300, 300, 100], "penned": [0, 0, 0, 1]}}
    stray = Result(task="flock", method="stray", seed=None, test={"seed": 0}, scores=scores)
    assert "(the 75 % of episodes that failed count as the limit)" in judged(stray).title


def test_tests_of_unequal_length_are_compared_whole_as_independent():
    ours, theirs = jobs("ours"), jobs("theirs", 1, count=100)
    minutes = (60 * np.array(result.scores["loam"]["hours"]) for result in (theirs, ours))
    welch = stats.ttest_ind(*minutes, equal_var=False).confidence_interval(0.9)
    assert interval_in(judged(ours, theirs)) == pytest.approx(welch, abs=0.03)


def test_neither_the_oracle_nor_a_policy_that_gives_up_can_win():
    rule, quitter, oracle = jobs("scripted"), jobs("quitter", -5, finished=0.6), jobs("oracle", -1)
    verdict = judged(rule, quitter, oracle, jobs("slow", 1))
    assert verdict.title.startswith("scripted won")
    assert "finishing fewer jobs: quitter (60%)" in verdict.caption
    assert verdict.chart.panels[0].y.ticks[0][1].startswith("oracle, which knows the soil")
    assert judged(rule, quitter, oracle).title.startswith(
        "scripted won, with 100 % of jobs finished: that is 40 more than quitter"
    )
    assert judged(jobs("idle", -9, finished=0)).title.startswith("idle has 0.0 % of jobs finished")


def test_rows_that_met_other_episodes_are_named_and_left_out():
    both = {"domains": ("loam", "sand")}
    verdict = judged(
        jobs("scripted", **both),
        jobs("learned", 1, seed=0, **both),
        jobs("lucky", -3, test_seed=7, **both),
        jobs("narrow", -3, seed=0),
    )
    assert re.match("scripted came first.* than learned", verdict.title)
    assert "tested on other episodes: lucky, narrow" in verdict.caption


def test_herding_sets_its_schedules_trials_beside_the_rules_episodes():
    verdict = judged(
        *(Result.load(RESULTS / f"herding/{n}.json") for n in ("adaptive-100", "scripted"))
    )
    assert verdict.title.startswith("scripted won, with 96 captures an hour: that is 8 more")
    # The table has 95.6 ± 4.2 and 87.6 ± 5.2.
    assert np.ptp(interval_in(verdict)) / 2 == pytest.approx(np.hypot(4.2, 5.2), abs=1)
