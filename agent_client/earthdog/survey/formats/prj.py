"""The .prj file that states the coordinate system of a file beside it."""

import re
import tempfile
from pathlib import Path

from pyproj import CRS
from pyproj.exceptions import CRSError

from earthdog.survey.coordinates import System, system_of
from earthdog.survey.units import find_unit
from earthdog_api.errors import UserError


def system_beside(path: Path) -> System:
    prj = next(filter(Path.is_file, map(path.with_suffix, (".prj", ".PRJ"))), None)
    if not prj or not (text := prj.read_text("utf-8-sig", "replace").strip()):
        return System()
    try:
        if not text.lower().startswith("projection"):
            return system_of(CRS.from_wkt(text), path)
        return system_of(_from_keywords(text), path).declaring(None, _z_unit_m(text))
    except (CRSError, ValueError, ZeroDivisionError):
        raise UserError(
            f"{prj} states no coordinate system that can be read: export it again, or remove it"
        ) from None


def _from_keywords(text: str) -> CRS | None:
    """ArcInfo's form, which GDAL reads only beside a grid."""
    import rasterio  # It is slow to load, and this form is rare.

    with tempfile.TemporaryDirectory() as folder, rasterio.Env():
        grid = Path(folder, "cell.asc")
        grid.write_text("ncols 1\nnrows 1\nxllcorner 1\nyllcorner 1\ncellsize 1\n0\n")
        grid.with_suffix(".prj").write_text(text, "utf-8")
        with rasterio.open(grid, driver="AAIGrid") as file:
            return CRS.from_wkt(file.crs.to_wkt()) if file.crs else None


def _z_unit_m(text: str) -> float | None:
    """`Zunits` is NO, a unit's name, or the number of units in a metre."""
    stated = re.search(r"^\s*zunits[ \t]+(?!no\b)(\S+)", text.lower(), re.MULTILINE)
    return find_unit(stated[1]) or 1 / float(stated[1]) if stated else None
