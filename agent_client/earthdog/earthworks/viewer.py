"""An episode of earthworks on a page: the site as the machine saw it, and all that it did there."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.digging.heights import BANDS
from earthdog.digging.viewer import DiggingViewer, arm_m, changes
from earthdog.earthworks.logged import columns_of, observations_of
from earthdog.earthworks.planning.surroundings import extend_heap, look_around
from earthdog.earthworks.site_map import SiteMap
from earthdog.earthworks.stands import stands_of
from earthdog.survey.units import Units, name_of
from earthdog.viewer import scenes
from earthdog.viewer.scenes import Coordinates, Excavator, Handout, Points, Steps, Take, millimetres
from earthdog_api import fields
from earthdog_api.earthworks.frame import Pose, wrapped
from earthdog_api.earthworks.sites import KEEP_OUT, UNSURVEYED
from earthdog_api.linkage import Linkage
from earthdog_api.machines import machine_of
from earthdog_api.observations import select
from earthdog_api.tables import Table
from earthdog_api.v1 import earthworks_pb2 as pb
from earthdog_storage.episodes import Episode

MOST_POINTS = 36_000
"""Of the ground. A browser redraws so many several times a second."""
_MARGIN = 40
"""The cells that are shown around the cut, the machine and its spoil."""
_USUAL_REPOSE_DEG = 35


class SiteViewer(DiggingViewer):
    def take(self, episode: Episode, steps: Steps) -> Take:
        settings = pb.EarthworksSettings.FromString(episode.settings)
        settings.noise_m = 0  # So that the map takes each reading as it is.
        states, notes = columns_of(episode), list[str]()
        site = SiteMap(settings, select(states, 0))
        window = _window(site, states)
        if (stride := window[0].step) > 1:
            apart = f"{stride * site.rig.cell_m:.2g} m"
            notes.append(
                f"The ground is drawn every {apart}, which is one cell in {stride} each way."
            )
        cells, linkage = site.cells[window], Linkage.of(machine := machine_of(settings))
        design_mm, poses = cells["design_mm"].copy(), states["pose"]
        stands = stands_of(np.flatnonzero(states["removed_m3"] + states["overcut_m3"]), poses)
        firsts = [int(stand[0]) for stand in stands]
        arrivals = np.append(0, np.flatnonzero(np.diff(poses[:, :2], axis=0).any(axis=1)) + 1)
        y_m, x_m = (site.rig.cell_m * (np.r_[part] + 0.5) for part in window)
        terrain = scenes.Terrain(
            x_m,
            y_m,
            _kinds(cells).ravel(),
            np.diff(design_mm.ravel(), prepend=0),
            list(
                changes(cells["top_mm"] - design_mm for _ in _seeing(site, episode, states, steps))
            ),
            [_excavator(linkage, states, step) for step in steps.tolist()],
            site.rig.scale,
            machine.bucket_width_m,
            self._coordinates(site.rig.cell_m),
            BANDS,
            has_trucks=settings.spoil == pb.SPOIL_TRUCKS,
            route_m=millimetres(poses[arrivals, :3]),
            route_steps=arrivals.tolist(),
            stands_m=millimetres(poses[firsts, :3]),
            stand_steps=firsts,
        )
        plots = {title: values[steps] for title, values in _plots(states)}
        numbers = np.searchsorted(firsts, steps, "right").tolist()
        captions = [_caption(episode, *at) for at in zip(steps.tolist(), numbers, strict=True)]
        return Take(terrain, plots, captions, self.estimates(episode, steps, notes), notes)

    def handout(self) -> Handout | None:
        from earthdog.earthworks.surveyed.handout import handout_of

        return (
            handout_of(self.log.path, self._units) if self.log.config["command"] == "plan" else None
        )

    @property
    def _units(self) -> Units:
        return Units(*self.log.config.get("units_m", (1, 1)))

    def _coordinates(self, cell_m: float) -> Coordinates:
        if not (matrix := self.log.config.get("cell_to_site")):
            return Coordinates(("x", "y"))
        units, from_metres = self._units, np.divide(matrix, (cell_m, cell_m, 1))
        names = name_of(units.plan_m), name_of(units.height_m)
        return Coordinates(("easting", "northing"), from_metres, *names, units.height_m, True)


def _window(site: SiteMap, states: Table) -> tuple[slice, slice]:
    """The cells that are drawn."""
    cut = site.cells["design_mm"] < site.cells["survey_mm"]
    dug = states["stations"] > 0
    places_m = np.vstack(
        [states["pose"][:, :2], states["dump_m"][dug], states["path_m"][dug, 0, :2]]
    )
    places_m, ends = places_m[np.isfinite(places_m[:, 0])], []
    for axis, size in enumerate(cut.shape):
        used = np.append(
            np.flatnonzero(cut.any(axis=1 - axis)), places_m[:, 1 - axis] / site.rig.cell_m
        )
        ends.append((max(int(used.min()) - _MARGIN, 0), min(int(used.max()) + _MARGIN, size)))
    stride = math.ceil(math.sqrt(math.prod(stop - start for start, stop in ends) / MOST_POINTS))
    return slice(*ends[0], stride), slice(*ends[1], stride)


def _kinds(cells: NDArray[Any]) -> NDArray[np.integer]:
    tests = (
        cells["flags"] & UNSURVEYED,
        cells["flags"] & KEEP_OUT,
        cells["survey_mm"] - cells["design_mm"],
    )
    kinds = scenes.NO_GROUND, scenes.KEEP_OUT, scenes.CUT
    return np.select([test > 0 for test in tests], kinds, scenes.BESIDE)


def _seeing(site: SiteMap, episode: Episode, states: Table, steps: Steps) -> Iterator[None]:
    """Shows the map each observation in turn, and pauses at each frame."""
    frames = set(steps.tolist())
    repose_deg = (episode.domain or {}).get("repose_angle_deg", _USUAL_REPOSE_DEG)
    slope_mm = 1000 * site.rig.cell_m * math.tan(math.radians(repose_deg))
    for step, seen in enumerate(observations_of(episode)):
        site.see(seen)
        look_around(site, seen)
        # A real machine's heaps are as they were scanned.
        if site.settings.spoil == pb.SPOIL_HEAP and states["fill_factor"][step] and episode.spec:
            x, y = (states["dump_m"][step] / site.rig.cell_m).tolist()
            extend_heap(site, x, y, slope_mm)
        if step in frames:
            yield


def _excavator(linkage: Linkage, states: Table, step: int) -> Excavator:
    """At the end of its drag."""
    pose, stations = Pose(*states["pose"][step].tolist()), int(states["stations"][step])
    place_m, heading_rad = millimetres(pose[:3]), round(pose.heading_rad, 4)
    if not stations:
        return Excavator(place_m, heading_rad, 0, arm_m(linkage, None), np.empty((0, 3)))
    arc_m = millimetres(states["path_m"][step, : stations + 2])
    x_m, y_m, height_m = (arc_m[-1] - pose[:3]).tolist()
    swing_rad = round(wrapped(math.atan2(y_m, x_m) - pose.heading_rad), 4)
    arm = arm_m(linkage, (math.hypot(x_m, y_m), height_m))
    dump_m = millimetres(dump) if np.isfinite(dump := states["dump_m"][step]).all() else None
    return Excavator(place_m, heading_rad, swing_rad, arm, arc_m, dump_m)


def _plots(states: Table) -> Iterator[tuple[str, Points]]:
    yield "Still to dig (m³)", states["remaining_m3"]
    if (forces_kn := np.nan_to_num(states["force_kn"]).max(axis=1)).any():
        yield "Greatest force (kN)", np.where(forces_kn > 0, forces_kn, np.nan)
    yield "Machine time (minutes)", states["seconds"].cumsum(dtype=np.float64) / 60


def _caption(episode: Episode, step: int, stand: int) -> str:
    states = episode.states
    if refusal := states["refusal"][step]:
        cause = fields.word(pb.ActionRefusal.DESCRIPTOR, refusal)
        return f"Refused: {cause.replace('_', ' ')}"
    if states["undermined"][step]:
        return "The ground gave way under the machine"
    if states["stations"][step]:
        where = f" from stand {stand}" if stand else ""
        return f"Dug {states['removed_m3'][step] + states['overcut_m3'][step]:.2f} m³{where}"
    if not step:
        return "The start"
    return "Dug nothing" if episode.actions[step - 1, 0] == pb.ACTION_KIND_DIG else "Moved"
