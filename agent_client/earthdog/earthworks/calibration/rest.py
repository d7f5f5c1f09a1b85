"""The job that a recorded run leaves, for `plan`: a survey, a design, a soil and a pace."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from earthdog.connection import Connection
from earthdog.earthworks.calibration.burial import below_tops
from earthdog.earthworks.calibration.comparison import compare
from earthdog.earthworks.logged import maps_of
from earthdog.earthworks.real.plots import surface_of
from earthdog.earthworks.real.recordings import open_recording
from earthdog.earthworks.real.sightings import sight
from earthdog.earthworks.site_map import SiteMap
from earthdog.earthworks.soil.soils import measured_soil, required_soil, soil_of
from earthdog.earthworks.surveyed.plot import Plot
from earthdog.options.domains import DomainLike, DomainsLike, as_mapping, resolve_domains
from earthdog.survey.design import Level
from earthdog.survey.lattice import Floats, Lattice
from earthdog.survey.outlines import Outline
from earthdog.survey.site import Site
from earthdog.survey.surface import Grid, Surface
from earthdog.survey.units import Units
from earthdog_api.errors import UserError
from earthdog_api.v1.earthworks_pb2 import SPOIL_HEAP, EarthworksSettings
from earthdog_storage.run import PathLike

LEAST_TIMED = 5
"""Fewer digs do not show a machine's pace."""


class Rest(NamedTuple):
    survey: Surface
    design: Surface | None
    """None if the run had none."""
    boundary: Outline | None
    """The design is cut to it already."""
    keep_outs: list[Outline]
    soils: list[DomainLike]
    options: dict[str, Any]
    """Those of `PlanConfig`."""
    warnings: list[str]


def rest_of(
    run: PathLike,
    scan: PathLike | None,
    named: DomainsLike | None,
    given: Mapping[str, Any],
    server: str | Connection | None,
) -> Rest:
    """`scan` is laid over the run's last map. The options that are `given` override its own."""
    episode, config = open_recording(run)
    *_, site = maps_of(episode)
    plot, warnings = _plot_of(site, config, Path(run)), []
    if scan is not None:
        sight(surface_of(scan, given.get("columns")), plot, site.cells).draw(site.cells)

    fix = "name the ground with --soil"
    found = soil_of(episode) if named else required_soil(episode, None, fix)
    measured = [measured_soil(found)] if found else []
    soils = resolve_domains(episode.task, named) if named else measured
    options = _equipment(site.settings, given) | dict(given)
    if "pace" not in given and "machine" not in given:
        # In any other soil than the one that was dug, the pace would make up for the soil too.
        has_digs = episode.states["stations"].any()
        timed = has_digs and compare(episode, [*measured, *soils][0], server)["seconds"]
        if timed and timed["digs"] >= LEAST_TIMED:
            options["pace"] = round(timed["ratio"] or 1, 3)
        else:
            warnings.append(f"{run} has too few timed digs to show the machine's pace")
    cells = site.cells
    is_cut = cells["design_mm"] < cells["survey_mm"]
    design = np.where(is_cut, plot.heights(cells["design_mm"]), np.nan)
    return Rest(
        _surface(plot.heights(cells["top_mm"]), plot.lattice, config, Path(run)),
        _surface(design, plot.lattice, config, Path(run)) if is_cut.any() else None,
        plot.boundary,
        list(plot.keep_outs),
        [as_mapping(below_tops(soil, cells)) for soil in soils],
        options,
        warnings,
    )


def _surface(heights: Floats, lattice: Lattice, config: Mapping[str, Any], run: Path) -> Surface:
    crs, (plan_m, height_m) = config["crs"] and CRS.from_wkt(config["crs"]), config["units_m"]
    grid = Grid(lattice, heights.__getitem__)
    return Surface(run, grid, crs, plan_m, height_m, config["height_datum"])


def _plot_of(site: SiteMap, config: Mapping[str, Any], run: Path) -> Plot:
    lattice = Lattice(np.vstack([config["cell_to_site"], (0, 0, 1)]), *site.cells.shape)
    units = Units(*config["units_m"])
    survey = _surface(site.cells["survey_mm"] / 1000 / units.height_m, lattice, config, run)
    keep_outs = tuple(Outline(shapely.from_wkt(text)) for text in config["keep_outs"])
    whole = Site(survey, Level(math.nan), units, "", ())
    boundary = config["boundary"] and Outline(shapely.from_wkt(config["boundary"]))
    return Plot(whole, boundary, keep_outs, site.rig, lattice, site.cells, 0)


def _equipment(settings: EarthworksSettings, given: Mapping[str, Any]) -> dict[str, Any]:
    if "units" in given:
        raise UserError("a recorded run has its own units: leave out --units")
    options: dict[str, Any] = {"spoil": "heap" if settings.spoil == SPOIL_HEAP else "trucks"}
    if settings.truck_m3 and given.get("spoil", options["spoil"]) == "trucks":
        options["truck_m3"] = settings.truck_m3
    if settings.HasField("machine"):
        machine = settings.machine
        options["machine"] = {f.name: getattr(machine, f.name) for f in machine.DESCRIPTOR.fields}
    return options
