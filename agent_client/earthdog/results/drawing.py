"""A chart as a Matplotlib figure, for a paper."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from PIL import Image

from earthdog.results.charts import Chart, Dots, Level, Line, Map, Panel, Style

DPI = 110
_SHAPES, _DASHES = "os^Dv*PX", ("--", "-.", ":")
_AS_TYPED: Any = {"text.parse_math": False}
"""A $ in a user's label is not mathematics."""


@matplotlib.rc_context(_AS_TYPED)
def figure_of(chart: Chart) -> Figure:
    rows, width = -(-len(chart.panels) // chart.columns), max(min(11 / chart.columns, 7.5), 2.3)
    height = (
        (3.8 if chart.is_tall else 2.4) * rows + 1.1 + max(len(chart.panels[0].y.ticks) - 8, 0) / 3
    )
    figure = Figure(figsize=(width * chart.columns, height), layout="constrained")
    key: dict[str, Artist] = {}
    for place, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, chart.columns, place + 1)
        for mark in panel.marks:
            if isinstance(mark, Map):
                _draw_map(axes, mark)
            else:
                key[mark.label] = _draw(axes, mark, chart.styles[mark.label])
        _label(axes, panel, round(12 * width))
        if place % chart.columns and panel.y == chart.panels[place - 1].y:
            axes.set_ylabel("")
        if place + chart.columns < len(chart.panels):
            axes.set_xlabel("")
    if labels := [label for label in chart.styles if label]:
        shown = [key[label] for label in labels]
        figure.legend(shown, labels, loc="outside lower center", ncols=min(chart.columns + 2, 4))
    return figure


@matplotlib.rc_context(_AS_TYPED)
def png_of(chart: Chart) -> bytes:
    """In 256 colours, which makes it about a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure_of(chart).savefig(full, format="png", dpi=DPI)
    image = Image.open(full).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return small.getvalue()


def _draw(axes: Axes, mark: Line | Dots | Level, style: Style) -> Artist:
    colour, shape = style.colour, _SHAPES[style.shape]
    if isinstance(mark, Level):
        rule = axes.axvline if mark.upright else axes.axhline
        return rule(mark.value, color=colour, ls=_DASHES[style.dash or 0], lw=1)
    if isinstance(mark, Line):
        if mark.band:
            axes.fill_between(mark.x, *mark.band, color=colour, alpha=0.15, linewidth=0)
        return axes.plot(mark.x, mark.y, color=colour, marker=shape, ms=3.5)[0]
    if mark.spans:
        axes.hlines(mark.y, *mark.spans, color=colour)
    size, alpha = (2.5, 0.45) if mark.faint else (6, 1)
    return axes.plot(mark.x, mark.y, shape, color=colour, ms=size, alpha=alpha, mew=0)[0]


def _draw_map(axes: Axes, mark: Map) -> None:
    scale = Normalize(mark.colours[0][0], mark.colours[-1][0])
    stops = [(float(scale(value)), colour) for value, colour in mark.colours]
    colours = LinearSegmentedColormap.from_list("", stops)
    mesh = axes.pcolormesh(mark.x, mark.y, mark.values, cmap=colours, norm=scale)
    axes.set(aspect="equal", facecolor="0.8")
    bar = axes.figure.colorbar(mesh, ax=axes, location="bottom", label=mark.quantity, shrink=0.8)
    bar.ax.locator_params(nbins=5)


def _label(axes: Axes, panel: Panel, letters: int) -> None:
    axes.set(title=textwrap.fill(panel.title, letters), xlim=panel.x.ends, ylim=panel.y.ends)
    for drawn, axis in (axes.xaxis, panel.x), (axes.yaxis, panel.y):
        drawn.set_label_text(axis.label)
        if axis.ticks:
            places, texts = zip(*axis.ticks, strict=True)
            drawn.set_ticks(places, [textwrap.fill(text, 40) for text in texts])
        elif np.max(drawn.get_view_interval()) >= 10_000:
            drawn.set_major_formatter(EngFormatter(sep=""))
