"""A checked surface from a file's points, with its own faces or with none."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthdog.survey.cloud import Cloud
from earthdog.survey.coordinates import System
from earthdog.survey.formats.nulls import check_points, without_markers
from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Heights, Surface
from earthdog.survey.tin import Tin
from earthdog.survey.triangles import overlap_share, with_area
from earthdog_api.errors import UserError

MAX_POINTS = 1_000_000
MAX_OVERLAP = 0.01
_SAME_HEIGHT = 0.2
"""In the file's units. A point that is shot twice differs by less."""
_STRAY = 5
"""A point is far if it is this many times further from the middle than most are."""

Namer = Callable[[int], str]
"""Says where a point is in its file."""
Mesher = Callable[..., Surface]
"""`from_points` or `as_cloud`."""


def from_faces(
    path: Path,
    points: Floats,
    faces: NDArray[np.integer],
    name: Namer,
    system: System,
    if_overlapping: str = "export one surface, with one height at each place",
) -> Surface:
    _check_finite(path, points)
    heights = without_markers(points[:, 2])
    faces = faces[np.isfinite(heights[faces]).all(axis=1)]
    if not len(triangles := with_area(points[faces])):
        raise UserError(f"{path} has too few heights to make a surface: export it again")
    check_points(path, heights, faces, name)
    if (share := overlap_share(triangles)) > MAX_OVERLAP:
        raise UserError(f"{path} has faces that lie over one another: {if_overlapping}")
    twice = f"{share:.1%} of the area of {path} has two faces, and counts twice in volumes"
    return Surface(path, Tin(points, faces), *system, warnings=(twice,) if share > 1e-3 else ())


def from_points(
    path: Path,
    points: Floats,
    name: Namer,
    system: System,
    warnings: Sequence[str] = (),
    is_cloud: bool = False,
) -> Surface:
    """A cloud's holes are spanned, and it may have several heights at a place, as on a wall."""
    # Not at the top, since scipy is slow to load and faces need none of it.
    from earthdog.survey.triangulation import triangulate

    if len(points) > MAX_POINTS:
        raise UserError(f"{path} is over the limit of {MAX_POINTS:,} points: give a GeoTIFF or LAS")
    _check_finite(path, points[:, :2])
    heights = without_markers(points[:, 2])
    tin, gaps = triangulate(path, points, holes=not is_cloud)
    check_points(path, heights, tin.faces, name)
    if not is_cloud:
        _check_twins(path, points[:, :2], heights, name)
    warnings = [*warnings, *_about_strays(path, points, tin, name)]
    if gaps >= 0.01:
        warnings = [
            *warnings,
            f"{gaps:.0%} of the area of {path} is in wide gaps between its points, which count as "
            "no data: if the surface spans them, give it as a LandXML TIN",
        ]
    return Surface(path, tin, *system, warnings=tuple(warnings))


def as_cloud(
    path: Path,
    points: Floats,
    name: Namer,
    system: System,
    warnings: Sequence[str] = (),
    is_cloud: bool = False,
) -> Surface:
    """In the place of `from_points`, for a scan, whose gaps must not be spanned."""
    _check_finite(path, points[:, :2])
    without_markers(points[:, 2])
    return Surface(path, Cloud.of(points, path), *system, warnings=tuple(warnings))


def by_place(points: Floats) -> Namer:
    return lambda number: "the point at {:.3f},{:.3f}".format(*points[number])


def _check_twins(path: Path, places: Floats, heights: Heights, name: Namer) -> None:
    order = np.lexsort((heights, *places.T))
    is_twin = ~np.diff(places[order], axis=0).any(axis=1) & (np.diff(heights[order]) > _SAME_HEIGHT)
    if is_twin.any():
        low, high = order[is_twin.argmax() :][:2]
        raise UserError(
            f"{path} has two heights at one place, {heights[low]:g} in {name(low)} and "
            f"{heights[high]:g} in {name(high)}: keep one, or give a wall as a LandXML TIN"
        )


def _about_strays(path: Path, points: Floats, tin: Tin, name: Namer) -> Iterator[str]:
    """Control points look like a few shots on even ground, so only their user can tell."""
    used = np.flatnonzero(np.bincount(tin.faces.ravel()))
    away = np.linalg.norm(points[used, :2] - np.median(points[used, :2], axis=0), axis=1)
    if len(far := used[away > _STRAY * np.percentile(away, 80)]):
        yield (
            f"{path} is stretched to {len(far):,} of its points that lie far from the rest, such "
            f"as {name(far[0])}: if they are not ground, remove them or give --boundary"
        )


def _check_finite(path: Path, points: Floats) -> None:
    if not np.isfinite(points).all():
        raise UserError(f"{path} has a point that is not a finite number: export it again")
