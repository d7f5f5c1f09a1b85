"""Plans of whole jobs, against the real server."""

import json
import math
from pathlib import Path

import ezdxf
import numpy as np
import pytest
import rasterio
import shapely

import earthdog
from earthdog.replay import verify_replay
from earthdog.video import TIME_LAPSE_FRAMES, Film, film
from earthdog_server.earthworks.task import Simulator

from ..survey.test_clouds_and_drawings import cloud
from .conftest import EAST, FILES, NORTH, heights, places, table

FLAT = FILES / "flat50.tif"


@pytest.fixture(scope="module")
def foundation(server, tmp_path_factory):
    out = tmp_path_factory.mktemp("foundation")
    return earthdog.plan(FLAT, FILES / "foundation.xml", out=out, domain="firm-clay", server=server)


def layers(result):
    found = {}
    for feature in json.loads(Path(result["out"], "stands.geojson").read_text())["features"]:
        shape = shapely.geometry.shape(feature["geometry"])
        found.setdefault(feature["properties"]["layer"], []).append(shape)
    return found


def outline(files, shape):
    return files.text(".geojson", shapely.to_geojson(shape))


def pit(files, floor, level):
    """A design with vertical walls."""
    corners = shapely.get_coordinates(floor)[:4]
    return files.tin(
        np.column_stack([corners, np.full(4, level)]), np.array([(0, 1, 2), (0, 2, 3)])
    )


def simulated_heights(result):
    """The simulator's own ground after the logged episode, and the survey's places under it."""
    log = earthdog.open_log(result["out"])
    episode, simulator, slot = log.episode(0), Simulator(1), np.zeros(1, np.intp)
    simulator.reset(slot, [episode.spec])
    for action in episode.actions:
        simulator.step(slot, log.task.action_table(action[None]))
    top_m = simulator.jobs[0].ground.cells["top_mm"] / 1000
    rows, columns = np.indices(top_m.shape).reshape(2, -1) + 0.5
    return top_m.ravel(), log.config["cell_to_site"] @ np.array([columns, rows, 0 * rows + 1])


def test_a_foundation_takes_about_the_handbooks_hours(foundation):
    assert foundation["cut_m3"] == pytest.approx(2 * (150 + 25 + 4 / 3), rel=0.001)
    assert foundation["removed_m3"] > 0.98 * foundation["cut_m3"]
    assert foundation["overcut_m3"] < 0.03 * foundation["cut_m3"]
    assert foundation["on_grade"] > 0.95
    assert 3 < foundation["hours"] < 4.5
    assert (foundation["fill_m3"], foundation["warnings"]) == (0, [])


def test_the_figures_agree_with_each_other(foundation):
    bank_m3 = foundation["removed_m3"] + foundation["overcut_m3"]
    assert foundation["loose_m3"] == pytest.approx(1.22 * bank_m3, rel=1e-4)
    assert foundation["tonnes"] == pytest.approx(19.8 / 9.81 * bank_m3, rel=1e-3)
    assert foundation["truck_loads"] == math.ceil(foundation["loose_m3"] / 10)
    left_m3 = foundation["reachable_m3"] - foundation["removed_m3"]
    assert foundation["left_m3"] == pytest.approx(left_m3, abs=0.3)
    assert sum(foundation["left_by_cause"].values()) == pytest.approx(left_m3, abs=0.3)
    assert json.loads(Path(foundation["out"], "plan.json").read_text()) == foundation


def test_the_tables_agree_with_the_figures_and_the_surface(foundation):
    digs, stands = (table(f"{foundation['out']}/{name}.csv") for name in ("digs", "stands"))
    assert digs["dig"].tolist() == list(range(1, foundation["digs"] + 1))
    assert stands["stand"].tolist() == list(range(1, foundation["stands"] + 1))
    assert np.bincount(digs["stand"].astype(int))[1:].tolist() == stands["digs"].tolist()
    assert digs["volume_m3"].sum() == pytest.approx(foundation["removed_m3"], abs=0.02)
    assert 0.95 < digs["seconds"].sum() / 3600 / foundation["hours"] < 1

    own = digs["stand"].astype(int) - 1
    east, north = (digs[f"entry_{axis}"] - stands[axis][own] for axis in ("easting", "northing"))
    swing_deg = (np.degrees(np.arctan2(east, north)) - stands["heading_deg"][own] + 180) % 360 - 180
    assert abs(swing_deg).max() < 90.1
    assert 2.6 < np.hypot(east, north).min() < np.hypot(east, north).max() < 7.4

    with rasterio.open(f"{foundation['out']}/surface.tif") as file:
        after = file.read(1)
        east, north, entries = places(digs, "entry").T
        assert (entries > after[rasterio.transform.rowcol(file.transform, east, north)] - 0.1).all()
    assert after.min() == pytest.approx(digs["deepest_height"].min(), abs=0.02)
    gone_m3 = (50 - after).sum(dtype=float) * 0.01
    assert gone_m3 == pytest.approx(foundation["removed_m3"] + foundation["overcut_m3"], rel=0.001)


def test_cad_and_gis_files_hold_the_surface_and_the_stands(foundation):
    out, stands = Path(foundation["out"]), table(f"{foundation['out']}/stands.csv")
    for ending in "xml", "dxf":
        net_m3 = earthdog.volume(FLAT, out / f"surface.{ending}")["net_m3"]
        assert net_m3 == pytest.approx(
            foundation["removed_m3"] + foundation["overcut_m3"], rel=0.01
        )
    listed = np.column_stack([stands[name] for name in ("easting", "northing", "height")])
    points = ezdxf.readfile(out / "stands.dxf").query('POINT[layer=="stands"]')
    np.testing.assert_allclose([point.dxf.location.xyz for point in points], listed, atol=1e-3)
    found = layers(foundation)
    np.testing.assert_array_equal(shapely.get_coordinates(found["stands"], include_z=True), listed)
    assert (out / "stands.xml").read_text().count('code="stands"') == len(listed)
    ends = (
        shapely.Point(found["routes"][0].coords[0]),
        shapely.Point(found["routes"][-1].coords[-1]),
    )
    assert shapely.distance(ends, found["entry"][0]).max() < 0.1
    for name in "cut-map.png", "site-map.png":
        assert (out / name).read_bytes().startswith(b"\x89PNG")


def test_the_job_is_one_episode_that_repeats(foundation, server):
    audit = verify_replay(foundation["out"], server=server)
    assert (audit["episodes"], audit["mismatches"]) == (1, 0)
    assert audit["steps"] > foundation["digs"]


@pytest.mark.parametrize("steps", [30, 41, 240, 241, 100_000])
def test_a_time_lapse_has_a_sensible_length(steps):
    chosen = Film().time_lapse(steps)
    assert 0.5 < math.ceil(steps / chosen.every) * chosen.frames / TIME_LAPSE_FRAMES <= 1
    assert Film(every=1).time_lapse(steps) == Film(every=1)


def test_a_plan_is_filmed_as_a_time_lapse(foundation, server, tmp_path, monkeypatch):
    monkeypatch.setattr("earthdog.video.TIME_LAPSE_FRAMES", 4)
    made = film(foundation["out"], tmp_path / "job.gif", server=server, width=32, height=32)
    assert made["frames"] == 1 + 4 + 1


def test_keep_outs_a_boundary_and_an_entry_are_honoured(files, plan):
    """The design is a level, below all of the west of the site and above all of its east."""
    survey = files.tif(lambda x, y: 100.4 - 0.05 * x, cell=0.25, half=22)
    boundary, pipe = shapely.box(-3, -3, 10, 3), shapely.LineString([(0, -2), (0, 9)])
    given = {"boundary": outline(files, boundary), "keep_out": outline(files, pipe)}
    result = plan(survey, 100, entry=(-17, 12), truck_m3=6, **given)
    assert result["cut_m3"] == pytest.approx(6 * 11 * 0.55 / 2, rel=0.001)
    assert result["fill_m3"] == pytest.approx(6 * 2 * 0.1 / 2, rel=0.01)
    assert "0.6 m3 of fill, which this plan does not place" in result["warnings"][0]
    assert result["left_by_cause"]["keep_out"] > 0.4 * 2 * 5
    assert result["removed_m3"] > 0.85 * result["reachable_m3"]
    assert result["truck_loads"] == math.ceil(result["loose_m3"] / 6)

    x, y, _ = files.grid(lambda x, y: 0, (0, 0), 1, 0.25, 22)
    changed = heights(survey) != heights(result["surface"])
    dug, found = shapely.multipoints(np.column_stack([x[changed], y[changed]])), layers(result)
    assert dug.distance(pipe) > 0.85
    assert boundary.buffer(1).contains(dug)
    assert found["routes"][0].coords[0] == pytest.approx((-17, 12))
    assert shapely.distance([*found["routes"], *found["trucks"]], pipe).min() > 1 + 2.1


def test_a_slanting_trench_is_dug_along_its_line_by_a_machine_that_is_stored(files, plan, server):
    machine = files.text(".toml", (FILES.parents[2] / "examples/machine.toml").read_text())
    width_m = earthdog.Pose(0, 0, 0, 0, machine).figures.bucket_width_m
    line = shapely.LineString([(EAST + 10, NORTH), (EAST + 19, NORTH + 6)])
    soil = files.text(".toml", "cohesion_kpa = 41")
    trench = pit(files, line.buffer(width_m / 2, cap_style="flat"), 49)
    result = plan(FLAT, trench, machine=machine, domain=soil)
    assert result["reachable_m3"] == pytest.approx(line.length * width_m, rel=0.06)
    assert result["removed_m3"] > 0.95 * result["reachable_m3"]
    assert result["overcut_m3"] < 0.03 * result["reachable_m3"]
    machine.unlink()
    soil.unlink()
    log = earthdog.open_log(result["out"])
    (east, _, _), (north, _, _) = log.config["cell_to_site"]
    assert north / east == pytest.approx(6 / 9, abs=0.01)
    assert log.config["machine"]["bucket_width_m"] == width_m
    assert log.config["parts"][f"domain.{soil.stem}.cohesion_kpa"] == [41, 41]
    assert verify_replay(result["out"], server=server)["mismatches"] == 0


@pytest.mark.parametrize(("soil", "spoil"), [("firm-clay", "heap"), ("sand", "trucks")])
def test_the_surface_has_the_heaps_and_falls_that_the_simulator_has(files, plan, soil, spoil):
    floor = shapely.box(EAST + 14, NORTH + 2, EAST + 20, NORTH + 7)
    result = plan(FLAT, pit(files, floor, 49), domain=soil, spoil=spoil)
    true_m, (east, north) = simulated_heights(result)
    with rasterio.open(result["surface"]) as file:
        written_m = file.read(1)[rasterio.transform.rowcol(file.transform, east, north)]
    assert abs(written_m - true_m).max() < 0.3
    assert abs(written_m - true_m).sum() < 0.06 * abs(true_m - 50).sum()
    assert (written_m - true_m).sum() * 0.01 == pytest.approx(0, abs=0.01 * result["loose_m3"])
    assert ("heaps" in layers(result)) == (spoil == "heap") == (result["truck_loads"] == 0)


def test_a_keep_out_beside_a_cut_in_sand_is_held_up_by_a_batter(files, plan):
    floor, shed = (
        shapely.box(EAST + 14, NORTH, EAST + 20, NORTH + 3),
        shapely.box(EAST + 19, NORTH - 5, EAST + 24, NORTH + 8),
    )
    result = plan(FLAT, pit(files, floor, 48.8), domain="sand", keep_out=outline(files, shed))
    true_m, places = simulated_heights(result)
    assert (true_m[shapely.contains_xy(shed, *places)] == 50).all()
    assert result["removed_m3"] > 0.95 * result["reachable_m3"] > 10
    assert result["left_by_cause"]["keep_out"] == pytest.approx(
        result["cut_m3"] - result["reachable_m3"], rel=0.02
    )
    assert "as a batter to hold up the keep-outs" in result["warnings"][0]
    assert sorted(round(wall["length_m"]) for wall in result["unstable_walls"]) == [3, 4, 4]


def test_a_clouds_buildings_are_kept_out_of(files, plan):
    x, y = np.random.default_rng(0).uniform(-20, 20, (2, 6000))
    house = shapely.box(-12, -12, 2, 12)
    is_roof = shapely.contains_xy(house, x, y)
    survey = cloud(files, np.column_stack([x, y, 100 + 6 * is_roof]), 2 + 4 * is_roof)
    result = plan(survey, pit(files, shapely.box(4, -1, 7, 1), 99.5))
    found = layers(result)
    assert shapely.distance([*found["routes"], *found["trucks"]], house).min() > 2
    assert result["left_m3"] < 0.1
    assert "buildings and water" in result["warnings"][0]


def test_the_machine_drives_round_a_long_fence(files, plan):
    survey, fence = files.tif(lambda x, y: 100, cell=1, half=60), shapely.box(-21, -11, 21, -10)
    design = pit(files, shapely.box(-1, -1, 1, 1), 99.5)
    assert plan(survey, design, keep_out=outline(files, fence), entry=(0, -20))["left_m3"] < 0.1


def test_cut_beyond_a_fence_is_left_with_an_entry_that_reaches_it(files, plan):
    def mounds(x, y):
        return 100 + 0.5 * ((abs(abs(x) - 12) < 1.5) & (abs(y) < 1.5))

    fence = outline(files, shapely.LineString([(0, -30), (0, 30)]))
    first = plan(files.tif(mounds, cell=0.1, half=25), 100, keep_out=fence, entry=(-12, -10))
    assert first["left_by_cause"]["no_route"] == pytest.approx(4.5, rel=0.05)
    entry = first["warnings"][-1].split("on surface.tif with --entry ")[1]
    assert plan(first["surface"], 100, keep_out=fence, entry=entry)["left_m3"] < 0.3


def test_a_small_job_is_found_on_a_large_survey(files, cone, plan):
    result = plan(files.tif(lambda x, y: cone(x - 300, y + 200), cell=1, half=500), 100)
    assert result["removed_m3"] > 0.9 * result["cut_m3"]
    assert heights(result["surface"]).shape == (1000, 1000)


def test_too_large_a_job_is_refused_naming_the_boundary(files, plan):
    survey = files.tif(lambda x, y: 100 + (np.minimum(abs(x), abs(y)) > 495), cell=2, half=500)
    for level, cause in (99, "the cut is 1,000,"), (100, "span 1,000 x 1,000 m"):
        with pytest.raises(earthdog.UserError, match=f"{cause}.*--boundary"):
            plan(survey, level)


def test_with_no_soil_named_a_stand_must_be_safe_even_in_sand(files, cone, plan):
    survey = files.tif(lambda x, y: np.where(y < -5.4, 97.5, cone(x, y)), half=16)
    assert plan(survey, 100, (0, 0, 0))["removed_m3"] > 6
    with pytest.raises(earthdog.UserError, match="in the weakest soil"):
        plan(survey, 100, (0, 0, 0), domain=None)
