"""The chart of learning curves that a report has on any task."""

from collections.abc import Sequence

from earthdog.results.charts import Axis, Chart, Panel
from earthdog.results.exhibits import learning_line
from earthdog.results.groups import Group

COLUMNS = 3


def learning_curves(groups: Sequence[Group], score: str) -> Chart:
    """A panel for each domain, and in it each group's mean over its seeds."""
    panels = []
    for domain in dict.fromkeys(d for g in groups for curve in g.curves for d in curve["means"]):
        lines = [line for g in groups if (line := learning_line(g, domain, score))]
        panels.append(Panel(domain, Axis("Steps of training"), Axis(score), lines))
    return Chart(panels, min(len(panels), COLUMNS))
