"""A task's settings, such as its machine or its sensor noise, from users' options."""

from collections.abc import Mapping
from typing import Any

from earthdog.config import resolve_config
from earthdog.plugins import has_part, task_part
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task


def encode_settings(task: Task, options: Mapping[str, Any]) -> bytes:
    """The serialised Settings message, through the `Settings` class of the task's own folder."""
    if not options:
        return b""
    if not has_part(task, "settings"):
        raise UserError(f"{next(iter(options))} does not apply to {task.name}: leave it out")
    encoded: bytes = resolve_config(task_part(task, "settings").Settings, options).encode()
    return encoded
