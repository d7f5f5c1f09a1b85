"""The excavation policies that have names, and loading a trained one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from earthdog.excavation.oracle import GreedyOracle
from earthdog.excavation.scripted import Scripted
from earthdog.policy import BatchPolicy

NAMED: dict[str, Callable[[], BatchPolicy]] = {"scripted": Scripted, "oracle": GreedyOracle}


def load(
    folder: Path, *, device: str, estimator: Any = None, snapshot: int | None = None
) -> BatchPolicy:
    from earthdog.excavation.snapshots import load_digger

    return load_digger(folder, device, estimator, snapshot)
