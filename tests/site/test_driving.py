"""Point clouds to observations, and actions to arcs and back."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earthdog
from earthdog.excavation.machines import MACHINES
from earthdog.excavation.site.arcs import Workspace
from earthdog.excavation.site.digs import settings_for
from earthdog_api import workspace
from earthdog_api.tasks import find_task
from earthdog_api.v1.excavation_pb2 import ExcavationSettings
from earthdog_api.workspace import RADIUS_M, SECTOR, X_M, Y_M
from earthdog_server.excavation import machine as arm
from earthdog_server.excavation import terrain
from earthdog_server.excavation.arc import arc_of
from earthdog_server.excavation.conditions import CONDITIONS, conditions
from earthdog_server.excavation.cutting import plan_stroke

EXAMPLES = Path(__file__).parents[2] / "examples"
FOOT = 0.3048
HEAP = (SECTOR * (1 + 0.2 * np.sin(X_M) + 0.1 * Y_M)).round(3).astype(np.float32)
actions = st.tuples(*[st.floats(-1, 1, width=32)] * 3)


def test_a_cloud_becomes_heights_above_the_design(files):
    """Facing east, north is on the left: column 0."""
    east, north = np.mgrid[0:9:0.03, -5:5:0.03].reshape(2, -1)
    cloud = np.column_stack([east, north, 101 + 0.1 * north])[np.hypot(east - 5, north) > 0.3]
    cloud[::11, 2] += 3
    design = earthdog.read_surface(files.xml(lambda x, y: 100 - 0.05 * x, cell=2))
    pose = earthdog.Pose(0, 0, 101 / FOOT, 90, units="ft")
    (image,) = observation = earthdog.observe(cloud / FOOT, pose, design)
    assert (observation.shape, observation.dtype) == ((1, 65, 84), np.float32)
    from_hole_m = np.hypot(X_M - 5, Y_M)
    assert np.isnan(image[from_hole_m < 0.2]).all()
    assert not image[~SECTOR].any()
    seen = SECTOR & (from_hole_m > 0.4)
    np.testing.assert_allclose(image[seen], (1 + 0.1 * Y_M + 0.05 * X_M)[seen], atol=0.005)


@given(actions, st.floats(0, 360), st.sampled_from(["13t", "5t"]), st.sampled_from(["m", "us-ft"]))
def test_an_action_survives_the_trip_to_an_arc(action, heading, machine, units):
    pose = earthdog.Pose(712_345.6, 9_123_456.7, 80, heading, machine, units)
    image = np.where(np.hypot(X_M - 5, Y_M) < 0.6, np.nan, HEAP)
    arc = earthdog.action_to_arc(action, image, pose, 79)
    np.testing.assert_allclose(earthdog.arc_to_action(arc, image, pose, 79), action, atol=1e-5)


@given(actions, st.sampled_from(["13t", "5t"]))
def test_an_arc_is_the_path_that_the_simulator_cuts_given_the_force(action, name):
    pose = earthdog.Pose(0, 0, 0, 0, name)
    ahead = Workspace(pose, -0.3 * np.abs(Y_M) + 0.1 * X_M)
    ground = terrain.surveyed(ExcavationSettings.FromString(settings_for(ahead, HEAP)).survey)
    soil = find_task("excavation").named_domains["soft-solid"]
    (own,) = np.array([conditions(pose.figures, soil)], CONDITIONS)
    strong = np.full((2, 2), 1e6, np.float32)
    stroke = plan_stroke(ground, arc_of(np.array(action, np.float32), pose.scale), own, strong)
    path = ahead.arc(action, HEAP).path
    radii_m = np.hypot(*path[:, :2].T) / pose.scale
    stations = np.rint((5.1 + 1.9 * action[1] + 0.9 - radii_m) / 0.1).astype(int)
    np.testing.assert_allclose(path[:, 2], stroke.heights_m[stations], atol=0.001)
    assert len(path) > 10
    assert 3.09 < radii_m.min() < radii_m.max() < 7.11


def test_an_arc_keeps_off_ground_with_no_design():
    ahead = Workspace(earthdog.Pose(0, 0, 0, 0), np.where(np.abs(Y_M) < 0.2, np.nan, 0))
    assert (np.abs(ahead.arc([0, 0, 0], HEAP).path[:, 0]) >= 0.2).all()
    ahead = Workspace(earthdog.Pose(0, 0, 0, 0), np.where(X_M > 5, np.nan, 0))
    assert ahead.arc([0, 0, 0], HEAP).entry[1] == pytest.approx(4.95, abs=0.06)
    assert len(ahead.arc([0, 1, 0], HEAP).path) == 1


@pytest.mark.parametrize("name", MACHINES)
def test_the_reach_is_where_the_server_has_force(name):
    pose, table = earthdog.Pose(0, 0, 0, 0, name), arm.force_table(MACHINES[name])
    for radius_m, forces in zip(arm.TABLE_RADII_M[5:-5], table[5:-5], strict=True):
        low_m, _ = pose.reach_m().reshape(2, -1)[:, np.abs(RADIUS_M - radius_m).argmin()]
        lowest_m = arm.TABLE_HEIGHTS_M[forces > 0].min()
        assert -0.02 < lowest_m - low_m / workspace.scale(pose.figures) < arm.TABLE_STEP_M + 0.02


def test_a_cloud_in_the_wrong_frame_is_refused():
    pose = earthdog.Pose(500, 500, 80, 0)
    for cloud, cause in (
        ([(5, 0, 1)], "site's coordinates"),
        ([(500, 505, 30)], "50 m above"),
        ([(500, 505)], "has shape"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.observe(cloud, pose, 80)
    with pytest.raises(earthdog.UserError, match="40 m below"):
        earthdog.observe([(500, 505, 80)], pose, 40)


def test_the_example_closes_the_loop(server):
    command, env = [sys.executable, EXAMPLES / "drive_machine.py"], {"EARTHDOG_SERVER": server}
    printed = subprocess.check_output(command, env=os.environ | env, text=True)
    assert float(printed.split()[1].rstrip("%")) > 90
