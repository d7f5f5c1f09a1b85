"""A column of times, as machines and spreadsheets write them."""

import contextlib
import datetime
import re
import warnings
from collections.abc import Callable, Sequence

import dateutil.parser
import numpy as np

from earthdog.survey.formats.tables import number
from earthdog.survey.lattice import Floats
from earthdog_api.errors import UserError

_DAY_S = 86_400
_NO_DATE = datetime.datetime(2000, 1, 1)
_TWO_WAYS = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d")
"""A date that may begin with its day or with its month."""


def seconds_of(
    cells: Sequence[str], delimiter: str, unit_s: float, place: Callable[[int], str]
) -> Floats:
    """On one clock, and never going back. `place` names a cell's line."""
    dates = [(int(m[1]), int(m[2])) for cell in cells if (m := _TWO_WAYS.match(cell))]
    day_first = any(first > 12 for first, _ in dates)
    if len(set(dates)) > 1 and max(map(max, dates)) <= 12:
        raise UserError(
            f"{place(0)}: {cells[0]!r} may have its day or its month first: write it as 2027-01-31"
        )
    seconds = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            seconds[row] = (
                _moment_s(cell, day_first) if ":" in cell else unit_s * number(cell, delimiter)
            )
        except (ValueError, OverflowError):
            seconds[row] = np.nan
        if not np.isfinite(seconds[row]):
            raise UserError(
                f"{place(row)}: {cell[:40]!r} is not a time: write 2027-01-31 08:00:05, or seconds"
            )
    if ":" in cells[0] and seconds.max() < _moment_s("23:59:59.999", False):
        # Times of day alone begin again at midnight.
        seconds[1:] += _DAY_S * np.cumsum(np.diff(seconds) < -_DAY_S / 2)
    for row in np.flatnonzero(np.diff(seconds) < 0)[:1] + 1:
        raise UserError(f"{place(row)}: the time goes back to {cells[row]}: sort the rows by time")
    return seconds


def _moment_s(text: str, day_first: bool) -> float:
    """One with no zone is taken as it stands."""
    moment = None
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text.strip())
    if not moment:
        with warnings.catch_warnings(action="ignore"):  # Of a zone's name that it does not know.
            is_day_first = day_first and bool(_TWO_WAYS.match(text))
            moment = dateutil.parser.parse(text, default=_NO_DATE, dayfirst=is_day_first)
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
