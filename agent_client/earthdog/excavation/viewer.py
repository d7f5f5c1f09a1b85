"""An episode of excavation on a page. The machine is at the origin, with y ahead and x right."""

import math

import numpy as np
from numpy.typing import NDArray

from earthdog.digging.heights import BANDS
from earthdog.digging.viewer import DiggingViewer, arm_m, changes
from earthdog.viewer import scenes
from earthdog.viewer.scenes import Coordinates, Excavator, Points, Steps, Take, millimetres
from earthdog_api import machines
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import ARC_HALF_LENGTH_M, arcs_for
from earthdog_api.linkage import Linkage
from earthdog_api.v1.excavation_pb2 import ExcavationSettings
from earthdog_storage.episodes import Episode

_BEHIND, _ASIDE = 45, 8
"""The cells of floor that are added to an image, for the machine to stand on."""


class SectorViewer(DiggingViewer):
    def take(self, episode: Episode, steps: Steps) -> Take:
        settings = ExcavationSettings.FromString(episode.settings)
        machine, states, notes = machines.machine_of(settings), episode.states, list[str]()
        scale, linkage = machines.scale(machine), Linkage.of(machine)
        design_m, known = np.zeros(sector.SECTOR.shape), sector.SECTOR
        if settings.HasField("survey"):
            images = settings.survey.ground_m, settings.survey.design_m
            surveyed = np.frombuffer(b"".join(images), "<f4").reshape(2, *known.shape)
            known = known & np.isfinite(surveyed).all(axis=0)
            design_m[known] = surveyed[1, known]
        elif settings.shape:
            notes.append("The log holds the ground above the design, so the design is drawn level.")
        above_m = episode.observations[steps, 0]
        rows, columns = _framed(known).shape
        terrain = scenes.Terrain(
            scale * sector.CELL_M * (np.arange(columns) - _ASIDE - sector.AXIS_COLUMN),
            scale * sector.CELL_M * (sector.AXIS_ROW - np.arange(rows))[::-1],
            np.where(_framed(known), scenes.CUT, scenes.UNSEEN).ravel(),
            np.diff(_framed(_in_mm(design_m)).ravel(), prepend=0),
            list(changes(map(_framed, _in_mm(above_m)))),
            [
                _excavator(
                    linkage, scale, episode.actions[step - 1] if step else None, design_m + image
                )
                for step, image in zip(steps, above_m, strict=True)
            ],
            scale,
            machine.bucket_width_m,
            Coordinates(("right", "ahead")),
            BANDS,
        )
        removed_m3 = np.append(np.nan, episode.rewards)[steps]
        plots = {
            "Still to dig (m³)": states["remaining_m3"][steps],
            "Removed by the dig (m³)": removed_m3,
            "Overcut so far (m³)": states["overcut_m3"].cumsum(dtype=np.float64)[steps],
        }
        captions = ["The start", *(f"Dug {m3:.2f} m³" for m3 in removed_m3[1:])]
        return Take(terrain, plots, captions, self.estimates(episode, steps, notes), notes)


def _in_mm(heights_m: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.rint(1000 * heights_m).astype(np.int32)


def _framed(image: NDArray[np.integer | np.bool_]) -> NDArray[np.int32]:
    return np.pad(image[::-1].astype(np.int32), ((_BEHIND, 0), (_ASIDE, _ASIDE)))


def _excavator(
    linkage: Linkage, scale: float, action: Points | None, ground_m: Points
) -> Excavator:
    """The log has an arc's course but not its true depth, so it lies on the ground that it left."""
    origin, ahead_rad = np.zeros(3), math.pi / 2
    if action is None:
        return Excavator(origin, ahead_rad, 0, arm_m(linkage, None), np.empty((0, 3)))
    swing_rad, radius_m, _ = arcs_for(action).tolist()
    along_m = radius_m + np.linspace(ARC_HALF_LENGTH_M, -ARC_HALF_LENGTH_M, 10)
    radii_m = along_m.clip(sector.NEAR_M, sector.FAR_M)
    rows, columns = sector.cells_at(swing_rad, radii_m, 0).round().astype(np.intp)
    heights_m = ground_m[rows.clip(0, sector.ROWS - 1), columns.clip(0, sector.COLUMNS - 1)]
    plan_m = np.outer(scale * radii_m, (-math.sin(swing_rad), math.cos(swing_rad)))
    arm = arm_m(linkage, (scale * radii_m[-1], heights_m[-1]))
    arc_m = millimetres(np.column_stack([plan_m, heights_m]))
    return Excavator(origin, ahead_rad, round(swing_rad, 4), arm, arc_m)
