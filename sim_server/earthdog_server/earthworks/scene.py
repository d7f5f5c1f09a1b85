"""Pictures of a whole job, from one place throughout, so that they make a time-lapse."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earthdog_api.earthworks.frame import Pose, wrapped
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.sites import KEEP_OUT, UNSURVEYED
from earthdog_api.earthworks.views import MAP_SIDE
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_server.bullet import bullet
from earthdog_server.earthworks.records import Job, Report
from earthdog_server.machine.drawing import AROUND, GRADED, SOIL, Scene

_WALL, _LOOSE, _KEEP_OUT = (0.54, 0.37, 0.22, 1), (0.45, 0.3, 0.18, 1), (0.78, 0.36, 0.32, 1)
_MARGIN = 90
"""How many cells around the cut are in the picture."""
_FINE, _COARSE = 130, 8
"""The most points across the cut, and the points from it to each side of the site."""
_CUTTING = 0.1, 0.55
"""The part of a dig's film in which the bucket is in the ground."""
_TRUCK = (
    ((3.6, 2.2, 1.2), (-0.4, 0, 1.7), (0.25, 0.42, 0.62, 1)),
    ((1.3, 2.1, 1.7), (2.2, 0, 1.7), (0.92, 0.92, 0.9, 1)),
    ((1.9, 2.3, 1.0), (-1.1, 0, 0.5), (0.15, 0.15, 0.16, 1)),
    ((1.0, 2.3, 1.0), (2.1, 0, 0.5), (0.15, 0.15, 0.16, 1)),
)
"""The size, centre and colour of its body, its cab and its wheels."""


def film(
    machine: Machine,
    job: Job,
    before: NDArray[np.float32],
    last: Report,
    frames: int,
    width: int,
    height: int,
) -> NDArray[np.uint8]:
    """The machine goes through its last action, over the ground as that left it."""
    side = MAP_SIDE * int(job.state["map_block"])
    middle = job.state["map_corner"] + side // 2
    rows, columns = (
        _lines(centre, side // 2 + _MARGIN, count)
        for centre, count in zip(middle, job.ground.cells.shape, strict=True)
    )
    cells, cell_m = job.ground.cells[np.ix_(rows, columns)], job.rig.cell_m
    # Heights are drawn from the survey's at the cut's middle, since the renderer's are float32.
    surveyed = cells["flags"] & UNSURVEYED == 0
    datum_m = float(np.median(cells["survey_mm"][surveyed])) / 1000
    y_m, x_m = np.meshgrid((rows + 0.5) * cell_m, (columns + 0.5) * cell_m, indexing="ij")
    top_m = np.where(surveyed, cells["top_mm"] / 1000 - datum_m, 0)
    # Transposed, to run the way that `add_ground` needs.
    points = np.stack([x_m.T, y_m.T, top_m.T], axis=-1)
    parts = [(part.T, colour) for part, colour in _colours(cells, _is_wall(top_m, x_m, y_m))]
    target = np.array([middle[1] * cell_m, middle[0] * cell_m, 0])
    eye = target + (0.8 * side + 1.6 * _MARGIN) * cell_m * np.array([0.5, -0.8, 0.75])

    scene, pictures = Scene(eye.tolist(), target.tolist(), width, height), []
    scene.add_ground(points, parts)
    if job.state["truck_m3"] and last["stations"]:
        _add_truck(scene.world, job, Pose(*job.state["pose"].tolist()), datum_m)
    scene.add_machine(machine)
    for share in np.arange(1, frames + 1) / frames:
        pose, swing_rad, teeth_m = _moment(job, Pose(*before.tolist()), last, share)
        place = pose.x_m, pose.y_m, pose.height_m - datum_m
        scene.pose(swing_rad, teeth_m, place, pose.heading_rad)
        pictures.append(scene.photograph())
    return np.array(pictures)


def _lines(centre: int, half: int, count: int) -> NDArray[np.intp]:
    """The rows or columns that are drawn: closely over the cut, and sparsely beyond."""
    cut = half - _MARGIN + 10
    fine = np.linspace(centre - cut, centre + cut, _FINE)
    around = np.linspace(centre - half, centre + half, _FINE // 2)
    lines = np.concatenate(
        [fine, around[abs(around - centre) > cut], np.linspace(0, count, _COARSE)]
    )
    return np.unique(lines.clip(0, count - 1).astype(np.intp))


def _is_wall(
    top_m: NDArray[np.float64], x_m: NDArray[np.float64], y_m: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether the square that starts at each point is steeper than any heap."""
    corners = sliding_window_view(np.pad(top_m, (0, 1), "edge"), (2, 2))
    side_m = np.maximum(np.gradient(x_m, axis=1), np.gradient(y_m, axis=0))
    return np.asarray(np.ptp(corners, axis=(2, 3)) > 1.5 * side_m)


def _colours(
    cells: NDArray[np.void], walls: NDArray[np.bool_]
) -> list[tuple[NDArray[np.bool_], tuple[float, ...]]]:
    """Each cell has the first colour that suits it. Those with no survey are not drawn."""
    dug = cells["top_mm"] < cells["survey_mm"] - TOLERANCE_MM
    above = cells["top_mm"] > cells["design_mm"] + TOLERANCE_MM
    cut = cells["design_mm"] < cells["survey_mm"]
    choices = (
        (cells["flags"] & KEEP_OUT > 0, _KEEP_OUT),
        (walls, _WALL),
        (cells["loose_mm"] > TOLERANCE_MM // 2, _LOOSE),
        (cut & ~above, GRADED),
        (cut | dug, SOIL),
        (~cut, AROUND),
    )
    free, parts = cells["flags"] & UNSURVEYED == 0, []
    for suits, colour in choices:
        parts.append((free & suits, colour))
        free = free & ~suits
    return list(parts)


def _moment(
    job: Job, before: Pose, last: Report, share: float
) -> tuple[Pose, float, tuple[float, float]]:
    """The pose, the swing, and the teeth's radius and height, part of the way through an action."""
    pose = Pose(*job.state["pose"].tolist())
    swing_rad, radius, height_mm = job.state["teeth"].tolist()
    end = swing_rad, radius * job.rig.cell_m, height_mm / 1000
    if not last["stations"]:
        change = np.subtract(pose, before)
        change[3] = wrapped(change[3])
        return Pose(*(before + share * change).tolist()), end[0], end[1:]
    x_m, y_m, z_m = (last["path_m"][: last["stations"] + 2] - pose[:3]).T
    dig_rad = wrapped(math.atan2(y_m[0], x_m[0]) - pose.heading_rad)
    times = [*np.linspace(*_CUTTING, len(x_m)), 1]
    swing_rad = dig_rad + float(np.interp(share, times[-2:], (0, wrapped(end[0] - dig_rad))))
    radius_m = float(np.interp(share, times, [*np.hypot(x_m, y_m), end[1]]))
    return pose, swing_rad, (radius_m, float(np.interp(share, times, [*z_m, end[2]])))


def _add_truck(world: int, job: Job, pose: Pose, datum_m: float) -> None:
    """Side on to the machine."""
    (x_m, y_m), scale = job.state["truck_at_m"].tolist(), job.rig.scale
    cell = job.ground.cells[int(y_m / job.rig.cell_m), int(x_m / job.rig.cell_m)]
    turn = bullet.getQuaternionFromEuler(
        (0, 0, math.atan2(y_m - pose.y_m, x_m - pose.x_m) + math.pi / 2)
    )
    for size, centre, colour in _TRUCK:
        shape = bullet.createVisualShape(
            bullet.GEOM_BOX,
            halfExtents=[scale * side / 2 for side in size],
            visualFramePosition=[scale * along for along in centre],
            rgbaColor=colour,
            physicsClientId=world,
        )
        place = x_m, y_m, cell["top_mm"] / 1000 - datum_m
        bullet.createMultiBody(0, -1, shape, place, turn, physicsClientId=world)
