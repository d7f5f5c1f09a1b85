"""Strata lie at depths below the survey, so they must be moved for a site that is partly dug."""

import dataclasses

from earthdog.earthworks.real.strokes import depth_taking
from earthdog.options.domains import DomainRange
from earthdog_api.earthworks.sites import Cells

_THINNEST_M = 0.001
"""A stratum that has been dug through is still in the walls, where it counts for safety."""


def below_tops(soil: DomainRange, cells: Cells) -> DomainRange:
    """The soil for a survey of the cells' tops. Each stratum keeps its share of what is left."""
    left = cells[(cells["design_mm"] < cells["top_mm"]) & (cells["design_mm"] < cells["survey_mm"])]
    left_m = (left["top_mm"] - left["design_mm"]) / 1000
    dug_m = (left["survey_mm"] - left["top_mm"]) / 1000

    def moved_m(base_m: float) -> float:
        above_m = (base_m - dug_m).clip(0, left_m)
        return base_m if (above_m == left_m).all() else depth_taking(left_m, above_m.sum())

    tops, middles = [], []
    for top_m, middle_m in zip(
        *(soil.ranges[f"{s}_thickness_m"] for s in ("top", "middle")), strict=True
    ):
        tops.append(top_m and max(moved_m(top_m), _THINNEST_M))
        middles.append(middle_m and max(moved_m(top_m + middle_m) - tops[-1], _THINNEST_M))
    moved = {"top_thickness_m": tops, "middle_thickness_m": middles}
    ranges = {name: (min(ends), max(ends)) for name, ends in moved.items()}
    # A thickness that was in doubt keeps its greatest, so that its stratum still counts.
    doubts = {k: (0, max(v[1], ranges[k][1])) if k in ranges else v for k, v in soil.doubts.items()}
    return dataclasses.replace(soil, ranges={**soil.ranges, **ranges}, doubts=doubts)
