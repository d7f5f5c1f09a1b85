"""Laying the simulator's cells over a real machine's site, and bringing its scans onto them."""

import dataclasses
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from earthdog.digging.guidance.pose import Pose, points_of
from earthdog.earthworks.surveyed.config import Start
from earthdog.survey.cloud import Cloud
from earthdog.survey.design import DesignLike, Level
from earthdog.survey.formats.reading import read_scan, read_surface, require_site_extra
from earthdog.survey.lattice import Box, Floats, Lattice
from earthdog.survey.site import Site, open_site
from earthdog.survey.surface import Grid, Shape, Surface
from earthdog.survey.units import alike, name_of
from earthdog.survey.volumes import volume_of
from earthdog_api.earthworks.frame import CELL_M
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.earthworks.safety import RADIUS
from earthdog_api.earthworks.sites import check_size
from earthdog_api.errors import UserError
from earthdog_storage.run import PathLike

if TYPE_CHECKING:
    from earthdog.earthworks.surveyed.plot import Plot

Scan = ArrayLike | Surface | PathLike
"""Rows of easting, northing and height, or a file in any format of survey."""

# In cells.
AROUND = 500
"""How far from the machine a site with nothing to cut reaches."""
SCANNED = 200
"""How far from the machine a survey that is made from its scans reaches."""
_GAP = 15
"""Such a survey spans the gaps that are under twice this wide."""


def plot_for(
    survey: Surface | PathLike,
    design: DesignLike | None,
    pose: Pose,
    boundary: PathLike | None,
    keep_outs: Sequence[PathLike],
    columns: str | None,
) -> "Plot":
    """Files that state no units are in the pose's. With no design, nothing is to be cut."""
    require_site_extra()
    from earthdog.earthworks.surveyed.cropping import crop, crop_around
    from earthdog.survey.outlines import obstacles_of, read_boundary, read_keep_out

    ground = survey if isinstance(survey, Surface) else read_surface(survey, columns)
    start, rig, units = Start(pose.easting, pose.northing), rig_of(pose.figures), pose.site_units
    ground = dataclasses.replace(ground, height_m=ground.height_m or units.height_m)
    site = open_site(ground, 0 if design is None else design, start[:2], name_of(units[0]), columns)
    if not all(map(alike, site.units, units)):
        raise UserError(f"the survey is in {site.units} and the pose in {units}: give both in one")
    box = ground.shape.box
    if not box.holds(pose.easting, pose.northing):
        raise UserError(
            f"the machine at {pose.easting:.10g},{pose.northing:.10g} is off the survey, whose "
            f"middle is at {box.middle[0]:.0f},{box.middle[1]:.0f}: check its coordinates"
        )
    within = None if boundary is None else read_boundary(str(boundary), site)
    closed = [read_keep_out(file, site) for file in keep_outs] + obstacles_of(site.survey)
    if design is None:
        site = dataclasses.replace(site, design=Level(math.nan))
    else:
        site = dataclasses.replace(site, warnings=tuple(volume_of(site, within)["warnings"]))
    plot = crop(site, within, closed, rig, start) or crop_around(site, closed, rig, start, AROUND)
    return dataclasses.replace(plot, boundary=within)


def surface_of(scan: Scan, columns: str | None) -> Surface:
    if isinstance(scan, Surface):
        return scan
    if isinstance(scan, str | os.PathLike):
        return read_scan(scan, columns)
    return Surface(name := Path("the scan"), Cloud.of(points_of(scan, "the scan"), name))


def on_site(scan: Surface, site: Site) -> Shape:
    """In the survey's coordinates and units, which are its own unless it states others."""
    require_site_extra()
    plan_m, height_m = site.units
    survey = dataclasses.replace(
        site.survey, plan_m=plan_m, height_m=height_m, units_in_doubt=False
    )
    return open_site(survey, scan).design


def survey_from(scans: Iterable[Surface], poses: Sequence[Pose]) -> Surface:
    """The ground around some stands as it was first scanned. With no scan, it is level."""
    cell = CELL_M * poses[0].scale / poses[0].site_units.plan_m
    places = np.array([pose.origin for pose in poses])
    box = Box(*np.add(Box.around(places), SCANNED * cell * np.repeat([-1, 1], 2)))
    lattice = Lattice.covering(box, cell)
    check_size(*lattice.shape)
    heights = np.full(lattice.shape, np.nan)
    plan_m, height_m = units = poses[0].site_units
    made = Surface(Path("the scans"), Grid(lattice, heights.__getitem__), None, plan_m, height_m)
    for scan in scans:
        made = dataclasses.replace(
            made, crs=made.crs or scan.crs, height_datum=made.height_datum or scan.height_datum
        )
        shape = on_site(scan, Site(made, Level(0), units, "", ()))
        if heights[window := lattice.window(shape.box)].size:
            np.copyto(
                heights[window], shape.on(lattice.part(window)), where=np.isnan(heights[window])
            )
    _fill_gaps(heights, lattice, places)
    return made


def _fill_gaps(heights: Floats, lattice: Lattice, stands: Floats) -> None:
    """A scanner cannot see the ground under its own tracks, but the pose gives its height."""
    if np.isnan(heights).all():
        heights[:] = stands[0, 2]
    y, x = np.ogrid[-RADIUS - 2 : RADIUS + 3, -RADIUS - 2 : RADIUS + 3]
    for (column, row), height in zip(lattice.locate(stands[:, :2]), stands[:, 2], strict=True):
        disc = int(row) + y, int(column) + x
        unseen = np.isnan(heights[disc]) & (np.hypot(x, y) <= RADIUS + 2)
        heights[disc] = np.where(unseen, height, heights[disc])
    away, nearest = ndimage.distance_transform_edt(np.isnan(heights), return_indices=True)
    spanned = ndimage.distance_transform_edt(away <= _GAP) > _GAP
    np.copyto(heights, heights[tuple(nearest)], where=ndimage.binary_fill_holes(spanned))
