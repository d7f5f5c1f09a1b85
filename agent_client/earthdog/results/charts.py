"""A chart as data. A page draws it with Plotly, and `drawing.py` with Matplotlib for a PNG."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4b2e83"
"""Six of Okabe and Ito's, for colour-blind readers, and a dark one. Each series has a shape too."""
INK = "#1c2226"
SHAPES, DASHES = 8, 3
"""How many of each both drawings have."""


@dataclass(frozen=True)
class Line:
    label: str
    x: ArrayLike
    y: ArrayLike
    band: tuple[ArrayLike, ArrayLike] | None = None
    """The least and the greatest y."""


@dataclass(frozen=True)
class Dots:
    label: str
    x: ArrayLike
    y: ArrayLike
    spans: tuple[ArrayLike, ArrayLike] | None = None
    """The least and the greatest x."""
    faint: bool = False


@dataclass(frozen=True)
class Level:
    """A dashed line across a panel, to compare with."""

    label: str
    value: float
    upright: bool = False


@dataclass(frozen=True)
class Map:
    """Values on a grid, with a row for each y. NaN is blank."""

    quantity: str
    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    colours: Sequence[tuple[float, str]]
    """Rising values, between whose colours it blends."""


Mark = Line | Dots | Level | Map


@dataclass(frozen=True)
class Axis:
    label: str = ""
    ends: tuple[float, float] | None = None
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]


class Style(NamedTuple):
    colour: str
    shape: int
    dash: int | None


@dataclass(frozen=True)
class Chart:
    """Marks with one label look alike in every panel, and share an entry in its key."""

    panels: Sequence[Panel]
    columns: int
    """On paper. A narrow screen has fewer."""
    is_tall: bool = False
    styles: dict[str, Style] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        marks = [mark for panel in self.panels for mark in panel.marks]
        for n, label in enumerate({m.label: 0 for m in marks if isinstance(m, Line | Dots)}):
            self.styles[label] = Style(COLOURS[n % len(COLOURS)], n % SHAPES, None)
        for n, label in enumerate({m.label: 0 for m in marks if isinstance(m, Level)}):
            self.styles.setdefault(label, Style(INK, 0, n % DASHES))


def from_zero(marks: Sequence[Mark], most: float = np.inf) -> tuple[float, float]:
    """The ends of a y axis that holds these lines and levels, for panels to share."""
    heights: list[ArrayLike] = [mark.value for mark in marks if isinstance(mark, Level)]
    heights += [y for mark in marks if isinstance(mark, Line) for y in (mark.y, *(mark.band or ()))]
    top = functools.reduce(np.fmax, (np.fmax.reduce(np.ravel(y)) for y in heights), 0.0)
    return 0, 1.04 * min(float(top), most) or 1
