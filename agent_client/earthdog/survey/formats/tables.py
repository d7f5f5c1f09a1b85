"""Tables in text files, as people and spreadsheets save them."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from earthdog_api.errors import UserError

TITLE_LINES = 50
"""A header is looked for among this many."""
_BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none", "nodata"}
_DELIMITERS = ";\t|, "


@contextlib.contextmanager
def reading_lines(path: Path) -> Iterator[tuple[list[str], Iterator[str]]]:
    """A file's first lines, and then all of them."""
    # Names and numbers are ASCII, so other columns may be in any encoding.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.rstrip(" \n") for line in file)
        first = list(itertools.islice(lines, TITLE_LINES))
        try:
            yield first, itertools.chain(first, lines)
        except csv.Error as error:
            raise UserError(f"{path} is not valid CSV ({error}): check its quotes") from None


def rows_of(
    lines: Iterable[str], lines_above: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line below the header, but for empty ones and comments."""
    below = itertools.islice(lines, lines_above, None)
    rows = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in rows:
        if "".join(row).strip() and not row[0].startswith("#"):
            yield lines_above + rows.line_num, row


def splits(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's index and cells, for each delimiter that it might have."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            yield index, delimiter, cells_of(line, delimiter)


def cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))


def words_of(name: str) -> list[str]:
    """Those of a column's name, less the "in" before a unit."""
    # An accented letter that was not saved as UTF-8 arrives as U+FFFD.
    return re.findall("(?:[^\\W_]|\ufffd)+", re.sub(r"\bin (?=[a-z])", "", name.lower()))


def number(cell: str, delimiter: str) -> float:
    """NaN for a blank. A comma is a decimal point, unless commas part the cells."""
    try:
        text = cell if delimiter == "," else cell.replace(",", ".")
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if cell.strip().lower() in _BLANKS:
            return math.nan
        raise ValueError(
            f"{cell[:40]!r} is not a number: write it as 1234.5, with no unit"
        ) from None
