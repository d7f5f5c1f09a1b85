"""ESRI ASCII grids. GDAL takes a missing or garbled height as 0, so it reads only the .prj."""

import itertools
import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from earthdog.excavation.site.geotiff import open_raster, reading
from earthdog.excavation.site.lattice import Lattice
from earthdog.excavation.site.surface import Grid, Heights, Surface, without_markers
from earthdog.excavation.site.units import units_of_crs
from earthdog_api.errors import UserError

MAX_CELLS = 100_000_000
_KEYS = "ncols|nrows|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value"


def read_ascii_grid(path: Path) -> Surface:
    header = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = ((n, line.replace(",", ".").split()) for n, line in enumerate(file, 1))
        for number, words in lines:
            if len(words) == 2 and re.fullmatch(_KEYS, words[0].lower()):
                header[words[0].lower()] = _numbers(path, number, words[1:]).item()
            elif words and header:
                break
        else:
            number, words = 0, []
        lattice = _lattice(path, header)
        heights = _heights(path, itertools.chain([(number, words)], lines), lattice)
    with np.errstate(over="ignore"):
        heights[heights == np.float32(header.get("nodata_value", np.nan))] = np.nan

    crs = None
    if any(path.with_suffix(suffix).exists() for suffix in (".prj", ".PRJ")):
        with reading(path), open_raster(path, "AAIGrid") as described:
            crs = described.crs
    grid = Grid(lattice, without_markers(heights).__getitem__)
    return Surface(path, grid, crs, *units_of_crs(crs, path))


def _lattice(path: Path, header: dict[str, float]) -> Lattice:
    def value(*keys: str, least: float = -math.inf) -> float:
        for key in keys:
            if least < header.get(key, math.nan) < math.inf:
                return header[key]
        raise UserError(f"{path} has no valid {keys[0]} in its header: export the grid again")

    columns, rows = int(value("ncols", least=0.5)), int(value("nrows", least=0.5))
    if columns * rows > MAX_CELLS:
        raise UserError(f"{path} is over the limit of {MAX_CELLS:,} cells: give it as a GeoTIFF")
    width, height = value("cellsize", "dx", least=0), value("cellsize", "dy", least=0)
    left = value("xllcorner", "xllcenter") - width / 2 * ("xllcorner" not in header)
    bottom = value("yllcorner", "yllcenter") - height / 2 * ("yllcorner" not in header)
    matrix = np.array([(width, 0, left), (0, -height, bottom + rows * height), (0, 0, 1)])
    return Lattice(matrix, rows, columns)


def _heights(path: Path, lines: Iterable[tuple[int, list[str]]], lattice: Lattice) -> Heights:
    heights, count = np.empty(lattice.rows * lattice.columns, np.float32), 0
    for number, words in lines:
        count += len(words)
        if count <= heights.size:
            # The largest float64 is a common mark for no data.
            with np.errstate(over="ignore"):
                heights[count - len(words) : count] = _numbers(path, number, words)
    if count != heights.size:
        fault = "is cut short" if count < heights.size else "is too long"
        raise UserError(
            f"{path} {fault}, with {count:,} heights where its header gives {heights.size:,}: "
            "copy or export it again"
        )
    return heights.reshape(lattice.shape)


def _numbers(path: Path, number: int, words: list[str]) -> Heights:
    try:
        return np.array(words, np.float64)
    except ValueError as error:
        word = str(error).partition(": ")[2][:40]
        raise UserError(f"{path}, line {number}: {word} is not a number: correct it") from None
