"""What a survey or a design is, whatever file it came from."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from earthdog.survey.lattice import Box, Floats, Lattice, Window
from earthdog.survey.tin import Tin

if TYPE_CHECKING:
    from pyproj import CRS

Heights = NDArray[np.floating[Any]]
"""NaN where there is no data."""

MAX_WINDOW_CELLS = 4_000_000
STRIP = 256, 16_384
"""The rows and columns of a large grid that are in memory at once."""
_POINTS_AT_ONCE = 1 << 16


class Shape(Protocol):
    @property
    def box(self) -> Box: ...

    def on(self, lattice: Lattice) -> Heights:
        """The heights at the centres of a lattice's cells."""


@dataclass(frozen=True)
class Surface:
    """A file's heights in its own coordinates, with what it states about them."""

    path: Path
    shape: "Grid | Tin"
    crs: "CRS | None" = None
    plan_m: float | None = None
    height_m: float | None = None
    height_datum: str | None = None
    warnings: tuple[str, ...] = ()
    units_in_doubt: bool = False
    """They are what CAD states when nobody has chosen any."""
    obstacles: Floats | None = None
    """Eastings and northings on buildings and water, over which its faces pass."""


@dataclass(frozen=True)
class Grid:
    """Heights on a lattice, read a window at a time, and bilinear between cells' centres."""

    lattice: Lattice
    read: Callable[[Window], Heights]

    @property
    def box(self) -> Box:
        return self.lattice.box

    def has_cells(self, lattice: Lattice) -> bool:
        return self.lattice.window_of(lattice) is not None

    def on(self, lattice: Lattice) -> Heights:
        if same := self.lattice.window_of(lattice):
            return self.read(same)
        heights = np.empty(lattice.shape)
        for window, tile in lattice.tiles(512, 512):
            heights[window] = self.at(tile.centres().reshape(-1, 2)).reshape(tile.shape)
        return heights

    def at(self, points: Floats) -> Floats:
        """The heights at rows of easting and northing."""
        if not len(points):
            return np.empty(0)
        window = self.lattice.window(Box.around(points))
        source = self.lattice.part(window)
        if not source.rows * source.columns:
            return np.full(len(points), np.nan)
        if source.rows * source.columns >= MAX_WINDOW_CELLS and len(points) > 1:
            return np.concatenate([self.at(half) for half in np.array_split(points, 2)])
        cells = np.pad(self.read(window), 1, constant_values=np.nan)
        batches = np.array_split(points, len(points) // _POINTS_AT_ONCE + 1)
        return np.concatenate([_bilinear(cells, source.locate(batch) + 1) for batch in batches])


def _bilinear(cells: Heights, places: Floats) -> Floats:
    """A place has data if its own cell has. Neighbours that have none are left out of its mean."""
    rows, columns = cells.shape
    x, y = (places[:, 0] - 0.5).clip(0, columns - 1.01), (places[:, 1] - 0.5).clip(0, rows - 1.01)
    left, top = x.astype(np.intp), y.astype(np.intp)
    x, y, first = x - left, y - top, top * columns + left
    total, weights = np.zeros((2, len(places)))
    for down, across in itertools.product((0, 1), repeat=2):
        heights = cells.take(first + (down * columns + across))
        weight = (x if across else 1 - x) * (y if down else 1 - y)
        missing = np.isnan(heights)
        weight[missing] = heights[missing] = 0
        total += weight * heights
        weights += weight
    weights[np.isnan(cells.take(first + (y >= 0.5) * columns + (x >= 0.5)))] = np.nan
    return np.asarray(total / weights)
