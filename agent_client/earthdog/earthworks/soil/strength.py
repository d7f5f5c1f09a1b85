"""A soil's strength: the draft for each m2 of cut, when the bucket takes a bite of BITE_M."""

import numpy as np

from earthdog.survey.lattice import Floats
from earthdog_api.earthmoving import edge_pressure_kpa, least_draft
from earthdog_api.tasks import Domain

BITE_M = 0.25
STRATA = "top_", "middle_", ""
"""What the parameters of each stratum begin with, from the top down."""
OWN = "cohesion_kpa", "friction_angle_deg", "unit_weight_kn_m3"
"""Those that strata do not share."""
USUAL: Domain = {
    "cohesion_kpa": 50.0,
    "friction_angle_deg": 30.0,
    "unit_weight_kn_m3": 19.5,
    "adhesion_ratio": 0.25,
    "penetration_kpa": 300.0,
    "repose_angle_deg": 35.0,
}
"""The middle of what `random` draws. Force cannot tell these apart, so cohesion stands for all."""


def strength_kpa(soil: Domain, edge_m: float) -> float:
    """Of the main stratum, for a cutting edge this thick. The load's own drag is not counted."""
    square_kpa_m, linear_kpa = least_draft(soil)
    return square_kpa_m * BITE_M + linear_kpa + edge_pressure_kpa(soil) * edge_m / BITE_M


def strengths_kpa(soil: Domain, edge_m: float, depths_m: Floats) -> Floats:
    """At some depths below the survey. Patches are stronger and weaker than this."""
    strata = ({**soil, **{name: soil[stratum + name] for name in OWN}} for stratum in STRATA)
    bases_m = np.cumsum([soil["top_thickness_m"], soil["middle_thickness_m"]])
    each_kpa = np.array([strength_kpa(stratum, edge_m) for stratum in strata])
    return np.asarray(each_kpa[np.searchsorted(bases_m, depths_m)])
