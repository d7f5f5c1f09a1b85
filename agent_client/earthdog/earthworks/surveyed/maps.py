"""A plan as two pictures: the cut before and after, and where everything stands."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import AsinhNorm, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from shapely.plotting import patch_from_polygon

from earthdog.earthworks.surveyed.plot import Plot
from earthdog.earthworks.surveyed.setting_out import Layout
from earthdog.survey.features import Feature, singles
from earthdog.survey.lattice import Box, Floats
from earthdog.survey.units import name_of
from earthdog_api.earthworks.safety import RADIUS

_PIXELS, _CONTOUR_POINTS, _LEVEL_MM = 1000, 150, 200
_LABELS_ACROSS = 45
"""About how many stands' numbers fit side by side across the map."""
_BAR: dict[str, Any] = {"orientation": "horizontal"}
_BLUE, _RED, _BROWN, _GOLD = "#1f5fa8", "#c0272d", "#7a5230", "#ffc933"
_AREAS: dict[str, dict[str, Any]] = {
    "keep-outs": {"label": "keep-out", "fc": f"{_RED}22", "ec": _RED, "hatch": "///"},
    "boundary": {"label": "boundary", "fill": False, "ec": "black", "ls": "-."},
    "heaps": {"label": "heap", "fc": f"{_BROWN}77", "ec": _BROWN},
}
_POINTS: dict[str, dict[str, Any]] = {
    "trucks": {"label": "truck", "marker": "s", "mfc": "white", "mec": _BLUE, "ms": 8, "mew": 1.5},
    "entry": {
        "label": "entry",
        "marker": "*",
        "mfc": "#2e9e4f",
        "mec": "black",
        "ms": 19,
        "zorder": 3,
    },
    "unstable-walls": {"label": "wall would fall", "marker": "X", "c": _RED, "ms": 12, "zorder": 6},
}


def draw_cut_map(
    path: Path, layout: Layout, top_mm: NDArray[np.int32], digs: Floats, title: str
) -> None:
    """`digs` has the two ends of each, in the survey's coordinates."""
    plot, height_m, cells = layout.plot, layout.plot.site.units.height_m, layout.plot.cells
    box = _box_about(layout, digs[:, 0], RADIUS)
    before, after = plot.heights(plot.depth_mm), plot.heights(top_mm - cells["design_mm"])
    limit = 3 * max(float(np.nanmax(before)), 0.1 / height_m)
    # Stretched about zero, so that a few centimetres left or overcut show beside a deep cut.
    depths = AsinhNorm(0.1 / height_m, -limit, limit)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.75")

    figure, (left, right), (under_left, under_right) = _figure(plot, box, 2, title)
    for axes, heights, name in (left, before, "Before, with the digs"), (right, after, "After"):
        image = _show(axes, plot, heights, colours, depths)
        axes.set_title(name)
    about = f"ground above the design ({name_of(height_m)}); grey has no data"
    sizes = [size for size in (0.1, 0.3, 1, 3, 10, 30, 100) if 0.09 / height_m <= size <= limit]
    ticks = [0, *sizes, *(-size for size in sizes)]
    figure.colorbar(image, under_right, label=about, ticks=ticks, format="%g", **_BAR)
    under_right.minorticks_off()
    order, width = Normalize(1, max(len(digs), 2)), min(18 / math.sqrt(len(digs) + 1), 1)
    lines = LineCollection(list(digs), array=np.arange(len(digs)) + 1, norm=order, lw=width)
    left.add_collection(lines, autolim=False)
    figure.colorbar(lines, under_left, label="dig", **_BAR)
    figure.savefig(path)


def draw_site_map(path: Path, layout: Layout, features: Sequence[Feature], title: str) -> None:
    plot, layers = layout.plot, dict[str, list[Feature]]()
    for feature in features:
        layers.setdefault(feature.layer, []).append(feature)
    own = [f.geometry for f in features if f.layer not in ("keep-outs", "boundary")]
    box = _box_about(layout, shapely.get_coordinates(own), 2 * RADIUS)
    figure, (axes,), (under,) = _figure(plot, box, 1, title)
    shades = LinearSegmentedColormap.from_list("cut", ["#f6e7cb", "#dba15c"])
    _show(axes, plot, np.where(plot.surveyed, np.nan, 1), ListedColormap(["0.8"]), Normalize(0, 1))
    depths = np.where(plot.depth_mm > 0, plot.heights(plot.depth_mm), np.nan)
    image = _show(axes, plot, depths, shades, Normalize(0, np.nanmax(depths)))
    about = f"depth of cut ({name_of(plot.site.units.height_m)}); grey has no survey"
    figure.colorbar(image, under, label=about, **_BAR)
    _draw_contours(axes, plot)

    for layer, style in _AREAS.items():
        for area in singles(*(feature.geometry for feature in layers.get(layer, ()))):
            assert isinstance(area, shapely.Polygon)
            axes.add_artist(patch_from_polygon(area, **style))
    for route in layers.get("routes", ()):
        style = {"label": "way out", "ls": "--"} if route.name == "out" else {"label": "route"}
        axes.plot(*shapely.get_coordinates(route.geometry).T, c="0.15", lw=1.2, **style)
    for layer, style in _POINTS.items():
        if points := [feature.geometry for feature in layers.get(layer, ())]:
            axes.plot(*shapely.get_coordinates(points).T, ls="", **style)
    if stands := layers.get("stands"):
        _draw_stands(axes, plot, stands)
    handles, labels = axes.get_legend_handles_labels()
    key = dict(zip(labels, handles, strict=True))
    axes.legend(
        key.values(), key, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=9, frameon=False,
        columnspacing=1.2, handletextpad=0.4,
    )  # fmt: skip
    figure.savefig(path)


def _draw_contours(axes: Axes, plot: Plot) -> None:
    """Of the survey, unless it is level."""
    every = np.s_[:: (step := math.ceil(max(plot.lattice.shape) / _CONTOUR_POINTS)), ::step]
    heights = plot.heights(plot.cells["survey_mm"])[every]
    if min(heights.shape) > 1 and np.ptp(plot.cells["survey_mm"][plot.surveyed]) > _LEVEL_MM:
        rows, columns = np.mgrid[: plot.lattice.rows : step, : plot.lattice.columns : step] + 0.5
        east, north = plot.to_site(np.dstack([columns, rows]) * plot.rig.cell_m).transpose(2, 0, 1)
        lines = axes.contour(east, north, heights, 8, colors="0.6", linewidths=0.5, zorder=0.5)
        axes.clabel(lines, fontsize=7, fmt="%g")


def _draw_stands(axes: Axes, plot: Plot, stands: list[Feature]) -> None:
    """Each has an arrow the way that it faces, and a line to where most of its spoil goes."""
    places = shapely.get_coordinates([stand.geometry for stand in stands])
    headings = np.radians(np.array([stand.attributes["heading_deg"] for stand in stands], float))
    ahead = (
        RADIUS * math.sqrt(plot.lattice.cell_area) * np.array([np.sin(headings), np.cos(headings)])
    )
    axes.quiver(*places.T, *ahead, angles="xy", scale_units="xy", scale=1, width=0.003, zorder=4)
    swings = [
        [(own["easting"], own["northing"]), (own["spoil_easting"], own["spoil_northing"])]
        for own in (stand.attributes for stand in stands)
    ]
    lines = LineCollection(list(np.array(swings)), colors=_BLUE, lw=0.9, ls=":", label="swing")
    axes.add_collection(lines, autolim=False)
    axes.plot(*places.T, "o", mfc=_GOLD, mec="black", ms=8, zorder=5, label="stand")
    labels: dict[tuple[float, float], list[str]] = {}
    apart = max(np.ptp(axes.get_xlim()), 1.3 * np.ptp(axes.get_ylim())) / _LABELS_ACROSS
    for number, (x, y) in enumerate(places.tolist(), 1):
        shared = next((place for place in labels if math.dist(place, (x, y)) < apart), (x, y))
        labels.setdefault(shared, []).append(str(number))
    disc = {"boxstyle": "round,pad=0.3,rounding_size=0.7", "fc": _GOLD, "lw": 0.8}
    for (x, y), numbers in labels.items():
        text = ",".join(numbers if len(numbers) <= 3 else [numbers[0], "…"])
        axes.text(x, y, text, ha="center", va="center", size=8.5, bbox=disc, zorder=5)


def _box_about(layout: Layout, points: Floats, margin: float) -> Box:
    """With the cut to be dug, and never so narrow that its labels would not fit."""
    plot = layout.plot
    cells = (layout.reach_mm if layout.settings.held else plot.depth_mm) > 0
    box = Box.around(np.vstack([plot.lattice.part(plot.around(cells, 0)).corners, points]))
    half = np.divide(box.size, 2) + margin * math.sqrt(plot.lattice.cell_area)
    half = np.maximum(half, half[::-1] * (0.7, 0.3))
    return Box(*(box.middle - half), *(box.middle + half))


def _figure(plot: Plot, box: Box, panels: int, title: str) -> tuple[Figure, list[Axes], list[Axes]]:
    """Maps side by side, with a place under each for its colours. Sizes are in inches."""
    left, gap, below, above = 1.1, 0.3, 1.4, 0.9
    width = (11 - left) / panels - gap
    height = min(width * box.size[1] / box.size[0], 7.5)
    figure = Figure((11, below + height + above), dpi=110)
    figure.suptitle(title, parse_math=False, y=1 - 0.15 / figure.get_figheight())
    unit, maps, bars = name_of(plot.site.units.plan_m), [], []
    for panel in range(panels):
        x = left + panel * (width + gap)
        places = np.array([(x, below, width, height), (x + width / 2 - 2.2, 0.6, 4.4, 0.14)])
        axes, bar = (
            figure.add_axes(tuple(p)) for p in places / np.tile(figure.get_size_inches(), 2)
        )
        axes.set(xlim=box[::2], ylim=box[1::2], xlabel=f"easting ({unit})", aspect=1)
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.locator_params(nbins=3 if panels > 1 else 7, prune="both")
        axes.tick_params(labelleft=not panel)
        maps.append(axes)
        bars.append(bar)
    maps[0].set_ylabel(f"northing ({unit})")
    return figure, maps, bars


def _show(axes: Axes, plot: Plot, values: Floats, colours: Any, scale: Normalize) -> AxesImage:
    rows, columns = plot.lattice.shape
    step = math.ceil(math.sqrt(rows * columns) / _PIXELS)
    image = AxesImage(axes, cmap=colours, norm=scale, origin="lower", interpolation="nearest")
    image.set_data(values[::step, ::step])
    image.set_extent((0, columns, 0, rows))
    image.set_transform(Affine2D(plot.lattice.matrix) + axes.transData)
    return axes.add_image(image)
