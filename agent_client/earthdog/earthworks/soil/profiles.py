"""From the force and the terrain of digs to a first reading of the strength at each depth.

In the usual soil, the force at a station is linear in the cohesion at each depth that it cuts. So
the digs are a least-squares problem, with one unknown for each band of depth.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.logged import columns_of, maps_of
from earthdog.earthworks.real.strokes import polar, strip_of
from earthdog.earthworks.site_map import SiteMap
from earthdog.earthworks.soil.strength import BITE_M, USUAL, strength_kpa
from earthdog.survey.lattice import Floats
from earthdog_api.earthmoving import (
    BEARING_FACTOR,
    edge_mm,
    least_draft,
    sliding_kn_m3,
)
from earthdog_api.earthworks.rig import Rig
from earthdog_api.machines import machine_of
from earthdog_storage.episodes import Episode

BAND_M, BANDS = 0.25, 48
STEPS = 25
"""A band is counted in so many steps of depth."""
THINNEST_M = 0.03
"""A thinner slice of bank is lost in the errors of its measurement."""
WEAKEST_KPA = 5.0
_PATCH = 20
"""Ground this many cells away is taken to be another sample of its stratum."""
_SMOOTHING = 2.0
"""Neighbouring bands are held together as firmly as this many stations would hold one."""
_SQUARE_KPA_M, _LINEAR_KPA = least_draft(USUAL)
_PER_COHESION = _LINEAR_KPA / USUAL["cohesion_kpa"]


@dataclass
class Profile:
    """What the digs so far show. Only stations that have a force and cut bank are counted."""

    rig: Rig
    edge_m: float
    digs: int = 0
    """Those with any such station."""
    cut_m3: Floats = field(default_factory=lambda: np.zeros((BANDS, STEPS)))
    """By depth below the survey."""
    slices_m: list[float] = field(default_factory=list)
    loads_m3: list[float] = field(default_factory=list)
    """The bank in each bucketful that is known to have been emptied."""
    patches: list[Counter[tuple[int, int]]] = field(
        default_factory=lambda: [Counter() for _ in range(BANDS)]
    )
    """How many stations each patch has in each band."""
    normal: Floats = field(default_factory=lambda: np.zeros((BANDS + 1, BANDS + 1)))
    """The weighted products of each station's areas in the bands, and of its force."""

    @property
    def volumes_m3(self) -> Floats:
        return np.asarray(self.cut_m3.sum(axis=1))

    def solve(self) -> tuple[Floats, float]:
        """The strength in each band, and how far the stations scatter about that, as a share."""
        areas, forces = self.normal[:-1, :-1], self.normal[:-1, -1]
        steps, firmness = np.diff(np.eye(BANDS), axis=0), areas.sum() / len(self.slices_m)
        cohesions_kpa = np.linalg.solve(areas + _SMOOTHING * firmness * steps.T @ steps, forces)
        per_cohesion = _PER_COHESION + BEARING_FACTOR * self.edge_m / BITE_M
        bare_kpa = strength_kpa({**USUAL, "cohesion_kpa": 0}, self.edge_m)
        strengths = np.maximum(bare_kpa + per_cohesion * cohesions_kpa, WEAKEST_KPA)
        misses = np.append(cohesions_kpa, -1)
        scatter_kpa = per_cohesion * math.sqrt(max(misses @ self.normal @ misses, 0) / areas.sum())
        return strengths, scatter_kpa / float(np.average(strengths, weights=self.volumes_m3))

    def add(self, site: SiteMap, bank_mm: NDArray[np.int32], dig: dict[str, Any]) -> None:
        """A dig on the map as it was before. `bank_mm` is the lowest that any has cut each cell."""
        rig, path_m = self.rig, dig["path_m"].astype(np.float64)
        swing_rad, radius_m = polar(site.pose, *path_m[1, :2])
        line = swing_rad, radius_m + rig.cell_m / 2, int(dig["stations"])
        strip = strip_of(site.cells, rig, site.pose, *line)
        count, across_m = len(strip.used), strip.swath.covered["across"] * rig.cell_m
        edges_m = path_m[1 : count + 1, 2:] + dig["tilt"][:count, None] * across_m
        tops_m, surveys_m = (strip.of(site.cells[name]) / 1000 for name in ("top_mm", "survey_mm"))
        slices_m = (tops_m - edges_m).clip(0)
        banks_m = (np.minimum(tops_m, strip.of(bank_mm) / 1000) - edges_m).clip(0)
        strip.lower(bank_mm, 1000 * edges_m)

        width_m, slice_m, bank_m = rig.width * rig.cell_m, *map(strip.means, (slices_m, banks_m))
        forces_kn = dig["force_kn"][:count]
        loads_m3 = dig["carried_m3"] + (slice_m.cumsum() - slice_m) * width_m * rig.cell_m
        kept = (forces_kn > 0) & (bank_m > np.maximum(THINNEST_M, slice_m / 2))
        if not (kept.any() and dig["slice_m"].any()):
            return
        # Each cell's share of the bucket's width, and the depths between which it is cut.
        widths_m = (width_m * strip.used / strip.used.sum(axis=1, keepdims=True).clip(1))[kept]
        to_m = (surveys_m - edges_m)[kept].clip(1e-6, BANDS * BAND_M - 1e-6)
        from_m, pressed_m = to_m - banks_m[kept], np.minimum(banks_m[kept], self.edge_m)
        bands = math.ceil(to_m[widths_m > 0].max() / BAND_M)
        marks_m = np.linspace(0, bands * BAND_M, bands * STEPS + 1)
        cut_m2 = np.diff(
            np.einsum("sc,scm->sm", widths_m, marks_m.clip(from_m[..., None], to_m[..., None]))
        ).reshape(-1, bands, STEPS)
        at_edge = (to_m // BAND_M)[..., None] == np.arange(bands)
        pressed_m2 = np.einsum("sc,scb->sb", widths_m * pressed_m, at_edge)

        bare_kn = _SQUARE_KPA_M * (widths_m * slices_m[kept] ** 2).sum(axis=1)
        bare_kn += USUAL["penetration_kpa"] * pressed_m2.sum(axis=1)
        bare_kn += sliding_kn_m3(USUAL) * loads_m3[kept]
        rows = np.zeros((len(cut_m2), BANDS + 1))
        rows[:, :bands] = _PER_COHESION * cut_m2.sum(axis=2) + BEARING_FACTOR * pressed_m2
        # These weights make one band's answer the whole force over the whole area.
        weights = 1 / rows.sum(axis=1, keepdims=True).clip(1e-9)
        rows[:, -1] = forces_kn[kept] - bare_kn
        self.normal += rows.T @ (weights * rows)
        self.cut_m3[:bands] += cut_m2.sum(axis=0) * rig.cell_m
        self.slices_m += slice_m[kept].tolist()
        self.digs += 1
        places = np.column_stack([strip.rows[kept, 0], strip.columns[kept, 0]]) // _PATCH
        for (row, column), band in zip(places.tolist(), rows[:, :-1].argmax(axis=1), strict=True):
            self.patches[band][row, column] += 1


def profiles_of(episode: Episode) -> Iterator[Profile]:
    """After each of an Earthworks episode's digs. It is one object, updated."""
    maps, columns = maps_of(episode), columns_of(episode)
    first = next(maps)
    profile = Profile(first.rig, edge_mm(machine_of(first.settings)) / 1000)
    bank_mm, carried_m3 = first.cells["survey_mm"].copy(), 0.0
    for step, site in zip(
        range(1, episode.steps + 1), itertools.chain([first], maps), strict=False
    ):
        dig = {name: column[step] for name, column in columns.items()}
        if dig["stations"]:
            profile.add(site, bank_mm, dig | {"carried_m3": carried_m3})
            carried_m3 += float(dig["removed_m3"] + dig["overcut_m3"])
            if dig["fill_factor"]:
                profile.loads_m3 += [carried_m3] if np.isfinite(dig["dump_m"]).all() else []
                carried_m3 = 0.0
            yield profile
