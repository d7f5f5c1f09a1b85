"""Pictures of the excavator making its last dig, drawn by PyBullet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earthdog_api import machines
from earthdog_api.excavation import sector
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_server.excavation.arc import HALF_LENGTH, arc_of
from earthdog_server.excavation.conditions import Conditions
from earthdog_server.excavation.cutting import STATIONS, TABLE, Ground, plan_stroke
from earthdog_server.machine.arm import arm_table
from earthdog_server.machine.drawing import AROUND, GRADED, SOIL, Scene

_GRADED_MM = 40
_CUTTING = 0.15, 0.7
"""The part of a dig's film in which the bucket is in the ground."""
_PADDING, _PADDED_CELLS = ((4, 9), (5, 5)), 5
"""Lines around the sector's grid, for the machine to stand on, and the cells between two."""


class LastDig(NamedTuple):
    before_mm: NDArray[np.int16]
    arc: NDArray[np.float64]
    conditions: Conditions


def film(
    machine: Machine, ground: Ground, dig: LastDig | None, frames: int, width: int, height: int
) -> NDArray[np.uint8]:
    scale, pictures = machines.scale(machine), []
    eye, target = scale * np.array([(10, -10.5, 6.5), (2.9, 0, 1.9)])
    scene = Scene(eye.tolist(), target.tolist(), width, height)
    # A cell's shading depends on the heights up to two cells away.
    dug = np.pad(ground.excess_mm != (dig.before_mm if dig else ground.excess_mm), _PADDING)
    changing = np.asarray(sliding_window_view(np.pad(dug, 2), (5, 5)).any(axis=(2, 3)))
    _add_ground(scene, ground, scale, ~changing)
    scene.add_machine(machine)
    for share in np.arange(1, frames + 1) / frames:
        swing, teeth, excess_mm = 0.0, (4.5 * scale, 3 * scale), ground.excess_mm
        if dig:
            swing, teeth, excess_mm = _moment(machine, ground, dig, share)
        scene.pose(swing, teeth)
        patches = _add_ground(scene, ground._replace(excess_mm=excess_mm), scale, changing)
        pictures.append(scene.photograph())
        scene.hide(patches)
    return np.array(pictures)


def _moment(
    machine: Machine, ground: Ground, dig: LastDig, share: float
) -> tuple[float, tuple[float, float], NDArray[np.int16]]:
    """The swing, the teeth's radius and height, and the ground, part of the way through a dig."""
    scale = machines.scale(machine)
    arc = arc_of(dig.arc, scale)
    before = ground._replace(excess_mm=dig.before_mm)
    stroke = plan_stroke(before, arc, dig.conditions, arm_table(machine, TABLE).pull_kn)
    station = np.interp(share, _CUTTING, (0, HALF_LENGTH - stroke.end))
    lift_m = scale * np.interp(share, (0, *_CUTTING, 1), (0.6, 0, 0, 1))
    height_m = np.interp(station, np.arange(STATIONS), stroke.heights_m) + lift_m
    radius_m = (arc.radius + HALF_LENGTH - station) * sector.CELL_M
    passed = (radius_m < sector.RADIUS_M) | (share >= _CUTTING[1])
    excess_mm = np.where(passed, ground.excess_mm, dig.before_mm)
    return math.atan2(arc.sin, arc.cos), (scale * radius_m, height_m), excess_mm


def _add_ground(scene: Scene, ground: Ground, scale: float, cells: NDArray[np.bool_]) -> list[int]:
    """Some cells of the padded grid."""
    top_m = np.pad((ground.excess_mm + ground.design_mm) / 1000, _PADDING, "linear_ramp")
    rows, columns = np.meshgrid(*map(_lines, ground.excess_mm.shape, _PADDING), indexing="ij")
    x = scale * sector.CELL_M * (sector.AXIS_ROW - rows)
    y = scale * sector.CELL_M * (sector.AXIS_COLUMN - columns)
    workable, soil = (
        np.pad(m, _PADDING) for m in (ground.workable > 0, ground.excess_mm > _GRADED_MM)
    )
    parts = (soil, SOIL), (workable & ~soil, GRADED), (~workable, AROUND)
    points = np.stack([x, y, top_m], axis=-1)
    return scene.add_ground(points, [(part & cells, colour) for part, colour in parts])


def _lines(count: int, padding: tuple[int, int]) -> NDArray[np.intp]:
    """The row or column of the sector's grid at which each of the padded one's lies."""
    padded = np.arange(-padding[0], count + padding[1])
    within = padded.clip(0, count - 1)
    return np.asarray(within + _PADDED_CELLS * (padded - within))
