"""Digs and moves: what they do, what they cost, and when they are refused."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earthdog.digging.machines import MACHINES
from earthdog_api.earthworks.actions import Dig, dig_action, dig_of, park_action
from earthdog_api.errors import UserError
from earthdog_api.v1 import earthworks_pb2 as pb
from earthdog_api.v1.excavation_pb2 import Machine

Y_M, X_M = 0.1 * (np.indices((240, 240)) + 0.5)


def hole(depth, west=15.0, east=19.0):
    return lambda x, y: np.where((west < x) & (x < east) & (abs(y - 12) < 2), -depth, 0)


def machine(**changes):
    changed = Machine()
    changed.MergeFrom(MACHINES["13t"])
    changed.MergeFrom(Machine(**changes))
    return changed


@given(
    st.lists(st.floats(-0.96875, 0.96875, width=32), min_size=7, max_size=7),
    st.sampled_from([0.6, 1]),
)
def test_a_dig_survives_the_trip_to_an_action(numbers, scale):
    action = np.float32([0, *numbers, 0, 0, 0])
    np.testing.assert_allclose(dig_action(dig_of(action, scale), scale), action, atol=1e-6)


@pytest.mark.parametrize("swing", [0, 31, -45, 90])
def test_a_dig_takes_its_slice_with_the_whole_bucket(surveyed, swing):
    step = surveyed(design=-1).dig(swing, 7, 0.1, 3, dump=(math.pi, 6))
    assert step["stations"] == 30
    assert step["removed_m3"] == pytest.approx(0.9 * 0.1 * 3, rel=0.03)
    assert step["slice_m"][:30] == pytest.approx(0.1, abs=1e-3)


def test_the_surface_is_what_the_reported_paths_cut(surveyed):
    """In hard soil, where the edge rides up, over a tilted design."""
    job = surveyed(design=lambda x, y: 0.2 * (y - 12) - 1.5, soil="hard-solid")
    surface, rng = np.zeros(job.cells.shape), np.random.default_rng(0)
    for swing, radius in rng.uniform((-15, 6), (15, 7.4), (40, 2)):
        before = job.cells["top_mm"] / 1000
        step = job.dig(swing, radius, 0.4, 0.8)
        (x, y, entry), path = step["path_m"][0], step["path_m"][1 : step["stations"] + 1]
        assert entry >= before[int(10 * y), int(10 * x)] - 0.03
        cos, sin = math.cos(math.radians(swing)), math.sin(math.radians(swing))
        for (x, y, z), tilt in zip(path, step["tilt"], strict=False):
            along, across = (X_M - x) * cos + (Y_M - y) * sin, (Y_M - y) * cos - (X_M - x) * sin
            under = (abs(along) <= 0.05) & (abs(across) <= 0.45)
            surface[under] = np.minimum(surface, z + tilt * across)[under]
    firm = job.cells["loose_mm"] == 0
    assert surface.min() < -0.8
    assert np.mean(abs(job.cells["top_mm"] / 1000 - surface)[firm] < 0.01) > 0.9995


def test_the_edge_stops_at_the_design_within_its_grade_error(surveyed):
    job = surveyed(design=-0.1)
    digs = [
        (s, r, 0.5, 0.3, 0.02, (math.pi, 6))
        for s in range(-88, 89, 16)
        for r in np.arange(3.6, 7.4, 0.4)
    ]
    errors_m = [job.dig(*dig)["path_m"][1, 2] + 0.08 for dig in digs]
    assert np.mean(errors_m) == pytest.approx(0, abs=0.004)
    assert np.std(errors_m) == pytest.approx(0.015, abs=0.003)


def test_ground_beyond_the_design_is_cut_where_the_bucket_overlaps_it(surveyed):
    job = surveyed(design=lambda x, y: np.where(y < 12.2, -1, 0))
    step = job.dig(depth=0.2, length=2)
    assert step["overcut_m3"] == pytest.approx(step["removed_m3"] * 3 / 6, rel=0.02)
    assert step["rewards"] == pytest.approx(
        (step["removed_m3"] - step["overcut_m3"]) / 0.53 - step["seconds"] / 40, rel=1e-5
    )


def test_a_light_bucket_digs_again_before_it_dumps(surveyed):
    job = surveyed(design=-1, soil="loam")
    first, second = job.dig(depth=0.1, length=2), job.dig(depth=0.5, length=2)
    assert (first["fill_factor"], second["bucket"]) == (0, 0)
    assert 0.3 < first["bucket"] < 0.5
    assert second["fill_factor"] == pytest.approx(job.total("loose_m3") / 0.53)
    assert second["stations"] < 10


def test_the_machine_waits_for_each_new_truck(surveyed):
    job = surveyed(design=-1, truck_m3=2)
    steps = [job.dig(swing, 7, 0.5, 3) for swing in range(-80, 30, 10)]
    waits = [n for n, step in enumerate(steps) if step["waiting_s"]]
    assert waits == [4, 8]
    assert steps[4]["seconds"] == pytest.approx(42 + 1.8, abs=0.1)
    assert 0 < job.dig(40, 7, 0.5, 3, dump=(math.pi, 6))["waiting_s"] < 20


@pytest.mark.parametrize("slower", [{"swing_rpm": 5}, {"engine_kw": 25}])
def test_a_slower_machine_takes_longer_over_the_same_dig(surveyed, slower):
    usual, slow = (
        surveyed(design=-1, machine=m).dig(depth=0.3, length=3) for m in (None, machine(**slower))
    )
    assert slow["removed_m3"] == usual["removed_m3"]
    assert 8 < usual["seconds"] < slow["seconds"] - 2


def test_the_teeth_go_no_deeper_than_the_arm_reaches(surveyed):
    step = surveyed(hole(4, 18.5, 22), -9).dig(radius=7.4, length=0.5)
    assert step["removed_m3"] == 0


def test_a_move_drives_turns_and_takes_its_time(surveyed):
    job = surveyed(lambda x, y: 2000 + 0.1 * x)
    step = job.move(18, 12, 0)
    assert job.pose == pytest.approx((18, 12, 2001.8, 0), abs=1e-3)
    assert step["seconds"] == pytest.approx(3 + 6 / (3.3 / 3.6), rel=1e-3)
    assert job.move(12, 12, 0)["seconds"] == step["seconds"]
    assert job.move(12, 18, 0)["seconds"] > step["seconds"] + 5
    assert job.move(12, 18, 0)["terminated"] == 0
    assert job.act(park_action())["terminated"]


@pytest.mark.parametrize(
    ("site", "cause"),
    [
        ({"keep_out": lambda x, y: np.hypot(x - 16.05, y - 14.05) < 0.05}, "KEEP_OUT"),
        ({"ground": lambda x, y: np.where((abs(x - 16) < 0.1) & (y < 12), np.nan, 0)}, "KEEP_OUT"),
        ({"ground": lambda x, y: 0.02 * np.maximum(x - 11, 0) ** 2}, "TOO_STEEP"),
        ({"ground": lambda x, y: np.maximum(0.5 - np.hypot(x - 16, y - 12), 0)}, "TOO_ROUGH"),
        ({"ground": lambda x, y: -2.0 * (np.hypot(x - 16, y - 16.3) < 0.5)}, "NEAR_AN_EDGE"),
        ({"held": True}, "HELD"),
    ],
)
def test_a_move_is_refused_unless_all_of_its_way_is_safe(surveyed, site, cause):
    job = surveyed(**site)
    before, step = job.pose, job.move(20, 12)
    assert pb.ActionRefusal.Name(int(step["refusal"])) == f"ACTION_REFUSAL_{cause}"
    assert (job.pose, step["seconds"], step["rewards"]) == (before, 2, -0.05)


def test_a_machine_can_back_away_from_an_edge_that_it_has_dug(surveyed):
    job = surveyed(design=-1)
    job.dig(radius=3.4, depth=0.5, length=1)
    assert job.move(12.3, 12)["refusal"]
    assert not job.move(9, 12)["refusal"]


@pytest.mark.parametrize(
    ("site", "dig", "cause"),
    [
        ({"keep_out": lambda x, y: np.hypot(x - 17.55, y - 12.35) < 0.05}, {}, "KEEP_OUT"),
        ({"entry": (19, 12, 0)}, {}, "KEEP_OUT"),
        ({"keep_out": lambda x, y: y > 17, "spoil": "SPOIL_HEAP"}, {}, "KEEP_OUT"),
        ({"keep_out": lambda x, y: y > 19}, {}, "NO_PLACE_FOR_TRUCK"),
        ({"ground": lambda x, y: -3.0 * (y > 21)}, {}, "NO_PLACE_FOR_TRUCK"),
        ({}, {"dump": (0.4, 6)}, "NO_PLACE_FOR_TRUCK"),
        ({"ground": lambda x, y: 8.0 * (x > 17)}, {}, "OUT_OF_REACH"),
        ({"ground": lambda x, y: 8.0 * (y > 16), "spoil": "SPOIL_HEAP"}, {}, "OUT_OF_REACH"),
    ],
)
def test_a_refused_dig_says_why_and_changes_nothing(surveyed, site, dig, cause):
    job = surveyed(design=-1, **site)
    before, step = job.cells.copy(), job.dig(**dig)
    assert pb.ActionRefusal.Name(int(step["refusal"])) == f"ACTION_REFUSAL_{cause}"
    assert step["seconds"] == 2
    assert np.array_equal(job.cells, before)


def test_an_episode_of_nothing_but_refusals_is_cut_short(drawn):
    job = drawn()
    assert [job.move(11, 10)["truncated"] for _ in range(30)] == [False] * 29 + [True]


@pytest.mark.parametrize(
    ("soil", "fails"),
    [
        ("sand", True),
        (
            {
                "cohesion_kpa": 15,
                "friction_angle_deg": 0,
                "collapse_probability": 0,
                "unit_weight_kn_m3": 18,
            },
            True,
        ),
        ("stiff-clay", False),
    ],
)
def test_digging_at_its_own_feet_undermines_the_machine_in_weak_soil(surveyed, soil, fails):
    """The second soil stands to 3.3 m by itself, so it is the machine's weight that breaks it."""
    job = surveyed(design=-3, soil=soil)
    for _ in range(25):
        if (step := job.dig(radius=4, depth=0.4, length=1.4))["terminated"]:
            break
    assert (step["undermined"], step["terminated"], step["rewards"] < -8) == (fails,) * 3
    assert (job.total("collapsed_m3") > 0) == (soil == "sand")


def test_a_lump_under_the_tracks_does_not_undermine_the_machine(surveyed):
    job = surveyed(design=-1, soil="sand")
    job.cells["top_mm"][int(10 * job.pose.y_m), int(10 * job.pose.x_m) + 11] += 120
    step = job.dig(radius=7, depth=0.1)
    assert step["removed_m3"] > 0
    assert not step["undermined"]


def test_an_unsafe_start_is_refused(surveyed):
    with pytest.raises(UserError, match="cannot start there, on ground that is too steep"):
        surveyed(lambda x, y: 0.7 * x)


def test_a_probe_foretells_a_dig_and_changes_nothing(surveyed):
    probed, plain = (
        surveyed(design=-1, soil="soft-crumbly", spoil=pb.SPOIL_HEAP) for _ in range(2)
    )
    actions = [dig_action(Dig(0, 6, depth, 2, 0, 2, 6), 1) for depth in (0.1, 0.5)] + [
        park_action()
    ]
    soft, hard = probed.probe(actions), probed.probe(actions, cohesion_kpa=105)
    assert soft.terminated.tolist() == [False, False, True]
    assert hard.states["seconds"][1] > soft.states["seconds"][1] + 2
    np.testing.assert_equal(probed.act(actions[1]), step := plain.act(actions[1]))
    assert np.array_equal(probed.cells, plain.cells)
    assert (soft.states["removed_m3"][1], soft.states["seconds"][1]) == (
        step["removed_m3"],
        step["seconds"],
    )


def test_a_heap_blocks_the_way_until_it_is_dug_again(surveyed):
    job = surveyed(design=lambda x, y: np.where(x > 16, -1, np.nan), spoil=pb.SPOIL_HEAP)
    for swing in (-10, 0, 10):
        job.dig(swing, 7, 0.5, 2, dump=(math.pi / 2, 6))
    assert job.move(12, 18)["refusal"] == pb.ACTION_REFUSAL_TOO_ROUGH
    digs = [job.dig(90, 7.4, 0.8, 3, dump=(math.pi, 7)) for _ in range(8)]
    assert sum(dig["removed_m3"] for dig in digs) > 0.8
    # Handling it twice is no progress.
    assert all(dig["rewards"] < 0 for dig in digs)
    assert job.cells["top_mm"][170:190, 116:124].max() < 50


def test_an_episode_is_cut_short_at_a_limit_that_grows_with_its_job(surveyed):
    job = surveyed(design=lambda x, y: np.where((x > 23) & (y > 19), -0.54, np.nan))
    limit = 150 + int(12 * 2.7 / 0.53) + 2 * 5
    assert [job.move(12, 12, 1)["truncated"] for _ in range(limit)].index(True) == limit - 1


def test_burying_a_finished_job_takes_back_its_reward(surveyed):
    """Or a policy could earn it again and again."""
    job = surveyed(design=lambda x, y: -0.02 * (np.hypot(x - 6, y - 12) < 0.3), spoil=pb.SPOIL_HEAP)
    digs = [job.dig(swing, 7.4, 0.2, 4, -0.05, (math.pi, 6)) for swing in (-60, -20, 20, 60)]
    buried = [dig["finished"] for dig in digs].index(False)
    assert [dig["rewards"] < -5 for dig in digs] == [n == buried for n in range(4)]
