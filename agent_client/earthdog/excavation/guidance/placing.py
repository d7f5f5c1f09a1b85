"""The sector's pixels on a site, and what a machine can reach in them."""

import functools
import math

import numpy as np

from earthdog.digging.guidance.pose import Pose
from earthdog.survey.lattice import Floats, Lattice
from earthdog.survey.surface import Shape
from earthdog_api import machines
from earthdog_api.excavation import sector
from earthdog_api.linkage import Linkage
from earthdog_api.v1.excavation_pb2 import Machine


def pixels_of(pose: Pose) -> Lattice:
    """The observation's pixels on the map."""
    forward, left = pose.axes[:2, :2] * pose.scale * sector.CELL_M
    corner = pose.origin[:2] + (sector.AXIS_ROW + 0.5) * forward
    corner += (sector.AXIS_COLUMN + 0.5) * left
    matrix = np.vstack([np.column_stack([-left, -forward, corner]), (0, 0, 1)])
    return Lattice(matrix, sector.ROWS, sector.COLUMNS)


def above_tracks_m(shape: Shape, pose: Pose) -> Floats:
    """A surface on the observation's pixels."""
    return (shape.on(pixels_of(pose)).astype(np.float64) - pose.height) * pose.site_units.height_m


def reach_m(pose: Pose) -> Floats:
    """Two images: the lowest and highest that the teeth go, or NaN where they cannot."""
    return _reach_m(pose.figures.SerializeToString())


@functools.lru_cache(maxsize=8)
def _reach_m(figures: bytes) -> Floats:
    machine = Machine.FromString(figures)
    linkage, scale = Linkage.of(machine), machines.scale(machine)
    radii_m, heights_m = np.linspace(2, 8, 31), (scale * np.arange(-8, 10, 0.1)).tolist()

    def edge(radius_m: float, inside_m: float, step_m: float) -> float:
        """Walks from a height in reach to the last one, in ever shorter steps."""
        for step in (step_m, step_m / 10):
            while linkage.angles(radius_m, inside_m + step):
                inside_m += step
        return inside_m

    def span(radius_m: float) -> tuple[float, float]:
        low_m = next((h for h in heights_m if linkage.angles(radius_m, h)), math.nan)
        return edge(radius_m, low_m, -0.1 * scale), edge(radius_m, low_m, 0.1 * scale)

    spans = np.array([span(radius_m) for radius_m in (scale * radii_m).tolist()])
    return np.array([np.interp(sector.RADIUS_M, radii_m, ends) for ends in spans.T])
