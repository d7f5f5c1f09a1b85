"""A CSV file of digs: a row for each point that the teeth went through."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthdog.earthworks.real.clocks import seconds_of
from earthdog.survey.formats.tables import number, reading_lines, rows_of, splits, words_of
from earthdog.survey.lattice import Floats
from earthdog.survey.units import find_unit
from earthdog_api.errors import UserError

MAX_BYTES = 200 << 20
TEETH = "easting", "northing", "height"
MACHINE = "machine_easting", "machine_northing", "machine_height"
REQUIRED = "dig", "time", *TEETH, *MACHINE
_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 0.001, "min": 60, "utc": 1}
_KN = {"kn": 1, "n": 0.001, "lbf": 0.004448222, "kip": 4.448222, "kips": 4.448222, "tf": 9.80665}
_AXES = "easting|east|e|x", "northing|north|n|y", "height|elevation|elev|level|rl|z"
_COLUMNS: dict[str, tuple[str, Callable[[str], float | None]]] = {
    "dig": ("(dig|cycle)( no| number| id)?", lambda unit: None),
    "date": ("date", lambda unit: None),
    "time": ("time( ?stamp)?|date ?time", _SECONDS.get),
    **{
        name: (f"{whose}({axis})", find_unit)
        for names, whose in ((TEETH, "((teeth|tooth|bucket|edge) )?"), (MACHINE, "machine "))
        for name, axis in zip(names, _AXES, strict=True)
    },
    "heading_deg": ("(machine )?heading", {"deg": 1, "degrees": 1, "rad": math.degrees(1)}.get),
    "force_kn": ("force|draft", _KN.get),
    "dump": ("dump", lambda unit: None),
    "waiting_s": ("wait(ing)?", _SECONDS.get),
    "scan": ("scan( file)?", lambda unit: None),
}
"""How each may be named, and the size of a unit that follows its name."""
_TEXTS = "dig", "date", "time", "dump", "scan"
_YES, _NO = (
    {"1", "1.0", "1,0", "true", "yes", "y", "x"},
    {"", "0", "0.0", "0,0", "false", "no", "n"},
)
_INSTANT_S, _QUICKEST_DIG_S, _SLOWEST_DIG_S = 0.01, 1, 120


class Event(NamedTuple):
    """A dig, or with no points a scan between digs. Lengths are as the file has them."""

    line: int
    began_s: float
    ended_s: float
    machine: Floats
    heading_deg: float
    """NaN if the file has none."""
    path: Floats
    force_kn: Floats
    dump: Floats | None
    waiting_s: float | None
    scan: str


@dataclass(frozen=True)
class DigTable:
    events: list[Event]
    started: str
    units_m: tuple[float | None, float | None]
    """Those of the plan and of heights, if the header states them."""
    ignored: list[str]


def read_digs(path: Path) -> DigTable:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB: import it in parts")
    with reading_lines(path) as (first, lines):
        index, delimiter, header = _header(path, first)
        rows = [each for each in rows_of(lines, index + 1, delimiter) if each[1] != header]
    named = [_column(cell) for cell in header]
    units = {name: unit for name, unit in named if name}
    if not rows:
        raise UserError(f"{path} has no rows below its header: export it again")

    def place(row: int) -> str:
        return f"{path}, line {rows[row][0]}"

    cells = {name: [""] * len(rows) for name in _COLUMNS}
    for row, (_, given) in enumerate(rows):
        if len(given) < len(header) - header.count("") or "".join(given[len(header) :]).strip():
            raise UserError(
                f"{place(row)} has {len(given)} cells under {len(header)} names: correct it"
            )
        for (name, _), cell in zip(named, given, strict=False):
            if name:
                cells[name][row] = cell.strip()
    numbers = {
        name: _numbers(cells[name], delimiter, name, place)
        for name in _COLUMNS
        if name not in _TEXTS
    }
    for name in "heading_deg", "force_kn", "waiting_s":
        numbers[name] *= units.get(name) or 1
    times = [" ".join(pair).strip() for pair in zip(cells["date"], cells["time"], strict=True)]
    numbers["time"] = seconds_of(times, delimiter, units["time"] or 1, place)
    events = list(_events(cells, numbers, [line for line, _ in rows], place))
    _check_whole(path, events)
    plan = [name for names in (TEETH, MACHINE) for name in names[:2]]
    units_m = _one_unit(path, units, plan), _one_unit(path, units, [TEETH[2], MACHINE[2]])
    ignored = [cell for cell, (name, _) in zip(header, named, strict=True) if cell and not name]
    return DigTable(events, times[0], units_m, ignored)


def _column(cell: str) -> tuple[str | None, float | None]:
    """Which column a name stands for, and its unit, from such as `Machine Easting (US ft)`."""
    words = words_of(re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", cell))
    for cut in range(len(words), 0, -1):
        for name, (pattern, size_of) in _COLUMNS.items():
            unit = size_of("".join(words[cut:]))
            if (unit or cut == len(words)) and re.fullmatch(pattern, " ".join(words[:cut])):
                return name, unit
    return None, None


def _header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str]]:
    def missing(split: tuple[int, str, list[str]]) -> list[str]:
        names = {_column(cell)[0] for cell in split[2]}
        return [name for name in REQUIRED if name not in names]

    nearest = (0, "", list[str]())
    for split in splits([line.lstrip("#/") for line in lines]):
        if not missing(nearest := min(nearest, split, key=lambda each: len(missing(each)))):
            names = [name for cell in split[2] if (name := _column(cell)[0])]
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise UserError(f"{path} has two columns for {twice}: rename or remove one")
            return split
    raise UserError(
        f"{path} has no column {', '.join(missing(nearest))}: name each in a header, in UTF-8"
    )


def _numbers(
    cells: Sequence[str], delimiter: str, name: str, place: Callable[[int], str]
) -> Floats:
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            values[row] = number(cell, delimiter) if cell else np.nan
        except ValueError as error:
            raise UserError(f"{place(row)}, {name}: {error}") from None
        if math.isinf(values[row]):
            raise UserError(f"{place(row)}, {name}: {cell!r} is not finite: leave it blank")
    # Loggers write such as -9999 where they have no reading.
    return np.where(values <= -9999, np.nan, values) if name == "force_kn" else values


def _one_unit(path: Path, units: dict[str, float | None], names: Sequence[str]) -> float | None:
    if len(stated := {units[name] for name in names} - {None}) > 1:
        raise UserError(f"{path} has {', '.join(names)} in different units: give all in one")
    return next(iter(stated), None)


def _events(
    cells: dict[str, list[str]],
    numbers: dict[str, Floats],
    lines: Sequence[int],
    place: Callable[[int], str],
) -> Iterator[Event]:
    teeth, stands = (np.column_stack([numbers[n] for n in names]) for names in (TEETH, MACHINE))
    for points, names in (teeth, TEETH), (stands, MACHINE):
        blank = np.isnan(points)
        for row, axis in np.argwhere(blank & ~blank.all(axis=1, keepdims=True))[:1]:
            raise UserError(f"{place(row)} has no {names[axis]}: give all three, or none")
    has_teeth, has_stand = np.isfinite(teeth[:, 0]), np.isfinite(stands[:, 0])
    for row, (dig, dump) in enumerate(zip(cells["dig"], cells["dump"], strict=True)):
        if has_teeth[row] and not dig:
            raise UserError(f"{place(row)} has a point but no dig: give its number on every row")
        if dump.lower() not in _YES | _NO:
            raise UserError(f"{place(row)}, dump: {dump[:40]!r} is neither 1 nor blank: correct it")
    is_dump = np.array([cell.lower() in _YES for cell in cells["dump"]]) & has_teeth

    stand, heading_deg = None, math.nan
    for _, group in itertools.groupby(range(len(lines)), lambda row: cells["dig"][row] or row):
        rows = np.array(list(group))
        first, dug = int(rows[0]), rows[has_teeth[rows] & ~is_dump[rows]]
        for row in rows[has_stand[rows]][:1]:
            stand, heading_deg = stands[row], numbers["heading_deg"][row]
        if stand is None:
            raise UserError(
                f"{place(first)} does not say where the machine is: fill in its columns"
            )
        if cells["dig"][first] and len(dug) < 2:
            raise UserError(f"{place(first)}: a dig needs two or more rows with the teeth's place")
        dumps, waits_s = teeth[rows[is_dump[rows]]], numbers["waiting_s"][rows]
        yield Event(
            lines[first],
            numbers["time"].item(first),
            numbers["time"].item(rows[-1]),
            stand,
            heading_deg,
            teeth[dug],
            numbers["force_kn"][dug],
            dumps[-1] if len(dumps) else None,
            float(np.nanmax(waits_s)) if np.isfinite(waits_s).any() else None,
            next(filter(None, (cells["scan"][row] for row in rows[::-1])), ""),
        )


def _check_whole(path: Path, events: Sequence[Event]) -> None:
    """For what no one row shows: a scan filled down, a clock in other units, a force's sign."""
    lines: dict[str, int] = {}
    for event in events:
        if event.scan and lines.setdefault(event.scan, event.line) != event.line:
            raise UserError(
                f"{path}, the rows from lines {lines[event.scan]} and {event.line} both name "
                f"{event.scan}: keep it only on the last dig before it was taken"
            )
    if not (digs := [event for event in events if len(event.path)]):
        raise UserError(f"{path} has no dig: give each a number in the column `dig`")
    gaps_s = np.diff([dig.ended_s for dig in digs])
    took_s = float(np.median([dig.ended_s - dig.began_s for dig in digs]))
    # A spreadsheet's serial numbers are days. A dig whose rows share one time is not at fault.
    is_quick = (len(gaps_s) and np.median(gaps_s) < _QUICKEST_DIG_S) or 0 < took_s < _INSTANT_S
    if is_quick or took_s > _SLOWEST_DIG_S:
        raise UserError(
            f"by the times in {path}, a dig takes about {took_s:.3g} s: "
            "give them to the second, as 2027-01-31 08:00:05, or name the column time_ms"
        )
    forces_kn = np.concatenate([dig.force_kn for dig in digs])
    if np.count_nonzero(forces_kn < 0) > np.count_nonzero(forces_kn > 0):
        raise UserError(
            f"most forces in {path} are negative: give the soil's resistance as positive"
        )
