"""A task's settings, such as its machine or its sensor noise, from users' options."""

from collections.abc import Mapping
from typing import Any

from earthdog.config import Config, resolve_config
from earthdog.plugins import has_part, task_part
from earthdog_api.errors import unknown
from earthdog_api.tasks import Task


def encode_settings(task: Task, options: Mapping[str, Any], beside: type[Config] = Config) -> bytes:
    """The serialised Settings message, through the `Settings` class of the task's own folder.

    `beside` has the caller's other options, which a mistyped name may have been meant for.
    """
    if not options:
        return b""
    kind: Any = task_part(task, "settings").Settings if has_part(task, "settings") else Config
    for name in options.keys() - kind.model_fields.keys():
        raise unknown(f"{task.name} option", name, [*beside.model_fields, *kind.model_fields])
    encoded: bytes = resolve_config(kind, options).encode()
    return encoded
