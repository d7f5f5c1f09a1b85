"""Reading a survey or a design, by its file's ending."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from earthdog.options.extras import require_extra
from earthdog.survey.surface import Surface
from earthdog.survey.units import in_degrees
from earthdog_api.errors import UserError

_TEXTS = ".asc", ".grd", ".csv", ".tsv", ".txt", ".xyz"
ENDINGS = ".tif", ".tiff", ".xml", ".landxml", ".dxf", ".las", ".laz", *_TEXTS


def require_site_extra() -> None:
    require_extra("site", "rasterio", "pyproj", "lxml", "shapely", "ezdxf", "laspy", "lazrs")


@contextlib.contextmanager
def opening(file: str | os.PathLike[str]) -> Iterator[tuple[Path, str]]:
    """The path and the name in `FILE` or `FILE#NAME`, with one line for any failure to read."""
    require_site_extra()
    path, name = Path(file), ""
    if not path.exists() and "#" in str(file):
        before, _, name = str(file).rpartition("#")
        path = Path(before)
    if not path.is_file():
        raise UserError(f"{file} is not a file: check its path")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty: export it again")
    try:
        yield path, name
    except OSError as error:
        raise UserError(f"cannot read {error.filename or path}: {error.strerror}") from None


def read_surface(file: str | os.PathLike[str], columns: str | None = None) -> Surface:
    """A GeoTIFF, a text grid, LandXML, DXF, LAS, LAZ or points, as `FILE` or `FILE#NAME`.

    `columns`, such as "PNEZD" or "XYZ", gives the order in a file of points with no header.
    """
    return _read_checked(file, columns, is_scan=False)


def read_scan(file: str | os.PathLike[str], columns: str | None = None) -> Surface:
    """The same, but a cloud or a file of points is not joined into faces unless it is sparse."""
    return _read_checked(file, columns, is_scan=True)


def _read_checked(file: str | os.PathLike[str], columns: str | None, is_scan: bool) -> Surface:
    with opening(file) as (path, name):
        surface = _read(path, name, columns, is_scan)
    box = surface.shape.box
    if not surface.plan_m and max(map(abs, box)) <= 360 and max(box.size) < 1:
        raise in_degrees(path)
    return surface


def _read(path: Path, name: str, columns: str | None, is_scan: bool) -> Surface:
    if name and path.suffix.lower() not in (".xml", ".landxml", ".dxf"):
        raise UserError(f"{path} has no layers or named surfaces: leave out #{name}")
    # Each reader is imported when it is needed, since their libraries take seconds to load.
    match path.suffix.lower():
        case ".tif" | ".tiff":
            from earthdog.survey.formats.geotiff import read_geotiff

            return read_geotiff(path)
        case ".xml" | ".landxml":
            from earthdog.survey.formats.landxml import read_landxml

            return read_landxml(path, name)
        case ".dxf":
            from earthdog.survey.formats.dxf import read_dxf

            return read_dxf(path, name)
        case ".las" | ".laz":
            from earthdog.survey.formats.las import read_las
            from earthdog.survey.formats.meshing import as_cloud, from_points

            return read_las(path, as_cloud if is_scan else from_points)
        case ending if ending in _TEXTS:
            from earthdog.survey.formats import ascii_grid

            with path.open("rb") as file:
                start = file.read(1000)
            if ascii_grid.is_ascii_grid(start):
                return ascii_grid.read_ascii_grid(path)
            if not start.startswith((b"DSBB", b"DSRB", b"CDF", b"\x89HDF")):
                from earthdog.survey.formats import points
                from earthdog.survey.formats.meshing import as_cloud, from_points

                return points.read_points(path, columns, as_cloud if is_scan else from_points)
    raise UserError(
        f"cannot read {path}: give a GeoTIFF (.tif), a grid as text (.asc, .grd), "
        "LandXML (.xml), DXF (.dxf), a point cloud (.las, .laz) or points (.csv)"
    )
