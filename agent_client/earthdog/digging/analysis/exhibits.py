"""The tables that each digging task's report is made of."""

from collections.abc import Callable, Sequence

from earthdog.digging.analysis.study import IN_SOIL
from earthdog.kit import Score
from earthdog.results.exhibits import Table
from earthdog.results.groups import Group, plus_minus
from earthdog.results.result import Result

INTERVALS = "± is a 90 % t interval over seeds."

Cell = Callable[[Sequence[Result], str], str]


def by_soil(
    usual: Sequence[str], groups: Sequence[Group], title: str, caption: str, cell: Cell
) -> Table:
    """A method that was trained in each soil alone has one row for them all."""
    tested = dict.fromkeys(s for group in groups for result in group.results for s in result.scores)
    soils = sorted(tested, key=lambda soil: usual.index(soil) if soil in usual else len(usual))
    rows: dict[str, dict[str, str]] = {}
    for group in groups:
        _, marked, own = group.method.partition(IN_SOIL)
        name = group.label.replace(marked + own, ", one soil", 1) if own in usual else group.label
        row = rows.setdefault(name, {"method": name} | dict.fromkeys(soils, "-"))
        for soil in soils:
            if results := [result for result in group.results if soil in result.scores]:
                row[soil] = cell(results, soil)
    return Table(title, caption, list(rows.values()))


def two_scores(summarise: Callable[[Sequence[Score]], Score], *shown: tuple[str, int]) -> Cell:
    """A cell of two scores, each given with its decimals."""

    def cell(results: Sequence[Result], soil: str) -> str:
        summaries = [summarise(result.rows(soil)) for result in results]
        first, second = (plus_minus([s[name] for s in summaries], n) for name, n in shown)
        return f"{first} ({second})"

    return cell


def cost_of_training(group: Group) -> dict[str, str]:
    """The first cells of its row in a table of training."""
    costs = [result.cost for result in group.results if result.cost]
    return {
        "method": group.label,
        "seeds": str(len(group.results)),
        "digs": f"{max(curve['steps'][-1] for curve in group.curves):,}",
        "CPU s": plus_minus([cost.cpu_s for cost in costs], 0),
        "wall s": plus_minus([cost.wall_s for cost in costs], 0),
    }
