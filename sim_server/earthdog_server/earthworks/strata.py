"""The hidden soil: its strata, and its patches."""

import math
from typing import Any, TypeAlias

import numpy as np

from earthdog_api.compiled import subkernel
from earthdog_api.earthmoving import (
    edge_pressure_kpa,
    least_draft,
    loose_friction_deg,
    sliding_kn_m3,
)
from earthdog_api.tasks import Domain
from earthdog_server.splitmix import STRIDE, as_share, mixed

PATCH = 20
"""The side of a patch, in cells."""
TOP, MIDDLE, MAIN = range(3)

_STRATUM = np.dtype(
    [
        ("cohesion_kpa", "f8"),
        ("weight_kn_m3", "f8"),
        ("friction_rad", "f8"),
        # A slice d thick takes square d^2 + linear d, for each metre of its width.
        ("square_kpa_m", "f8"),
        ("linear_kpa", "f8"),
        ("edge_kpa", "f8"),
    ]
)
SOIL = np.dtype(
    [
        ("strata", _STRATUM, 3),
        ("bases_mm", "f8", 2),  # how far below the survey the top and the middle stratum end
        ("loose_square_kpa_m", "f8"),
        ("sliding_kn_m3", "f8"),  # the force that drags a load of it along
        ("repose", "f8"),  # a tangent
        ("swell", "f8"),
        ("patchiness", "f8"),
        ("fissured", "f8"),
        ("fissure_loss", "f8"),
        ("standing_mm", "f8"),  # no wall lower than this can fall
        ("seed", "u8"),
    ]
)
Soil: TypeAlias = Any
"""One record of SOIL. In numba its fields are attributes, which mypy cannot follow."""

_OWN = "cohesion_kpa", "friction_angle_deg", "unit_weight_kn_m3"


def soil_of(domain: Domain, seed: int) -> tuple[Any, ...]:
    """The fields of SOIL, in order. The seed places the patches."""
    covers = [{**domain, **{n: domain[f"{s}_{n}"] for n in _OWN}} for s in ("top", "middle")]
    thick_m = domain["top_thickness_m"], domain["middle_thickness_m"]
    present = [cover for cover, m in zip(covers, thick_m, strict=True) if m] + [domain]
    main = _stratum(domain)
    loose_kn_m3 = domain["unit_weight_kn_m3"] / domain["swell"]
    loose = 0, loose_friction_deg(domain), loose_kn_m3
    fissure_loss = domain["collapse_degree"] if domain["collapse_probability"] else 0
    weakest_kpa = min(each["cohesion_kpa"] for each in present) * (1 - domain["patchiness"])
    heaviest_kn_m3 = max(each["unit_weight_kn_m3"] for each in present)
    return (
        [_stratum(cover) if m else main for cover, m in zip(covers, thick_m, strict=True)] + [main],
        (1000 * thick_m[0], 1000 * sum(thick_m)),
        least_draft({**domain, **dict(zip(_OWN, loose, strict=True))})[0],
        sliding_kn_m3(domain),
        math.tan(math.radians(domain["repose_angle_deg"])),
        domain["swell"],
        domain["patchiness"],
        domain["collapse_probability"],
        fissure_loss,
        4000 * weakest_kpa * (1 - fissure_loss) / heaviest_kn_m3,
        seed,
    )


def _stratum(soil: Domain) -> tuple[float, ...]:
    own = soil["cohesion_kpa"], soil["unit_weight_kn_m3"], math.radians(soil["friction_angle_deg"])
    return *own, *least_draft(soil), edge_pressure_kpa(soil)


@subkernel
def stratum_at(soil: Soil, depth_mm: float) -> int:
    return int(depth_mm > soil.bases_mm[TOP]) + int(depth_mm > soil.bases_mm[MIDDLE])


@subkernel
def _thicknesses_mm(soil: Soil, from_mm: float, to_mm: float) -> tuple[float, float, float]:
    """How much of each stratum lies between two depths below the survey."""
    top_mm = max(min(to_mm, soil.bases_mm[TOP]) - from_mm, 0.0)
    main_mm = max(to_mm - max(from_mm, soil.bases_mm[MIDDLE]), 0.0)
    return top_mm, max(to_mm - from_mm - top_mm - main_mm, 0.0), main_mm


@subkernel
def sums(soil: Soil, from_mm: float, to_mm: float) -> tuple[float, float, float]:
    """The cohesion, unit weight and friction angle, each summed over the mm between two depths."""
    a, b, c = _thicknesses_mm(soil, from_mm, to_mm)
    top, middle, main = soil.strata[TOP], soil.strata[MIDDLE], soil.strata[MAIN]
    return (
        a * top.cohesion_kpa + b * middle.cohesion_kpa + c * main.cohesion_kpa,
        a * top.weight_kn_m3 + b * middle.weight_kn_m3 + c * main.weight_kn_m3,
        a * top.friction_rad + b * middle.friction_rad + c * main.friction_rad,
    )


@subkernel
def linear_sum(soil: Soil, from_mm: float, to_mm: float) -> float:
    """Likewise the part of the draft that is in proportion to the slice."""
    a, b, c = _thicknesses_mm(soil, from_mm, to_mm)
    top, middle, main = soil.strata[TOP], soil.strata[MIDDLE], soil.strata[MAIN]
    return float(a * top.linear_kpa + b * middle.linear_kpa + c * main.linear_kpa)


@subkernel
def patch_strength(soil: Soil, row: int, column: int) -> float:
    """What the cohesion and the resistance to the teeth are multiplied by at a cell."""
    factor: float = 1 + soil.patchiness * (
        2 * draw(soil.seed, 0, row // PATCH, column // PATCH) - 1
    )
    return factor


@subkernel
def wall_strength(soil: Soil, row: int, column: int) -> float:
    """Likewise for a wall. Fissures are too far apart to weaken the slice in a bucket."""
    is_fissured = draw(soil.seed, 1, row // PATCH, column // PATCH) < soil.fissured
    return patch_strength(soil, row, column) * (1 - soil.fissure_loss if is_fissured else 1.0)


@subkernel
def draw(seed: np.uint64, purpose: int, first: int, second: int) -> float:
    """A uniform number from 0 to 1 that depends on its arguments alone."""
    bits = seed
    for part in (np.uint64(purpose), np.uint64(first), np.uint64(second)):
        bits = mixed(bits + part + STRIDE)
    return as_share(bits)
