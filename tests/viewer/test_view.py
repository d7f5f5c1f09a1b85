"""What `view` puts on a page, and what it refuses. test_browser.py looks at the drawing."""

import base64
import contextlib
import dataclasses
import gzip
import re
import shutil
import sqlite3
import tarfile
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.registry import KITS
from earthdog.results.result import Result
from earthdog.viewer import showings
from earthdog_api.episodes import Outcomes
from earthdog_api.tables import take
from earthdog_storage.reader import DamagedLogWarning
from earthdog_storage.run import create_run, identity
from earthdog_storage.writer import LogWriter

SLOT = np.zeros(1, np.intp)


def test_the_command_writes_one_page_and_spares_a_users_file(tested, cli, held):
    run = shutil.copytree(tested("herding", "scripted", episodes=2), cli.folder / "run")
    assert cli.json("view", "run") == {"page": "run/view.html", "episodes": 4, "notes": []}
    assert list(held(run / "view.html")) == [0, 1, 2, 3]
    assert str(cli.folder) not in (run / "view.html").read_text("utf-8")
    assert list(held(earthdog.view(run, episode=-1)["page"])) == [3]
    (run / "view.html").write_text("mine")
    assert "not as earthdog wrote it" in cli.refusal("view", "run")
    assert (run / "view.html").read_text() == "mine"


def unpacked(page):
    text = Path(page).read_text("utf-8").split("<noscript>")[0]
    for packed in re.findall(r'data-packed="(.*?)"', text):
        text += gzip.decompress(base64.b64decode(packed)).decode()
    return text


def test_a_plans_warnings_do_not_tell_where_its_survey_is(server, tmp_path):
    rows = (f"{x},{y},10" for x in range(-15, 16) for y in range(-15, 16))
    (survey := tmp_path / "ground.csv").write_text("\n".join(["easting,northing,z", *rows]))
    options = {"columns": "NEZ", "domain": "firm-clay", "server": server}
    result = earthdog.plan(survey, 9.9, (0, 0, 0), out=tmp_path / "plan", **options)
    assert str(survey) in result["warnings"][0]
    text = unpacked(tmp_path / "plan/view.html")
    assert "…/ground.csv is read by its header" in text
    assert tmp_path.name not in text


def test_no_page_tells_where_a_users_files_are(server, held, tmp_path):
    home = tmp_path / 'Zoë "private" & co'
    policy = shutil.copytree(KITS["Excavation-v0"].training.pretrained, home / "mine")
    test = {"episodes": 1, "domain": "soft-solid", "server": server}
    earthdog.evaluate("excavation", policy, out=home / "ours", **test)
    earthdog.evaluate("excavation", "random", out=home / "rule", label="by-luck", **test)
    policy.rename(home / "moved")
    view = earthdog.view(home / "ours", home / "rule")["page"]
    assert "weights cannot be loaded" in held(view)[0]["notes"][0]
    for page in view, earthdog.report(home / "ours", home / "rule")["page"]:
        text = unpacked(page)
        assert "…/mine" in text
        assert "by-luck" in text
        assert tmp_path.name not in text


def test_a_report_shortens_the_paths_within_labels_and_options(tmp_path):
    scores = {"default": {"seconds": [90, 80], "penned": [1, 1], "sheep_penned": [1, 1]}}
    facts = {"task": "flock", "seed": None, "test": {"seed": 0}, "scores": scores}
    config = {"init": "/home/ann/first", "offline": ["/home/ann/monday"]}
    for n in "ab":
        method = f"/home/ann/{n}/train, estimator /home/ann/judge, snapshot 2"
        Result(method=method, config=config, **facts).save(tmp_path / f"{n}.json")
    page = Path(earthdog.report(tmp_path)["page"]).read_text("utf-8")
    assert "…/b/train, estimator …/judge, snapshot 2" in page
    assert "/home/ann" not in page


def test_what_cannot_be_shown_is_refused(tested, tmp_path):
    run = tested("herding", "scripted", episodes=2)
    create_run(tmp_path / "empty", identity(earthdog.open_log(run).task, "train"))
    create_run(tmp_path / "study", identity(earthdog.open_log(run).task, "study"))
    for runs, episode, cause in [
        ([tmp_path / "absent"], None, "no such folder"),
        ([tmp_path / "empty"], None, "has no episode"),
        ([tmp_path / "study"], None, "give one of its runs"),
        ([run], 4, "choose from 0 to 3"),
        ([run, run], None, "given twice"),
        ([run, tested("flock", "scripted", dogs=2)], None, "two runs of one task"),
        ([run, tested("herding", "scripted", seed=5)], None, "one --seed"),
    ]:
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.view(*runs, episode=episode, out=tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


def test_two_runs_are_paired_by_their_episodes_and_not_their_numbers(tested, held, tmp_path):
    ours = tested("herding", "scripted", episodes=2)
    theirs = tested("herding", "pretrained", domain="random", episodes=3)
    shown = held(earthdog.view(ours, theirs, out=tmp_path / "page.html")["page"])
    assert list(shown) == [1, 3]
    for number, showing in enumerate(shown.values()):
        assert showing["sides"][1]["about"].startswith(f"episode {number}:")
        left, right = (side["take"]["scene"]["sheep_m"][0] for side in showing["sides"])
        assert left == right


def test_the_runs_of_the_first_release_are_shown(held, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as tar:
        tar.extractall(filter="data")
    for run in "dug", "herded", "plan", "stopped-digger", "stopped-dog":
        log = earthdog.open_log(run)
        showing = held(earthdog.view(run, episode=-1)["page"])[len(log) - 1]
        assert showing["steps"] == list(range(log.episode(-1).steps + 1))
        assert bool(showing["sides"][0]["take"]["estimates"]) == (
            run not in ("herded", "stopped-dog")
        )


def test_a_compact_log_is_replayed(server, held, tmp_path):
    earthdog.train("flock", tmp_path, steps=256, num_envs=4, server=server)
    log = earthdog.open_log(tmp_path)
    shown = held(earthdog.view(tmp_path, server=server)["page"])
    assert log.episode(1).compact
    [episode] = earthdog.with_states([log.episode(1)], server)
    drawn = shown[1]["sides"][0]["take"]["scene"]["sheep_m"]
    np.testing.assert_allclose(drawn, episode.observations["sheep"][..., :2], atol=6e-4)


@pytest.mark.parametrize("steps", [0, 5])
def test_a_real_machine_is_shown_while_it_is_being_recorded(tested, held, tmp_path, steps):
    """It has no seed, no soil and no forces."""
    run = tested("earthworks", "scripted", domain="loam")
    dug = earthdog.open_log(run).episode(0)
    states = dug.states | {"force_kn": dug.states["force_kn"][:1].repeat(dug.steps + 1)}
    no = np.zeros(dug.steps + 1, np.bool_)
    outcomes = Outcomes(np.append(0, dug.rewards), no, no, states)
    create_run(tmp_path, identity(dug.task, "record"))
    with LogWriter(tmp_path, dug.task, "record", {}, {}) as log:
        log.start_episodes(SLOT, [dataclasses.replace(dug.spec, is_real=True)], take(states, SLOT))
        for step in range(steps):
            actions = dug.task.action_table(dug.actions[step : step + 1])
            log.record_steps(SLOT, actions, outcomes.take(SLOT + step + 1))
        log.sync()
        written = earthdog.view(tmp_path)
    assert "still being written" in written["notes"][0]
    real, simulated = held(written["page"])[0], held(earthdog.view(run)["page"])[0]
    assert (real["domain"], len(simulated["domain"])) == ([], 18)
    real, simulated = (each["sides"][0]["take"] for each in (real, simulated))
    assert real["scene"]["machines"] == simulated["scene"]["machines"][: steps + 1]
    assert simulated["plots"].keys() - real["plots"].keys() == {"Greatest force (kN)"}


def test_a_damaged_log_says_so(tested, tmp_path):
    run = shutil.copytree(tested("herding", "scripted", episodes=2), tmp_path / "run")
    with contextlib.closing(sqlite3.connect(next(run.glob("log/*.sqlite")))) as file, file:
        for (name,) in list(file.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")):
            file.execute(f"DROP TRIGGER {name}")
        file.execute("DELETE FROM events WHERE episode = 1 AND kind = 4")
    with pytest.warns(DamagedLogWarning):
        written = earthdog.view(run, out=tmp_path / "page.html")
    assert (written["episodes"], written["notes"][-1][:18]) == (3, "The log is damaged")


def test_a_page_stops_at_its_size_with_episodes_from_all_over_the_run(
    tested, held, tmp_path, monkeypatch
):
    monkeypatch.setattr(showings, "MOST_BYTES", 30_000)
    written = earthdog.view(tested("herding", "scripted", episodes=20), out=tmp_path / "page.html")
    numbers = list(held(written["page"]))
    assert 3 < len(numbers) < 20
    assert (numbers[0], numbers[-1], {number % 2 for number in numbers}) == (0, 39, {0, 1})
    assert f"holds {len(numbers)} of 40 episodes" in written["notes"][0]


def test_a_kit_with_no_viewer_gets_a_plot_of_the_return(tested, held, tmp_path, monkeypatch):
    monkeypatch.setitem(KITS, "Flock-v0", dataclasses.replace(KITS["Flock-v0"], viewer=None))
    run = tested("flock", "scripted", dogs=2)
    [panel] = held(earthdog.view(run, out=tmp_path / "page.html")["page"])[0]["chart"]["panels"]
    total = earthdog.open_log(run).episode(0).total_reward
    assert panel["marks"][0]["y"][-1] == pytest.approx(total, abs=1e-4)
