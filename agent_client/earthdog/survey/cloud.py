"""A scan's points, which say nothing of the ground between them."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from earthdog.survey.lattice import Box, Floats, Lattice
from earthdog.survey.tin import Tin
from earthdog_api.errors import UserError

_BLOCK, _DENSE = 5, 0.2
"""Points are dense if they fill this share of the cells, in the blocks of cells that have any."""


@dataclass(frozen=True, eq=False)
class Cloud(Tin):
    """It has no faces. Only if it is sparse, as a surveyor's points are, is it joined into some."""

    path: Path

    @classmethod
    def of(cls, points: Floats, path: Path) -> Self:
        if not len(points := points[np.isfinite(points).all(axis=1)]):
            raise UserError(f"{path} has no point with a height: leave it out")
        return cls(points, np.empty((0, 3), np.intp), path)

    @functools.cached_property
    def box(self) -> Box:
        return Box.around(self.points)

    def on(self, lattice: Lattice) -> Floats:
        heights = medians(self.points, lattice)
        rows, columns = np.nonzero(np.isfinite(heights))
        blocks = len(np.unique(rows // _BLOCK * lattice.columns + columns // _BLOCK))
        if len(rows) >= _DENSE * _BLOCK**2 * blocks or len(self.points) < 3:
            return heights
        from earthdog.survey.triangulation import triangulate

        return triangulate(self.path, self.points)[0].on(lattice)


def medians(points: Floats, lattice: Lattice) -> Floats:
    """The median height of the points in each cell, and NaN where there are none."""
    points = points[np.isfinite(points).all(axis=1)]
    cells = np.floor(lattice.locate(points[:, :2]))
    inside = ((cells >= 0) & (cells < (lattice.columns, lattice.rows))).all(axis=1)
    numbers, heights = (cells[inside] @ (1, lattice.columns)).astype(np.intp), points[inside, 2]
    ordered, counts = heights[np.lexsort((heights, numbers))], np.bincount(numbers)
    seen, image = np.flatnonzero(counts), np.full(lattice.shape, np.nan)
    first, counts = (counts.cumsum() - counts)[seen], counts[seen]
    image.flat[seen] = (ordered[first + (counts - 1) // 2] + ordered[first + counts // 2]) / 2
    return image
