"""The wanted surface: a level, or a file's shape in the survey's coordinates and units."""

import math
import os
import re
from dataclasses import dataclass, replace

import numpy as np

from earthdog.survey.formats.reading import read_surface
from earthdog.survey.lattice import Box, Floats, Lattice, apply
from earthdog.survey.surface import Grid, Heights, Surface
from earthdog.survey.tin import Tin
from earthdog.survey.units import Units, alike
from earthdog_api.errors import UserError

DesignLike = float | Surface | str | os.PathLike[str]
"""A level, a file, or a file that `read_surface` has read."""


def read_design(design: DesignLike, columns: str | None = None) -> float | Surface:
    if isinstance(design, Surface):
        return design
    try:
        level = float(str(design))
    except ValueError:
        if re.fullmatch(r"[-+]?[\d.,]+ ?(m|ft)?", str(design)):
            raise UserError(
                f"the design level is {design!r}: write it as 1234.5, in the survey's units"
            ) from None
        return read_surface(str(design), columns)
    if not math.isfinite(level):
        raise UserError(f"the design level is {level}: give a finite height")
    return level


@dataclass(frozen=True)
class Level:
    height: float
    box = Box(-math.inf, -math.inf, math.inf, math.inf)

    def on(self, lattice: Lattice) -> Heights:
        return np.broadcast_to(np.float64(self.height), lattice.shape)


def units_of(surface: Surface, unstated: Units) -> Units:
    """What the file states. Heights are otherwise in the unit of its plan, if it states that."""
    plan_m = surface.plan_m or unstated.plan_m
    follows = unstated.height_m if alike(plan_m, unstated.plan_m) else plan_m
    return Units(plan_m, surface.height_m or follows)


def convert(surface: Surface, own: Units, site: Units, to_own: Floats | None = None) -> Grid | Tin:
    """The shape in the site's units. `to_own` maps the site's coordinates to the file's."""
    if to_own is None:
        ratio = 1 if alike(site.plan_m, own.plan_m) else site.plan_m / own.plan_m
        to_own = np.diag([ratio, ratio, 1.0])
    shape, to_site, gain = surface.shape, np.linalg.inv(to_own), own.height_m / site.height_m
    if gain == 1 and np.array_equal(to_site, np.eye(3)):
        return shape
    if isinstance(shape, Tin):
        plan, heights = apply(to_site, shape.points[:, :2]), gain * shape.points[:, 2]
        return replace(shape, points=np.column_stack([plan, heights]))
    lattice = Lattice(to_site @ shape.lattice.matrix, *shape.lattice.shape)
    return Grid(lattice, lambda window: gain * shape.read(window))
