"""What a report opens with: which method won, by how much, and whether that is sure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from earthdog.kit import Contest
from earthdog.options.conditions import differences
from earthdog.playing.curves import TRAINING_EPISODES
from earthdog.results.bootstrap import Estimate, Scores, bootstrap, paired_difference
from earthdog.results.charts import Axis, Chart, Dots, Level, Panel
from earthdog.results.exhibits import Plot
from earthdog.results.groups import Group

FINISHED_WITHIN, LEAST_FINISHED = 0.02, 0.5
"""A row's time counts if the share of jobs that it finished is so near the best, and so large."""
OFF_THE_SCALE = 5
"""The last row is left off the chart if it is so many times as far behind as the one before."""
LEAST_SAMPLES = 5
"""Of fewer, chance alone puts all on one side of zero more than one time in ten."""
_TIED = 1e-9
"""A lead that is only the rounding of a sum."""


class _Row(NamedTuple):
    group: Group
    values: Scores
    """Each is a mean over the domains, whose nth episodes have one seed."""

    @property
    def is_tested(self) -> bool:
        return bool(self.group.results[0].test)

    @property
    def has_trials(self) -> bool:
        """Each value is then from a training of its own."""
        return not (self.is_tested or TRAINING_EPISODES in self.group.results[0].scores)

    @property
    def samples(self) -> int:
        return self.values.shape[1] if self.is_tested else self.values.size


def verdict(
    groups: Sequence[Group], contest: Contest, against: Group | None, is_whole: bool
) -> Plot | None:
    """Its title is the sentence. The winner is set against the row `against`, or the runner-up."""
    domains, entrants = _entrants(groups)
    if not domains:
        return None
    others = [group.label for group in groups if group not in entrants]
    asides = [f"Left out, as tested on other episodes: {', '.join(others)}."] * bool(others)
    if contest.finished:
        contest, entrants = _finishers(contest, entrants, domains, asides)
    sign = -1 if contest.more_is_better else 1
    rows = sorted(_rows(entrants, contest, domains), key=lambda row: sign * row.values.mean())
    first, *rivals = [row for row in rows if row.group.method not in contest.references] or rows
    rival = next((row for row in rivals if row.group is against), next(iter(rivals), None))
    behind = {row.group.label: _difference(row, first) for row in rows if row is not first}
    if behind:
        marks = [behind.get(row.group.label, Estimate(0, 0, 0)) for row in rows]
        quantity = f"Difference from {first.group.label}, in {contest.words}"
    else:
        marks, quantity = [bootstrap(first.values)], contest.words
    leads = {row.group.label: _times(sign, behind[row.group.label]) for row in rivals}
    digits = _digits(leads[rival.group.label] if rival else bootstrap(first.values))
    score = f"{first.values.mean():.{digits}f} {contest.words}"
    if contest.reached:
        asides.insert(0, "An episode that fails counts as the limit.")
        [reached] = _rows([first.group], Contest("", itemgetter(contest.reached)), domains)
        if failed := round(100 * (1 - reached.values.mean())):
            score += f" (the {failed} % of episodes that failed count as the limit)"
    sentence = "So far, " * (not is_whole) + _sentence(contest, score, first, rival, leads, digits)

    while len(rows) > 3 and abs(marks[-1].mean) > OFF_THE_SCALE * np.abs(marks[:-1]).max() > 0:
        asides.append(f"Off the scale: {rows.pop().group.label}, at {marks.pop().mean:+.3g}.")
    names = [f"{_name(row, contest)}: {row.values.mean():.{digits}f}" for row in rows]
    means, lows, highs = np.transpose(marks)
    places = -np.arange(len(rows))
    y = Axis("", (0.5 - len(rows), 0.5), list(zip(places.tolist(), names, strict=True)))
    zero = [Level("", 0, upright=True)] if rows[1:] else []
    panel = Panel(quantity, Axis(), y, [*zero, Dots("", means, places, (lows, highs))])
    caption = (
        f"Beside each name is its mean (domain: {', '.join(domains)}). Bars are 90 % bootstrap "
        "intervals over episodes and seeds, or over trials. They are too narrow where those are "
        "few, and do not allow for the first having been picked from many."
    )
    return Plot("verdict", sentence, " ".join([caption, *asides]), Chart([panel], 1))


def _entrants(groups: Sequence[Group]) -> tuple[list[str], list[Group]]:
    """The most domains that a trained row has, and the rows that were tested alike in those."""

    def domains_of(group: Group) -> list[str]:
        return [d for d in group.results[0].scores if all(d in r.scores for r in group.results)]

    def beside(leader: Group) -> list[Group]:
        own, test = set(domains_of(leader)), leader.results[0].test or any_test
        tests = ((g, g.results[0].test or test) for g in groups if own <= set(domains_of(g)))
        return [group for group, theirs in tests if not differences(test, theirs)]

    any_test = next((g.results[0].test for g in groups if g.results[0].test), {})
    trained = [group for group in groups if group.results[0].seed is not None]
    leader = max(
        trained or groups, key=lambda g: (len(beside(g)) > 1, len(domains_of(g)), len(beside(g)))
    )
    return domains_of(leader), beside(leader)


def _finishers(
    contest: Contest, groups: Sequence[Group], domains: Sequence[str], asides: list[str]
) -> tuple[Contest, list[Group]]:
    """One that gives up looks quick. So unless several finish alike, finishing is the contest."""
    finished = Contest(
        "% of jobs finished",
        lambda scores: np.multiply(100, scores[contest.finished]),
        more_is_better=True,
        references=contest.references,
    )
    shares = {row.group.label: row.values.mean() / 100 for row in _rows(groups, finished, domains)}
    racing = [group for group in groups if group.method not in contest.references] or groups
    least = max(max(shares[group.label] for group in racing) - FINISHED_WITHIN, LEAST_FINISHED)
    if sum(shares[group.label] >= least for group in racing) < min(len(racing), 2):
        return finished, list(groups)
    if quitters := [f"{label} ({share:.0%})" for label, share in shares.items() if share < least]:
        asides.append(f"Left out, as finishing fewer jobs: {', '.join(quitters)}.")
    return contest, [group for group in groups if shares[group.label] >= least]


def _rows(groups: Sequence[Group], contest: Contest, domains: Sequence[str]) -> list[_Row]:
    rows = []
    for group in groups:
        found = [[np.asarray(contest.values(r.scores[d])) for d in domains] for r in group.results]
        shared = min(len(values) for seed in found for values in seed)
        means = np.mean([[values[:shared] for values in seed] for seed in found], axis=1)
        rows.append(_Row(group, means))
    return rows


def _difference(row: _Row, other: _Row) -> Estimate:
    if row.is_tested and other.is_tested and row.values.shape[1] == other.values.shape[1]:
        return paired_difference(row.values, other.values)
    # As independent samples, whose margins add in squares.
    ours, theirs = bootstrap(row.values), bootstrap(other.values)
    below = math.hypot(ours.mean - ours.low, theirs.high - theirs.mean)
    above = math.hypot(ours.high - ours.mean, theirs.mean - theirs.low)
    return Estimate(gap := ours.mean - theirs.mean, gap - below, gap + above)


def _times(sign: int, estimate: Estimate) -> Estimate:
    return Estimate(sign * estimate.mean, *sorted([sign * estimate.low, sign * estimate.high]))


def _name(row: _Row, contest: Contest) -> str:
    why = contest.references.get(row.group.method)
    return f"{row.group.label}, which {why}" if why else row.group.label


def _digits(estimate: Estimate) -> int:
    """Enough for its width, and for no lead or margin to read as zero."""
    size = np.nan_to_num(estimate.high - estimate.low) or abs(estimate.mean) or 1
    usual = min(max(1 - math.floor(math.log10(size)), 0), 3)
    leads = (value for value in (estimate.mean, estimate.low) if value > _TIED)
    return max([usual, *(-math.floor(math.log10(value)) for value in leads)])


def _sentence(
    contest: Contest,
    score: str,
    first: _Row,
    rival: _Row | None,
    leads: Mapping[str, Estimate],
    digits: int,
) -> str:
    name = first.group.label
    if not rival:
        return f"{name} has {score}, and no rival on the same episodes."
    if level := [label for label, lead in leads.items() if lead.mean <= _TIED]:
        return f"{name} tied with {' and '.join(level)}, at {score}."
    lead = leads[rival.group.label]
    gap = f"{lead.mean:.{digits}f} {'more' if contest.more_is_better else 'less'}"
    facts = f"with {score}: that is {gap} than {rival.group.label}"
    span = f"the 90 % interval, {lead.low:z.{digits}f} to {lead.high:z.{digits}f},"
    if math.isnan(lead.low):
        return f"{name} came first, {facts}, but one {_sample(first, rival)} gives no interval."
    if lead.low <= _TIED:
        return f"{name} came first, {facts}, but {span} includes zero."
    if doubt := next(_doubts(first, rival, leads), None):
        return f"{name} came first, {facts}, and {span} excludes zero, but {doubt}."
    return f"{name} won, {facts}, and {span} excludes zero."


def _doubts(first: _Row, rival: _Row, leads: Mapping[str, Estimate]) -> Iterator[str]:
    """Why an interval that excludes zero is still no win."""
    if min(first.samples, rival.samples) < LEAST_SAMPLES:
        yield f"fewer than {LEAST_SAMPLES} {_sample(first, rival)}s are too few to be sure"
    if near := [label for label, lead in leads.items() if not lead.low > _TIED]:
        yield f"its lead over {' and '.join(near)} may be chance"
    for row in first, rival:
        if not row.has_trials and len(row.values) == 1 and row.group.results[0].seed is not None:
            yield f"{row.group.label} was trained with only one seed"


def _sample(*rows: _Row) -> str:
    """What the row with the fewest has."""
    return "trial" if min(rows, key=lambda row: row.samples).has_trials else "episode"
