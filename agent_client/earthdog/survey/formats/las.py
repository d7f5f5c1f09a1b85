"""LAS and LAZ point clouds, read in chunks and thinned as they come."""

import contextlib
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from earthdog.survey.coordinates import System, system_of
from earthdog.survey.formats.meshing import Mesher, by_place
from earthdog.survey.formats.prj import system_beside
from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Surface
from earthdog.survey.units import METRES
from earthdog_api.errors import UserError

MAX_POINTS = 200_000_000
KEPT_POINTS = 500_000
CHUNK = 1_000_000
# ASPRS classes: ground, its model key points and road surface; never classified and unclassified.
_GROUND, _UNCLASSIFIED = (2, 8, 11), (0, 1)
_BUILDING_OR_WATER = 6, 9
# GeoTIFF's keys, in which LAS before 1.4 states its system, and EPSG's codes for units.
_MODEL, _PLAN_UNIT, _HEIGHT_SYSTEM, _HEIGHT_UNIT = 1024, 3076, 4096, 4099
_PROJECTED = 1
_UNITS_M = {9001: METRES["m"], 9002: METRES["ft"], 9003: METRES["us-ft"]}


@dataclass
class _Thinned:
    """Points as they are, or once there are too many, their mean in each square."""

    sums: Floats = field(default_factory=lambda: np.empty((4, 0)))
    """Rows of easting, northing, height and count."""
    side: float = 0

    @property
    def points(self) -> Floats:
        return np.ascontiguousarray((self.sums[:3] / self.sums[3]).T)

    def add(self, points: Floats) -> None:
        self.sums = np.hstack([self.sums, np.vstack([points, np.ones(points.shape[1])])])
        if self.side:
            self._merge()
        while self.sums.shape[1] > KEPT_POINTS:
            # Each square is four of the last, so the means stay those of all their points.
            self.side = 2 * self.side or self._first_side()
            self._merge()

    def _first_side(self) -> float:
        """Well under what is needed, even for a corridor or with stray points far away."""
        low, high = np.percentile(self.sums[:2, ::10], [5, 95], axis=1)
        return float(2 ** math.floor(math.log2(max(*(high - low), 1e-3) / KEPT_POINTS**0.5 / 16)))

    def _merge(self) -> None:
        column, row = np.floor(self.sums[:2] / (self.sums[3] * self.side)).astype(np.int64)
        _, square = np.unique((column << 32) + row, return_inverse=True)
        self.sums = np.array([np.bincount(square, values) for values in self.sums])


def read_las(path: Path, mesh: Mesher) -> Surface:
    """The ground points if any are classified, and otherwise the unclassified ones."""
    try:
        with laspy.open(path) as file:
            if file.header.point_count > MAX_POINTS:
                raise UserError(
                    f"{path} is over the limit of {MAX_POINTS:,} points: crop it, or give a GeoTIFF"
                )
            system = _system(path, file.header)
            cloud, classified, obstacles = _read_points(path, file)
    except (laspy.LaspyException, lazrs.LazrsError, ValueError):
        raise _damaged(path) from None
    if not cloud.sums.size:
        raise UserError(f"{path} has no ground points and no unclassified ones: classify it again")
    warnings = []
    if not classified:
        warnings.append(
            f"{path} has no points classed as ground, so plants and roofs count as soil"
        )
    if cloud.side:
        warnings.append(
            f"{path} is thinned to a point in each square of {cloud.side:.3g} of its units: "
            "for finer detail, crop it or give a GeoTIFF"
        )
    points = cloud.points
    surface = mesh(path, points, by_place(points), system, warnings, is_cloud=True)
    return replace(surface, obstacles=obstacles.points[:, :2])


def _read_points(path: Path, file: Any) -> tuple[_Thinned, bool, _Thinned]:
    ground, others, obstacles, count = _Thinned(), _Thinned(), _Thinned(), 0
    for chunk in file.chunk_iterator(CHUNK):
        count += len(chunk)
        classes, usable = np.asarray(chunk.classification), np.asarray(chunk.withheld) == 0
        points = np.array([chunk.x, chunk.y, chunk.z])
        ground.add(points[:, usable & np.isin(classes, _GROUND)])
        obstacles.add(points[:, usable & np.isin(classes, _BUILDING_OR_WATER)])
        if not ground.sums.size:
            others.add(points[:, usable & np.isin(classes, _UNCLASSIFIED)])
    if count < file.header.point_count:
        raise _damaged(path)
    return (ground, True, obstacles) if ground.sums.size else (others, False, obstacles)


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short or is not LAS: copy or export it again")


def _system(path: Path, header: Any) -> System:
    records = header.vlrs.get("GeoKeyDirectoryVlr")
    keys = {key.id: key.value_offset for record in records for key in record.geo_keys}
    try:
        crs = header.parse_crs()
    except CRSError:
        raise UserError(
            f"{path} states no coordinate system that can be read: export it again"
        ) from None
    # For a projection with no EPSG code, laspy gives the system in degrees that it is based on.
    if crs and crs.is_geographic and keys.get(_MODEL) == _PROJECTED:
        crs = None
    system = system_of(crs, path) if crs else system_beside(path)
    with contextlib.suppress(KeyError, CRSError):
        if (vertical := CRS.from_epsg(keys[_HEIGHT_SYSTEM])).is_vertical:
            heights = system_of(vertical, path)
            system = system._replace(height_m=heights.height_m, height_datum=heights.height_datum)
    return system.declaring(*(_UNITS_M.get(keys.get(key, 0)) for key in (_PLAN_UNIT, _HEIGHT_UNIT)))
