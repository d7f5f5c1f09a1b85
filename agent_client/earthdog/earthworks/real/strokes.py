"""A dig as it was really made, in the simulator's terms: a height for each station of a drag."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.survey.lattice import Floats
from earthdog_api.earthworks.actions import STATIONS, Dig
from earthdog_api.earthworks.frame import Pose, wrapped
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.sites import UNSURVEYED, Cells
from earthdog_api.earthworks.swath import Swath, new_swath, trace

_IN_AIR, _ASIDE = 1.5, 5
"""In cells: teeth this far above the ground, or off the line of the dig, are not digging."""


class Stroke(NamedTuple):
    swing_rad: float
    radius_m: float
    """Where its first station begins."""
    edges_m: Floats
    """The height of the cutting edge at each station."""
    forces_kn: Floats
    """NaN where there was no reading."""


class Strip(NamedTuple):
    """The cells under a drag, with a row for each station. Not every place in a row is used."""

    swath: Swath
    used: NDArray[np.bool_]
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]

    def of(self, image: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(image[self.rows, self.columns])

    def means(self, values: NDArray[Any]) -> Floats:
        """Across the bucket, for each station."""
        return np.asarray((values * self.used).sum(axis=1) / self.used.sum(axis=1).clip(1))

    def lower(self, image: NDArray[np.int32], heights_mm: NDArray[Any]) -> None:
        lowest = np.minimum(self.of(image), heights_mm).round()
        image[self.rows[self.used], self.columns[self.used]] = lowest[self.used]


def strip_of(
    cells: Cells, rig: Rig, pose: Pose, swing_rad: float, radius_m: float, stations: int
) -> Strip:
    """It has fewer stations if the drag comes nearer to the machine than any dig may."""
    swath = new_swath(rig)
    count = trace(swath, cells, rig, pose, swing_rad, radius_m, stations * rig.cell_m)
    swath = Swath(swath.stations[:count], swath.covered[:count])
    used = np.arange(swath.covered.shape[1]) < swath.stations["cells"][:, None]
    return Strip(swath, used, swath.covered["row"], swath.covered["column"])


def stroke_of(path_m: Floats, forces_kn: Floats, cells: Cells, rig: Rig, pose: Pose) -> Stroke:
    """The part of a path in which the teeth were in the ground and coming towards the machine."""
    away_m = (path_m[:, 0] - pose.x_m) + 1j * (path_m[:, 1] - pose.y_m)
    sunk_m = np.array([_highest_m(cells, rig, *place) for place in path_m[:, :2]]) - path_m[:, 2]
    deepest = int(np.nan_to_num(sunk_m, nan=-np.inf).argmax())
    turned_m = away_m * np.exp(-1j * np.angle(away_m[deepest]))
    digging = (abs(turned_m.imag) < _ASIDE * rig.cell_m) & (turned_m.real > 0)
    digging &= ~(sunk_m < min(-_IN_AIR * rig.cell_m, sunk_m[deepest]))
    digging[deepest] = True
    radii_m, heights_m, forces_kn = abs(away_m[digging]), path_m[digging, 2], forces_kn[digging]
    first = int(np.argmax(radii_m >= radii_m.max() - 1e-3))
    last = len(radii_m) - int(np.argmax(radii_m[::-1] <= radii_m[first:].min() + 1e-3))
    drawn = (radii_m[first] - np.minimum.accumulate(radii_m[first:last])) / rig.cell_m
    # Where the teeth go straight down or up, the lowest of their points is what they cut.
    order = np.lexsort((heights_m[first:last], drawn.round()))
    kept = order[np.unique(drawn.round()[order], return_index=True)[1]]
    stations, at = np.arange(min(round(drawn[-1]) + 1, STATIONS)), drawn[kept].round(2)
    return Stroke(
        wrapped(float(np.angle(away_m[digging].sum())) - pose.heading_rad),
        float(radii_m[first]) + rig.cell_m / 2,
        np.interp(stations, at, heights_m[first + kept]),
        np.interp(stations, at, forces_kn[first + kept]),
    )


def nearest_dig(
    stroke: Stroke, strip: Strip, cells: Cells, rig: Rig, dump: tuple[float, float]
) -> Dig:
    """The one that takes as much soil along the same line, and stops as near to the design."""
    count, tops_mm = len(strip.used), strip.of(cells["top_mm"])
    edges_mm, floors_mm = 1000 * stroke.edges_m[:count], strip.swath.stations["floor_mm"]
    above_mm = (edges_mm - floors_mm)[strip.used[:, 0]]
    graded_mm = above_mm[above_mm <= TOLERANCE_MM + 1]
    offset_mm = max(float(np.median(graded_mm)), -TOLERANCE_MM) if len(graded_mm) else 0.0
    taken_mm, there_mm = (
        strip.means((tops_mm - lowest_mm[:, None]).clip(0))
        for lowest_mm in (edges_mm, np.minimum(edges_mm, floors_mm + offset_mm))
    )
    depth_m = depth_taking(there_mm, taken_mm.sum()) / 1000
    length_m = count * rig.cell_m
    return Dig(stroke.swing_rad, stroke.radius_m, depth_m, length_m, offset_mm / 1000, *dump)


def depth_taking(thicknesses: Floats, total: float) -> float:
    """How deep to cut into each of some layers, or through it, so as to take a total from all."""
    depths = np.sort(np.append(0, thicknesses))
    totals = depths.cumsum() + depths * np.arange(len(depths))[::-1]
    return float(np.interp(total, totals, depths))


def polar(pose: Pose, x_m: float, y_m: float) -> tuple[float, float]:
    """A place's swing and radius."""
    bearing_rad = math.atan2(y_m - pose.y_m, x_m - pose.x_m)
    return wrapped(bearing_rad - pose.heading_rad), math.hypot(x_m - pose.x_m, y_m - pose.y_m)


def _highest_m(cells: Cells, rig: Rig, x_m: float, y_m: float) -> float:
    """Of the ground that a bucket there could touch, or NaN if none was surveyed."""
    row, column, half = int(y_m / rig.cell_m), int(x_m / rig.cell_m), math.ceil(rig.width / 2)
    rows, columns = (slice(max(n - half, 0), max(n + half + 1, 0)) for n in (row, column))
    tops_mm = cells["top_mm"][rows, columns][cells["flags"][rows, columns] & UNSURVEYED == 0]
    return float(tops_mm.max()) / 1000 if len(tops_mm) else math.nan
