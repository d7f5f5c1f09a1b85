"""Reading a survey or a design, by its file's ending."""

import os
from pathlib import Path

from earthdog.excavation.site.surface import Surface
from earthdog.excavation.site.units import in_degrees
from earthdog.extras import require_extra
from earthdog_api.errors import UserError


def read_surface(file: str | os.PathLike[str]) -> Surface:
    """A GeoTIFF, an ESRI ASCII grid, CSV points, or a LandXML TIN, as `FILE` or `FILE#NAME`."""
    require_extra("site", "rasterio", "defusedxml")
    path, name = Path(file), ""
    if not path.exists() and "#" in str(file):
        before, _, name = str(file).rpartition("#")
        path = Path(before)
    if not path.is_file():
        raise UserError(f"{file} is not a file: check its path")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty: export it again")
    surface = _read(path, name)
    box = surface.shape.box
    if not surface.plan_m and max(map(abs, box)) <= 360 and max(box.size) < 1:
        raise in_degrees(path)
    return surface


def _read(path: Path, name: str) -> Surface:
    from earthdog.excavation.site import ascii_grid, geotiff, landxml, points

    match path.suffix.lower():
        case ".tif" | ".tiff":
            return geotiff.read_geotiff(path)
        case ".xml" | ".landxml":
            return landxml.read_landxml(path, name)
        case ".asc" | ".grd" | ".csv" | ".tsv" | ".txt" | ".xyz":
            # Programs give grids and points the same endings.
            with path.open("rb") as file:
                is_grid = any(map(file.read(1000).lower().__contains__, (b"ncols", b"nrows")))
            return ascii_grid.read_ascii_grid(path) if is_grid else points.read_points(path)
    raise UserError(
        f"cannot read {path}: give a GeoTIFF (.tif), an ESRI ASCII grid (.asc), "
        "a LandXML TIN (.xml) or points (.csv)"
    )
