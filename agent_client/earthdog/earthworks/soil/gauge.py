"""A first reading of the strength, corrected and given an interval by what logs have taught.

Both are linear, and in the logarithm of the strength. So a gauge is a few numbers, and it holds
for soils that are stronger or weaker than any that it was fitted to.
"""

import bisect
import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pydantic

from earthdog.earthworks.soil.profiles import BANDS, Profile
from earthdog.survey.lattice import Floats
from earthdog_api.errors import UserError
from earthdog_storage.run import PathLike

GAUGE_FILE = "gauge.json"
SHIPPED = Path(__file__).parent
"""It holds the gauge that `benchmarks/real_digs.py fit` makes."""
COUNTS = 1, 2, 3, 5, 10, 20, 48
"""The intervals are calibrated after each of these counts of digs."""
LEAST_BUCKETS = 0.1
"""A band from which less was cut has not been measured."""
FORCE_ERROR, HEIGHT_ERROR_M = 0.1, 0.02
"""What a real machine's readings are taken to be within, nine times in ten. Nothing in its digs
can show a steady error of either, so they widen its intervals."""

WHOLE = slice(0, BANDS)


class Clues(NamedTuple):
    """What is known of the soil that was cut from some bands."""

    level: Floats
    """What its strength's logarithm is a sum of."""
    doubt: Floats
    """And the likely size of that sum's error."""


class Interval(NamedTuple):
    low: float
    value: float
    high: float


class Reading:
    """A profile, solved."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self.volumes_m3 = profile, profile.volumes_m3
        self.strengths_kpa, self._scatter = profile.solve()
        least_m3 = min(LEAST_BUCKETS * profile.rig.capacity_m3, self.volumes_m3.max())
        self.bands: list[int] = np.flatnonzero(self.volumes_m3 >= least_m3).tolist()
        """Those that were measured."""

    def clues(self, bands: slice) -> Clues:
        own, whole = (self._log_mean(each) for each in (bands, WHOLE))
        patches = np.array(list(sum(self.profile.patches[bands], Counter()).values()) or [1])
        near = np.log(self.strengths_kpa[max(bands.start - 1, 0) : bands.stop + 1])
        buckets = self.volumes_m3[bands].sum() / self.profile.rig.capacity_m3
        weak = 30 / math.exp(own)
        doubt = math.hypot(*patches) / patches.sum(), (buckets + 0.1) ** -0.5, np.ptp(near), weak
        return Clues(np.array([1, own, whole - own]), np.array([1, self._scatter, *doubt]))

    def _log_mean(self, bands: slice) -> float:
        return math.log(np.average(self.strengths_kpa[bands], weights=self.volumes_m3[bands]))


class Line(pydantic.BaseModel):
    """The weights of some `Clues`."""

    level: list[float]
    doubt: list[float]
    lift: float
    """A mean is this many times what the mean of the logarithms gives."""
    margins: list[float]
    """For each of COUNTS, the multiple of the doubt that covers 90 % of unseen episodes."""

    def interval(self, clues: Clues, digs: int, more_error: float = 0) -> Interval:
        middle = math.exp(clues.level @ self.level)
        margin = self.margins[bisect.bisect_right(COUNTS, digs) - 1] * (clues.doubt @ self.doubt)
        ratio = math.exp(math.hypot(margin, more_error))
        return Interval(middle / ratio, middle * min(self.lift, ratio), middle * ratio)


class Gauge(pydantic.BaseModel):
    whole: Line
    """For all the soil that was cut."""
    band: Line

    def strength_kpa(self, reading: Reading, bands: slice, is_real: bool) -> Interval:
        profile, line = reading.profile, self.whole if bands == WHOLE else self.band
        error = math.hypot(FORCE_ERROR, HEIGHT_ERROR_M / float(np.mean(profile.slices_m)))
        return line.interval(reading.clues(bands), profile.digs, is_real * error)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        try:
            return cls.model_validate_json(Path(folder, GAUGE_FILE).read_bytes())
        except (OSError, pydantic.ValidationError):
            raise UserError(
                f"{folder} holds no estimator for Earthworks-v0: leave out --estimator, "
                "or give the --out of `estimator train` on runs of earthworks"
            ) from None
