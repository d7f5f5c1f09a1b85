"""Reading and writing GeoTIFFs, a window at a time."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from earthdog.excavation.site.lattice import Lattice, Window
from earthdog.excavation.site.surface import Grid, Heights, Surface, without_markers
from earthdog.excavation.site.units import Units, find_unit, name_of, units_of_crs
from earthdog_api.errors import UserError

BLOCK = 256
PLAN_UNIT = "PLAN_UNIT"
"""A tag for a file with no coordinate system, whose heights may be in another unit."""
CACHE_MB = 64
"""GDAL would otherwise keep a twentieth of the computer's memory."""


@contextlib.contextmanager
def _gdal(**options: Any) -> Iterator[None]:
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=CACHE_MB << 20, GTIFF_REPORT_COMPD_CS=True, **options),
    ):
        yield


@contextlib.contextmanager
def reading(path: Path, **options: Any) -> Iterator[None]:
    try:
        with _gdal(**options):
            yield
    except RasterioError:
        raise UserError(f"{path} is cut short or damaged: copy or export it again") from None


def open_raster(path: Path, driver: str) -> Any:
    """With one named driver and no overviews, a file cannot make GDAL read others."""
    return rasterio.open(path.absolute(), driver=driver, OVERVIEW_LEVEL="NONE")


def read_geotiff(path: Path) -> Surface:
    with reading(path), open_raster(path, "GTiff") as file:
        if file.count > 2:
            raise UserError(f"{path} has {file.count} bands, like a photo: give the height model")
        if file.transform.is_identity:
            raise UserError(f"{path} has no map coordinates: export it as a GeoTIFF")
        lattice = Lattice(np.reshape(tuple(file.transform), (3, 3)), file.height, file.width)
        crs, no_data, scale, offset = file.crs, file.nodata, file.scales[0], file.offsets[0]
        plan_m, height_m = units_of_crs(crs, path)
        plan_m = plan_m or find_unit(file.tags().get(PLAN_UNIT, ""))
        height_m = find_unit(file.units[0] or "") or height_m
        # GDAL makes a mask of an alpha band only if that holds integers.
        alpha = file.colorinterp[1:] == (ColorInterp.alpha,)

    # Again without the files beside it, since GDAL would open a mask there with any driver.
    with reading(path, GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        file = open_raster(path, "GTiff")
        masked = MaskFlags.per_dataset in file.mask_flag_enums[0]

    def read(window: Window) -> Heights:
        with reading(path):
            area = rasterio.windows.Window.from_slices(*window)
            stored = file.read(1, window=area)
            heights: Heights = stored.astype(np.promote_types(stored.dtype, "f4"), copy=False)
            if no_data is not None:
                heights[stored == no_data] = np.nan
            if alpha:
                heights[file.read(2, window=area) == 0] = np.nan
            elif masked:
                heights[file.read_masks(1, window=area) == 0] = np.nan
        return without_markers(heights if (scale, offset) == (1, 0) else heights * scale + offset)

    return Surface(path, Grid(lattice, read), crs, plan_m, height_m)


def write_geotiff(
    path: Path, lattice: Lattice, tiles: Iterable[tuple[Window, Heights]], crs: Any, units: Units
) -> None:
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "sparse_ok": True}
    with (
        _gdal(),
        rasterio.open(
            path.absolute(),
            "w",
            driver="GTiff",
            height=lattice.rows,
            width=lattice.columns,
            count=1,
            dtype="float32",
            nodata=np.nan,
            crs=crs,
            transform=rasterio.Affine(*lattice.matrix[:2].ravel()),
            **layout,
        ) as file,
    ):
        file.units = [name_of(units.height_m)]
        if units.plan_m != units.height_m:
            file.update_tags(**{PLAN_UNIT: name_of(units.plan_m)})
        for window, heights in tiles:
            area = rasterio.windows.Window.from_slices(*window)
            file.write(heights.astype(np.float32, copy=False)[None], window=area)
