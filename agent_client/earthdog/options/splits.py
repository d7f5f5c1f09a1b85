"""The named domains that every task has, for holding part of a parameter's range out."""

from collections.abc import Iterable
from typing import Any

from earthdog.options.files import FILE
from earthdog_api import fields
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task

SPANS = {
    "seen-low": (0, 0.15),
    "between": (0.15, 0.3),
    "seen-high": (0.3, 0.45),
    "beyond": (0.7, 1),
}
"""As shares of the range that `random` draws the task's `held_out` parameter from."""
SEEN, BOTH_SEEN = "seen", ("seen-low", "seen-high")
"""In a list of domains, the one stands for the two that are meant for training."""


def split(task: Task, name: str) -> dict[str, Any]:
    """Stored with its values, as a file is."""
    for field in task.parameters:
        if task.held_out in (None, field.name):
            low, high = fields.bounds(field)
            ends = [round(low + share * (high - low), 10) for share in SPANS[name]]
            return {FILE: name, field.name: ends}
    raise UserError(f"{task.id} has no parameter to hold out: use {task.default_domain}")


def spelled_out(domains: Iterable[Any]) -> list[Any]:
    parts = (BOTH_SEEN if isinstance(each, str) and each == SEEN else [each] for each in domains)
    return [domain for part in parts for domain in part]
