"""Evenly spaced cells on a map, turned any way."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Window = tuple[slice, slice]


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: Floats) -> Self:
        x, y = points[:, 0], points[:, 1]
        return cls(*map(float, (x.min(), y.min(), x.max(), y.max())))

    @property
    def corners(self) -> Floats:
        return np.array([(x, y) for x in (self.left, self.right) for y in (self.bottom, self.top)])

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.top - self.bottom

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def overlap(self, other: "Box") -> "Box":
        """A point, if there is none."""
        both = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return both if min(both.size) > 0 else Box(*both[:2], *both[:2])


def apply(matrix: NDArray[np.floating], points: ArrayLike) -> Floats:
    """A 3 x 3 affine map of points, whose last axis is (x, y)."""
    return np.asarray(np.asarray(points) @ matrix[:2, :2].T + matrix[:2, 2], np.float64)


@dataclass(frozen=True, eq=False)
class Lattice:
    matrix: Floats
    """From (column, row) to (easting, northing). Whole numbers are cells' corners, as in GDAL."""
    rows: int
    columns: int

    @classmethod
    def covering(cls, box: Box, cell: float, turn_rad: float = 0) -> Self:
        cos, sin = cell * math.cos(turn_rad), cell * math.sin(turn_rad)
        matrix = np.array([(cos, sin, 0), (sin, -cos, 0), (0, 0, 1)])
        within = Box.around(apply(np.linalg.inv(matrix), box.corners))
        matrix[:2, 2] = apply(matrix, within[:2])
        columns, rows = (max(math.ceil(side - 1e-6), 1) for side in within.size)
        return cls(matrix, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def cell_area(self) -> float:
        return abs(float(np.linalg.det(self.matrix[:2, :2])))

    @property
    def corners(self) -> Floats:
        return apply(self.matrix, Box(0, 0, self.columns, self.rows).corners)

    @property
    def box(self) -> Box:
        return Box.around(self.corners)

    def centres(self) -> Floats:
        return apply(self.matrix, np.indices(self.shape)[::-1].transpose(1, 2, 0) + 0.5)

    def locate(self, points: ArrayLike) -> Floats:
        """(column, row) for each (easting, northing)."""
        offsets = np.asarray(points, np.float64) - self.matrix[:2, 2]
        return np.asarray(offsets @ np.linalg.inv(self.matrix[:2, :2]).T, np.float64)

    def window(self, box: Box) -> Window:
        """The cells that a box touches, and one more all round. There may be none."""
        found = Box.around(self.locate(box.corners))
        ends = np.floor([found.bottom, found.top, found.left, found.right]) + np.tile([-1, 2], 2)
        top, bottom, left, right = map(int, ends.clip(0, np.repeat(self.shape, 2)))
        return slice(top, bottom), slice(left, right)

    def part(self, window: Window) -> "Lattice":
        rows, columns = window
        shift = np.array([(1, 0, columns.start), (0, 1, rows.start), (0, 0, 1)])
        return Lattice(self.matrix @ shift, rows.stop - rows.start, columns.stop - columns.start)

    def tiles(self, rows: int, columns: int) -> Iterator[tuple[Window, "Lattice"]]:
        for top in range(0, self.rows, rows):
            for left in range(0, self.columns, columns):
                bottom, right = min(top + rows, self.rows), min(left + columns, self.columns)
                window = slice(top, bottom), slice(left, right)
                yield window, self.part(window)

    def divided(self, parts: int) -> "Lattice":
        matrix = self.matrix @ np.diag([1 / parts, 1 / parts, 1])
        return Lattice(matrix, self.rows * parts, self.columns * parts)

    def window_of(self, other: "Lattice") -> Window | None:
        """Where another lattice lies in this one, if all its cells are cells of this one."""
        own = Box(0, 0, other.columns, other.rows).corners
        found = self.locate(other.corners)
        left, top = map(round, found[0].tolist())
        bottom, right = top + other.rows, left + other.columns
        inside = min(left, top, self.rows - bottom, self.columns - right) >= 0
        aligned = np.abs(found - own - (left, top)).max() < 1e-3
        return (slice(top, bottom), slice(left, right)) if inside and aligned else None
