"""The planner on the real simulator. Safety is judged by the benchmark's own geometry."""

import math
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.earthworks.planning import foreman
from earthdog.earthworks.planning.causes import Cause
from earthdog.earthworks.planning.setback import caution_for
from earthdog.earthworks.settings import Settings
from earthdog.options.domains import resolve_domain
from earthdog.policy import BatchPolicy, RandomPolicy
from earthdog_api.earthworks import sites
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_api.tasks import find_task
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings

TASK, RIG = find_task("earthworks"), rig_of(DEFAULT_MACHINE)


@pytest.fixture(scope="module")
def jobs(benchmark):
    return benchmark("whole_jobs")


def soils(*names):
    return [resolve_domain(TASK, name) for name in names]


def assert_done(job, overcut=0.03):
    assert not job.hazards
    assert job.dug > 0.98
    assert job.on_grade > 0.95
    assert job.overcut < overcut


def test_the_check_of_safety_finds_each_hazard(jobs):
    y, x = 0.1 * (np.indices((240, 240)) + 0.5) - 12

    def hazard(ground, slope=1.0, keep_out=None):
        return jobs.hazard(sites.cells_of(ground, ground, keep_out), 12, 12, slope)

    assert hazard(0.2 * x) is None
    assert hazard(0.3 * x) == "steep"
    assert hazard(0.2 * (np.hypot(x - 1, y) < 0.3)) == "rough"
    assert hazard(0 * x, keep_out=x > 2) == "keep-out"
    assert hazard(-2.0 * (x > 4)) == "edge"
    assert hazard(-2.0 * (x > 4.5)) is None
    assert hazard(-2.0 * (x > 4.5), slope=0.67) == "edge"


def test_the_foundation(jobs):
    job = jobs.do(jobs.surveyed(jobs.box(15, 10, 2, batter=2)), "firm-clay")
    assert_done(job)
    assert job.hours < 4.5
    assert job.moving < 0.05


@pytest.mark.parametrize(
    ("kind", "soil", "options"),
    [
        ("pit", "firm-clay", {"spoil": "heap"}),
        ("trench", "sand", {"spoil": "heap", "batter_deg": 34}),
        ("stockpile", "sand", {}),
        ("trench", "loam", {"machine": "5t"}),
        ("trench", "firm-clay", {"noise_m": 0.02, "dropout": 0.1, "occlusion": True}),
    ],
)
def test_drawn_jobs(jobs, kind, soil, options):
    assert_done(jobs.do(Settings(job=kind, until_parked=True, **options).encode(), soil, 1))


@pytest.mark.parametrize(("told", "stands"), [(True, 6), (["sand"], 9)])
def test_a_trench_as_wide_as_the_bucket_is_dug_from_its_line(jobs, told, stands):
    job = jobs.do(jobs.surveyed(jobs.box(12, 0.9, 1.5, 17)), "firm-clay", told=told)
    assert_done(job)
    assert job.stands <= stands


def test_a_thin_layer(jobs):
    job = jobs.do(jobs.surveyed(jobs.box(12, 10, 0.1, 10)), "firm-clay")
    assert not job.hazards
    assert job.on_grade > 0.95
    assert job.overcut < 0.08


def test_a_cutting_too_deep_for_the_arm_is_dug_from_its_floor(jobs):
    settings = jobs.surveyed(
        lambda x, y: np.where((abs(y) < 3.2) & (x < 12), 0, np.nan),
        ground=lambda x, y: 0.22 * np.maximum(x + 8, 0),
        size_m=(50, 24),
    )
    assert_done(jobs.do(settings, "firm-clay"))


def test_no_bucket_or_heap_touches_a_keep_out(jobs):
    def keep_out(x, y):
        return (abs(y) > 7) | ((abs(x - 1) < 0.5) & (y > 0))

    job = jobs.do(jobs.surveyed(jobs.box(6, 4, 1), keep_out=keep_out, spoil="heap"), "firm-clay")
    assert_done(job)
    kept = job.cells[job.cells["flags"] > 0]
    assert np.array_equal(kept["top_mm"], kept["survey_mm"])
    assert job.causes["keep_out"] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("told", [True, False, ["firm-clay"]], ids=["told", "hidden", "misled"])
def test_vertical_walls_in_sand_fall_and_are_dug_out(jobs, told):
    job = jobs.do(jobs.surveyed(jobs.box(4, 3, 1.2)), "sand", told=told)
    assert not job.hazards
    assert job.dug > 0.98
    assert np.mean(job.cells["top_mm"] < -100) * 40 * 40 > 2 * 4 * 3


def test_a_hidden_soil_is_trusted_once_its_walls_have_stood(jobs):
    settings = jobs.surveyed(jobs.box(4, 3, 3))
    assert_done(jobs.do(settings, "firm-clay", told=False))
    assert jobs.do(settings, "firm-clay", told=["firm-clay", "sand"]).causes["too_deep"] > 3


@pytest.mark.parametrize(
    ("cause", "depth_m", "soil", "options"),
    [
        ("no_route", 1, "loam", {"keep_out": lambda x, y: abs(x + 11) < 0.3}),
        ("no_room_for_spoil", 1, "loam", {"keep_out": lambda x, y: abs(y) > 3, "spoil": "heap"}),
        ("too_steep", -4, "loam", {"ground": lambda x, y: 0.5 * np.maximum(x + 12, 0)}),
        ("too_deep", 5, "firm-clay", {}),
        ("too_hard", 1, {"cohesion_kpa": 1000, "penetration_kpa": 50000}, {}),
        ("out_of_reach", 1, "loam", {"held": True}),
        ("set_back", 2.5, "firm-clay", {"held": True, "entry": (-3, 0, 0)}),
    ],
)
def test_soil_that_is_left_has_its_cause(jobs, cause, depth_m, soil, options):
    job = jobs.do(jobs.surveyed(jobs.box(3, 3, depth_m), **options), soil)
    assert not job.hazards
    assert next(iter(job.causes)) == cause
    assert sum(job.causes.values()) == pytest.approx((1 - job.dug) * job.cut_m3, rel=0.05)


def test_the_manual_explains_every_cause():
    page = (Path(__file__).parents[2] / "docs/planner.md").read_text("utf-8")
    assert [cause.name for cause in Cause if f"| `{cause.name}` |" not in page] == []


def test_a_cut_over_the_whole_site_leaves_the_way_out(jobs):
    job = jobs.do(jobs.surveyed(-0.4, size_m=(22, 11)), "firm-clay")
    assert not job.hazards
    assert 0.4 < job.dug < 0.8
    assert "no_route" in job.causes


def test_a_held_machine_keeps_its_footing_in_sand(jobs):
    settings = jobs.surveyed(jobs.box(6, 4, 1.5), entry=(-5.5, 0, 0), held=True, spoil="heap")
    job = jobs.do(settings, "sand")
    assert not job.hazards
    assert (job.stands, job.moving) == (1, 0)
    assert job.dug > 0.5


def test_any_policy_may_propose_digs_but_makes_no_unsafe_one(jobs):
    class Eager(BatchPolicy):
        """Always drags as deep and as far as it can, straight ahead."""

        def act_batch(self, slots, observations):
            return [[0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0]]

    settings = jobs.surveyed(jobs.box(5, 3, 1.5))
    digs = {jobs.do(settings, "loam").digs}
    for digger in (Eager(), RandomPolicy(TASK)):
        job = jobs.do(settings, "loam", digger=digger)
        assert not job.hazards
        assert job.dug > 0.98
        digs.add(job.digs)
    assert len(digs) > 1


def test_the_weakest_soil_sets_the_caution():
    clay, both = (
        caution_for(soils(*names), RIG) for names in (["firm-clay"], ["firm-clay", "sand"])
    )
    assert clay.standing_mm == pytest.approx(1000 * 4 * 50 * 0.85 / 19.8 / 1.5)
    assert (both.standing_mm, both.swell) == (0, 1.22)
    assert both.repose_mm == pytest.approx(100 * math.tan(math.radians(34)))


def test_unsafe_stands_are_refused(jobs):
    def check(soil, *surfaces, **options):
        settings = EarthworksSettings.FromString(jobs.surveyed(*surfaces, **options))
        foreman.check_entry(settings, soils(soil))

    beside_a_pit = {"ground": lambda x, y: -2.0 * (x > 4.6), "entry": (0, 0, 0), "held": True}
    check("firm-clay", -1, **beside_a_pit)
    with pytest.raises(earthdog.UserError, match="so near to a drop in the weakest soil"):
        check("sand", -1, **beside_a_pit)
    with pytest.raises(earthdog.UserError, match="too steep:"):
        check("firm-clay", -1, ground=lambda x, y: 0.7 * x)


def test_the_chosen_entry_is_on_the_cuts_side_of_a_fence_and_clear_of_it(jobs):
    y, x = 0.1 * (np.indices((400, 600)) + 0.5)
    cells = sites.cells_of(0 * x, jobs.box(8, 8, 2)(x - 48, y - 20), abs(x - 36) < 0.3)
    x_m, y_m, _ = foreman.choose_entry(cells, RIG, soils("sand"))
    cells["top_mm"] = cells["design_mm"]
    assert x_m > 36
    assert jobs.hazard(cells, x_m, y_m, 0.6) is None
    with pytest.raises(earthdog.UserError, match="can stand nowhere"):
        foreman.choose_entry(sites.cells_of(0.5 * x, 0 * x), RIG)


def test_a_stand_job_is_left_to_the_digger(drawn):
    job, alone, wrapped = drawn(), Scripted(), foreman.with_moves(Scripted())
    for _ in range(10):
        action = alone.act(job.seen)
        assert np.array_equal(wrapped.act(job.seen), action)
        job.act(action)


@pytest.mark.parametrize("policy", ["scripted", "oracle", "pretrained"])
def test_eval_does_whole_jobs(server, tmp_path, policy):
    options = {"job": "trench", "episodes": 2, "domain": "loam"}
    scores = earthdog.evaluate("earthworks", policy, out=tmp_path, server=server, **options)
    assert scores["domains"]["loam"]["finished"] == 1
