"""Arrays and JSON in one safetensors file: checkpoints and snapshots, with no pickles."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from earthdog.options.fingerprints import digest
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.outputs import write_bytes
from earthdog_storage.run import PathLike

FORMAT = 1
FIRST_TASKS = "Excavation-v0", "Herding-v0"
"""Those of release 0.1.0, whose files name no task."""


@dataclass(frozen=True)
class Checkpoint:
    arrays: dict[str, NDArray[Any]]
    state: dict[str, Any]
    """Anything that JSON can hold."""

    def digest(self) -> str:
        """Of what it holds. Its file's bytes differ from one saving to the next."""
        return digest([self.state, {name: digest(a.tobytes()) for name, a in self.arrays.items()}])

    def save(self, path: PathLike, task: Task) -> None:
        """Replaces the file whole or not at all."""
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        state = json.dumps(self.state)
        metadata = {"earthdog_format": str(FORMAT), "state": state, "crc32": _crc(arrays, state)}
        metadata |= {"task_id": task.id}
        write_bytes(Path(path), safetensors.numpy.save(arrays, metadata), "our state")

    @classmethod
    def load(cls, path: PathLike, task: Task | None = None) -> Self:
        """With a task, one that was saved for another is refused."""
        if not Path(path).is_file():
            raise UserError(f"there is no checkpoint at {path}")
        damaged = UserError(f"{path} is damaged, or no earthdog checkpoint: restore it from a copy")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                if int(metadata["earthdog_format"]) > FORMAT:
                    raise UserError(f"{path} is in a newer format: upgrade earthdog")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if metadata["crc32"] != _crc(arrays, metadata["state"]):
                raise damaged
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise damaged from None
        named = [metadata["task_id"]] if "task_id" in metadata else FIRST_TASKS
        if task and task.id not in named:
            raise UserError(
                f"{path} is for {' or '.join(named)}, not {task.id}: use it with that task"
            )
        return cls(arrays, json.loads(metadata["state"]))


def _crc(arrays: dict[str, NDArray[Any]], state: str) -> str:
    crc = zlib.crc32(state.encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].tobytes(), crc)
    return f"{crc:08x}"
