"""A machine and a soil together, as the one record that the compiled kernels read."""

import math
from typing import Any, TypeAlias

import numpy as np

from earthdog_api import machines
from earthdog_api.earthmoving import EDGE_THICKNESS_M, bucket_wedges, edge_pressure_kpa
from earthdog_api.excavation import sector
from earthdog_api.tasks import Domain
from earthdog_api.v1.excavation_pb2 import Machine

FAILURE_ANGLES_RAD = np.radians(np.linspace(20, 48, 8))
"""The planes on which a wedge may fail. The one that takes the least force is the one that does."""

CONDITIONS = np.dtype(
    [
        ("scale", "f8"),
        ("width_cells", "f8"),
        ("cell_m3_per_mm", "f8"),
        ("capacity_m3", "f8"),  # in bank volume, so less the swell
        ("empty_m3", "f8"),
        ("wedges", "f8", (2, len(FAILURE_ANGLES_RAD))),
        ("teeth_kn", "f8"),
        ("drag_kn_per_m3", "f8"),
        ("repose_mm", "i4"),  # the steepest stable step between neighbouring cells
        ("slide_256ths", "i4"),
    ]
)

Conditions: TypeAlias = Any
"""One record of CONDITIONS. In numba its fields are attributes, which mypy cannot follow."""


def conditions(machine: Machine, soil: Domain) -> tuple[Any, ...]:
    """The fields of CONDITIONS, in order."""
    scale, width_m = machines.scale(machine), machine.bucket_width_m
    cell_m, edge_m2 = scale * sector.CELL_M, scale * EDGE_THICKNESS_M * width_m
    return (
        scale,
        width_m / cell_m,
        cell_m**2 / 1000,
        machine.bucket_capacity_m3 / soil["swell"],
        machine.bucket_capacity_m3 * sector.EMPTY_SHARE,
        width_m * bucket_wedges(soil, FAILURE_ANGLES_RAD),
        # The kernels divide by this.
        max(edge_pressure_kpa(soil), 1e-6) * edge_m2,
        soil["unit_weight_kn_m3"] * math.tan(math.radians(soil["friction_angle_deg"])),
        min(round(1000 * cell_m * math.tan(math.radians(soil["repose_angle_deg"]))), 2**16),
        round(256 * soil["collapse_degree"]),
    )
