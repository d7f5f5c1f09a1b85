"""An excavator standing on a site."""

import functools
import math
import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from earthdog.digging.machines import load_machine
from earthdog.survey.lattice import Floats
from earthdog.survey.units import Units, metres_in
from earthdog_api import machines
from earthdog_api.errors import UserError
from earthdog_api.v1.excavation_pb2 import Machine

_MOST_ROCK_DEG = 5
"""Bumps on ground that is safe to stand on tilt the tracks by no more than this."""


@dataclass(frozen=True)
class Pose:
    """Where the swing axis meets the ground, in the site's units."""

    easting: float
    northing: float
    height: float
    heading_deg: float
    """Clockwise from grid north."""
    machine: Machine | str | os.PathLike[str] = "13t"
    units: Units | str = "m"
    pitch_deg: float | None = None
    """How far the front of the tracks is raised. The tilt changes only a trajectory's angles."""
    roll_deg: float | None = None
    """How far the tracks are then turned about their length, to raise the left one."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.easting + self.northing + self.height + self.heading_deg):
            raise UserError("a pose has a coordinate that is not finite: give four numbers")
        tilt_deg = self.pitch_deg, self.roll_deg
        if tilt_deg != (None, None) and not all(n is not None and abs(n) < 90 for n in tilt_deg):
            raise UserError("give a pose both pitch_deg and roll_deg, from -90 to 90, or neither")

    @functools.cached_property
    def figures(self) -> Machine:
        return self.machine if isinstance(self.machine, Machine) else load_machine(self.machine)

    @functools.cached_property
    def site_units(self) -> Units:
        given = self.units
        return given if isinstance(given, Units) else Units(metres_in(given), metres_in(given))

    @property
    def scale(self) -> float:
        return machines.scale(self.figures)

    @functools.cached_property
    def axes(self) -> Floats:
        """A metre forward, to the left and up, as rows in the site's units."""
        cos, sin = (f(math.radians(self.heading_deg)) for f in (math.cos, math.sin))
        plan_m, height_m = self.site_units
        cos, sin = cos / plan_m, sin / plan_m
        return np.array([(sin, cos, 0), (-cos, sin, 0), (0, 0, 1 / height_m)])

    @property
    def origin(self) -> Floats:
        return np.array([self.easting, self.northing, self.height])

    def to_site(self, points_m: ArrayLike) -> Floats:
        """From metres forward, to the left and up, to easting, northing and height."""
        return np.asarray(points_m, np.float64) @ self.axes + self.origin

    def to_machine(self, points: ArrayLike) -> Floats:
        return (np.asarray(points, np.float64) - self.origin) @ np.linalg.inv(self.axes)

    def tracks(self, ground: tuple[float, float] | None) -> Floats:
        """The tracks' own forward, left and up, as rows in the level frame of `to_machine`.

        `ground` is the slope to the east and to the north, on which tracks with no stated tilt lie.
        """
        ahead, left = self.axes[:2, :2] @ (ground or (0, 0)) * self.site_units.plan_m
        normal = np.array([-ahead, -left, 1]) / math.hypot(ahead, left, 1)
        pitch, roll = math.atan(ahead), -math.asin(normal[1])
        if self.pitch_deg is not None and self.roll_deg is not None:
            pitch, roll = math.radians(self.pitch_deg), math.radians(self.roll_deg)
        forward = np.array([math.cos(pitch), 0, math.sin(pitch)])
        up = math.cos(roll) * np.cross(forward, (0, 1, 0)) - (0, math.sin(roll), 0)
        if ground and (off_deg := math.degrees(math.acos(min(up @ normal, 1)))) > _MOST_ROCK_DEG:
            raise UserError(
                f"the pose's tilt is {off_deg:.0f} degrees from that of the ground: "
                "give pitch_deg as the tracks' front up, and roll_deg as their left up"
            )
        return np.array([forward, np.cross(up, forward), up])


def points_of(given: ArrayLike, name: str) -> Floats:
    """Rows of easting, northing and height."""
    try:
        points = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise UserError(f"{name} is not numbers: give rows of easting, northing, height") from None
    if points.ndim < 2 or points.shape[-1] != 3:
        raise UserError(f"{name} has shape {points.shape}: give rows of easting, northing, height")
    return points.reshape(-1, 3)
