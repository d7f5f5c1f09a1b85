"""Survey points in a text file, one to a line."""

import itertools
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthdog.survey.coordinates import System, system_named
from earthdog.survey.formats.columns import Layout, find_layout, order_of
from earthdog.survey.formats.meshing import MAX_POINTS, Mesher
from earthdog.survey.formats.prj import system_beside
from earthdog.survey.formats.tables import number, reading_lines, rows_of
from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Surface
from earthdog.survey.units import find_unit
from earthdog_api.errors import UserError

_NOTES = {
    "system": "cs name|crs|coordinate system",
    "unit": "(?:linear |distance )?units?",
    "height unit": "(?:vertical|height|elevation) units?",
}
"""What a column, or a title line such as `Units: feet`, may say of all the points."""


class _Rows(NamedTuple):
    points: Floats
    lines: Sequence[int]
    notes: dict[str, str]


def read_points(path: Path, columns: str | None, mesh: Mesher) -> Surface:
    with reading_lines(path) as (first, lines):
        layout = find_layout(path, first, columns)
        rows = _read_rows(path, layout, lines)
    system = _system(path, layout, dict(_title_notes(first[: layout.lines_above])) | rows.notes)
    warnings = []
    if columns and order_of(columns) != layout.columns:
        warnings.append(f"{path} is read by its header, which differs from --columns {columns}")
    return mesh(path, rows.points, lambda n: f"line {rows.lines[n]}", system, warnings)


def _system(path: Path, layout: Layout, notes: dict[str, str]) -> System:
    units_m = [layout.labels[column][1] if layout.labels else None for column in layout.columns]
    east_m, north_m, height_m = units_m
    if east_m and north_m and east_m != north_m:
        raise UserError(f"{path} has eastings and northings in different units: give both in one")
    system = system_named(notes["system"], path) if "system" in notes else System()
    if not any(system):
        system = system_beside(path)
    all_m, vertical_m = (find_unit(notes.get(note, "")) for note in ("unit", "height unit"))
    height_m = height_m or vertical_m or system.height_m or all_m
    return system.declaring(east_m or north_m or all_m, height_m)


def _title_notes(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for line, (note, names) in itertools.product(lines, _NOTES.items()):
        if found := re.fullmatch(rf'[\W_]*(?:{names})[\s"]*[:=,;\t]+(.*)', line, re.IGNORECASE):
            yield note, found[1].strip(' \t",;')


def _read_rows(path: Path, layout: Layout, lines: Iterable[str]) -> _Rows:
    values, numbers, last = array("d"), array("q"), max(layout.columns)
    notes = dict[str, str]()
    noted = [
        (note, column)
        for column, (name, _) in enumerate(layout.labels)
        for note, names in _NOTES.items()
        if re.fullmatch(names, name)
    ]
    # A description in words has any number of cells where spaces part them.
    free_text = layout.delimiter == " " and not layout.labels and last < layout.width - 1
    for line, row in rows_of(lines, layout.lines_above, layout.delimiter):
        # More cells than names means decimal commas, unless the last column is free text.
        if len(row) <= last or (
            row[layout.width :] and row[-1].strip().isdecimal() and not free_text
        ):
            raise UserError(
                f"{path}, line {line} has {len(row)} cells under {layout.width} names: correct it"
            )
        try:
            point = [number(row[column], layout.delimiter) for column in layout.columns]
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
        if all(map(math.isnan, point)):
            continue
        if not math.isfinite(point[0] + point[1]):
            raise UserError(f"{path}, line {line} lacks an easting or a northing: correct it")
        for note, column in noted:
            text = "".join(row[column : column + 1]).strip()
            if text and notes.setdefault(note, text) != text:
                raise UserError(
                    f"{path}, line {line} is in {text!r}, and those above it in {notes[note]!r}: "
                    f"export all in one {note}"
                )
        values.extend(point)
        numbers.append(line)
        if len(numbers) > MAX_POINTS:
            raise UserError(f"{path} is over the limit of {MAX_POINTS:,} points: give a GeoTIFF")
    return _Rows(np.reshape(values, (-1, 3)), numbers, notes)
