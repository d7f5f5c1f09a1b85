"""A run's folder: config.json, log/ and checkpoints/."""

import contextlib
import itertools
import json
import os
import re
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from earthdog_api.errors import UserError
from earthdog_api.tasks import Task, find_task
from earthdog_storage.outputs import PARTIAL, write_json

PathLike = str | os.PathLike[str]

CONFIG = "config.json"
LOG = "log"
CHECKPOINTS = "checkpoints"
WRITERS = "writers.txt"
"""Names each log file as it is made, so that a lost one is noticed."""
RECORDED = "machine"
"""The `command` in the config of a run that a real machine made."""
_LOG_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}-[a-z]+-[0-9a-f]{6}\.sqlite")


def identity(task: Task, command: str) -> dict[str, Any]:
    """What every run's config begins with."""
    return {"task": task.name, "task_id": task.id, "command": command}


def task_of(config: Mapping[str, Any]) -> Task:
    """The first release stored a name alone, and had only version 0 of each task."""
    return find_task(config.get("task_id") or f"{config['task']}-v0")


def create_run(path: PathLike, config: Mapping[str, Any]) -> None:
    """Makes a run in a new or empty folder. `config` has at least its `identity`."""
    if not _create(Path(path), config):
        fix = "add --resume, or choose" if config["command"] == "train" else "choose"
        raise UserError(f"{path} already holds a run: {fix} another --out")


def join_run(path: PathLike, config: Mapping[str, Any]) -> None:
    """Makes a run, unless one of the same task is there. Several processes may call it at once."""
    _create(Path(path), config)
    if (held := task_of(read_config(path)).id) != (wanted := task_of(config).id):
        raise UserError(f"{path} holds a run of {held}: record {wanted} in another folder")


def set_aside(path: Path) -> None:
    """Frees a run's place, if it is taken. It is renamed, since a user may have added to it."""
    if path.exists():
        names = (path.with_name(f"{path.name}-earlier-{n}") for n in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))


def read_config(path: PathLike) -> dict[str, Any]:
    file = Path(path, CONFIG)
    if not file.is_file():
        cause = f"it has no {CONFIG}" if file.parent.is_dir() else "there is no such folder"
        raise UserError(f"{path} is not a run ({cause}): give a folder that --out or record= made")
    with contextlib.suppress(ValueError):
        config = json.loads(file.read_bytes())
        if isinstance(config, dict) and all(
            type(config.get(k)) is str for k in ("task", "command")
        ):
            return config
    raise UserError(f"{path} is not a run (earthdog did not write its {CONFIG} as it now is)")


def is_real(path: PathLike) -> bool:
    """Whether it is a run that a real machine made."""
    return Path(path, CONFIG).is_file() and read_config(path)["command"] == RECORDED


def log_files(path: PathLike) -> list[Path]:
    """The log's files in the order they were made, with any that should be there and are not."""
    listed = Path(path, WRITERS)
    # A full disk can leave half a line, which names no file.
    names = _LOG_NAME.findall(listed.read_text("ascii", "replace")) if listed.exists() else []
    found = [file.name for file in Path(path, LOG).glob("[!.]*.sqlite")]
    return [Path(path, LOG, name) for name in sorted({*names, *found})]


def new_log_file(path: PathLike, purpose: str) -> Path:
    opened = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
    return Path(path, LOG, f"{opened}-{purpose}-{secrets.token_hex(3)}.sqlite")


def list_log_file(file: Path) -> None:
    with (file.parent.parent / WRITERS).open("a", encoding="ascii") as listed:
        listed.write(f"{file.name}\n")


def _create(path: Path, config: Mapping[str, Any]) -> bool:
    """Whether a run was made, rather than found."""
    if path.is_file():
        raise UserError(f"{path} is a file: give a new or empty folder for the run")
    path.mkdir(parents=True, exist_ok=True)
    others = [entry for entry in path.iterdir() if PARTIAL not in entry.suffixes]
    # The config is a run's first file, so looking for it second is safe against another process.
    if (path / CONFIG).exists():
        read_config(path)
        return False
    if others:
        raise UserError(f"{path} holds other files: give a new or empty folder for the run")
    write_json(path / CONFIG, config, "our state")
    return True
