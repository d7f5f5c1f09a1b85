"""What a report shows of real machines' runs, which have no method and no test to compare."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earthdog.earthworks.scores import score
from earthdog.earthworks.soil.soils import soil_of
from earthdog.earthworks.soil.strength import BITE_M
from earthdog.results.charts import Axis, Chart, Dots, Line, Panel
from earthdog.results.exhibits import Exhibit, Plot, Table
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import open_log


class Shown(NamedTuple):
    opening: Plot
    exhibits: list[Exhibit]
    rows: list[dict[str, Any]]
    """Figures, for each run."""
    missing: list[str]


def machine_exhibits(runs: Sequence[Path]) -> Shown:
    is_clear = len({run.resolve().name for run in runs}) == len(runs)
    logs = {run.resolve().name if is_clear else str(run): open_log(run) for run in runs}
    episodes = {name: log.episode(0) for name, log in logs.items()}
    level = [name for name, log in logs.items() if log.config["ground"] == "assumed"]
    missing = [
        f"{name} has no survey or scan, so its volumes are for level ground" for name in level
    ]
    missing += [
        f"{name} is damaged, so it may lack digs" for name, log in logs.items() if log.damage
    ]
    rows: list[dict[str, Any]] = [{"run": name, **_figures(e)} for name, e in episodes.items()]
    digs, dug_m3, hours = (sum(row[key] for row in rows) for key in ("digs", "dug_m3", "hours"))
    rate = f", which is {dug_m3 / hours:.0f} m³ an hour" if hours else ""
    lines = [Line(name, *_progress(episode)) for name, episode in episodes.items()]
    opening = Plot(
        "verdict",
        f"{digs:,} digs moved {dug_m3:,.1f} m³ in {hours:.2f} hours of work{rate}.",
        "Volumes are bank m³, as the teeth swept them. Waiting and breaks are left out.",
        Chart([Panel("Soil dug", Axis("minutes of work"), Axis("m³"), lines)], 1),
    )
    shown = [{key.replace("_", " "): _cell(value) for key, value in row.items()} for row in rows]
    caption = "On grade is the share of the cut's area within 5 cm of the design, on the last map."
    soils = _soils({name: each for name, each in episodes.items() if name not in level})
    return Shown(
        opening, [Table("Production", caption, shown, is_main=True), *soils], rows, missing
    )


def _figures(episode: Episode) -> dict[str, float]:
    scores, states = score(episode), episode.states
    waiting_hours = float(states["waiting_s"].sum(dtype=np.float64)) / 3600
    return {
        "digs": int(scores["digs"]),
        "hours": scores["hours"] - waiting_hours,
        "waiting_hours": waiting_hours,
        "dug_m3": scores["removed_m3"] + scores["overcut_m3"],
        "overcut_m3": scores["overcut_m3"],
        "left_m3": float(states["remaining_m3"][-1]),
        "on_grade": scores["on_grade"],
    }


def _cell(value: object) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else str(value)


def _progress(episode: Episode) -> tuple[Any, Any]:
    states = episode.states
    minutes = (states["seconds"] - states["waiting_s"]).cumsum(dtype=np.float64) / 60
    return minutes, (states["removed_m3"] + states["overcut_m3"]).cumsum(dtype=np.float64)


def _soils(episodes: dict[str, Episode]) -> list[Exhibit]:
    marks, rows = [], []
    for name, episode in episodes.items():
        if bands := found["by_depth"] if (found := soil_of(episode)) else []:
            heights_m = [-(band["from_m"] + band["to_m"]) / 2 for band in bands]
            spans = [band["low"] for band in bands], [band["high"] for band in bands]
            marks.append(Dots(name, [band["kpa"] for band in bands], heights_m, spans))
        for band in bands:
            about = {"run": name, "depth (m)": "{from_m:.2f} to {to_m:.2f}".format_map(band)}
            rows.append(about | {"kPa": "{kpa:.0f} ({low:.0f} to {high:.0f})".format_map(band)})
    caption = f"The draft for each m² of cut at a bite of {BITE_M} m, with its 90 % interval."
    panel = Panel("Strength", Axis("kPa"), Axis("m from the survey"), marks)
    plot = Plot("strength", "The soil's strength by depth", caption, Chart([panel], 1))
    return [plot, Table("The same in figures", caption, rows)] if rows else []
