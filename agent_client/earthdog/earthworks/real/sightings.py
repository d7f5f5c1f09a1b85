"""What a scan changes on a real site's map."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from earthdog.earthworks.real.plots import on_site
from earthdog.survey.lattice import Floats, Window
from earthdog.survey.surface import Surface
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.sites import Cells
from earthdog_api.errors import UserError

if TYPE_CHECKING:
    from earthdog.earthworks.surveyed.plot import Plot

MOST_OFFSET_MM = 150
"""A scan that is further than this from ground which nobody has touched is on another datum."""
STRAY_MM = 8000
"""A reading this far from the map is not of the ground."""
_LEAST_CELLS = 100
_ALONE, _TOGETHER = 12.0, 4.0
"""A reading is believed if it is so many times the scan's noise from the map, or if the cells
around it are too, on average. A far reading is much noisier than the scan's median."""
_NUDGE, _SMOOTHING = 2.0, 0.3
"""Any other moves the map by this share of its miss, or of so many times the noise."""


class Sighting(NamedTuple):
    """A scan on some of the plot's cells, moved up or down to fit the map."""

    window: Window
    heights_mm: Floats
    """NaN where it has no reading."""
    noise_mm: float

    def draw(self, cells: Cells) -> None:
        tops_mm: NDArray[np.int32] = cells["top_mm"][self.window]
        misses_mm, noise_mm = np.nan_to_num(self.heights_mm - tops_mm), self.noise_mm
        around_mm = uniform_filter(misses_mm.clip(-_ALONE * noise_mm, _ALONE * noise_mm), 3)
        is_believed = abs(misses_mm) >= _ALONE * noise_mm
        is_believed |= around_mm * np.sign(misses_mm) >= _TOGETHER * noise_mm
        nudges_mm = _SMOOTHING * misses_mm.clip(-_NUDGE * noise_mm, _NUDGE * noise_mm)
        changes_mm = np.where(is_believed, misses_mm, nudges_mm)
        tops_mm += changes_mm.round().astype(np.int32)


def sight(scan: Surface, plot: "Plot", cells: Cells) -> Sighting:
    """Unchanged ground shows the scan's offset and noise, and best where it is not to be dug."""
    shape = on_site(scan, plot.site)
    near = cells[window := plot.lattice.window(shape.box)]
    heights = shape.on(plot.lattice.part(window)) if near.size else np.empty(near.shape)
    heights_mm = np.where(plot.surveyed[window], heights.astype(float), np.nan)
    heights_mm *= 1000 * plot.site.units.height_m
    misses_mm = heights_mm - near["top_mm"]
    if not (seen := np.isfinite(misses_mm)).any():
        raise UserError(f"{scan.path} lies off the survey: give it in the site's coordinates")
    still = seen & (abs(near["top_mm"] - near["survey_mm"]) <= TOLERANCE_MM)
    choices = still & (near["design_mm"] == near["survey_mm"]), still
    known_mm = misses_mm[next((each for each in choices if each.sum() >= _LEAST_CELLS), seen)]
    offset_mm = float(np.median(known_mm))
    if abs(offset_mm) > MOST_OFFSET_MM:
        raise UserError(
            f"{scan.path} is {abs(offset_mm) / 1000:.2f} m {'above' if offset_mm > 0 else 'below'} "
            "the survey where nothing was dug: check its heights, and that the survey is recent"
        )
    noise_mm = min(1.48 * float(np.median(abs(known_mm - offset_mm))), TOLERANCE_MM)
    heights_mm[abs(misses_mm) > STRAY_MM] = np.nan
    return Sighting(window, heights_mm - offset_mm, noise_mm)
