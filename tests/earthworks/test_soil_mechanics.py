"""The soil, against results that do not come from the simulator's own equations."""

import math

import numpy as np
import pytest

from earthdog_api import earthmoving
from earthdog_api.compiled import kernel
from earthdog_api.earthworks.sites import KEEP_OUT
from earthdog_api.v1.earthworks_pb2 import JOB_STOCKPILE, SPOIL_HEAP
from earthdog_server.earthworks import walls
from earthdog_server.earthworks.ground import add, close

EVEN = {"collapse_probability": 0, "unit_weight_kn_m3": 18, "swell": 1.25, "repose_angle_deg": 30}


@pytest.mark.parametrize(
    ("rake", "delta", "phi", "d1"),
    [
        (30, 15, 32, 1.206),
        (30, 30, 42, 2.833),
        (45, 15, 32, 1.419),
        (45, 21, 42, 2.543),
        (45, 30, 42, 3.533),
        (60, 21, 32, 2.336),
    ],
)
def test_the_draft_meets_miedemas_table(rake, delta, phi, d1):
    rake, delta, phi = np.radians([rake, delta, phi])
    failure = np.radians(np.arange(5.0, 85))
    wedges = earthmoving.wedge_forces(
        unit_weight=0,
        cohesion=math.tan(phi),
        adhesion=math.tan(delta),
        friction=phi,
        tool_friction=delta,
        rake=rake,
        failure=failure[failure + rake + delta + phi < math.pi - 0.01],
    )
    _, linear = earthmoving.draft(wedges[:, wedges[1].argmin()], math.tan(delta), delta, rake)
    assert linear == pytest.approx(d1, rel=0.01)


def test_a_dig_feels_that_draft(surveyed):
    """Between two slices, since the cutting edge adds the same to both."""
    soil = EVEN | {"cohesion_kpa": 30, "friction_angle_deg": 32, "adhesion_ratio": 0.5}
    forces = [surveyed(design=-2, soil=soil).dig(depth=d)["force_kn"][0] for d in (0.1, 0.25)]
    angles = np.radians(np.linspace(5, 80, 2000))
    wedges = earthmoving.bucket_wedges(surveyed(soil=soil).domain, angles)
    blade = [(wedges[0] * d**2 + wedges[1] * d).min() for d in (0.1, 0.25)]
    draft = np.diff(blade)[0] * math.sin(math.radians(45 + 0.6 * 32)) + 15 * 0.15
    assert np.diff(forces)[0] == pytest.approx(0.9 * draft, rel=0.01)


@kernel
def disturb(ground, soil, cells):
    for row, column in cells:
        add(ground, row, column, 0, 0)
    fallen_mm = walls.settle(ground, soil)
    close(ground, False)
    return fallen_mm


@pytest.mark.parametrize(("cohesion", "phi", "beta"), [(5, 30, 90), (12, 0, 90), (3, 25, 60)])
@pytest.mark.parametrize("facing", [0, 10, 22.5, 35, 45, 117, 250])
def test_a_face_falls_at_culmanns_height(surveyed, cohesion, phi, beta, facing):
    b, p, a = np.radians([beta, phi, facing])
    critical = 4 * cohesion * math.sin(b) * math.cos(p) / (18 * (1 - math.cos(b - p)))
    soil = EVEN | {"cohesion_kpa": cohesion, "friction_angle_deg": phi}

    def falls(height):
        def ground(x, y):
            into = (x - 16.02) * math.cos(a) + (y - 16.03) * math.sin(a)
            return np.clip(into * math.tan(b), 0, height) * (np.hypot(x - 16, y - 16) < 7)

        job = surveyed(ground, soil=soil, entry=(3, 3, 0))
        near = np.argwhere(np.hypot(*(np.indices(job.cells.shape) - 160)) < 15)
        return disturb(job.inside.ground, job.inside.soil, near) > 0

    assert not falls(0.85 * critical)
    assert falls(1.15 * critical)


@pytest.mark.parametrize("repose", [25, 34, 45])
def test_a_heap_stands_at_its_repose_on_every_side(surveyed, repose):
    job = surveyed(
        design=-1, soil={"cohesion_kpa": 20, "repose_angle_deg": repose}, spoil=SPOIL_HEAP
    )
    for swing in np.linspace(-60, 30, 30):
        job.dig(swing, 7, 0.5, 3, dump=(math.pi, 7))
    heap_m = job.cells["top_mm"] / 1000
    row, column = np.unravel_index(heap_m.argmax(), heap_m.shape)
    for angle in np.radians(np.arange(0, 360, 15)):
        cells = np.arange(40)
        at = np.rint([row + cells * math.sin(angle), column + cells * math.cos(angle)]).astype(int)
        runs_m, heights_m = 0.1 * np.hypot(at[0] - row, at[1] - column), heap_m[tuple(at)]
        side = (heights_m > 0.1 * heap_m.max()) & (heights_m < 0.8 * heap_m.max())
        slope = -np.polyfit(runs_m[side], heights_m[side], 1)[0]
        assert math.degrees(math.atan(slope)) == pytest.approx(repose, abs=3)


def test_walls_obey_their_strength_when_they_are_dug(surveyed):
    def pit(soil):
        job = surveyed(
            design=lambda x, y: np.where((abs(x - 18.3) < 0.8) & (abs(y - 12) < 1.3), -2.5, 0),
            soil=soil,
        )
        job.dig_out(job.digger())
        return job

    # These stand to 1.8 m, to 37 m, and with fissures to 15 m.
    assert pit("soft-solid").total("collapsed_m3") > 3
    assert pit("hard-solid").total("collapsed_m3") == pit("hard-crumbly").total("collapsed_m3") == 0
    fissured = {"cohesion_kpa": 75, "friction_angle_deg": 0, "collapse_degree": 0.9}
    assert pit(fissured | {"collapse_probability": 0}).total("collapsed_m3") == 0
    assert pit(fissured | {"collapse_probability": 1}).total("collapsed_m3") > 3


def test_a_heap_spills_into_a_trench_only_when_its_toe_reaches_it(surveyed):
    job = surveyed(
        lambda x, y: -2.0 * (abs(x - 2.5) < 0.5),
        lambda x, y: np.where(x > 14, -1, np.nan),
        spoil=SPOIL_HEAP,
    )
    for swing in range(-60, 60, 5):
        job.dig(swing, 7, 0.5, 3, dump=(math.pi, 7))
        # The toe has 2 m to go, which takes a cone of 5.7 m3.
        if abs(job.total("loose_m3") - 5.7) > 0.7:
            assert job.cells["loose_mm"][:, 20:30].any() == (job.total("loose_m3") > 5.7)
    assert job.total("loose_m3") > 8


def test_a_vertical_cut_in_sand_ends_at_its_repose(surveyed):
    job = surveyed(
        design=lambda x, y: np.where((abs(x - 18) < 1) & (abs(y - 12) < 2), -1, 0), soil="sand"
    )
    job.dig_out(job.digger())
    side_m = job.cells["top_mm"][145:153, 176:184].mean(axis=1) / 1000
    assert math.degrees(math.atan(np.polyfit(0.1 * np.arange(8), side_m, 1)[0])) == pytest.approx(
        34, abs=3
    )


@pytest.mark.parametrize("spoil", ["SPOIL_TRUCKS", "SPOIL_HEAP"])
@pytest.mark.parametrize("soil", ["sand", "soft-crumbly", "random"])
def test_volume_is_conserved_exactly(drawn, soil, spoil):
    job, rng = (
        drawn(soil, job=JOB_STOCKPILE, spoil=spoil, until_parked=True),
        np.random.default_rng(0),
    )
    cells, state, swell = job.cells, job.inside.state, job.inside.ground.swell_256ths
    for x in (10, 14, 16):
        job.move(x, job.pose.y_m)
    for _ in range(150):
        action = rng.uniform(-1, 1, 11) * [0, 0.5, 1, 1, 1, 1, 0.3, 1, 0.2, 0.2, 0.05]
        action[0] = rng.random() < 0.1
        if (step := job.act(action))["terminated"]:
            break
    soil_mm = cells["top_mm"] - (cells["loose_mm"] * swell >> 8) + cells["loose_mm"]
    assert (cells["survey_mm"] - soil_mm).sum() == state["trucked_mm"] + state["load_mm"]
    assert cells["loose_mm"].min() == 0 < cells["loose_mm"].max()
    assert job.total("removed_m3") > 3
    assert not (cells["flags"] & ~KEEP_OUT).any()
    if spoil == "SPOIL_TRUCKS":
        carried_m3 = (state["trucked_mm"] + state["load_mm"]) / 1e5
        assert job.total("removed_m3") + job.total("overcut_m3") == pytest.approx(
            carried_m3, rel=1e-5
        )
        assert step["truck_loads"] == math.ceil(job.total("loose_m3") / 10)


def test_each_stratum_is_as_hard_as_the_domain_says(surveyed):
    strata = {"top_thickness_m": 0.1, "top_cohesion_kpa": 5, "middle_thickness_m": 0.1}
    soil = strata | {"middle_cohesion_kpa": 80, "cohesion_kpa": 30}
    job = surveyed(
        design=-2, soil=soil | {f"{s}friction_angle_deg": 10 for s in ("", "top_", "middle_")}
    )
    digs = [job.dig(depth=0.1, length=0.4) for _ in range(3)]
    assert [dig["strength_kpa"] for dig in digs] == pytest.approx([5, 80, 30], abs=0.5)
    soft, hard, firm = (dig["force_kn"][0] for dig in digs)
    assert soft < firm < hard


def test_a_file_of_the_nine_parameters_is_one_even_stratum(surveyed):
    even, patchy = (
        surveyed(design=-2, soil={"cohesion_kpa": 40} | more) for more in ({}, {"patchiness": 0.3})
    )
    digs = [(swing, 7, 0.1, 0.5) for swing in range(-80, 50, 20)] * 3
    assert [even.dig(*dig)["strength_kpa"] for dig in digs] == pytest.approx([40] * len(digs))
    strengths = [patchy.dig(*dig)["strength_kpa"] for dig in digs]
    assert 28 <= min(strengths) < 38 < 42 < max(strengths) <= 52


def test_too_deep_a_bite_cuts_no_more_and_takes_longer(surveyed):
    deep = surveyed(design=-2, soil="hard-solid").dig(depth=0.6, length=2)
    fitting = surveyed(design=-2, soil="hard-solid").dig(depth=deep["slice_m"].max(), length=2)
    assert deep["effort"][:20] == pytest.approx(1)
    assert deep["removed_m3"] == pytest.approx(fitting["removed_m3"], rel=0.05)
    assert deep["seconds"] > fitting["seconds"] + 2


@pytest.mark.parametrize(
    "soil",
    [
        {"cohesion_kpa": 0, "friction_angle_deg": 0, "penetration_kpa": 0, "repose_angle_deg": 10},
        {"cohesion_kpa": 1000, "friction_angle_deg": 60, "penetration_kpa": 50000, "swell": 2},
        {"cohesion_kpa": 0, "friction_angle_deg": 60, "repose_angle_deg": 80, "swell": 1},
    ],
)
def test_the_most_extreme_soils_give_finite_numbers(drawn, soil):
    job = drawn(soil, spoil=SPOIL_HEAP)
    for swing in (-10, 0, 10):
        assert all(np.isfinite(value).all() for value in job.dig(swing, 6.5, 0.5, 3).values())
