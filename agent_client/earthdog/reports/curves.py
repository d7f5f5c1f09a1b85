"""The plot of learning curves that a report has on any task."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earthdog.results.curves import Curve
from earthdog.results.groups import Group, interval

COLUMNS = 3


def learning_curves(groups: Sequence[Group], score: str) -> Figure:
    """A panel for each domain, and in it each group's mean over its seeds."""
    curves = {group.label: group.curves for group in groups if group.curves}
    domains = list(dict.fromkeys(d for own in curves.values() for c in own for d in c["means"]))
    columns, rows = min(len(domains), COLUMNS), -(-len(domains) // COLUMNS)
    figure = Figure(figsize=(4 * columns + 2.5, 3.2 * rows), layout="constrained")
    lines = {}
    for place, domain in enumerate(domains, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set(title=domain, xlabel="Steps of training", ylabel=score)
        for number, (label, own) in enumerate(curves.items()):
            if seeds := [curve for curve in own if score in curve["means"].get(domain, ())]:
                _band(axes, seeds, domain, score, f"C{number}")
                lines[label] = axes.lines[-1]
    figure.legend(list(lines.values()), list(lines), loc="outside right center")
    return figure


def _band(axes: Axes, seeds: Sequence[Curve], domain: str, score: str, colour: str) -> None:
    """As far as the shortest of them goes."""
    steps = min((curve["steps"] for curve in seeds), key=max)
    mean, half = interval([np.interp(steps, c["steps"], c["means"][domain][score]) for c in seeds])
    axes.plot(steps, mean, marker=".", color=colour)
    axes.fill_between(steps, mean - half, mean + half, color=colour, alpha=0.15, linewidth=0)
