"""The paper's Figures 4 to 8."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import interpn

from earthdog.digging.heights import BLENDED
from earthdog.options.domains import describe
from earthdog.results.charts import Axis, Chart, Dots, Level, Line, Map, Mark, Panel, from_zero
from earthdog.results.curves import curve_episodes
from earthdog.results.exhibits import learning_line, over_seeds
from earthdog.results.groups import Group
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import actions_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CURVES = {
    "digs_to_90": "Digs to clear 90 %",
    "removed_m3": "Removed (m³)",
    "overcut_m3": "Overcut (m³)",
}
BOUNDS = "scripted", "greedy", "oracle"
"""The baselines that are drawn."""
_DIGS, _RIGHT, _FORWARD = (
    Axis("Digs of training"),
    Axis("Right (m)"),
    Axis("Forward (m)", (2.4, 7.2)),
)
_VIRIDIS = "#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"


def draw_ground(heights_m: Mapping[str, ArrayLike]) -> "Figure":
    """Excavation observations from above, by title and on one scale. They may be subsampled."""
    from earthdog.results.drawing import figure_of

    return figure_of(grounds(heights_m))


def grounds(heights_m: Mapping[str, ArrayLike]) -> Chart:
    """Figure 4."""
    return Chart([_ground(*pair) for pair in heights_m.items()], len(heights_m))


def learning_curves(groups: Sequence[Group], bounds: Sequence[Group]) -> Chart:
    """Figures 5 and 6: a column for each soil, and a line for each method."""
    soils = list(dict.fromkeys(soil for g in groups for soil in g.curves[0]["means"]))
    episodes = curve_episodes(groups[0].results[0])  # So that the bounds meet the same ground.

    def marks(soil: str, score: str) -> list[Mark]:
        names = (g.label.replace(f"@{soil}", " in this soil alone") for g in groups)
        lines = (learning_line(g, soil, score, name) for g, name in zip(groups, names, strict=True))
        tested = ((bound.label, bound.results[0].scores.get(soil)) for bound in bounds)
        levels = (Level(name, float(np.mean(s[score][:episodes]))) for name, s in tested if s)
        return [*filter(None, lines), *levels]

    panels = []
    for score, label in CURVES.items():
        row = {soil: marks(soil, score) for soil in soils}
        y = Axis(label, from_zero([m for own in row.values() for m in own], sector.DIG_LIMIT))
        panels += [Panel(soil, _DIGS, y, own) for soil, own in row.items()]
    return Chart(panels, len(soils))


def estimator_errors(groups: Sequence[Group]) -> Chart:
    """Figure 6(f), and beside it the two parameters that the test soils differ in."""
    shown = {"All nine": slice(None), _z_name(0): slice(0, 1), _z_name(2): slice(2, 3)}
    parameters = describe("Excavation-v0").parameters
    variances = [_evenly(len(p.levels)).var() if p.levels else 1 / 3 for p in parameters]

    def line(group: Group, columns: slice) -> Line:
        seeds = zip(group.curves, group.details("estimator_error"), strict=False)
        return over_seeds(
            group.label, [(c["steps"], np.array(e)[:, columns].mean(1)) for c, e in seeds]
        )

    marks: dict[str, list[Mark]] = {
        title: [
            *(line(group, columns) for group in groups if group.details("estimator_error")),
            Level("always z = 0", float(np.mean(variances[columns]))),
        ]
        for title, columns in shown.items()
    }
    y = Axis("Mean squared error of z", from_zero([m for own in marks.values() for m in own]))
    return Chart([Panel(title, _DIGS, y, own) for title, own in marks.items()], len(marks))


def q_maps(site_m: ArrayLike, values: Mapping[str, ArrayLike]) -> Chart:
    """Figure 7: each soil's values by swing and radius, drawn where they fall on the ground."""
    panels = [_ground("The state", site_m)]
    actions = actions_for(np.dstack([sector.SWING_RAD, sector.RADIUS_M, 0 * sector.X_M]))[..., :2]
    for soil, grid in values.items():
        q = interpn(list(map(_evenly, np.shape(grid))), np.asarray(grid), actions).round(3)
        best = np.where(sector.SECTOR, q, -np.inf).argmax()
        stops = np.linspace(q.min(), q.max() + 1e-6, len(_VIRIDIS)).tolist()
        peak = Dots("the greatest", [-sector.Y_M.flat[best]], [sector.X_M.flat[best]])
        shown = _map("Q", q, list(zip(stops, _VIRIDIS, strict=True)))
        panels.append(Panel(soil, _RIGHT, _FORWARD, [shown, peak]))
    return Chart(panels, len(panels))


def training_soils(runs: Sequence[Mapping[str, Any]]) -> Chart:
    """Figure 8: a dot for each training episode, and the mean of each tenth of training."""
    digs, z = (np.concatenate([run[name] for run in runs]) for name in ("digs", "z"))
    tenths = 10 * digs // (digs.max() + 1)
    means = np.array(
        [[digs[tenths == t].mean(), *z[tenths == t].mean(0)] for t in np.unique(tenths)]
    )
    x, y = Axis("Digs of training when it began"), Axis("z", (-1.1, 1.1))
    panels = []
    for number, column in enumerate(z.T):
        dots = Dots("an episode", digs, column, faint=True)
        panels.append(
            Panel(_z_name(number), x, y, [dots, Line("the mean", *means.T[[0, number + 1]])])
        )
    return Chart(panels, 3)


def _ground(title: str, image: ArrayLike) -> Panel:
    heights_m = np.squeeze(np.asarray(image))
    return Panel(title, _RIGHT, _FORWARD, [_map("Above the design (m)", heights_m, BLENDED)])


def _map(quantity: str, image: Any, colours: Sequence[tuple[float, str]]) -> Map:
    every = (slice(None, None, sector.COLUMNS // image.shape[1]),) * 2
    shown = np.where(sector.SECTOR[every], image, np.nan)
    return Map(quantity, -sector.Y_M[every][0], sector.X_M[every][:, 0], shown, colours)


def _evenly(count: int) -> Any:
    return np.linspace(-1, 1, count)


def _z_name(number: int) -> str:
    return f"z{number}: {describe('excavation').parameters[number].name}"
