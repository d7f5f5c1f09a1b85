"""The cutting force, against results of soil mechanics that do not use its equation."""

import math

import numpy as np
import pytest

from earthdog_api import earthmoving
from earthdog_server.excavation.conditions import FAILURE_ANGLES_RAD
from earthdog_server.excavation.cutting import thickness_for

FINE = np.radians(np.linspace(1, 89, 8801))


def wall(cohesion, friction_deg, tool_friction_deg=0, unit_weight=18):
    """The wedges that can fail beside a vertical wall."""
    friction, tool_friction = math.radians(friction_deg), math.radians(tool_friction_deg)
    return earthmoving.wedge_forces(
        unit_weight=unit_weight,
        cohesion=cohesion,
        adhesion=0,
        friction=friction,
        tool_friction=tool_friction,
        rake=math.pi / 2,
        failure=FINE[
            (FINE + friction + tool_friction < math.pi / 2 - 0.01) & (FINE + friction > 0.01)
        ],
    )


@pytest.mark.parametrize(("delta", "coulomb"), [(0, 3.000), (10, 4.143), (15, 4.977), (20, 6.105)])
def test_coulombs_passive_coefficient(delta, coulomb):
    assert 2 * wall(0, 30, delta, unit_weight=1)[0].min() == pytest.approx(coulomb, abs=1e-3)


def test_rankines_passive_thrust():
    weight, cohesion = wall(10, 30)
    assert (weight * 0.5**2 + cohesion * 0.5).min() == pytest.approx(24.0705, abs=1e-3)


def test_culmanns_critical_height():
    # With its strength reversed the wedge slides out, and a face stands while it needs no support.
    weight, cohesion = wall(-10, -30)
    assert (-cohesion / weight).min() == pytest.approx(3.849, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_simulator_cuts_the_slice_that_the_force_allows(site, seed):
    soil = site("random", seed).domain
    thickness = thickness_for(30.0, earthmoving.bucket_wedges(soil, FAILURE_ANGLES_RAD))
    weight, cohesion = earthmoving.bucket_wedges(soil, FINE[500:6000])
    assert (weight * thickness**2 + cohesion * thickness).min() == pytest.approx(30, rel=0.01)
