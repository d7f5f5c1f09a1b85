import contextlib
import dataclasses
import json
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from earthdog import UserError, open_log
from earthdog.options.domains import resolve_domain
from earthdog.playing.rollout import draw_spec
from earthdog_storage import database
from earthdog_storage.follow import follow_log
from earthdog_storage.run import create_run, join_run, read_config
from earthdog_storage.verify import verify_log

CONFIG = {"task": "excavation", "command": "collect"}


@pytest.mark.parametrize("task", ["excavation", "herding"])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_log_holds_what_the_agent_saw_wherever_commits_fall(record, tmp_path, task, seed):
    recording, rng = record(tmp_path, task), np.random.default_rng(seed)
    environments, episodes, in_slot = recording.environments, [], {}
    for _ in range(60):
        starting = np.flatnonzero(~environments.running | (rng.random(3) < 0.1))
        for slot in starting.tolist():
            recording.reset(slot)
            seen = environments.observations(np.array([slot]))[0]
            in_slot[slot] = {"spec": environments.specs[slot], "seen": [seen], "taken": []}
            episodes.append(in_slot[slot])
        slots = rng.permutation(3)[: rng.integers(1, 4)]
        shape = (len(slots), *recording.task.actions.shape)
        actions = rng.integers(8, size=shape) if task == "herding" else rng.uniform(-1, 1, shape)
        steps = environments.step(slots, actions)
        for row, slot in enumerate(slots.tolist()):
            in_slot[slot]["seen"].append(steps.observations[row])
            in_slot[slot]["taken"].append(
                (steps.actions[row].tolist(), steps.outcomes.rewards[row])
            )
            in_slot[slot]["terminated"] = steps.outcomes.terminated[row]
        # What a caller then does to its arrays is its own.
        steps.outcomes.rewards[:] = slots[:] = 0
        if rng.random() < 0.2:
            recording.log.sync()
    recording.log.close()

    for logged, lived in zip(open_log(tmp_path).episodes(), episodes, strict=True):
        assert logged.spec == lived["spec"]
        assert logged.observations.tobytes() == np.array(lived["seen"]).tobytes()
        assert list(zip(logged.actions.tolist(), logged.rewards, strict=True)) == lived["taken"]
        assert logged.outcome == ("terminated" if lived.get("terminated") else "interrupted")
        assert {len(column) for column in logged.states.values()} == {logged.steps + 1}
    assert verify_log(tmp_path).state == "sealed"


def test_a_caller_that_goes_quiet_is_committed_anyway(record, tmp_path):
    record(tmp_path).step(2)
    deadline = time.monotonic() + 20
    while verify_log(tmp_path).steps < 6 and time.monotonic() < deadline:
        time.sleep(0.1)
    assert [(e.outcome, e.steps) for e in open_log(tmp_path).summaries()] == [("open", 2)] * 3
    assert verify_log(tmp_path).state == "unsealed"


def test_an_open_log_is_a_snapshot_that_can_be_pickled(record, tmp_path):
    recording = record(tmp_path)
    recording.step(2)
    recording.log.sync()
    log = open_log(tmp_path)
    recording.step(2)
    recording.log.close()
    assert pickle.loads(pickle.dumps(log)).episode(0).steps == 2
    assert open_log(tmp_path).episode(0).steps == 4
    assert [file.suffix for file in (tmp_path / "log").iterdir()] == [".sqlite"]


def test_a_forked_child_is_told_that_it_cannot_log(record, tmp_path):
    log = record(tmp_path).log

    def try_to_log():
        with pytest.raises(UserError, match="another process's"):
            log.record_metrics(0, {})

    child = multiprocessing.get_context("fork").Process(target=try_to_log)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_writers_share_a_run(record, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(join_run, [tmp_path] * 8, [{"task": "herding", "command": "record"}] * 8))
    first, second = record(tmp_path), record(tmp_path)
    second.step(2)
    first.step(1)
    first.log.close()
    assert verify_log(tmp_path).state == "unsealed"
    second.log.close()
    log = open_log(tmp_path)
    assert [(e.number, e.steps) for e in log.episodes()] == list(enumerate([1, 1, 1, 2, 2, 2]))
    assert log.episode(-2).slot == 1
    with pytest.raises(UserError, match="holds a run of Herding-v0"):
        join_run(tmp_path, CONFIG)


def test_settings_are_stored_once_and_real_machines_have_no_spec(record, tmp_path):
    recording = record(tmp_path, "excavation")
    settings = recording.task.settings_type(noise_m=0.01).SerializeToString()
    specs = [draw_spec(resolve_domain(recording.task), settings, n) for n in range(2)]
    states = recording.environments.reset(np.arange(2), specs)
    real = [dataclasses.replace(spec, is_real=True) for spec in specs]
    recording.log.start_episodes(np.arange(2), real, states)
    recording.log.record_metrics(np.int64(7), {"loss": np.float32(0.5)})
    recording.log.close()
    log = open_log(tmp_path)
    assert [episode.spec for episode in log.episodes()] == [*specs, None, None]
    real = log.episode(3)
    assert (real.domain, real.settings, real.label) == (None, settings, specs[1].label)
    assert [row.kind for row in log.files[0].scan()].count(2) == 1
    assert [(m.step, m.values) for m in log.metrics()] == [(7, {"loss": 0.5})]


def test_tail_follows_a_live_run_until_it_closes(record, tmp_path):
    recording = record(tmp_path)
    recording.reset(0)
    recording.reset(0)
    recording.log.sync()
    following = follow_log(tmp_path)
    assert next(following).number == 0
    recording.reset(0)
    assert next(following).number == 1
    recording.log.close()
    assert [episode.number for episode in following] == [2]


def test_events_cannot_be_updated_or_deleted(copy):
    with contextlib.closing(sqlite3.connect(open_log(copy).files[0].path)) as connection:
        for statement in ("UPDATE events SET kind = 0", "DELETE FROM events"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                connection.execute(statement)


def test_a_folder_in_use_is_refused_and_left_alone(tmp_path):
    create_run(tmp_path / "run", CONFIG)
    with pytest.raises(UserError, match="already holds a run"):
        create_run(tmp_path / "run", CONFIG | {"seed": 1})
    assert read_config(tmp_path / "run") == CONFIG
    assert verify_log(tmp_path / "run").episodes == 0
    with pytest.raises(UserError, match="holds other files"):
        create_run(tmp_path, CONFIG)
    with pytest.raises(UserError, match="is a file"):
        create_run(tmp_path / "run" / "config.json", CONFIG)
    assert [entry.name for entry in tmp_path.rglob("*")] == ["run", "config.json"]


@pytest.mark.parametrize("live", [False, True])
def test_a_read_only_folder_is_read(record, tmp_path, live):
    recording = record(tmp_path / "run")
    recording.step(2)
    (recording.log.sync if live else recording.log.close)()
    subprocess.run(["cp", "-r", tmp_path / "run", tmp_path / "kept"], check=True)
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "kept"], check=True)
    # Root ignores permissions, unless it gives up that power.
    humble = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    if humble and (not shutil.which("setpriv") or subprocess.run([*humble, "true"]).returncode):
        pytest.skip("root cannot give up its powers here")
    assert subprocess.run([*humble, "test", "-w", tmp_path / "kept"]).returncode == 1
    verify = [sys.executable, "-m", "earthdog", "log", "verify", tmp_path / "kept", "--json"]
    found = json.loads(subprocess.run([*humble, *verify], capture_output=True).stdout)
    assert (found["ok"], found["steps"]) == (True, 6)


def test_a_full_disk_stops_the_run_with_one_line_and_a_whole_log(cli, tmp_path):
    limited = (
        "import resource, earthdog.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2);"
        "earthdog.cli.main()"
    )
    flags = ["--policy", "scripted", "--episodes", "500", "--num-envs", "1", "--out", "run"]
    command = [sys.executable, "-c", limited, "collect", "excavation", *flags]
    done = subprocess.run(command, cwd=tmp_path, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "make room" in line
    assert verify_log(tmp_path / "run").state == "unsealed"


def test_a_locked_log_is_called_locked(record, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0.05)
    recording, advice = record(tmp_path), "close the other program"
    with contextlib.closing(sqlite3.connect(recording.log.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        recording.log.record_metrics(0, {})
        with pytest.raises(UserError, match=advice):
            recording.log.close()
    with contextlib.closing(sqlite3.connect(recording.log.path)) as other:
        other.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
        with pytest.raises(UserError, match=advice):
            open_log(tmp_path)
    assert verify_log(tmp_path).state == "unsealed"


def test_kills_of_client_and_server_leave_whole_logs():
    script = Path(__file__).parents[2] / "benchmarks" / "durability.py"
    command = [sys.executable, script, "--kills", "4", "--resumes", "0", "--episodes", "0"]
    table = subprocess.run(command, capture_output=True, text=True).stdout
    for row in "client | earthworks", "client | excavation", "server | flock", "server | herding":
        assert f"| {row} | 1 | 1 |" in table
