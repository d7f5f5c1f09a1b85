"""What a report shows: the task's own exhibits if it has any, and then those of every task."""

from collections.abc import Iterator, Sequence

from earthdog.kit import Kit
from earthdog.playing.curves import POINTS, TRAINING_EPISODES
from earthdog.reports import comparisons
from earthdog.reports.curves import learning_curves
from earthdog.reports.verdict import verdict
from earthdog.results.exhibits import Exhibit, Plot, Table
from earthdog.results.groups import Group, group, plus_minus
from earthdog.results.result import Result

_BANDS = "Bands are 90 % t intervals over seeds."


def grouped(kit: Kit, results: Sequence[Result]) -> list[Group]:
    """A recording and a test of one label are two rows."""
    order = kit.report().order if kit.report else ("random", *kit.policies)
    recorded = [result for result in results if TRAINING_EPISODES in result.scores]
    return group([r for r in results if TRAINING_EPISODES not in r.scores], order) + group(
        recorded, ()
    )


def verdict_of(
    kit: Kit, groups: Sequence[Group], against: str | None, is_whole: bool = True
) -> Plot | None:
    """Recordings were given no test, so they are compared only where there is nothing else."""
    contest = kit.scores and kit.scores.contest
    _, others, tested = _by_kind(groups)
    rival = comparisons.find_rival(tested, against) if against else None
    return verdict(others or groups, contest, rival, is_whole) if contest else None


def exhibits_of(kit: Kit, groups: Sequence[Group], against: str | None) -> Iterator[Exhibit]:
    recorded, others, tested = _by_kind(groups)
    rival = comparisons.find_rival(tested, against)
    if kit.report and others:
        yield from kit.report().exhibits(others)
    if not (tested or recorded):
        return
    columns = next(iter([*tested, *recorded][0].results[0].scores.values()))
    scores = kit.require(kit.scores, "report").compared or list(columns)
    for score in scores if tested else ():
        yield comparisons.means(tested, score)
        if rival and len(tested) > 1:
            yield comparisons.paired(tested, score, rival)
    if any(each.curves and not (kit.report and kit.report().draws_curve(each)) for each in tested):
        caption = f"Each snapshot is tested on the first fifth of the test episodes. {_BANDS}"
        yield Plot("learning", "Learning curves", caption, learning_curves(tested, scores[0]))
    if recorded:
        yield from _recordings(recorded, scores)


def _by_kind(groups: Sequence[Group]) -> tuple[list[Group], list[Group], list[Group]]:
    """The recordings, all the other rows, and those of the others that were given a test."""
    recorded = [g for g in groups if TRAINING_EPISODES in g.results[0].scores]
    others = [g for g in groups if TRAINING_EPISODES not in g.results[0].scores]
    return recorded, others, [g for g in others if g.results[0].test]


def _recordings(groups: Sequence[Group], scores: Sequence[str]) -> Iterator[Exhibit]:
    def row(each: Group) -> dict[str, str]:
        curves = each.curves
        ends = {
            name: [curve["means"][TRAINING_EPISODES][name][-1] for curve in curves]
            for name in scores
        }
        steps = f"{min(curve['steps'][-1] for curve in curves):,}"
        about = {"recording": each.label, "runs": str(len(curves)), "steps": steps}
        return about | {name: plus_minus(values, 2) for name, values in ends.items()}

    yield Table(
        "The end of each recording",
        "Means at the last point of each curve. These episodes are the agent's own, with its "
        "exploration in them, and are no test. ± is a 90 % t interval over seeds.",
        list(map(row, groups)),
    )
    caption = f"The mean over the episodes that ended in each of {POINTS} equal spans. {_BANDS}"
    yield Plot("recorded", "Recorded training", caption, learning_curves(groups, scores[0]))
