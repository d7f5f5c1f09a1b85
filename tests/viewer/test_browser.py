"""The viewer in Chromium. `browse` fails a test whose page asks for anything or logs an error."""

import csv
import io
import itertools
import json
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import earthdog
from earthdog.connection import connect
from earthdog.options.domains import resolve_domain
from earthdog.playing.environments import Environments
from earthdog.playing.rollout import draw_spec
from earthdog_api.earthworks import frame, sites
from earthdog_api.earthworks.actions import Dig, dig_action, move_action
from earthdog_api.excavation import sector
from earthdog_api.observations import select
from earthdog_api.tasks import find_task
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_storage.run import create_run, identity
from earthdog_storage.writer import LogWriter

from ..survey.conftest import Files

AWKWARD = '<img src=x onerror=alert(1)> &amp; "%{x}" <b> m3'
FOOT_M, EAST_M, NORTH_M = 0.3048, 600_000, 1_300_000
LIFT_M = 0.05
"""How far above the ground a line is drawn."""


def settle(page):
    page.wait_for_selector("[aria-busy=false]")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)
    return page.inner_text("#step")


def slide(page, step):
    page.locator("#slider").fill(str(step))
    settle(page)


def drawn(page, side=0):
    """The x, y and z of each trace in a scene, as Plotly holds them, by the trace's name."""
    script = "plot => JSON.stringify(plot.data.map(({name, x, y, z}) => [name, x, y, z]))"
    traces = page.locator(".scene").nth(side).evaluate(script)
    return {
        name: [np.array(values, float) for values in axes if values is not None]
        for name, *axes in json.loads(traces)
    }


def plotted(page):
    """The number over each plot, and the steps at which their cursors stand."""
    plots = page.locator("#plots figure").evaluate_all(
        """all => all.map(({firstChild: title, lastChild: plot}) =>
            [title.firstChild.data, title.lastChild.value, plot.layout.shapes.at(-1).x0])"""
    )
    values = {title: text.replace(",", "").split(" | ") for title, text, _ in plots}
    return {k: float(v[0].replace("–", "nan")) for k, v in values.items()}, {p[2] for p in plots}  # noqa: RUF001


def ground_m(x, y):
    """The plan's survey, in metres from its origin."""
    return 100 + 0.03 * x - 0.02 * y


@pytest.fixture(scope="module")
def plan(server, tmp_path_factory):
    """A small pit that lies askew on a survey in feet, beside a keep-out, with awkward names."""
    files = Files(tmp_path_factory.mktemp("plan"))
    origin, turn = np.array([EAST_M, NORTH_M]), np.exp(0.5j)

    def outline(*corners):
        places = np.array(corners) * turn
        return (np.column_stack([places.real, places.imag]) + origin) / FOOT_M

    floor = np.column_stack([outline(-5 - 1j, 5 - 1j, 5 + 1j, -5 + 1j), np.full(4, 99.4 / FOOT_M)])
    garden = outline(-3 + 3j, 3 + 3j, 3 + 9j, -3 + 9j, -3 + 3j).tolist()
    soil = files.folder / f"{AWKWARD}.toml"
    soil.write_text("cohesion_kpa = 40")
    result = earthdog.plan(
        files.tif(ground_m, origin, FOOT_M, 0.5, 22),
        files.tin(floor, np.array([(0, 1, 2), (0, 2, 3)]), unit=FOOT_M),
        out=files.folder / AWKWARD,
        keep_out=files.text(".geojson", json.dumps({"type": "Polygon", "coordinates": [garden]})),
        domain=[soil, "sand"],
        units="ft",
        server=server,
    )
    with Path(result["out"], "stands.csv").open() as file:
        return result | {
            "page": Path(result["out"], "view.html"),
            "rows": list(csv.DictReader(file)),
        }


def test_earthworks_is_drawn_as_it_was_logged(plan, browse):
    page, episode = browse(plan["page"]), earthdog.open_log(plan["out"]).episode(0)
    reported, digs = episode.reported, np.flatnonzero(episode.states["loose_m3"])
    for step in digs[-1], digs[3]:  # Forwards, and then back.
        slide(page, step)
        scene, seen = drawn(page), select(episode.observations, step)
        x, y, z = scene["ground"]
        pose = frame.Pose(*seen["pose"].tolist())
        logged_m = pose.height_m + seen["design_m"][0] + seen["above_design_m"][0]
        turned, pairs = frame.frame_of(pose, 0.1), []
        for (row, y_m), (column, x_m) in itertools.product(enumerate(y), enumerate(x)):
            ahead, left = frame.from_site(turned, int(y_m / 0.1), int(x_m / 0.1))
            pixel = int(frame.AXIS_ROW - ahead), int(frame.AXIS_COLUMN - left)
            if 0 <= pixel[0] < frame.ROWS and 0 <= pixel[1] < frame.COLUMNS:
                pairs += [(z[row, column], logged_m[pixel])] * bool(seen["design_m"][0][pixel] < 32)
        assert len(pairs) > 1000
        np.testing.assert_allclose(*np.transpose(pairs), atol=1.1e-3)

        path_m = reported["path_m"][step, : reported["stations"][step] + 2]
        np.testing.assert_allclose(np.transpose(scene["arc"]) - (0, 0, LIFT_M), path_m, atol=1e-3)
        corners = np.transpose(scene["machine"])  # Eight for each box: tracks first, bucket last.
        np.testing.assert_allclose(corners[:16, :2].mean(axis=0), pose[:2], atol=1e-3)
        np.testing.assert_allclose(corners[-4:].mean(axis=0), path_m[-1], atol=0.01)
        truck_m = np.transpose(scene["truck"])[:8, :2].mean(axis=0)
        np.testing.assert_allclose(truck_m, reported["dump_m"][step], atol=0.11)
        assert np.transpose(scene["route"])[-1, :2] == pytest.approx(pose[:2], abs=1e-3)
        assert len(scene["stands"][0]) == (min(plan["stands"], 12) if step == digs[-1] else 1)
        expected = {
            "Still to dig (m³)": reported["remaining_m3"][step],
            "Greatest force (kN)": seen["force_kn"].max(),
            "Machine time (minutes)": reported["seconds"][: step + 1].sum() / 60,
        }
        assert plotted(page) == (pytest.approx(expected, rel=0.005, abs=1e-4), {step})
    assert "keep-out" in page.inner_text("#legend")

    # From the top, north is up, and the pointer reads the survey in its own feet.
    press(page, "Home", "t")
    box, readings = page.locator(".scene").bounding_box(), []
    for right, down in (0.45, 0.7), (0.56, 0.7), (0.56, 0.3):
        before = page.text_content(".readout")
        page.mouse.move(box["x"] + right * box["width"], box["y"] + down * box["height"], steps=2)
        page.wait_for_function(
            "was => ![was, ''].includes(document.querySelector('.readout').textContent)", arg=before
        )
        reading = r"easting (\S+) ft · northing (\S+) ft · height (\S+) ft"
        east, north, height = (
            np.array(re.match(reading, page.inner_text(".readout")).groups(), float) * FOOT_M
        )
        assert height == pytest.approx(ground_m(east - EAST_M, north - NORTH_M), abs=0.005)
        readings.append((east, north))
    across, up = np.diff(readings, axis=0)
    assert across[0] > 5 * abs(across[1])
    assert up[1] > 5 * abs(up[0])

    # A zoom by the wheel outlasts a step.
    eye = "plot => plot.layout.scene.camera.eye.z"
    before = page.locator(".scene").evaluate(eye)
    page.mouse.wheel(0, -300)
    press(page, "ArrowRight")
    assert page.locator(".scene").evaluate(eye) < 0.7 * before


def test_a_plan_leads_with_what_a_foreman_needs_on_paper_and_on_a_phone(plan, browse):
    page = browse(plan["page"])
    assert page.inner_text("h1") == AWKWARD
    assert (page.locator("img").count(), page.locator("h1 *, dd b, td *").count()) == (1, 0)
    assert AWKWARD in page.inner_text(".totals")
    assert f"{plan['cut_m3']:.1f} m³" in page.inner_text(".totals")
    assert page.locator(".warning").count() == len(plan["warnings"]) > 0
    places = [
        page.locator(part).first.bounding_box()["y"]
        for part in (".totals", ".warning", "#stands", ".scene")
    ]
    assert places == sorted(places)
    rows = [row.split("\t") for row in page.locator("#stands tbody tr").all_inner_texts()]
    expected = [
        [float(row[name]) for name in ("stand", "easting", "northing")] for row in plan["rows"]
    ]
    np.testing.assert_allclose(
        [list(map(float, row[:3])) for row in rows], expected, atol=0.0051, rtol=0
    )

    assert "cut m³" in page.inner_text("#stands thead")
    page.locator("#stands button").last.press("Enter")
    settle(page)
    assert page.inner_text(".caption").endswith(f"from stand {plan['stands']}")

    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2
    page.emulate_media(media="print")
    assert [page.is_visible(part) for part in ("img", "#stands", "#viewer")] == [True, True, False]
    page.emulate_media(media="screen")

    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    for control in page.locator(".controls button, #slider").all():
        assert min(control.bounding_box()["width"], control.bounding_box()["height"]) >= 36


def test_a_plan_that_has_lost_a_file_is_still_shown(plan, tmp_path):
    shutil.copytree(plan["out"], tmp_path / "plan", ignore=shutil.ignore_patterns("stands.csv"))
    assert "stands.csv" in earthdog.view(tmp_path / "plan")["notes"][0]


def test_two_excavators_dig_side_by_side_with_the_soil_as_estimated(tested, browse, tmp_path):
    runs = [
        tested("excavation", name, domain="hard-crumbly") for name in ("scripted", "pretrained")
    ]
    episodes = [earthdog.open_log(run).episode(0) for run in runs]
    page = browse(earthdog.view(*runs, out=tmp_path / "page.html")["page"])
    assert episodes[0].steps > episodes[1].steps
    for step in episodes[0].steps, 12:
        slide(page, step)
        for side, episode in enumerate(episodes):
            scene, own = drawn(page, side), min(step, episode.steps)
            x, y, z = scene["ground"]
            rows, columns = (
                np.searchsorted(y, sector.X_M - 0.05),
                np.searchsorted(x, -sector.Y_M - 0.05),
            )
            np.testing.assert_allclose(z[rows, columns], episode.observations[own, 0], atol=1e-6)
            swing_rad = np.arctan2(-scene["arc"][0], scene["arc"][1])
            expected_rad = episode.actions[own - 1, 0] * sector.HALF_SWING_RAD
            np.testing.assert_allclose(swing_rad, expected_rad, atol=1e-3)
        assert plotted(page)[0]["Still to dig (m³)"] == pytest.approx(
            episodes[0].states["remaining_m3"][step], rel=0.005
        )

    # The estimate at step 12 is the one that the policy itself had there.
    policy = earthdog.load_policy("pretrained", "excavation")
    policy.reset()
    for observation in episodes[1].observations[:13]:
        policy.act(observation)
    rows = [row.split("\t") for row in page.locator("#parameters tbody tr").all_inner_texts()]
    assert {name: float(true) for name, true, _ in rows} == episodes[1].domain
    estimated = {name: float(estimate) for name, _, estimate in rows}
    assert estimated == pytest.approx(policy.estimate, rel=0.01, abs=0.005)

    page.locator("#plots input").last.press("Space")
    settle(page)
    assert plotted(page)[1] == {12}

    # Any two fills, and the two runs' lines, stay apart for colour-blind readers.
    session = page.context.new_cdp_session(page)
    page.evaluate("() => document.querySelector('.stage').hidden = true")
    boxes = [each.bounding_box() for each in page.locator("#legend i, #plots .key b").all()[:-1]]
    for deficiency in "protanopia", "deuteranopia", "tritanopia":
        session.send("Emulation.setEmulatedVisionDeficiency", {"type": deficiency})
        picture = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), float)
        colours = [
            picture[round(b["y"] + b["height"] * 0.55), round(b["x"] + b["width"] / 2)]
            for b in boxes
        ]
        fills, lines = colours[:-3], colours[-2:]
        assert len(fills) == 9
        for one, other in [*itertools.combinations(fills, 2), lines]:
            assert np.linalg.norm(one - other) > 40, deficiency


def test_herding_is_drawn_as_it_was_logged_and_needs_no_mouse(tested, browse, tmp_path):
    run = tested("herding", "scripted", episodes=2)
    page, log = (
        browse(earthdog.view(run, out=tmp_path / "page.html")["page"]),
        earthdog.open_log(run),
    )

    def check(episode, step):
        scene, states = drawn(page), log.episode(episode).states
        for robot, trail in ("dog", "dogs' trails"), ("sheep", "sheep's trails"):
            places_m = np.array([states[f"{robot}_{axis}_m"] for axis in "xy"])
            np.testing.assert_allclose(np.ravel(scene[robot]), places_m[:, step], atol=6e-4)
            np.testing.assert_allclose(
                np.array(scene[trail])[:, :-1], places_m[:, : step + 1], atol=6e-4
            )
        values, cursors = plotted(page)
        seconds = states["duration_s"][: step + 1].sum()
        assert (values["Time (s)"], cursors) == (pytest.approx(seconds, rel=0.005), {step})

    assert press(page, "Shift+ArrowRight", "ArrowLeft") == f"Step 9 of {log.episode(0).steps}"
    check(0, 9)
    press(page, "n", "n", "p", "ArrowRight")
    check(1, 1)

    # What the pointer read does not outlast its step, and any place on a plot takes a click.
    page.locator(".scene .point").last.hover(force=True)
    page.wait_for_selector(".readout:has-text('dog 1')")
    press(page, "ArrowLeft")
    assert page.text_content(".readout") == ""
    area = page.locator("#plots .nsewdrag").last
    area.click(position={"x": area.bounding_box()["width"] * 0.8, "y": 70}, force=True, delay=100)
    page.wait_for_function("() => slider.valueAsNumber > slider.max / 2")
    slide(page, 1)
    page.click("h1")
    last = log.episode(1).steps
    page.keyboard.press("Space")
    page.wait_for_function("() => slider.valueAsNumber > 2")
    assert press(page, "Space") != f"Step {last} of {last}"
    assert page.inner_text("#play") == "Play"
    reached = []
    for _ in range(5):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("() => document.activeElement.id"))
    assert reached == ["episode", "play", "back", "forward", "slider"]
    assert press(page, "End") == f"Step {last} of {last}"


def logged(server, run, task, slots):
    """Environments whose log closes when the generator does."""
    create_run(run, identity(task, "collect"))
    with connect(server) as connection, LogWriter(run, task, "collect", {}, {}) as log:
        yield Environments(connection.open(task, slots), log)


def test_a_flock_of_ten_thousand_episodes_is_thinned_and_drawn_as_logged(server, browse, tmp_path):
    task, slots = find_task("flock"), np.arange(500)
    domain, settings = resolve_domain(task), task.settings_type(sheep=5, dogs=2).SerializeToString()
    for flocks in logged(server, tmp_path, task, len(slots)):
        for turn in range(20):
            flocks.reset(slots, [draw_spec(domain, settings, turn, slot) for slot in slots])
            flocks.step(slots, np.ones((len(slots), 2, 2), np.float32))
    page = browse(earthdog.view(tmp_path)["page"])
    assert "holds 100 of 10,000 episodes" in page.inner_text("#viewer")
    page.select_option("#episode", "9999")
    press(page, "ArrowRight")
    scene, seen = drawn(page), earthdog.open_log(tmp_path).episode(9999).observations
    for name, part in ("sheep", "sheep"), ("dog", "dogs"):
        np.testing.assert_allclose(np.transpose(scene[name]), seen[part][1, :, :2], atol=6e-4)


def dig_a_bank(server, run, digs):
    """The machine drives beside a long bank, and shaves it with 50 digs at each metre."""
    task, slot, rng = find_task("earthworks"), np.zeros(1, np.intp), np.random.default_rng(0)
    y_m = 0.1 * np.indices((260, digs // 5 + 200))[0]
    bank_m = np.where(y_m > 16.5, 2.5, 0)
    site = sites.encode(sites.Site(sites.cells_of(bank_m, 0 * y_m), (10, 13, np.pi / 2)))
    settings = EarthworksSettings(site=site, until_parked=True).SerializeToString()
    for job in logged(server, run, task, 1):
        job.reset(slot, [draw_spec(resolve_domain(task, "firm-clay"), settings, 0)])
        for metre in range(digs // 50):
            for swing_rad, radius_m in rng.uniform((-0.4, 5.5), (0.4, 7), (50, 2)):
                job.step(slot, [dig_action(Dig(swing_rad, radius_m, 0.06, 2, 0, np.pi, 6), 1)])
            pose = frame.Pose(10 + metre, 13, 0, np.pi / 2)
            job.step(slot, [move_action(pose, 11 + metre, 13, np.pi / 2, 1)])
    assert np.count_nonzero(earthdog.open_log(run).episode(0).states["removed_m3"]) > 0.99 * digs


def test_a_job_of_a_thousand_digs_is_small_and_quick(server, tmp_path):
    dig_a_bank(server, tmp_path, 1000)
    earthdog.view(tmp_path)  # The first after installing compiles the map's kernels.
    began = time.process_time()
    page = Path(earthdog.view(tmp_path)["page"])
    assert time.process_time() - began < 5
    assert page.stat().st_size < 10e6


def test_a_job_of_ten_thousand_digs_opens_and_says_what_was_thinned(server, browse, tmp_path):
    dig_a_bank(server, tmp_path, 10_000)
    path = Path(earthdog.view(tmp_path)["page"])
    page = browse(path)
    assert path.stat().st_size < 10e6
    assert "One step in 6 is drawn, of 10,200" in page.inner_text("#notes")
    assert "The ground is drawn every 0.4 m" in page.inner_text("#notes")
    page.focus("#slider")
    assert press(page, "End") == "Step 10,200 of 10,200"
    left_m3 = earthdog.open_log(tmp_path).episode(0).states["remaining_m3"][-1]
    assert plotted(page)[0]["Still to dig (m³)"] == pytest.approx(left_m3, abs=0.51)
