"""What a task shows of an episode: the ground that is dug, or a field from above.

A page draws an episode at some of its steps, where step 0 is the reset. Each of those is a frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log

if TYPE_CHECKING:
    from earthdog.results.exhibits import Table

Steps = NDArray[np.intp]
"""The step of each frame."""
Points = NDArray[np.float64]
"""A row for each, in metres."""
Change = tuple[NDArray[np.integer], NDArray[np.integer]]
"""The gaps between the points of an image that change, and by how many millimetres each does."""

CUT, BESIDE, KEEP_OUT, UNSEEN, NO_GROUND = range(5)
"""What a point of a `Terrain` is. `UNSEEN` ground is only a floor, and not from the log."""


@dataclass(frozen=True)
class Coordinates:
    """How a scene's metres are told to its reader."""

    names: tuple[str, str]
    matrix: ArrayLike = ((1, 0, 0), (0, 1, 0))
    """From x, y and 1 to those two."""
    unit: str = "m"
    height_unit: str = "m"
    height_m: float = 1
    """The metres in one of those."""
    has_north: bool = False


@dataclass(frozen=True)
class Excavator:
    place_m: Points
    """The middle of its tracks: x, y and height."""
    heading_rad: float
    swing_rad: float
    arm_m: Points
    """The radius and height of the boom's foot, the two joints and the teeth."""
    arc_m: Points
    """The dig that it has just made, if any."""
    dump_m: Points | None = None
    """The x and y of its truck or heap."""


@dataclass(frozen=True)
class Terrain:
    """Its images are flat, with a row for each y."""

    x_m: Points
    y_m: Points
    kinds: NDArray[np.integer]
    design_rises_mm: NDArray[np.integer]
    """From each point to the next."""
    changes: Sequence[Change]
    """In the ground's height above the design, for each frame. The first is from zero."""
    machines: Sequence[Excavator]
    scale: float
    """Of the machine, beside the 13 t one."""
    bucket_width_m: float
    coordinates: Coordinates
    bands: Sequence[tuple[float, str]]
    """The greatest height above the design, in metres, that has each colour."""
    has_trucks: bool = False
    route_m: Points = field(default_factory=lambda: np.empty((0, 3)))
    route_steps: Sequence[int] = ()
    """The step at which the machine comes to each point of that."""
    stands_m: Points = field(default_factory=lambda: np.empty((0, 3)))
    stand_steps: Sequence[int] = ()
    """The first dig from each."""


@dataclass(frozen=True)
class Field:
    fences_m: Sequence[Points]
    goal_m: Points
    """The outline of where the sheep are wanted."""
    dogs_m: Points
    """By frame, then by animal: x and y."""
    sheep_m: Points


@dataclass(frozen=True)
class Take:
    """One episode, as a page shows it."""

    scene: Terrain | Field | None
    plots: Mapping[str, ArrayLike]
    """By title, a value for each frame."""
    captions: Sequence[str] = ()
    """What has just happened in each."""
    estimates: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Of the domain's parameters in each."""
    notes: Sequence[str] = ()
    """Sentences on what is thinned or missing."""


class Total(NamedTuple):
    name: str
    figure: str
    lines: list[str]


@dataclass(frozen=True)
class Handout:
    """What comes first on the page of a plan, and is all that it prints."""

    totals: Sequence[Total]
    warnings: Sequence[str]
    map_png: bytes
    stands: "Table | None"
    soils: "Table | None"
    limits: str


class Viewer:
    """Shows one run's episodes. This one knows nothing of the task, so it has no scene."""

    def __init__(self, log: Log) -> None:
        self.log = log

    def take(self, episode: Episode, steps: Steps) -> Take:
        return Take(None, {"Return so far": np.append(0, episode.rewards.cumsum())[steps]})

    def handout(self) -> Handout | None:
        """A UserError is a sentence for the page, which goes on without one."""
        return None


def millimetres(points_m: ArrayLike) -> Points:
    """Still in metres, but short as text."""
    return np.asarray(points_m, np.float64).round(3)
