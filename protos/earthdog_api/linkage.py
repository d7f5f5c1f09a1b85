"""Where an excavator's teeth can go. The server poses its arm by this, and plans find its reach."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from earthdog_api.v1.excavation_pb2 import Machine

# The bucket hangs straight down where it can, and leans as little as it must elsewhere.
_PITCHES = np.radians(sorted(range(-160, -19, 5), key=lambda pitch: abs(pitch + 90))).tolist()


class Linkage(NamedTuple):
    """Boom, stick and bucket, in that order. A positive angle raises a link."""

    foot_m: float
    lengths_m: Sequence[float]
    limits_rad: Sequence[Sequence[float]]

    @classmethod
    def of(cls, m: Machine) -> Self:
        limits_deg = [
            (-m.boom_down_deg, m.boom_up_deg),
            (-m.stick_max_deg, -m.stick_min_deg),
            (-m.bucket_max_deg, -m.bucket_min_deg),
        ]
        lengths_m = m.boom_m, m.stick_m, m.bucket_m
        return cls(m.boom_foot_height_m, lengths_m, np.radians(limits_deg).tolist())

    def angles(self, radius_m: float, height_m: float) -> list[float] | None:
        """The joint angles that put the teeth at a point, if any do."""
        for pitch in _PITCHES:
            if angles := self.angles_at(radius_m, height_m, pitch):
                return angles
        return None

    def angles_at(self, radius_m: float, height_m: float, pitch: float) -> list[float] | None:
        """Likewise, with the line from the bucket's pin to its teeth at this pitch."""
        boom_m, stick_m, bucket_m = self.lengths_m
        x = radius_m - bucket_m * math.cos(pitch)
        z = height_m - bucket_m * math.sin(pitch) - self.foot_m
        bend = (x * x + z * z - boom_m**2 - stick_m**2) / (2 * boom_m * stick_m)
        if abs(bend) > 1:
            return None
        stick = -math.acos(bend)
        boom = math.atan2(z, x) - math.atan2(stick_m * math.sin(stick), boom_m + stick_m * bend)
        angles = [boom, stick, pitch - boom - stick]
        pairs = zip(angles, self.limits_rad, strict=True)
        return angles if all(low <= angle <= high for angle, (low, high) in pairs) else None
