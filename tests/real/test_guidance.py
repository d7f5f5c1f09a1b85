"""Out to the machine: an Earthworks policy's arcs and moves, and the joints' motions."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earthdog
from earthdog.connection import connect
from earthdog.digging.machines import MACHINES
from earthdog.earthworks.real.recordings import TASK
from earthdog.survey.lattice import Box, Lattice
from earthdog.survey.surface import Grid, Surface
from earthdog_api.earthworks.actions import USUAL_DUMP_RAD, Dig, dig_action
from earthdog_api.episodes import Spec
from earthdog_api.linkage import Linkage
from earthdog_api.observations import Observer, select
from earthdog_server.bullet import bullet, client
from earthdog_server.machine.arm import load_arm
from earthdog_server.machine.motion import check_motion
from earthdog_server.machine.urdf import build_urdf

from .conftest import EAST, FLAT, LEVEL, NORTH, POSE, cloud, drag, outline, surface

PIT = surface(lambda x, y: np.where((x > 4) & (x < 7) & (abs(y) < 1.5), -0.6, np.nan))
SPEEDS_RAD_S = 11 * np.pi / 30, 0.55, 0.75, 1.2


def action(swing_deg=0, radius=6.5, depth=0.2, length=2, dump=(USUAL_DUMP_RAD, 6)):
    return dig_action(Dig(np.radians(swing_deg), radius, depth, length, 0, *dump), 1)


@pytest.fixture
def worksite(server):
    def make(design=PIT, survey=FLAT, **options):
        site = earthdog.Worksite(survey, design, POSE, server=server, **options)
        return site, earthdog.observe(None, POSE, site)

    return make


def test_a_real_site_is_observed_as_the_simulator_observes_it(worksite, server):
    site, seen = worksite(survey=surface(lambda x, y: 0.02 * y))
    slot, observer = np.zeros(1, np.intp), Observer(TASK, 1)
    with connect(server) as connection, connection.open(TASK, 1) as stream:
        soil = {p.name: 0.0 for p in TASK.parameters} | TASK.named_domains["firm-clay"]
        soil |= {"top_unit_weight_kn_m3": 18, "middle_unit_weight_kn_m3": 18}
        observer.start(slot, stream.reset(slot, [Spec(1, soil, site.settings.SerializeToString())]))
        first = select(observer.observations(slot), 0)
        made = stream.step(slot, TASK.action_table([action(length=1.2)])).states
        observer.see(slot, made)
    for name in first.keys() - {"job_seed"}:
        np.testing.assert_allclose(seen[name], first[name], atol=0.002, err_msg=name)

    arc = earthdog.action_to_arc(action(length=1.2), seen, POSE, site)
    path, simulated = TASK.reported(made)["path_m"][0, :14], select(observer.observations(slot), 0)
    np.testing.assert_allclose(arc.path[1:-1], site.plot.to_site(path[1:-1]), atol=0.002)
    forces_kn = np.pad(simulated["force_kn"][:12], 1)
    after = earthdog.observe(None, POSE, site, executed=arc, force_kn=forces_kn)
    for name, within in {"above_design_m": 0.003, "slice_m": 0.003, "force_kn": 0.01}.items():
        np.testing.assert_allclose(after[name], simulated[name], atol=within, err_msg=name)
    np.testing.assert_allclose(after["effort"], simulated["effort"], rtol=0.06)
    assert after["bucket"] == pytest.approx(simulated["bucket"], rel=0.03)


@pytest.mark.parametrize("name", ["scripted", "pretrained"])
def test_a_policy_digs_a_pit_by_its_arcs(name, worksite, server):
    """Each arc can be driven, and is made as it is given."""
    site, seen = worksite(held=True, soil="stiff-clay")
    policy, digs = earthdog.load_policy(name, site=site), 0
    policy.reset()
    with connect(server) as connection:
        while not earthdog.action_to_move(chosen := policy.act(seen), POSE, site):
            arc, digs = earthdog.action_to_arc(chosen, seen, POSE, site), digs + 1
            if digs % 8 == 1:
                assert 1 < earthdog.arc_to_trajectory(arc, POSE, connection).times_s[-1] < 10
            seen = earthdog.observe(None, POSE, site, executed=arc, force_kn=[30] * len(arc.path))
    left_m = seen["above_design_m"][seen["design_m"] < -0.5]
    assert digs < 60
    assert (abs(left_m) <= 0.05).mean() > 0.95


def test_no_arc_passes_the_design_its_depth_or_the_machines_support(worksite):
    """The design is a deep bowl that runs under the tracks, with sides that slope across a dig."""
    site, seen = worksite(surface(lambda x, y: -3 + 0.6 * abs(y)))
    rng = np.random.default_rng(0)
    for _ in range(150):
        swing_deg, radius, depth, length = rng.uniform((-25, 3, 0.1, 0.5), (25, 7.4, 0.8, 4.8))
        before_mm = site.cells["top_mm"].copy()
        arc = earthdog.action_to_arc(action(swing_deg, radius, depth, length), seen, POSE, site)
        seen = earthdog.observe(None, POSE, site, executed=arc, bucket=0)
        assert seen["slice_m"].max() < depth + 0.02
        assert (before_mm - site.cells["top_mm"]).sum() / 1e5 < 0.52 + 0.9 * 0.1 * depth + 0.05
    rows, columns = np.indices(site.cells.shape) + 0.5
    away_m = np.hypot(0.1 * columns - site.stand.x_m, 0.1 * rows - site.stand.y_m)
    down_m = LEVEL - site.cells["top_mm"] / 1000
    assert down_m.max() > 2
    assert (site.cells["top_mm"] - site.cells["design_mm"]).min() > -60
    assert (down_m <= 0.3 + np.tan(np.radians(34)) * (away_m - 3.2).clip(0)).all()


def test_an_action_survives_the_trip_to_an_arc(worksite):
    site, seen = worksite()
    chosen = action(swing_deg=-7, radius=6.6, depth=0.17, length=1.8, dump=(1.7, 6.5))
    arc = earthdog.action_to_arc(chosen, seen, POSE, site)
    assert arc.deepest[2] == pytest.approx(LEVEL - 0.17, abs=0.002)
    assert min(arc.entry[2], arc.exit[2]) > LEVEL
    np.testing.assert_allclose(earthdog.arc_to_action(arc, seen, POSE, site), chosen, atol=0.01)


def test_what_is_unsafe_is_refused_and_the_policy_is_told(worksite, tmp_path):
    garden = outline(tmp_path / "garden.geojson", 3, -6, 8, -3)
    hole = surface(lambda x, y: np.where(np.hypot(x + 7, y) < 1.5, -2, 0))
    site, seen = worksite(survey=hole, keep_out=garden, soil="stiff-clay")
    for refusal, cause, chosen in (
        (1, "keep-out", action(swing_deg=-40)),
        (3, "truck's place", action(dump=(np.pi, 6))),
        (3, "truck's place", action(dump=(0.2, 6))),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.action_to_arc(chosen, seen, POSE, site)
        assert earthdog.observe(None, POSE, site)["refusal"] == refusal
    with pytest.raises(earthdog.UserError, match="near to a drop"):
        earthdog.action_to_move({"kind": 1, "forward": -0.5}, POSE, site)
    with pytest.raises(earthdog.UserError, match="is a move"):
        earthdog.action_to_arc({"kind": 1, "left": 0.5}, seen, POSE, site)
    with pytest.raises(earthdog.UserError, match="has moved"):
        earthdog.action_to_arc(action(), seen, dataclasses.replace(POSE, easting=EAST + 1), site)

    move = earthdog.action_to_move({"kind": 1, "left": 0.5, "turn": -0.5}, POSE, site)
    assert dataclasses.astuple(move.to)[:4] == pytest.approx(
        (EAST, NORTH + 4, LEVEL, 180), abs=0.01
    )
    assert not earthdog.observe(None, move.to, site)["refusal"]
    seen = earthdog.observe(None, aloft := dataclasses.replace(POSE, height=LEVEL + 0.5), site)
    with pytest.raises(earthdog.UserError, match=r"0\.50 m above the ground"):
        earthdog.action_to_arc(action(), seen, aloft, site)


def test_the_machine_and_its_trucks_keep_back_from_an_edge_as_in_sand(worksite):
    """Each place is 5.3 m from a face 2.5 m high, which the simulator's own rule allows."""
    ahead, behind, aside = (
        surface(lambda x, y, at=at: np.where(np.hypot(x - at[0], y - at[1]) < 0.7, -2.5, 0))
        for at in ((0, -10), (-6, 0), (0, 12))
    )
    past = surface(lambda x, y: np.where(np.hypot(x + 6, y + 4) < 0.7, -2.5, 0))
    for survey, chosen, cause in (
        (ahead, {"kind": 1, "left": -0.5}, "would be so near to a drop that the weakest soil"),
        (past, {"kind": 1, "left": -1}, "would be so near to a drop that the weakest soil"),
        (behind, action(), "stands so near to a drop that the weakest soil"),
        (aside, action(dump=(np.pi / 2, 6)), "truck's place is unsafe"),
    ):

        def guide(survey=survey, chosen=chosen, **options):
            site, seen = worksite(survey=survey, **options)
            move = earthdog.action_to_move(chosen, POSE, site)
            return move or earthdog.action_to_arc(chosen, seen, POSE, site)

        assert guide(soil="stiff-clay")
        with pytest.raises(earthdog.UserError, match=cause):
            guide()
    site, _ = worksite(survey=behind)
    assert earthdog.action_to_move({"kind": 1, "forward": 0.2}, POSE, site)


def test_no_arc_takes_the_ground_that_holds_up_a_keep_out(worksite, tmp_path):
    house = outline(tmp_path / "house.geojson", 0, 2.5, 12, 6)
    site, seen = worksite(LEVEL - 3, keep_out=house)
    rng = np.random.default_rng(0)
    for _ in range(120):
        chosen = action(*rng.uniform((-8, 5, 0.3, 1), (14, 7.4, 0.8, 3)), dump=(-np.pi / 2, 7))
        arc = earthdog.action_to_arc(chosen, seen, POSE, site)
        seen = earthdog.observe(None, POSE, site, executed=arc, bucket=0)
    away_m = (NORTH + 2.5 - site.plot.lattice.centres()[..., 1]).clip(0)
    down_m = LEVEL - site.cells["top_mm"] / 1000
    assert down_m.max() > 1
    assert (down_m <= np.tan(np.radians(34)) * away_m).all()


def test_a_heap_keeps_the_simulators_distance_from_a_keep_out(worksite, tmp_path):
    garden = outline(tmp_path / "garden.geojson", -2, 6.2, 2, 9)
    site, seen = worksite(keep_out=garden, spoil="heap")
    earthdog.action_to_arc(action(dump=(np.pi / 2, 5.5)), seen, POSE, site)
    with pytest.raises(earthdog.UserError, match="beside a keep-out"):
        earthdog.action_to_arc(action(dump=(np.pi / 2, 6)), seen, POSE, site)


def test_a_later_pose_may_not_forget_its_machine_or_its_units(worksite):
    site, seen = worksite()
    for other in dataclasses.replace(POSE, machine="5t"), dataclasses.replace(POSE, units="ft"):
        with pytest.raises(earthdog.UserError, match="machine= and units= of the first"):
            earthdog.observe(None, other, site)
        with pytest.raises(earthdog.UserError, match="machine= and units= of the first"):
            earthdog.action_to_arc(action(), seen, other, site)


@pytest.mark.parametrize(("units", "unit_m"), [("m", 1), ("us-ft", 1200 / 3937)])
def test_a_tilted_machines_teeth_follow_the_arc(units, unit_m, connection):
    """PyBullet itself stands the URDF on the slope, and says where its teeth are."""
    rises, heading_deg = np.array([0.12, -0.07]), 205
    pose = earthdog.Pose(EAST, NORTH, LEVEL, heading_deg, units=units)
    lattice = Lattice.covering(Box(EAST - 45, NORTH - 45, EAST + 45, NORTH + 45), 1)
    survey, design = (
        Surface(Path("slope"), Grid(lattice, (heights - down).__getitem__))
        for heights in [LEVEL + (lattice.centres() - (EAST, NORTH)) @ rises]
        for down in (0, 0.5)
    )
    site = earthdog.Worksite(survey, design, pose, server=connection)
    seen = earthdog.observe(None, pose, site)
    arc = earthdog.action_to_arc(action(swing_deg=-30), seen, pose, site)
    assert arc.slope == pytest.approx(rises, abs=0.001)
    assert np.linalg.norm(arc.entry[:2] - (EAST, NORTH)) * unit_m == pytest.approx(6.45, abs=0.01)

    yaw = np.radians(90 - heading_deg)
    ahead, left = rises @ (np.cos(yaw), np.sin(yaw)), rises @ (-np.sin(yaw), np.cos(yaw))
    pitch, roll = np.arctan(ahead), np.arctan(left / np.hypot(1, ahead))
    rocked = dataclasses.replace(pose, pitch_deg=np.degrees(pitch) + 2, roll_deg=np.degrees(roll))
    arm = load_arm(build_urdf(pose.figures))
    for given_pose, more_rad in (pose, 0), (rocked, np.radians(2)):
        turn = bullet.getQuaternionFromEuler([roll, -pitch - more_rad, yaw])
        bullet.resetBasePositionAndOrientation(arm.body, (0, 0, 0), turn, client("machine"))
        motion = earthdog.arc_to_trajectory(arc, given_pose, connection)
        for end in 0, -1:
            arm.move(motion.angles_rad[end, 0], motion.angles_rad[end, 1:].tolist())
            assert arm.position(4) == pytest.approx(
                (arc.path[end] - pose.origin) * unit_m, abs=0.01
            )
    with pytest.raises(earthdog.UserError, match="degrees from that of the ground"):
        earthdog.arc_to_trajectory(arc, dataclasses.replace(rocked, roll_deg=-rocked.roll_deg))
    with pytest.raises(earthdog.UserError, match="or neither"):
        dataclasses.replace(pose, pitch_deg=3)


def test_a_scan_is_moved_onto_the_survey_and_its_gaps_change_nothing(worksite):
    site, _ = worksite()
    points = cloud(lambda x, y: 0.06 + 0.5 * (np.hypot(x - 5.5, y) < 0.5))
    points = points[np.hypot(points[:, 0] - EAST - 6.5, points[:, 1] - NORTH - 1) > 0.4]
    [above_m] = earthdog.observe(points, POSE, site)["above_design_m"]
    assert sorted(set(above_m.astype(float).round(3).ravel())) == [0, 0.6, 1.1]
    with pytest.raises(earthdog.UserError, match=r"0\.40 m below the survey"):
        earthdog.observe(cloud(lambda x, y: -0.4), POSE, site)
    with pytest.raises(earthdog.UserError, match="give a Worksite"):
        earthdog.observe(points, POSE, 49, force_kn=[1])


def test_a_scan_with_no_header_is_read_by_the_sites_columns(worksite, tmp_path):
    points = cloud(lambda x, y: 0.5 * (np.hypot(x - 5.5, y) < 0.5))
    np.savetxt(scan := tmp_path / "scan.csv", points[:, [1, 0, 2]], "%.17g", ",")
    seen = earthdog.observe(scan, POSE, worksite(columns="NEZ")[0])
    expected = earthdog.observe(points, POSE, worksite()[0])
    assert np.array_equal(seen["above_design_m"], expected["above_design_m"])


@pytest.fixture(scope="module")
def connection(server):
    with connect(server) as connection:
        yield connection


@given(
    st.sampled_from(["13t", "5t"]),
    st.floats(-85, 85),
    st.floats(5, 7.3),
    st.floats(0.05, 2),
    st.floats(0, 0.6),
)
def test_a_trajectory_keeps_the_teeth_on_their_path_within_every_limit(
    connection, name, bearing_deg, far, depth, rise
):
    """The teeth are placed by plain trigonometry, with no code of the server's."""
    pose, machine = dataclasses.replace(POSE, machine=name), MACHINES[name]
    corners = pose.scale * np.array(
        [(far, 0), (far, -depth), (far - 2, rise - depth), (far - 2, 1)]
    )
    turn = np.exp(1j * np.radians(bearing_deg)) * corners[:, 0]
    path = pose.to_site(np.column_stack([turn.real, turn.imag, corners[:, 1]]))
    motion = earthdog.arc_to_trajectory(path, pose, connection)

    angles = motion.at(times_s := np.arange(0, motion.times_s[-1] + 0.05, 0.05))
    foot_m, lengths_m, limits_rad = Linkage.of(machine)
    teeth = 1j * foot_m + np.exp(1j * angles[:, 1:].cumsum(axis=1)) @ lengths_m
    line = np.concatenate([np.linspace(a, b, 2000) for a, b in itertools.pairwise(corners)])
    assert abs(teeth[:, None] - line @ (1, 1j)).min(axis=1).max() < 0.005
    assert abs(teeth[[0, -1]] - corners[[0, -1]] @ (1, 1j)).max() < 1e-6
    np.testing.assert_allclose(angles[:, 0], np.radians(bearing_deg), atol=1e-6)
    low, high = np.transpose(limits_rad)
    assert ((low - 1e-9 <= angles[:, 1:]) & (angles[:, 1:] <= high + 1e-9)).all()
    shares = np.diff(angles, axis=0) / np.diff(times_s)[:, None] / SPEEDS_RAD_S
    assert abs(shares).max() <= 1 + 1e-6
    assert abs(shares[[0, -1]]).max() < 0.35
    assert motion.times_s[-1] < 15


def test_an_arc_that_cannot_be_driven_is_refused(connection):
    for path, cause in (
        (drag(0.2, far_m=8.5), r"at 8\.50 m out and 0\.00 m .* out of reach"),
        (drag(7), "m down the teeth are out of reach"),
        (drag(0.2)[:1], "from 2 to 1,000 points"),
        (drag(np.nan), "not finite"),
        (drag(0.2, far_m=500), "m long"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.arc_to_trajectory(path, POSE, connection)
    weak = dataclasses.replace(POSE, machine=type(MACHINES["13t"])())
    weak.machine.CopyFrom(MACHINES["13t"])
    weak.machine.stick_force_kn = 1
    with pytest.raises(earthdog.UserError, match="its own weight"):
        earthdog.arc_to_trajectory(drag(0.2, far_m=7.3), weak, connection)


def test_the_exported_urdf_is_the_one_that_motions_are_checked_against(cli, connection):
    assert cli.run("urdf", "--out", "arm.urdf").returncode == 0
    arm = load_arm((cli.folder / "arm.urdf").read_text())
    motion = earthdog.arc_to_trajectory(drag(0.3), POSE, connection)
    points_m = []
    for swing, *posture in motion.angles_rad.tolist():
        arm.move(swing, posture)
        points_m.append(arm.position(4))
    np.testing.assert_allclose(POSE.to_site(points_m)[[0, -1]], drag(0.3)[[0, -1]], atol=1e-4)
    points_m, (times_s, angles) = np.array(points_m), (motion.times_s, motion.angles_rad)
    for faulty, cause in (
        ((points_m, times_s / 10, angles), "would pass its speed"),
        ((points_m, times_s, angles + np.array([0, 2, 0, 0])), "the boom would pass its limit"),
        ((points_m + 0.01, times_s, angles), "cannot keep the teeth on the path"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            check_motion(arm, *faulty)
    with pytest.raises(earthdog.UserError, match="there already"):
        earthdog.export_urdf(cli.folder / "arm.urdf", "5t", connection)
