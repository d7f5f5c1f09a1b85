"""Joining points into a surface that covers the surveyed area and no more."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, QhullError

from earthdog.survey import triangles
from earthdog.survey.lattice import Floats
from earthdog.survey.tin import Tin
from earthdog_api.errors import UserError

MOUTH, DEPTH, RIM = 3, 0.75, 2
"""In points' spacings: a bay's least mouth and mean depth, and the longest side on its rim."""
HOLE = 4
"""In spacings, the narrowest hole in a grid of points."""


def triangulate(path: Path, points: Floats, holes: bool = True) -> tuple[Tin, float]:
    """Delaunay's triangles, less those at a blank height or across a gap; and the gaps' share."""
    # Sorted, so that the order of the rows cannot choose between a square's two diagonals.
    order = np.lexsort(points.T[::-1])
    try:
        # Qhull merges points that are close beside their distance from the origin.
        mesh = Delaunay(points[order, :2] - points[order[0], :2])
    except (QhullError, IndexError, ValueError):
        raise UserError(f"{path} has no three points that span an area: add more") from None
    areas = triangles.areas(mesh.points[mesh.simplices])
    faces, gaps = order[mesh.simplices], _gaps(mesh, areas, holes)
    faces = faces[np.isfinite(points[faces, 2]).all(axis=1) & ~gaps]
    if not len(faces):
        raise UserError(f"{path} has too few heights to make a surface: fill in its elevations")
    return Tin(points, faces), float(areas[gaps].sum() / areas.sum())


def _gaps(mesh: Delaunay, areas: Floats, holes: bool) -> NDArray[np.bool_]:
    """The faces in a bay of the outline, or in a hole of a grid.

    A surveyor takes few points on even ground, so long faces within the outline are meant.
    A grid that is exported as points leaves out only its cells with no data.
    """
    faces, beyond = mesh.simplices, mesh.neighbors
    # Side n of a face is opposite its corner n, as its neighbour n is.
    starts, ends = np.roll(faces, 1, axis=1), np.roll(faces, 2, axis=1)
    sides = np.linalg.norm(mesh.points[starts] - mesh.points[ends], axis=2)
    lengths = sides.max(axis=1)
    usual = np.median(lengths)
    # A point's spacing is the length of its shortest face, or of the usual one if that is longer.
    spacings = np.full(len(mesh.points), np.inf)
    np.minimum.at(spacings, faces.ravel(), lengths.clip(usual).repeat(3))
    widths = sides / np.maximum(spacings[starts], spacings[ends])

    joined = (widths > RIM) & (beyond >= 0)
    links = coo_array((joined[joined], (joined.nonzero()[0], beyond[joined])), (len(faces),) * 2)
    _, region = connected_components(links, directed=False)
    mouths = np.bincount(region, (sides * ((beyond < 0) & (widths > MOUTH))).sum(axis=1))
    gaps = (mouths > 0) & (np.bincount(region, areas) > DEPTH * usual * mouths)
    gridded = np.isclose(lengths, usual, rtol=0.02).mean() > 0.95
    if holes and gridded and spacings[faces].max() <= RIM * usual:
        gaps[region[lengths > HOLE * usual]] = True
    return np.asarray(gaps[region])
