"""What a recorded run keeps of its site, and reading that back."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from earthdog.earthworks.planning.surroundings import look_around
from earthdog.earthworks.site_map import SiteMap
from earthdog_api import fields, tables
from earthdog_api.arrays import decode_arrays
from earthdog_api.earthworks.actions import dig_of
from earthdog_api.errors import UserError
from earthdog_api.observations import Observer, select
from earthdog_api.tasks import TASKS
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import open_log
from earthdog_storage.run import RECORDED, PathLike

if TYPE_CHECKING:
    from earthdog.earthworks.surveyed.plot import Plot

TASK = TASKS["Earthworks-v0"]
Ground = Literal["survey", "scans", "assumed"]
"""Where its first map came from. With neither a survey nor a scan, that is taken to be level."""


def describe_plot(plot: "Plot") -> dict[str, Any]:
    """All that the log's own cells lack, so that a plan needs none of the site's files."""
    survey = plot.site.survey
    return {
        "cell_to_site": plot.lattice.matrix[:2],
        "units_m": plot.site.units,
        "crs": survey.crs.to_wkt() if survey.crs else None,
        "height_datum": survey.height_datum,
        "boundary": plot.boundary and plot.boundary.area.wkt,
        "keep_outs": [outline.area.wkt for outline in plot.keep_outs],
    }


def open_recording(run: PathLike) -> tuple[Episode, Mapping[str, Any]]:
    """Its one episode, and its config."""
    log = open_log(run)
    if log.config["command"] != RECORDED:
        raise UserError(
            f"{run} is not from a real machine: give the --out of `earthdog log import`"
        )
    check_ground(log.config, run)
    return log.episode(0), log.config


def check_ground(config: Mapping[str, Any], run: PathLike) -> None:
    if config.get("ground") == "assumed":
        raise UserError(
            f"{run} began with no survey and no scan, so how much its digs cut is unknown: "
            "record or import it with a survey"
        )


def columns_of(episode: Episode) -> tables.Table:
    """All of an episode's states but its images, with their arrays decoded."""
    return {
        field.name: decode_arrays(field, column) if fields.is_array(field) else column
        for field in fields.of(episode.task.states_type)
        if not fields.is_image(field)
        for column in [episode.states[field.name]]
    }


def maps_of(episode: Episode) -> Iterator[SiteMap]:
    """The machine's map at each of an Earthworks episode's states. It is one object, updated."""
    observer, slot, site = Observer(episode.task, 1), np.zeros(1, np.intp), None
    observed = {field.name: episode.states[field.name] for field in episode.task.observed}
    for step in range(episode.steps + 1):
        observer.see(slot, tables.take(observed, slice(step, step + 1)))
        seen = select(observer.observations(slot), 0)
        site = site or SiteMap(EarthworksSettings.FromString(episode.settings), seen)
        has_dug = episode.states["stations"][step] > 0
        site.see(seen, dig_of(episode.actions[step - 1], site.rig.scale) if has_dug else None)
        look_around(site, seen)
        yield site
