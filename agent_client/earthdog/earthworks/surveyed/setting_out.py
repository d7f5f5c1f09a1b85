"""From a site to the job that the simulator is given, or else to the reason why there is none."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.planning.foreman import check_cut, check_entry, choose_entry
from earthdog.earthworks.planning.setback import caution_for, holding_up_keep_outs, refusal_at
from earthdog.earthworks.surveyed.config import Start
from earthdog.earthworks.surveyed.cropping import crop
from earthdog.earthworks.surveyed.plot import Plot
from earthdog.options.domains import DomainRange
from earthdog.survey.lattice import Box, Lattice
from earthdog.survey.outlines import Outline, obstacles_of, read_boundary, read_keep_out
from earthdog.survey.site import Site, check_datum
from earthdog.survey.volumes import Volume, volume_of
from earthdog_api.earthworks import sites
from earthdog_api.earthworks.frame import FAR, NEAR
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.earthworks.safety import allowed_drop, plane_under
from earthdog_api.errors import UserError
from earthdog_api.machines import machine_of
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_storage.run import PathLike

_NEARBY = range(-100, 101, 5)
"""How many cells from an unsafe place a safe one is looked for."""


class Layout(NamedTuple):
    plot: Plot
    volume: Volume
    """Of the whole site, within any boundary."""
    settings: EarthworksSettings
    entry: tuple[float, float, float]
    """The machine's first x and y in metres, and its heading in radians."""
    reach_mm: NDArray[np.int32]
    """How deep the machine may dig each cell of the cut."""
    aim_mm: NDArray[np.int32]
    """The design, less the keep-outs and the ground that holds them up."""


def set_out(
    site: Site,
    boundary: PathLike | Outline | None,
    keep_outs: Sequence[PathLike | Outline],
    start: Start | None,
    equipment: EarthworksSettings,
    soils: Sequence[DomainRange],
) -> Layout:
    rig, held = rig_of(machine_of(equipment)), bool(start and start.is_held)
    within = (
        boundary if isinstance(boundary, Outline | None) else read_boundary(str(boundary), site)
    )
    closed = [
        each if isinstance(each, Outline) else read_keep_out(each, site) for each in keep_outs
    ]
    closed += obstacles_of(site.survey)
    if start:
        _check_start(site, start, "the machine" if held else "the entry")
    volume = volume_of(site, within)
    if not held:
        check_cut(volume["cut_m3"], rig)
    if not (plot := crop(site, within, closed, rig, start)):
        raise _nothing_to_cut(site, volume, held)

    cells = holding_up_keep_outs(plot.cells, caution_for(soils, rig))
    entry = _entry(plot, cells, start, soils)
    settings = EarthworksSettings(site=sites.encode(sites.Site(cells, entry)), held=held)
    settings.MergeFrom(equipment)
    try:
        check_entry(settings, soils)
    except UserError as error:
        raise UserError(f"{error}{_safer_place(plot, entry, soils)}") from None
    reach_mm = cells["survey_mm"] - cells["design_mm"]
    reach_mm[cells["flags"] & sites.KEEP_OUT > 0] = 0
    if not reach_mm.any():
        raise UserError(
            "the keep-outs and their batters cover all of the cut: check their outlines"
        )
    aim_mm = cells["survey_mm"] - reach_mm
    if held:
        reach_mm = _from_one_stand(plot, entry, reach_mm)
        if reach_mm.max() < TOLERANCE_MM:
            raise _nothing_to_cut(site, volume, held)
        check_datum(plot.depth_mm[reach_mm > 0] / 1000, site.about_units)
    return Layout(plot, volume, settings, entry, reach_mm, aim_mm)


def _check_start(site: Site, start: Start, what: str) -> None:
    box, at = site.survey.shape.box, f"{start.easting:.10g},{start.northing:.10g}"
    if not box.holds(start.easting, start.northing):
        raise UserError(
            f"{what} at {at} is off the survey: give an easting from {box.left:.1f} to "
            f"{box.right:.1f}, then a northing from {box.bottom:.1f} to {box.top:.1f}"
        )
    if np.isnan(site.survey.shape.on(Lattice.covering(Box(*start[:2], *start[:2]), 0.001))).all():
        raise site.refusal(f"the survey has no data under {what} at {at}: move it")


def _nothing_to_cut(site: Site, volume: Volume, held: bool) -> UserError:
    if held and volume["cut_m3"] >= 0.05:
        return site.refusal(
            f"nothing to cut in the machine's reach, of the survey's {volume['cut_m3']:,.1f} m3: "
            "move or turn it (the heading is in degrees clockwise from grid north)"
        )
    by = f" by {TOLERANCE_MM // 10} cm" if volume["cut_m3"] else ""
    return site.refusal(
        f"nothing to cut, as the ground is nowhere above the design{by}: "
        f"check the design's heights and the units ({site.about_units})"
    )


def _entry(
    plot: Plot, cells: sites.Cells, start: Start | None, soils: Sequence[DomainRange]
) -> tuple[float, float, float]:
    if not start:
        return choose_entry(cells, plot.rig, soils)
    x_m, y_m = plot.to_plot(start.easting, start.northing)
    if start.heading_deg is not None:
        return x_m, y_m, plot.heading_rad(start.heading_deg)
    to_y_m, to_x_m = np.argwhere(plot.depth_mm > 0).mean(axis=0) * plot.rig.cell_m - (y_m, x_m)
    return x_m, y_m, math.atan2(to_y_m, to_x_m)


def _safer_place(
    plot: Plot, entry: tuple[float, float, float], soils: Sequence[DomainRange]
) -> str:
    """Words to follow the refusal of an unsafe place, if there is a safe one near it."""
    caution, (x, y) = caution_for(soils, plot.rig), np.divide(entry[:2], plot.rig.cell_m)
    for away in sorted(itertools.product(_NEARBY, repeat=2), key=np.linalg.norm):
        if not refusal_at(plot.cells, x + away[0], y + away[1], plot.rig, caution):
            easting, northing = plot.to_site(np.add((x, y), away) * plot.rig.cell_m)
            return f", such as {easting:.2f},{northing:.2f}" if any(away) else ""
    return ""


def _from_one_stand(
    plot: Plot, stand: tuple[float, float, float], depth_mm: NDArray[np.int32]
) -> NDArray[np.int32]:
    """The half ring ahead, as deep as the teeth go without cutting under the machine's stand."""
    (x_m, y_m, heading_rad), rig = stand, plot.rig
    window, x, y = plot.near(x_m, y_m, FAR)
    away, ahead = np.hypot(x, y), x * math.cos(heading_rad) + y * math.sin(heading_rad)
    radii = away.round().astype(np.intp).clip(NEAR, FAR)
    safe_mm = -1000 * rig.cell_m * np.array([allowed_drop(radius) for radius in range(FAR + 1)])
    lowest_mm, highest_mm = np.maximum(rig.reach_mm[:, 0], safe_mm), rig.reach_mm[:, 1]
    tracks_mm = plane_under(plot.cells, x_m, y_m, rig.scale).height_mm
    ground_mm = plot.cells["survey_mm"][window] - tracks_mm
    # A face can be dug only from its top.
    inside = (ground_mm <= highest_mm[radii]) & (away >= NEAR) & (away <= FAR)
    inside &= ahead > 0.01 - rig.width / 2
    reach_mm = np.zeros_like(depth_mm)
    reach_mm[window] = inside * np.clip(ground_mm - lowest_mm[radii], 0, depth_mm[window])
    return reach_mm
