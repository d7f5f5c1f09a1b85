"""What a recorded run keeps of its site, and reading that back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from earthdog_api.errors import UserError
from earthdog_api.tasks import TASKS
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
