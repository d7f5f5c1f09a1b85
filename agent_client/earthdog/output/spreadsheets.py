"""Writing CSV files in which no text can be taken for a formula."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path


def write_csv(rows: Iterable[Mapping[str, object]], path: Path) -> None:
    """Rows with the same keys, which become the header."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for count, row in enumerate(rows):
            if not count:
                writer.writerow(map(_inert, row))
            writer.writerow(map(_inert, row.values()))


def _inert(cell: object) -> object:
    if cell != cell:  # NaN, which is what a real machine did not measure.
        return None
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if is_formula else cell
