"""Boundaries and keep-outs: areas on a site, from GeoJSON or DXF."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from earthdog.survey.features import singles
from earthdog.survey.formats.reading import opening
from earthdog.survey.lattice import Box, Lattice
from earthdog.survey.site import Site
from earthdog.survey.surface import Surface
from earthdog.survey.tin import Tin
from earthdog_api.errors import UserError

CLEARANCE_M = 1.0
"""A line or a point, such as a pipe or a pole, keeps out the ground within this distance."""
_SNAP_M = 0.001
"""Lines that were drawn to meet may miss by this much."""


@dataclass(frozen=True)
class Outline:
    area: BaseGeometry
    """One or more polygons, in the survey's coordinates."""
    warnings: tuple[str, ...] = ()

    def mask(self, lattice: Lattice, *, touching: bool = False) -> NDArray[np.bool_]:
        """The cells whose centres are inside, or else all that it touches."""
        import rasterio.features  # It is slow to load, and a volume does without it.

        transform = rasterio.Affine(*lattice.matrix[:2].ravel())
        cells = rasterio.features.geometry_mask(
            [self.area], lattice.shape, transform, all_touched=touching, invert=True
        )
        return np.asarray(cells)


def read_boundary(file: str | os.PathLike[str], site: Site) -> Outline:
    """Polygons, and what lines enclose. A closed line within another is a hole in it."""
    path, shapes, warnings = _read(file, site)
    loops = sorted(_loops(_of(shapes, 1), site), key=lambda loop: -loop.area)
    tree, enclosed = shapely.STRtree(loops), shapely.union_all([])
    for loop in loops:
        around = {loops[n].area for n in tree.query(loop) if loops[n].contains_properly(loop)}
        enclosed = enclosed.difference(loop) if len(around) % 2 else enclosed.union(loop)
    if (area := shapely.union_all([enclosed, *_of(shapes, 2)])).is_empty:
        raise UserError(f"{path} encloses no area: draw the boundary as a closed line or a polygon")
    return _on_site(path, area, site, warnings)


def read_keep_out(file: str | os.PathLike[str], site: Site) -> Outline:
    """Polygons, all that lines enclose, and the ground near any other line or point."""
    path, shapes, warnings = _read(file, site, whole=True)
    loops = _loops(_of(shapes, 1), site)
    rims = shapely.union_all([loop.boundary for loop in loops])
    rims = rims.buffer(2 * _SNAP_M / site.units.plan_m)
    loose = [*_of(shapes, 0), *(line.difference(rims) for line in _of(shapes, 1))]
    near = [shape.buffer(CLEARANCE_M / site.units.plan_m) for shape in loose]
    return _on_site(path, shapely.union_all([*_of(shapes, 2), *loops, *near]), site, warnings)


def obstacles_of(survey: Surface) -> list[Outline]:
    """The faces that pass over a building or water, as one keep-out, if there are any."""
    if survey.obstacles is None or not len(survey.obstacles) or not isinstance(survey.shape, Tin):
        return []
    faces = survey.shape.faces_near(Box.around(survey.obstacles))
    triangles = shapely.polygons(survey.shape.points[:, :2][faces])
    over = shapely.STRtree(np.array(shapely.points(survey.obstacles))).query(
        triangles, "intersects"
    )[0]
    warning = (
        f"the buildings and water that {survey.path} marks are kept out of: "
        "to dig there, class them as ground"
    )
    return [Outline(shapely.union_all(triangles[np.unique(over)]), (warning,))] if len(over) else []


def _read(
    file: str | os.PathLike[str], site: Site, whole: bool = False
) -> tuple[Path, list[BaseGeometry], list[str]]:
    """The file's single points, lines and polygons, in plan."""
    with opening(file) as (path, layers):
        match path.suffix.lower():
            case ".geojson" | ".json":
                from earthdog.survey.formats.geojson import read_shapes

                shapes, warnings = read_shapes(path, layers, site.survey)
            case ".dxf":
                from earthdog.survey.formats.dxf import read_linework

                tolerance = _SNAP_M / site.units.plan_m
                shapes, warnings = read_linework(path, layers, tolerance, whole), []
            case _:
                raise UserError(f"cannot read {path} as an outline: give GeoJSON or DXF")
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise UserError(f"{path} has a coordinate that is not a finite number: export it again")
    parts = list(singles(*shapely.make_valid(shapely.force_2d(shapes), method="structure")))
    if not parts:
        raise UserError(f"{path} has no polygon, line or point: export it again")
    return path, parts, warnings


def _of(shapes: list[BaseGeometry], dimensions: int) -> list[BaseGeometry]:
    return [shape for shape in shapes if shapely.get_dimensions(shape) == dimensions]


def _loops(lines: list[BaseGeometry], site: Site) -> list[BaseGeometry]:
    """The areas within closed lines, and within others that meet."""
    closed = [[line] for line in lines if line.is_closed]
    others = [line for line in lines if not line.is_closed]
    joined = shapely.union_all(others, grid_size=_SNAP_M / site.units.plan_m)
    linework = [*(shapely.union_all(line) for line in closed), shapely.set_precision(joined, 0)]
    faces = singles(*(shapely.polygonize([each]) for each in linework))
    return [shapely.Polygon(face.exterior) for face in faces if isinstance(face, shapely.Polygon)]


def _on_site(path: Path, area: BaseGeometry, site: Site, warnings: list[str]) -> Outline:
    box = site.survey.shape.box
    if not area.intersects(shapely.box(*box)):
        raise UserError(
            f"{path} lies off the survey, at {area.centroid.x:.1f},{area.centroid.y:.1f}: give it "
            f"in the survey's coordinates, with eastings from {box.left:.1f} to {box.right:.1f} "
            f"and northings from {box.bottom:.1f} to {box.top:.1f}"
        )
    return Outline(area, tuple(warnings))
