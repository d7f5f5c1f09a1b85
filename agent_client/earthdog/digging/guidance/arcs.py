"""A dig as a path on a site."""

from dataclasses import dataclass

import numpy as np

from earthdog.survey.lattice import Floats


@dataclass(frozen=True, eq=False)
class Arc:
    """Where the middle of the cutting edge is to go, as easting, northing and height."""

    path: Floats
    """Points from the far end to the near end. Neither end is underground."""
    deepest: Floats
    """The point that the action aims at. No other is farther below the ground."""
    dump: Floats | None = None
    """In Earthworks, the ground at the truck or the heap into which a full bucket is emptied."""
    slope: tuple[float, float] | None = None
    """In Earthworks, how the ground under the tracks rises for each metre east and north."""

    @property
    def entry(self) -> Floats:
        return np.asarray(self.path[0])

    @property
    def exit(self) -> Floats:
        return np.asarray(self.path[-1])
