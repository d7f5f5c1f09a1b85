"""Results, on stdout, and their warnings, on stderr."""

import contextlib
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def stdout_reserved() -> contextlib.AbstractContextManager[object]:
    """Sends whatever a user's own code prints to stderr."""
    return contextlib.redirect_stdout(sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, default=str))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows with the same keys, which become the header."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, value in rows[0].items() if rows else ():
        table.add_column(name, justify="left" if isinstance(value, str) else "right")
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    # Wide enough that no figure is ever cut short.
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)


def print_result(result: Mapping[str, Any], as_json: bool) -> None:
    """A flat result, as JSON or a line for each key."""
    if as_json:
        print_json(result)
    else:
        print(*(f"{name}: {_cell(value)}" for name, value in result.items()), sep="\n")


def print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"earthdog: warning: {warning}", file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"
    return "-" if value is None else str(value)
