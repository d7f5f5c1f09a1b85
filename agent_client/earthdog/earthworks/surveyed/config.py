"""The options of `plan`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import pydantic

from earthdog.digging.machines import pin_machine
from earthdog.earthworks.settings import Settings
from earthdog.options.config import Config, Seed, Source, resolve_config
from earthdog_api.errors import UserError
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings

SOILS = "firm-clay", "loam", "stiff-clay"
"""Ordinary ground, then an easier and a harder one. The files are for the first."""
WEAKEST_SOIL = "sand"
"""Where nobody has said what the ground is, the machine stays as far from an edge as in this."""
UNNAMED_SOIL = (
    f"no soil was named, so the machine keeps as far from an edge as it would in {WEAKEST_SOIL}, "
    "which takes longer and digs less deep: give --soil if you know the ground"
)
SOIL_IN_DOUBT = (
    "{} soil has ranges: the hours are for its likely values, but the walls and the "
    "distance from an edge are for their weak ends"
)

Place = Sequence[float] | str
"""Numbers, or text with commas between them."""


class PlanConfig(Config):
    machine: Source = "13t"
    """13t, 5t, or a TOML file of spec-sheet figures."""
    spoil: Literal["trucks", "heap"] = "trucks"
    """Whether the soil is carted away, or heaped on the site."""
    truck_m3: float = Settings.model_fields["truck_m3"].default
    """What a truck holds, in loose m3."""
    pace: float = pydantic.Field(1, ge=0.1, le=10)
    """How many times as long as the simulated machine yours takes, as `replay` measures it."""
    units: str | None = None
    """m, ft or us-ft, where a file does not state them."""
    columns: str | None = None
    """The order in a file of points with no header, such as PNEZD or XYZ."""
    seed: Seed = 0
    """For the soil's patches, the bucket's errors, and a soil that is given as ranges."""
    reveal_domain: bool = False
    """Tell the policy the soil."""
    device: str = "cpu"
    """Where a trained policy runs, such as cpu or cuda."""
    estimator: Path | None = None
    """A folder from `estimator train`, to use instead of the policy's own estimator."""

    @pydantic.model_validator(mode="after")
    def _check_trucks(self) -> Self:
        if self.spoil == "heap" and "truck_m3" in self.model_fields_set:
            raise ValueError("--spoil heap uses no trucks: leave out --truck-m3")
        return self

    def pinned(self) -> Self:
        return self.model_copy(update={"machine": pin_machine(self.machine)})

    def settings(self) -> EarthworksSettings:
        """All but the site."""
        own = self.model_dump(include={"machine", "spoil", "truck_m3"})
        return resolve_config(Settings, own, {"until_parked": True}).message()


class Start(NamedTuple):
    """Where the machine is at first, in the survey's coordinates."""

    easting: float
    northing: float
    heading_deg: float | None = None
    """Clockwise from grid north. A machine that is given one is held there."""

    @property
    def is_held(self) -> bool:
        return self.heading_deg is not None


def start_of(at: Place | None, entry: Place | None) -> Start | None:
    if at is not None and entry is not None:
        raise UserError("--at holds the machine to one stand: leave out either it or --entry")
    if at is not None:
        return Start(*_numbers("--at", at, "EASTING,NORTHING,HEADING", "512.5,340,90"))
    if entry is not None:
        return Start(*_numbers("--entry", entry, "EASTING,NORTHING", "512.5,340"))
    return None


def several(files: Any) -> list[str]:
    if files is None:
        return []
    return list(map(str, files)) if isinstance(files, list | tuple) else [str(files)]


def _numbers(flag: str, given: Place, names: str, example: str) -> list[float]:
    try:
        numbers = [float(each) for each in (given.split(",") if isinstance(given, str) else given)]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != len(names.split(",")) or not all(map(math.isfinite, numbers)):
        raise UserError(f"{flag} is {given!r}: give {names}, such as {example}")
    return numbers
