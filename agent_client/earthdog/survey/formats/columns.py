"""Which columns of a file of points hold what, from its header or from `--columns`."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from earthdog.survey.formats.tables import cells_of, number, splits, words_of
from earthdog.survey.units import find_unit, in_degrees
from earthdog_api.errors import UserError

# From the most telling to the least. A pair must be whole, since a lone N may number the points,
# and beside RL, HT is the height of the target.
_EAST, _NORTH = "eastings?|east|rechts(wert)?|ost(wert)?|l?este|est", "northings?|north|hoch(wert)?"
_PLANS = (_EAST, f"{_NORTH}|nord(wert)?|norte"), ("e", "n"), ("x", "y")
_HEIGHTS = (
    "elevations?|elev|el|elevaci.n|[cq]u?ota",
    "z",
    "rl",
    "heights?|hgt|ht|level|h|altitude|alt|h(.|oe)he",
)
_AXES = "easting", "northing", "elevation"
_FILLER = "coord(inate)?|point|position|utm|grid|local|ground|design|reduced|ortho(metric)?"
_USE_COLUMNS = "give their order with --columns, such as PNEZD or XYZ"


class Layout(NamedTuple):
    lines_above: int
    """The title and the header."""
    delimiter: str
    width: int
    columns: list[int]
    """Of the easting, the northing and the elevation."""
    labels: list[tuple[str, float | None]]
    """Each column's name and unit, if there is a header."""


def order_of(letters: str) -> list[int]:
    """The columns of the easting, the northing and the elevation, from such as PNEZD."""
    plain = letters.upper().translate(str.maketrans("XY", "EN"))
    if sorted(re.sub("[PD]", "", plain)) != ["E", "N", "Z"]:
        raise UserError(
            f"--columns is {letters!r}: give a letter for each column, such as PNEZD or XYZ, "
            "with one each of E or X, N or Y, and Z, and P or D for any other"
        )
    return [plain.index(letter) for letter in "ENZ"]


def find_layout(path: Path, lines: Sequence[str], letters: str | None) -> Layout:
    """From a file's first lines. `letters` serve where no header settles it."""
    fault = "has no line that names its columns, so their order is ambiguous"
    for index, delimiter, cells in splits([line.lstrip("#/") for line in lines]):
        labels = [_label(cell) for cell in cells]
        found = _candidates([name for name, _ in labels])
        if all(len(columns) == 1 for columns in found):
            return Layout(index + 1, delimiter, len(cells), [each for (each,) in found], labels)
        if all(found):
            name = next(name for name, each in zip(_AXES, found, strict=True) if len(each) > 1)
            fault = f"has two columns for the {name}"
            break
        if found[0]:
            fault = "has no column named as a height"
    if letters:
        return _layout_by_order(path, lines, letters)
    if "ambiguous" in fault and re.search(r"\blat(itude)?\b", " ".join(lines).lower()):
        raise in_degrees(path)
    raise UserError(f"{path} {fault}: {_USE_COLUMNS}, or name them {', '.join(_AXES)} in UTF-8")


def _layout_by_order(path: Path, lines: Sequence[str], letters: str) -> Layout:
    columns = order_of(letters)
    for index, delimiter, cells in splits(lines):
        numeric = {column for column, cell in enumerate(cells) if _is_number(cell, delimiter)}
        # Two of the three, so that a first point with a fault is not taken for a title.
        if len(numeric & set(columns)) < 2 or cells[0].startswith("#"):
            continue
        if max(numeric) >= len(letters) and letters[-1] not in "Dd":
            raise UserError(
                f"{path}, line {index + 1} has more numbers than --columns {letters} names: "
                "give a letter for each column, with P or D for those to ignore"
            )
        header = next(filter(str.strip, reversed(lines[:index])), "")
        names = cells_of(header.lstrip("#/"), delimiter)
        labels = [_label(name) for name in names] if len(names) > max(columns) else []
        return Layout(index, delimiter, max(len(cells), len(letters)), columns, labels)
    raise UserError(f"{path} has no numbers where --columns {letters} puts them: check the order")


def _is_number(cell: str, delimiter: str) -> bool:
    try:
        return math.isfinite(number(cell, delimiter))
    except ValueError:
        return False


def _label(cell: str) -> tuple[str, float | None]:
    """A column's name and unit, from such as `Easting (US ft)`, `X (north)` or `z_m`."""
    text = cell.lower()
    spare = f"{_FILLER}|x|y|z" if re.search("east|este|nor[td]|wert|elev|alt", text) else _FILLER
    words = [word for word in words_of(text) if not re.fullmatch(spare, word)]
    unit_m = find_unit("".join(words[1:]))
    return words[0] if unit_m else " ".join(words), unit_m


def _candidates(names: list[str]) -> list[list[int]]:
    """The columns that could be the easting, the northing and the elevation."""

    def matching(pattern: str) -> list[int]:
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]

    pairs = ([matching(east), matching(north)] for east, north in _PLANS)
    return [*next(filter(all, pairs), [[], []]), next(filter(None, map(matching, _HEIGHTS)), [])]
