"""Plans with `at`, against the real server."""

import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
import rasterio

import earthdog
from earthdog.excavation.kit import EXCAVATION
from earthdog.survey.site import open_site

from .conftest import EAST, FILES, NORTH, heights, places

FOOT, UTM, ORIGIN = 0.3048, (712_345.6, 9_123_456.7), (0, 0, 0)
FLAT, ON_TRENCH = FILES / "flat50.tif", (EAST + 7, NORTH, 270)


def said(result, pattern):
    return next(filter(None, (re.search(pattern, line) for line in result["warnings"])), None)


def test_negative_numbers_are_not_flags(cli, files, cone):
    survey = files.tif(lambda x, y: cone(x, y) - 103, (-20, -30))
    done = cli.run("plan", survey, "--design", "-3", "--at", "-20,-30,-5", "--out", "plan")
    assert "units: survey in m (assumed" in done.stdout, done.stderr
    assert re.search(r"hours: 0\.\d+ in firm-clay, and 0\.\d+ to 0\.\d+ over", done.stdout)
    result = json.loads((cli.folder / "plan/plan.json").read_text())
    assert list(result["soils"]) == ["firm-clay", "loam", "stiff-clay"]
    for key in "digs", "hours":
        each = [soil[key] for soil in result["soils"].values()]
        assert (result[key], result[f"{key}_range"]) == (each[0], [min(each), max(each)])
    (logged,) = earthdog.open_log(cli.folder / "plan").episodes()
    assert logged.figures["total_removed_m3"] == pytest.approx(result["removed_m3"], rel=1e-5)


@pytest.mark.parametrize(("kind", "lift_m"), [("asc", 0), ("csv", 4000), ("xml", -500)])
def test_a_site_gives_its_plan_in_any_format_unit_and_elevation(files, cone, plan, kind, lift_m):
    survey = getattr(files, kind)(lambda x, y: cone(x, y) + lift_m, UTM, FOOT)
    level = (100 + lift_m) / FOOT
    result = plan(survey, level, (*np.divide(UTM, FOOT), 0), units="ft")
    assert result["cut_m3"] == pytest.approx(2.5 * math.pi, rel=0.01)
    assert result["removed_m3"] > 0.93 * result["cut_m3"]
    assert result["machine_height"] == pytest.approx(level, abs=0.005)
    in_metres = places(result["rows"], "deepest") * FOOT - (*UTM, lift_m)
    assert np.hypot(in_metres[:, 0] - 0.7, in_metres[:, 1] - 5).max() < 3.2
    assert 99.93 < in_metres[:, 2].min() < 100.01
    left_m3 = earthdog.volume(result["surface"], level)["cut_m3"]
    assert result["cut_m3"] - left_m3 == pytest.approx(result["removed_m3"], rel=0.02)


def test_the_surface_keeps_two_units_that_no_system_states(files, cone, plan, monkeypatch):
    survey, out = files.csv(lambda x, y: cone(x, y) * FOOT, unit=FOOT), files.path("")
    survey.write_text(survey.read_text().replace("ing", "ing_ft").replace("tion", "tion_m"))
    out.mkdir()
    monkeypatch.chdir(out)
    assert plan(survey, 100, ORIGIN, out=".")["units"] == "survey in ft with heights in m"
    assert open_site("surface.tif", 100, (0, 0)).about_units == "survey in ft with heights in m"


@pytest.mark.parametrize("cell", [0.04, 0.5])
def test_the_surface_keeps_a_grids_cells_and_the_digs_volume(files, cone, plan, cell):
    survey = files.tif(cone, UTM, cell=cell, crs="EPSG:32611")
    result = plan(survey, 100, (*UTM, 0))
    gone_m3 = (heights(survey) - heights(result["surface"])).sum() * cell**2
    assert gone_m3 == pytest.approx(result["removed_m3"] + result["overcut_m3"], rel=0.01)
    with rasterio.open(survey) as one, rasterio.open(result["surface"]) as other:
        assert (one.crs, one.transform) == (other.crs, other.transform)


def test_ground_with_no_survey_is_kept_out_of(files, plan):
    survey = files.tif(lambda x, y: np.where(np.maximum(abs(x), abs(y - 5)) < 0.8, np.nan, 100.3))
    result = plan(survey, 100, ORIGIN)
    assert result["reachable_m3"] == pytest.approx(
        0.3 * (math.pi / 2 * 48 + 0.9 * 4.8 - 1.6**2), rel=0.02
    )
    assert (np.isnan(heights(survey)) == np.isnan(heights(result["surface"]))).all()
    for name in "entry", "deepest", "exit":
        x, y, _ = places(result["rows"], name).T
        assert np.maximum(abs(x), abs(y - 5)).min() > 0.8


def test_a_bucket_that_is_too_wide_overcuts_whether_or_not_ground_is_drawn(plan):
    bare, drawn = (
        plan(FLAT, FILES / f"trench_300{name}.xml", ON_TRENCH) for name in ("", "_with_ground")
    )
    assert bare["overcut_m3"] == pytest.approx(drawn["overcut_m3"], rel=0.02)
    # The bucket is three times as wide as the trench.
    assert bare["overcut_m3"] == pytest.approx(2 * bare["removed_m3"], rel=0.25)
    assert bare["overcut_m3"] > 1
    assert said(bare, "the bucket, at 0.9 m, is too wide")


def test_a_trenchs_walls_fall_in_sand_and_stand_in_clay(plan):
    result = plan(FLAT, FILES / "trench_900.xml", ON_TRENCH, domain=["sand", "firm-clay"])
    sand, clay = result["soils"].values()
    assert sand["collapsed_m3"] > 1
    assert (clay["collapsed_m3"], clay["unstable_walls"]) == (0, [])
    assert said(result, "in sand soil .* of the walls falls in")
    assert said(result, "in sand soil the design's wall .* 1.5 m high at about 90 degrees")
    assert not said(result, "too wide|in firm-clay soil .*wall")


def test_walls_obey_their_strength(files, plan):
    """Culmann's height for a vertical wall is 4 c tan(45 + phi / 2) / gamma: 1.8 m, and 37 m."""
    pit = files.tif(lambda x, y: 50 - 3 * ((abs(x) < 1.5) & (abs(y - 6.2) < 1)), cell=0.1)
    ground = files.tif(lambda x, y: 50, cell=0.1, half=12)
    soft, hard = plan(ground, pit, ORIGIN, domain=["soft-solid", "hard-solid"])["soils"].values()
    wall = soft["unstable_walls"][0]
    assert (wall["height_m"], wall["slope_deg"], wall["limit_m"]) == (3, 90, 1.78)
    assert max(abs(wall["easting"]) - 1.5, abs(wall["northing"] - 6.2) - 1) == pytest.approx(-0.05)
    assert soft["collapsed_m3"] > 1
    assert (hard["collapsed_m3"], hard["unstable_walls"]) == (0, [])
    assert hard["removed_m3"] > 0.6 * 18


def test_a_second_plan_on_the_firsts_surface_leaves_what_its_digs_dug(plan):
    first = plan(FLAT, 48, (EAST, NORTH, 0))
    with pytest.raises(earthdog.UserError, match=r"near to a drop.*such as") as refusal:
        plan(first["surface"], 48, (EAST + 1, NORTH - 2.5, 10))
    second = plan(first["surface"], 48, f"{str(refusal.value).split()[-1]},10")
    lowest = min(each["rows"]["deepest_height"].min() for each in (first, second))
    assert 47.94 < lowest == pytest.approx(heights(second["surface"]).min(), abs=0.02)
    gone_m3 = 0.01 * (heights(first["surface"]) - heights(second["surface"])).sum()
    assert gone_m3 == pytest.approx(second["removed_m3"] + second["overcut_m3"], rel=0.02)
    assert first["rows"]["entry_height"][0] == first["rows"]["exit_height"][0] == 50
    assert first["removed_m3"] + first["left_m3"] == pytest.approx(first["reachable_m3"], rel=0.03)


def test_a_stand_on_a_stockpiles_face_is_refused(plan):
    with pytest.raises(earthdog.UserError, match="too steep"):
        plan(FILES / "stockpile.tif", 50, (EAST, NORTH - 4.5, 0))


@pytest.mark.parametrize("machine", ["long_reach.toml", "wide_bucket.toml"])
def test_a_weak_machine_digs_hard_soil_and_names_what_is_too_hard(plan, machine):
    soils = "hard-solid", {"cohesion_kpa": 900, "friction_angle_deg": 40, "penetration_kpa": 9000}
    result = plan(FLAT, 49.85, (EAST + 20, NORTH, 0), machine=FILES / machine, domain=soils)
    hard, rock = result["soils"].values()
    assert hard["left_m3"] < 0.25 * result["reachable_m3"]
    assert rock["left_m3"] > 0.9 * result["reachable_m3"]
    assert said(result, "in custom soil .* still in reach, most of it too hard for this machine")


def test_a_policy_for_the_sector_is_refused_with_the_way_on(files, cone, plan):
    trained = EXCAVATION.training.pretrained
    for policy in trained, earthdog.load_policy("scripted"):
        with pytest.raises(earthdog.UserError, match="run of `earthdog train earthworks`"):
            plan(files.tif(cone), 100, ORIGIN, policy=policy)


def test_mistakes_are_named_and_leave_nothing(files, cone, plan, tmp_path):
    survey = files.tif(lambda x, y: np.where(np.hypot(x + 6, y + 6) < 1, np.nan, cone(x, y)))
    short = files.tif(cone, half=60)
    short.write_bytes(short.read_bytes()[:-20_000])
    before = set(tmp_path.iterdir())
    for arguments, options, cause in (
        ((survey, 100, (50, 0, 0)), {}, "off the survey"),
        ((survey, 100, (-6, -6, 0)), {}, "no data under the machine"),
        (
            (survey, 100, (0, 0, 180)),
            {},
            "nothing to cut in the machine's reach, of the survey's 7.9",
        ),
        ((survey, 100, (8.5, 5, 270)), {}, "cannot stand"),
        ((survey, 102), {}, "nothing to cut, as the ground is nowhere above"),
        ((survey, 70), {}, "30 m below the ground"),
        ((survey, 148), {}, "48 m above the ground"),
        ((survey, "desing.xml"), {}, "not a file"),
        ((survey, "nan"), {}, "finite"),
        ((survey, "100,5 m"), {}, "write it as 1234.5"),
        ((survey, 100, "0,0"), {}, "give EASTING,NORTHING,HEADING"),
        ((survey, 100), {"entry": "0,0,0"}, "give EASTING,NORTHING,"),
        ((survey, 100), {"entry": (0, 70)}, "the entry at 0,70 is off the survey"),
        ((survey, 100, ORIGIN), {"entry": (0, 0)}, "either it or --entry"),
        ((survey, 100), {"spoil": "heap", "truck_m3": 8}, "uses no trucks"),
        ((survey, 100), {"truck_m3": 0}, "truck_m3 is 0"),
        ((short, 100), {}, "cut short"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            plan(*arguments, **options)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("missing", [100, 700_000])
def test_a_disk_that_fills_is_named_and_leaves_nothing(
    files, cone, plan, capfd, disk_full_at, missing
):
    """A limit on a file's size fails writes as a full disk does, at the close or well before."""
    survey, out = files.tif(cone, cell=0.04), files.path("")
    size = plan(survey, 100.8, ORIGIN)["surface"].stat().st_size
    capfd.readouterr()
    with (
        disk_full_at(size - missing),
        pytest.raises(earthdog.UserError, match=r"cannot write .*: File too large"),
    ):
        plan(survey, 100.8, ORIGIN, out=out)
    assert not out.exists()
    assert "tiff" not in capfd.readouterr().err.lower()


def test_a_missing_extra_is_named(tmp_path):
    hidden = "import sys; sys.modules['rasterio'] = None; from earthdog.cli import main; main()"
    command = [sys.executable, "-c", hidden, "plan", "survey.tif", "--design", "1", "--out", "plan"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.endswith('pip install -e ".[site]"\n')


def test_a_plan_with_no_digs_has_its_files_and_its_cause(files, plan):
    """The survey is too small for a truck to stand on."""
    result = plan(files.tif(lambda x, y: 100.5, half=4), 100, ORIGIN)
    assert (result["digs"], result["stands"], len(result["rows"]["dig"])) == (0, 0, 0)
    assert result["left_m3"] == result["reachable_m3"]
    assert said(result, "still in reach, most of it with no room for a truck")
    assert (heights(result["surface"]) == 100.5).all()


@pytest.mark.parametrize("policy", ["oracle", "random"])
def test_other_policies_dig_and_a_config_file_gives_options(files, cone, plan, policy):
    config = files.text(".toml", f'policy = "{policy}"\nat = [0, 0, 0]\nspoil = "heap"')
    result = plan(files.tif(cone), 100, config=config)
    assert (result["stands"], result["truck_loads"]) == (1, 0)
    assert result["removed_m3"] > (0.9 * result["cut_m3"] if policy == "oracle" else 0)
    assert earthdog.open_log(result["out"]).config["policy"] == policy
