"""The paper's Figures 4 to 8."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from earthdog.digging.analysis.exhibits import band
from earthdog.options.domains import describe
from earthdog.results.curves import curve_episodes
from earthdog.results.groups import Group
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import arcs_for

CURVES = {
    "removed_m3": "Removed (m³)",
    "digs_to_90": "Digs to clear 90 %",
    "overcut_m3": "Overcut (m³)",
}
BOUNDS = {"scripted": "--", "greedy": "-.", "oracle": ":"}
"""The baselines that are drawn, and their line styles."""
_HEIGHTS: dict[str, Any] = {
    "label": "Above the design (m)",
    "ticks": (-1, -0.3, 0, 0.3, 1),
    "format": "%g",
}


def draw_ground(heights_m: Mapping[str, ArrayLike]) -> Figure:
    """Excavation observations from above, by title and on one scale. They may be subsampled."""
    figure = Figure(figsize=(3 * len(heights_m) + 1, 2.7), layout="constrained")
    panels = figure.subplots(1, len(heights_m), sharey=True, squeeze=False)[0]
    top_m = max(0.5, *(float(np.max(np.asarray(image))) for image in heights_m.values()))
    for axes, (title, image) in zip(panels, heights_m.items(), strict=True):
        _ground(axes, image, top_m, title)
    panels[0].set_ylabel("Forward (m)")
    figure.colorbar(panels[0].collections[0], ax=panels, shrink=0.7, pad=0.02, **_HEIGHTS)
    return figure


def learning_curves(groups: Sequence[Group], bounds: Sequence[Group]) -> Figure:
    """Figures 5 and 6: a column for each soil, and a line for each method."""
    soils = list(dict.fromkeys(soil for g in groups for soil in g.curves[0]["means"]))
    figure = Figure(figsize=(max(2.2 * len(soils), 6), 7), layout="constrained")
    grid = figure.subplots(len(CURVES), len(soils), sharex=True, sharey="row", squeeze=False)
    lines: dict[str, Any] = {}
    episodes = curve_episodes(groups[0].results[0])  # So that the bounds meet the same ground.
    for panels, (score, label) in zip(grid, CURVES.items(), strict=True):
        panels[0].set_ylabel(label)
        for axes, soil in zip(panels, soils, strict=True):
            for group in groups:
                if curves := [c["means"][soil][score] for c in group.curves if soil in c["means"]]:
                    name = group.label.replace(f"@{soil}", " in this soil alone")
                    colour = lines[name].get_color() if name in lines else _colour(lines)
                    lines[name] = band(axes, group, curves, colour)
            for bound in bounds:
                if soil in (scores := bound.results[0].scores):
                    level, style = np.mean(scores[soil][score][:episodes]), BOUNDS[bound.method]
                    lines[bound.label] = axes.axhline(level, color="k", ls=style, lw=1)
        panels[0].set_ylim(0, min(1.03 * panels[0].get_ylim()[1], 1.04 * sector.DIG_LIMIT))
    for top, bottom, soil in zip(grid[0], grid[-1], soils, strict=True):
        top.set_title(soil)
        bottom.set_xlabel("Digs of training")
    names = sorted(lines, key=lambda name: lines[name].get_color() == "k")
    figure.legend([lines[n] for n in names], names, loc="outside lower center", ncols=4)
    return figure


def estimator_errors(groups: Sequence[Group]) -> Figure:
    """Figure 6(f), and beside it the two parameters that the test soils differ in."""
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    shown = {"All nine": slice(None), _z_name(0): slice(0, 1), _z_name(2): slice(2, 3)}
    panels = figure.subplots(1, len(shown), sharey=True)
    parameters = describe("Excavation-v0").parameters
    variances = [_evenly(len(p.levels)).var() if p.levels else 1 / 3 for p in parameters]
    for axes, (title, columns) in zip(panels, shown.items(), strict=True):
        lines = [
            band(axes, group, [np.array(e)[:, columns].mean(axis=1) for e in errors], f"C{number}")
            for number, group in enumerate(groups)
            if (errors := group.details("estimator_error"))
        ]
        lines.append(axes.axhline(np.mean(variances[columns]), color="k", ls="--", lw=1))
        axes.set(title=title, xlabel="Digs of training")
    panels[0].set(ylabel="Mean squared error of z", ylim=(0, None))
    names = [group.label for group in groups if group.details("estimator_error")]
    figure.legend(lines, [*names, "always z = 0"], loc="outside lower center", ncols=6)
    return figure


def q_maps(site_m: ArrayLike, values: Mapping[str, ArrayLike]) -> Figure:
    """Figure 7: each soil's values by swing and radius, drawn where they fall on the ground."""
    figure = Figure(figsize=(2.3 * (len(values) + 1), 2.9), layout="constrained")
    first, *panels = figure.subplots(1, len(values) + 1, sharex=True, sharey=True)
    _ground(first, site_m, float(np.max(np.asarray(site_m))), "The state")
    first.set_ylabel("Forward (m)")
    figure.colorbar(first.collections[0], location="bottom", **_HEIGHTS)
    for axes, (soil, grid) in zip(panels, values.items(), strict=True):
        q = np.asarray(grid)
        actions = np.meshgrid(*map(_evenly, q.shape), [0], indexing="ij")
        swing, radius_m, _ = np.moveaxis(arcs_for(np.concatenate(actions, axis=2)), 2, 0)
        right_m, forward_m = -radius_m * np.sin(swing), radius_m * np.cos(swing)
        filled = axes.contourf(right_m, forward_m, q, levels=14, cmap="RdYlBu_r")
        axes.plot(right_m.flat[q.argmax()], forward_m.flat[q.argmax()], "w*", mec="k", ms=11)
        axes.set(title=soil, xlabel="Right (m)", aspect="equal")
        figure.colorbar(
            filled,
            location="bottom",
            label="Q",
            ticks=[q.min(), q.max()],
            format="%.2f",
            shrink=0.75,
        )
    return figure


def training_soils(runs: Sequence[Mapping[str, Any]]) -> Figure:
    """Figure 8: a dot for each training episode, and the mean of each tenth of training."""
    digs, z = (np.concatenate([run[name] for run in runs]) for name in ("digs", "z"))
    tenths = 10 * digs // (digs.max() + 1)
    means = np.array([[digs[tenths == t].mean(), *z[tenths == t].mean(0)] for t in set(tenths)])
    means = means[means[:, 0].argsort()]
    figure = Figure(figsize=(11, 6), layout="constrained")
    for number, axes in enumerate(figure.subplots(3, 3, sharex=True, sharey=True).flat):
        axes.plot(digs, z[:, number], ".", ms=4, alpha=0.5, mew=0)
        axes.plot(means[:, 0], means[:, number + 1], color="C3")
        axes.set(title=_z_name(number), yticks=(-1, 0, 1), ylim=(-1.1, 1.1))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.supxlabel("Digs of training when the episode began", fontsize="medium")
    return figure


def _ground(axes: Axes, image: ArrayLike, top_m: float, title: str) -> None:
    heights_m = np.squeeze(np.asarray(image))
    every = (slice(None, None, sector.COLUMNS // heights_m.shape[1]),) * 2
    shown = np.where(sector.SECTOR[every], heights_m, np.nan)
    right_m, forward_m = -sector.Y_M[every], sector.X_M[every]
    # Stretched about the design, where a few centimetres matter.
    axes.pcolormesh(right_m, forward_m, shown, cmap="BrBG_r", norm=AsinhNorm(0.3, -top_m, top_m))
    axes.set(title=title, xlabel="Right (m)", aspect="equal", ylim=(2.4, 7.2), facecolor="0.8")


def _colour(lines: Mapping[str, Any]) -> str:
    return f"C{sum(line.get_color() != 'k' for line in lines.values())}"


def _evenly(count: int) -> Any:
    return np.linspace(-1, 1, count)


def _z_name(number: int) -> str:
    return f"z{number}: {describe('excavation').parameters[number].name}"
