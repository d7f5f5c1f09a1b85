"""The fundamental equation of earthmoving (Reece, McKyes): the force to cut a slice of soil."""

import math

import numpy as np
from numpy.typing import NDArray

from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_api.tasks import Domain
from earthdog_api.v1.excavation_pb2 import Machine

RAKE_RAD = math.radians(45)
TOOL_FRICTION_SHARE = 0.6
"""The friction angle between soil and steel, as a share of the soil's own."""
EDGE_THICKNESS_M = 0.025
"""The 13 t machine's teeth and cutting edge push this thick a face into the soil."""
BEARING_FACTOR = 9
"""A buried face is resisted by this many times the cohesion (Skempton)."""
_ANY_FAILURE_RAD, _USUAL_SLICE_M = np.radians(np.arange(5.0, 85)), 0.25


def wedge_forces(
    *,
    unit_weight: float,
    cohesion: float,
    adhesion: float,
    friction: float,
    tool_friction: float,
    rake: float,
    failure: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Rows a and b such that a blade at depth d takes a d^2 + b d for each metre of its width.

    There is a column for each failure angle. Angles are in radians.
    """
    cot_rake, cot_failure = 1 / math.tan(rake), 1 / np.tan(failure)
    cot_slip = 1 / np.tan(failure + friction)
    divisor = math.cos(rake + tool_friction) + math.sin(rake + tool_friction) * cot_slip
    n_weight = (cot_rake + cot_failure) / (2 * divisor)
    n_cohesion = (1 + cot_failure * cot_slip) / divisor
    n_adhesion = (1 - cot_rake * cot_slip) / divisor
    return np.array([unit_weight * n_weight, cohesion * n_cohesion + adhesion * n_adhesion])


def bucket_wedges(soil: Domain, failure: NDArray[np.float64]) -> NDArray[np.float64]:
    """`wedge_forces` in kN for each metre of a bucket in this soil."""
    friction = math.radians(soil["friction_angle_deg"])
    # On a steeper plane than this, friction locks the wedge and no force can slide it.
    locking = math.pi - RAKE_RAD - (1 + TOOL_FRICTION_SHARE) * friction
    return wedge_forces(
        unit_weight=soil["unit_weight_kn_m3"],
        cohesion=soil["cohesion_kpa"],
        adhesion=soil["adhesion_ratio"] * soil["cohesion_kpa"],
        friction=friction,
        tool_friction=TOOL_FRICTION_SHARE * friction,
        rake=RAKE_RAD,
        failure=np.minimum(failure, 0.99 * locking),
    )


def edge_mm(machine: Machine) -> float:
    """The thickness of the cutting edge, which grows with the bucket."""
    return 1000 * EDGE_THICKNESS_M * machine.bucket_m / DEFAULT_MACHINE.bucket_m


def edge_pressure_kpa(soil: Domain) -> float:
    """What resists the face of the cutting edge."""
    return soil["penetration_kpa"] + BEARING_FACTOR * soil["cohesion_kpa"]


def loose_friction_deg(soil: Domain) -> float:
    """Loose soil is held by friction alone, at the angle that it rests at."""
    return min(soil["repose_angle_deg"], 45)


def sliding_kn_m3(soil: Domain) -> float:
    """The force that drags a load along, for each bank m3 of it."""
    return soil["unit_weight_kn_m3"] * math.tan(math.radians(loose_friction_deg(soil)))


def least_draft(soil: Domain) -> tuple[float, float]:
    """a and b such that a slice d thick takes a d^2 + b d horizontally, in kN for each metre.

    The wedge is the one that fails first in a slice of the usual thickness.
    """
    wedges = bucket_wedges(soil, _ANY_FAILURE_RAD)
    wedge = wedges[:, np.argmin(wedges[0] * _USUAL_SLICE_M + wedges[1])]
    tool_friction = TOOL_FRICTION_SHARE * math.radians(soil["friction_angle_deg"])
    return draft(wedge, soil["adhesion_ratio"] * soil["cohesion_kpa"], tool_friction, RAKE_RAD)


def draft(
    wedge: NDArray[np.float64], adhesion: float, tool_friction: float, rake: float
) -> tuple[float, float]:
    """A column of `wedge_forces` resolved horizontally, with the adhesion along the blade."""
    a, b = (wedge * math.sin(rake + tool_friction)).tolist()
    return a, b + adhesion / math.tan(rake)
