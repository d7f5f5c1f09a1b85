"""Why soil is left above the design."""

import enum

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from earthdog.earthworks.site_map import SiteMap
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.sites import KEEP_OUT


class Cause(enum.IntEnum):
    """They count from 1, so that a cell labelled 0 has none yet."""

    words: str
    """What can follow "3.2 m3 is"."""

    def __new__(cls, words: str) -> "Cause":
        cause = int.__new__(cls, number := len(cls.__members__) + 1)
        cause._value_, cause.words = number, words
        return cause

    within_tolerance = "within 5 cm of the design"
    keep_out = "in or beside a keep-out, or the edge of the survey"
    out_of_reach = "out of the machine's reach"
    too_deep = "too deep to dig without a ramp"
    too_steep = "on ground too steep or rough to stand near"
    no_route = "with no safe route to a stand and back"
    no_room_for_spoil = "with no room for a truck or a heap"
    set_back = "too near the machine to dig safely in this soil"
    bucket_too_wide = "narrower than the bucket"
    too_hard = "too hard for this machine"
    too_slow = "so slow to dig that the job ran out of steps"
    fallen_in = "fallen in from the walls"
    scraps = "in scraps that are not worth a move"


def left_by_cause(site: SiteMap, labels: NDArray[np.uint8], otherwise: Cause) -> dict[str, float]:
    """The m3 above the design on the map, largest first. What was left as a scrap is put down to a
    keep-out, the bucket's width or a fall, where one of those is beside it."""
    cells, width = site.cells, site.rig.width
    is_cut, kept_out = cells["design_mm"] < cells["survey_mm"], cells["flags"] & KEEP_OUT > 0
    left_mm = np.maximum(cells["top_mm"] - cells["design_mm"], 0) * is_cut
    beside, across = 2 * round(width) + 1, max(round(0.7 * width), 1)
    has_fallen = ~is_cut & (cells["top_mm"] < cells["survey_mm"] - TOLERANCE_MM)
    fits = ndimage.maximum_filter(ndimage.minimum_filter(is_cut, across), beside)
    labels = np.where(labels, labels, np.uint8(otherwise))
    is_scrap = labels == Cause.scraps
    found = {
        Cause.keep_out: kept_out,
        Cause.within_tolerance: left_mm <= TOLERANCE_MM,
        Cause.bucket_too_wide: is_scrap & ~fits,
        Cause.fallen_in: is_scrap
        & ndimage.maximum_filter(ndimage.minimum_filter(has_fallen, across), 2 * beside),
    }
    fenced = ndimage.maximum_filter(kept_out, beside, mode="constant", cval=True)
    labels[is_scrap & fenced] = Cause.keep_out
    for cause, mask in reversed(found.items()):
        labels[mask] = cause
    is_left = left_mm > 0
    totals_m3 = np.bincount(labels[is_left], left_mm[is_left]) * site.rig.cell_m**2 / 1000
    order = np.argsort(-totals_m3, kind="stable").tolist()
    return {Cause(k).name: float(totals_m3[k]) for k in order if totals_m3[k]}
