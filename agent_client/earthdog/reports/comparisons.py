"""The tables that a report has on any task: bootstrap intervals and paired differences."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from earthdog.options.conditions import differences
from earthdog.results.bootstrap import Estimate, Scores, bootstrap, paired_difference
from earthdog.results.exhibits import Table
from earthdog.results.groups import Group
from earthdog_api.errors import UserError, unknown

USUAL_RIVAL = "scripted"
_INTERVALS = "In brackets is a 90 % bootstrap interval over test episodes and seeds of training."


def find_rival(groups: Sequence[Group], name: str | None) -> Group | None:
    """The row that the others are set against: by its label, or by its method if that has one."""
    wanted = name or USUAL_RIVAL
    found = [g for g in groups if g.label == wanted] or [g for g in groups if g.method == wanted]
    if name and not found:
        raise unknown("tested row", name, [g.label for g in groups])
    if name and len(found) > 1:
        raise UserError(f"{name} has several rows: give one, such as {found[0].label!r}")
    return found[0] if len(found) == 1 else None


def means(groups: Sequence[Group], score: str) -> Table:
    def cell(group: Group, domain: str) -> Estimate | None:
        scores = _scores(group, domain, score)
        return None if scores is None else bootstrap(scores)

    caption = f"The mean over test episodes. {_INTERVALS}"
    return Table(f"Mean {score}", caption, _rows(groups, cell, sign=""))


def paired(groups: Sequence[Group], score: str, rival: Group) -> Table:
    def cell(group: Group, domain: str) -> Estimate | None:
        ours, theirs = _scores(group, domain, score), _scores(rival, domain, score)
        if ours is None or theirs is None:
            return None
        same_episodes = not differences(group.results[0].test, rival.results[0].test)
        return paired_difference(ours, theirs) if same_episodes else None

    caption = (
        f"Each row less the one that it is set against, on the same episodes. {_INTERVALS} "
        "A dash means that the two have no episodes in common."
    )
    others = [group for group in groups if group is not rival]
    return Table(f"Difference in {score} from {rival.label}", caption, _rows(others, cell, "+"))


def _scores(group: Group, domain: str, score: str) -> Scores | None:
    """Of the episodes that every seed was tested on."""
    found = [r.scores[domain][score] for r in group.results if score in r.scores.get(domain, ())]
    shared = min(map(len, found), default=0)
    return np.array([each[:shared] for each in found], np.float64) if shared else None


def _rows(
    groups: Sequence[Group], cell: Callable[[Group, str], Estimate | None], sign: str
) -> list[dict[str, str]]:
    domains = dict.fromkeys(d for g in groups for result in g.results for d in result.scores)
    cells = [{domain: cell(group, domain) for domain in domains} for group in groups]
    # By the middle cell, or one far-off row would round the close ones away.
    sizes = [abs(e.mean) for row in cells for e in row.values() if e and abs(e.mean) > 1e-9]
    digits = max(2 - math.floor(math.log10(np.median(sizes))), 1) if sizes else 1

    def text(estimate: Estimate | None) -> str:
        if not estimate:
            return "-"
        mean, low, high = (f"{value:{sign}.{digits}f}" for value in estimate)
        return mean if math.isnan(estimate.low) else f"{mean} [{low}, {high}]"

    return [
        {"method": group.label, "seeds": str(sum(r.seed is not None for r in group.results) or "-")}
        | {domain: text(estimate) for domain, estimate in row.items()}
        for group, row in zip(groups, cells, strict=True)
    ]
