"""Survey points in a CSV file with named columns."""

import csv
import itertools
import math
import re
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, QhullError

from earthdog.excavation.site.lattice import Floats
from earthdog.excavation.site.surface import Surface, without_markers
from earthdog.excavation.site.tin import Tin
from earthdog.excavation.site.units import find_unit, in_degrees
from earthdog_api.errors import UserError

MAX_POINTS = 1_000_000
GAP, RIM = 4, 1.5
"""A hole has a face GAP times as long as the median one, and ends at faces under RIM times."""

# From the most telling to the least. A pair must be whole, since a lone N may number the points.
_PLANS = ("eastings?|east", "northings?|north"), ("e", "n"), ("x", "y")
_HEIGHTS = "elevations?|elev|el", "z", "heights?|ht|level|rl|h|altitude|alt"
_AXES = "easting", "northing", "elevation"
_FILLER = "coord(inate)?|point|position|utm|grid|local|ground|design|reduced|ortho(metric)?"
_BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none", "nodata"}
_TITLE_LINES = 50


class _Header(NamedTuple):
    line: int
    delimiter: str
    width: int
    columns: list[int]
    units_m: list[float | None]


def read_points(path: Path) -> Surface:
    # Names and numbers are ASCII, so other columns may be in any encoding.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.rstrip(" \n") for line in file)
        try:
            header = _find_header(path, lines)
            points = _read_rows(path, header, lines)
        except csv.Error as error:
            raise UserError(f"{path} is not valid CSV ({error}): check its quotes") from None
    east_m, north_m, height_m = header.units_m
    if east_m and north_m and east_m != north_m:
        raise UserError(f"{path} has eastings and northings in different units: give both in one")
    tin, gaps = _triangulate(path, points)
    warning = (
        f"{gaps:.0%} of the area of {path} is in wide gaps between its points, which count as no "
        "data: if the surface spans them, give it as a LandXML TIN"
    )
    return Surface(path, tin, None, east_m or north_m, height_m, (warning,) * (gaps >= 0.01))


def _find_header(path: Path, lines: Iterator[str]) -> _Header:
    geographic = heightless = False
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        geographic |= bool(re.search(r"\blat(itude)?\b", line.lower()))
        for delimiter in ",;\t| ":
            text = line.lstrip("#/").strip(" ")
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            labels = [_label(cell) for cell in cells]
            found = _columns([name for name, _ in labels])
            heightless |= bool(found[0])
            if all(found):
                for name, columns in zip(_AXES, found, strict=True):
                    if len(columns) > 1:
                        raise UserError(f"{path} has two columns for the {name}: keep one")
                columns = [column for (column,) in found]
                units_m = [labels[column][1] for column in columns]
                return _Header(number, delimiter, len(cells), columns, units_m)
    if heightless:
        raise UserError(f"{path} has no column named as a height: call it elevation")
    if geographic:
        raise in_degrees(path)
    raise UserError(
        f"{path} has no line that names its columns, so their order is ambiguous: "
        "add a header with easting, northing and elevation, and save it as UTF-8"
    )


def _label(cell: str) -> tuple[str, float | None]:
    """A column's name and unit, from such as `Easting (US ft)`, `X (north)` or `z_m`."""
    text = re.sub(r"\bin (?=[a-z])", "", cell.lower())
    spare = f"{_FILLER}|x|y|z" if re.search("east|north|elev|alt", text) else _FILLER
    words = [word for word in re.findall("[a-z0-9]+", text) if not re.fullmatch(spare, word)]
    unit_m = find_unit("".join(words[1:]))
    return words[0] if unit_m else " ".join(words), unit_m


def _columns(names: list[str]) -> list[list[int]]:
    """The columns that could be the easting, the northing and the elevation."""

    def matching(pattern: str) -> list[int]:
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]

    pairs = ([matching(east), matching(north)] for east, north in _PLANS)
    return [*next(filter(all, pairs), [[], []]), next(filter(None, map(matching, _HEIGHTS)), [])]


def _read_rows(path: Path, header: _Header, lines: Iterator[str]) -> Floats:
    values, last = array("d"), max(header.columns)
    comma = "," if header.delimiter == "," else "."
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    for row in rows:
        if not "".join(row).strip() or row[0].startswith("#"):
            continue
        line = header.line + rows.line_num
        # More cells than names means decimal commas, unless the last column is free text.
        if len(row) <= last or (row[header.width :] and row[-1].strip().isdecimal()):
            raise UserError(
                f"{path}, line {line} has {len(row)} cells under {header.width} names: correct it"
            )
        try:
            point = [_number(row[column], comma) for column in header.columns]
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
        if all(map(math.isnan, point)):
            continue
        if not math.isfinite(point[0] + point[1]):
            raise UserError(f"{path}, line {line} lacks an easting or a northing: correct it")
        values.extend(point)
        if len(values) > 3 * MAX_POINTS:
            raise UserError(f"{path} is over the limit of {MAX_POINTS:,} points: give a GeoTIFF")
    return np.reshape(values, (-1, 3))


def _number(cell: str, comma: str) -> float:
    """`comma` is what a comma stands for: a decimal point, unless commas part the cells."""
    try:
        return float(cell.replace(",", comma).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if cell.strip().lower() in _BLANKS:
            return math.nan
        raise ValueError(
            f"{cell[:40]!r} is not a number: write it as 1234.5, with no unit"
        ) from None


def _triangulate(path: Path, points: Floats) -> tuple[Tin, float]:
    """Delaunay's triangles, less those at a blank height or across a hole; and the holes' share."""
    # Sorted, so that the order of the rows cannot choose between a square's two diagonals.
    points = points[np.lexsort(points.T[::-1])]
    try:
        # Qhull merges points that are close beside their distance from the origin.
        mesh = Delaunay(points[:, :2] - points[0, :2])
    except (QhullError, IndexError, ValueError):
        raise UserError(f"{path} has no three points that span an area: add more") from None
    without_markers(points[:, 2])
    holes = _holes(mesh)
    faces = mesh.simplices[np.isfinite(points[mesh.simplices, 2]).all(axis=1) & ~holes]
    if not len(faces):
        raise UserError(f"{path} has too few heights to make a surface: fill in its elevations")
    areas = np.abs(np.linalg.det(np.diff(mesh.points[mesh.simplices], axis=1)))
    return Tin(points, faces), float(areas[holes].sum() / areas.sum())


def _holes(mesh: Delaunay) -> NDArray[np.bool_]:
    """Long faces between closely surveyed points. One that runs to a lone point is meant."""
    faces = mesh.simplices
    corners = mesh.points[faces.T]
    lengths = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=2).max(axis=0)
    usual, close = np.median(lengths), np.zeros(len(mesh.points), np.bool_)
    close[faces[lengths <= 2 * usual]] = True
    spanning = close[faces].all(axis=1) & (lengths > RIM * usual)
    holes: NDArray[np.bool_] = spanning & (lengths > GAP * usual)
    newest = holes.nonzero()[0]
    while len(newest):
        beside = np.unique(mesh.neighbors[newest])
        newest = beside[(beside >= 0) & spanning[beside] & ~holes[beside]]
        holes[newest] = True
    return holes
