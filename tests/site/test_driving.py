"""Point clouds to observations, and actions to arcs and back."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

import earthdog
from earthdog.digging.machines import MACHINES
from earthdog.excavation.guidance.arcs import Workspace
from earthdog.excavation.guidance.placing import reach_m
from earthdog_api import machines
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import arcs_for
from earthdog_api.excavation.sector import RADIUS_M, SECTOR, X_M, Y_M
from earthdog_api.tasks import find_task
from earthdog_api.v1.excavation_pb2 import Survey
from earthdog_server.excavation import terrain
from earthdog_server.excavation.arc import arc_of
from earthdog_server.excavation.conditions import CONDITIONS, conditions
from earthdog_server.excavation.cutting import TABLE, plan_stroke
from earthdog_server.machine.arm import arm_table

EXAMPLES = Path(__file__).parents[2] / "examples"
FOOT = 0.3048
HEAP = (SECTOR * (1 + 0.2 * np.sin(X_M) + 0.1 * Y_M)).round(3).astype(np.float32)
actions = st.tuples(*[st.floats(-1, 1, width=32)] * 3)
poses = st.builds(
    functools.partial(earthdog.Pose, 712_345.6, 9_123_456.7, 80),
    st.floats(0, 360),
    st.sampled_from(["13t", "5t"]),
    st.sampled_from(["m", "us-ft"]),
)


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


def depth_m(action, pose):
    return pose.scale * (0.25 + 0.35 * action[2])


def below_m(points, ground_m, pose):
    """How far points are below the mean of an image of the ground, across the bucket."""
    x_m, y_m, heights_m = pose.to_machine(np.atleast_2d(points)).T
    middles = x_m + 1j * y_m
    across_m = pose.figures.bucket_width_m * ((np.arange(200) + 0.5) / 200 - 0.5)
    spots = (middles + np.outer(across_m, 1j * middles / abs(middles))) / (0.1 * pose.scale)
    cells = [sector.AXIS_ROW - spots.real, sector.AXIS_COLUMN - spots.imag]
    return map_coordinates(ground_m, cells, order=1, mode="nearest").mean(axis=0) - heights_m


def volume_m3(ahead, excess_m):
    return excess_m.clip(0).sum() * (ahead.pose.scale * sector.CELL_M) ** 2


def swept(ahead, arc, excess_m):
    """The ground above the design once the bucket has passed along the whole of an arc."""
    x_m, y_m, heights_m = ahead.pose.to_machine(arc.path[::-1]).T
    plan_m = x_m + 1j * y_m
    turn = np.exp(-1j * np.angle(plan_m[-1] - plan_m[0]))
    along_m = ((plan_m - plan_m[0]) * turn).real
    pixels_m = (ahead.pose.scale * (X_M + 1j * Y_M) - plan_m[0]) * turn
    edge_m = np.interp(pixels_m.real, along_m, heights_m, np.inf, np.inf)
    under = ahead.workable & (np.abs(pixels_m.imag) < ahead.pose.figures.bucket_width_m / 2)
    return np.where(under, np.minimum(excess_m, edge_m - ahead.design_m), excess_m)


@st.composite
def designs(draw, holes):
    """Up to 4 m down: level or sloping, perhaps with a vertical trench, and a patch of no data."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    angle, middle_m, half_m, down_m = rng.uniform((0, -1, 0.15, 0.5), (np.pi, 1, 2, 4))
    across_m = (X_M - 5) * np.cos(angle) + Y_M * np.sin(angle) - middle_m
    design_m = draw(st.sampled_from([0, 0.5])) * across_m - draw(st.sampled_from([0, 1, 4]))
    design_m -= draw(st.booleans()) * down_m * (np.abs(across_m) < half_m)
    x_m, y_m, radius_m = rng.uniform((3, -3, 0.1), (7, 3, 1.2))
    return np.where(holes & (np.hypot(X_M - x_m, Y_M - y_m) < radius_m), np.nan, design_m)


@pytest.mark.parametrize("action", [[1, -1, 0], [-1, 1, 0], [0, 0, 0]])
def test_an_arc_in_level_ground_goes_as_deep_as_its_action_says(action):
    pose = earthdog.Pose(0, 0, 50, 0)
    observation = earthdog.observe(pose.to_site(np.dstack([X_M, Y_M, 0 * X_M])), pose, 46)
    arc = earthdog.action_to_arc(action, observation, pose, 46)
    assert arc.deepest[2] == pytest.approx(49.75, abs=0.001)
    assert arc.path[:, 2].min() == pytest.approx(49.75, abs=0.001)
    assert min(arc.entry[2], arc.exit[2]) > 49.999


@given(actions, poses, designs(holes=True), st.sampled_from([0, np.nan]), st.integers(0, 2**32))
def test_no_arc_is_deeper_than_its_action_says_whatever_is_unseen(
    action, pose, design_m, lost, seed
):
    """The ground is level, so that its height is certain where the sensor misses it."""
    ahead, ground_m = Workspace(pose, design_m), np.full(SECTOR.shape, 0.4)
    image = np.where(ahead.workable, ground_m - ahead.design_m, 0)
    rng = np.random.default_rng(seed)
    image[rng.integers(3) :: 3, rng.integers(3) :: 3] = lost
    image[np.hypot(X_M - rng.uniform(3, 7), Y_M - rng.uniform(-3, 3)) < 1] = np.nan
    arc = ahead.arc(action, image)
    assert below_m(arc.deepest, ground_m, pose) == pytest.approx(depth_m(action, pose), abs=1e-6)
    assert below_m(arc.path, ground_m, pose).max() < depth_m(action, pose) + 1e-6


@given(actions, poses, designs(holes=False), designs(holes=False))
def test_no_arc_is_deeper_than_its_action_says_in_banks_and_steps(action, pose, design_m, ground_m):
    """The whole bucket is in the sector, where the ground is seen."""
    action = np.multiply(action, (0.6, 0.45, 1))
    ahead = Workspace(pose, design_m)
    arc = ahead.arc(action, image := np.where(ahead.workable, ground_m - ahead.design_m + 1e-9, 0))
    assert below_m(arc.deepest, ground_m, pose) == pytest.approx(depth_m(action, pose), abs=0.01)
    assert below_m(arc.path, ground_m, pose).max() < depth_m(action, pose) + 0.01
    assert below_m([arc.entry, arc.exit], ground_m, pose).max() < 0.01
    np.testing.assert_allclose(ahead.action(arc.deepest, image), action, atol=1e-5)


@given(actions, poses)
def test_an_action_survives_the_trip_to_an_arc(action, pose):
    image = np.where(np.hypot(X_M - 5, Y_M) < 0.6, np.nan, HEAP)
    arc = earthdog.action_to_arc(action, image, pose, 79)
    np.testing.assert_allclose(earthdog.arc_to_action(arc, image, pose, 79), action, atol=1e-5)


@pytest.mark.parametrize("name", ["pretrained", "greedy"])
@pytest.mark.parametrize(
    ("machine", "cut_m", "noise_m"),
    [
        ("13t", 1, 0),
        ("13t", 2, 0),
        ("13t", 3, 0.02),
        ("5t", 1.5, 0),
        ("13t", 2.0 * (np.abs(Y_M) < 1), 0),
    ],
)
def test_a_policy_digs_a_cut_with_a_real_machines_arcs(name, machine, cut_m, noise_m):
    """90 % of it, with buckets that are a quarter full on average."""
    ahead = Workspace(earthdog.Pose(0, 0, 0, 0, machine), 0 * X_M - cut_m)
    policy, left_m = earthdog.load_policy(name, machine=machine), -ahead.design_m * SECTOR
    whole_m3, rng, digs = volume_m3(ahead, left_m), np.random.default_rng(1), 0
    while volume_m3(ahead, left_m) > 0.1 * whole_m3:
        seen_m = left_m + SECTOR * rng.normal(0, noise_m, SECTOR.shape)
        left_m = swept(ahead, ahead.arc(policy.act(seen_m), seen_m), left_m).round(3)
        digs += 1
        assert digs * ahead.pose.figures.bucket_capacity_m3 / 4 < 0.9 * whole_m3


@pytest.mark.parametrize("name", ["pretrained", "greedy"])
def test_no_simulated_dig_is_replaced(name, server, tmp_path):
    options = {"domain": "hard-crumbly", "machine": "5t", "episodes": 1, "server": server}
    earthdog.collect("excavation", name, out=tmp_path, **options)
    episode = earthdog.open_log(tmp_path).episode(0)
    policy = earthdog.load_policy(name, machine="5t")
    actions = [policy.act(image) for image in episode.observations[:-1]]
    np.testing.assert_array_equal(actions, episode.actions)


def test_an_arc_sweeps_the_volume_under_its_parabola():
    ahead, layer = Workspace(earthdog.Pose(0, 0, 0, 40), 0 * X_M), 1.0 * SECTOR
    taken_m = layer - swept(ahead, ahead.arc([0.3, 0, 0], layer), layer)
    assert volume_m3(ahead, taken_m) == pytest.approx(1.8 * 0.9 * (0.25 - 0.16 / 3), rel=0.03)


@given(actions, st.sampled_from(["13t", "5t"]))
def test_an_arc_is_the_path_that_the_simulator_cuts_in_an_even_layer(action, name):
    action = np.multiply(action, (0.6, 0.45, 1))
    pose, layer = earthdog.Pose(0, 0, 0, 0, name), SECTOR.astype(np.float32)
    ahead = Workspace(pose, -0.1 * Y_M**2 + 0.1 * X_M)
    ground_m, design_m = (m.astype("<f4") for m in (ahead.design_m + layer, ahead.design_m))
    ground = terrain.surveyed(Survey(ground_m=ground_m.tobytes(), design_m=design_m.tobytes()))
    soil = find_task("excavation").named_domains["soft-solid"]
    (own,) = np.array([conditions(pose.figures, soil)], CONDITIONS)
    strong = np.full((2, 2), 1e6, np.float32)
    stroke = plan_stroke(ground, arc_of(arcs_for(np.float32(action)), pose.scale), own, strong)
    path = ahead.arc(action, layer).path
    cut = path if len(path) == len(stroke.heights_m) else path[1:-1]
    np.testing.assert_allclose(cut[:, 2], stroke.heights_m, atol=0.001)


@given(actions)
def test_an_arc_ends_at_the_edge_of_the_sector(action):
    radii_m = np.hypot(
        *earthdog.action_to_arc(action, HEAP, earthdog.Pose(0, 0, 0, 0), 0).path.T[:2]
    )
    assert 3.09 < radii_m.min() < radii_m.max() - 0.89 < 7.11 - 0.89


def test_an_arc_keeps_off_ground_with_no_design():
    ahead = Workspace(earthdog.Pose(0, 0, 0, 0), np.where(np.abs(Y_M) < 0.2, np.nan, 0))
    assert (np.abs(ahead.arc([0, 0, 0], HEAP).path[:, 0]) >= 0.2).all()
    ahead = Workspace(earthdog.Pose(0, 0, 0, 0), np.where(X_M > 5, np.nan, 0))
    assert ahead.arc([0, 0, 0], HEAP).entry[1] == pytest.approx(4.95, abs=0.06)
    assert len(ahead.arc([0, 1, 0], HEAP).path) == 1


@pytest.mark.parametrize("name", MACHINES)
def test_the_reach_is_where_the_server_has_force(name):
    pose, table = earthdog.Pose(0, 0, 0, 0, name), arm_table(MACHINES[name], TABLE).pull_kn
    for radius_m, forces in zip(TABLE.radii_m()[5:-5], table[5:-5], strict=True):
        low_m, _ = reach_m(pose).reshape(2, -1)[:, np.abs(RADIUS_M - radius_m).argmin()]
        lowest_m = TABLE.heights_m()[forces > 0].min()
        assert -0.02 < lowest_m - low_m / machines.scale(pose.figures) < TABLE.step_m + 0.02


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
    with pytest.raises(earthdog.UserError, match="no reading"):
        earthdog.action_to_arc([0, 0, 0], np.full_like(HEAP, np.nan), pose, 80)


def test_the_example_closes_the_loop(server):
    command, env = [sys.executable, EXAMPLES / "drive_machine.py"], {"EARTHDOG_SERVER": server}
    printed = subprocess.check_output(command, env=os.environ | env, text=True)
    assert float(printed.split()[1].rstrip("%")) > 90
