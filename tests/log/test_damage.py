import json
import random
import shutil

import pytest

from earthdog import UserError, open_log
from earthdog_storage.reader import DamagedLogWarning
from earthdog_storage.verify import verify_log

STEPS_OF_3 = "(SELECT min(position) FROM events WHERE episode = 3 AND kind = 4)"


def contents(run):
    return {
        e.number: (e.spec, e.outcome, e.observations.tobytes()) for e in open_log(run).episodes()
    }


def file_of(run):
    [file] = (run / "log").glob("*.sqlite")
    return file


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("UPDATE events SET payload = payload || x'00' WHERE position = 9", "event 9 is changed"),
        ("UPDATE events SET episode = 11 WHERE position = 2", "event 2 is changed"),
        ("UPDATE events SET kind = 'text' WHERE position = 2", "event 2 is changed"),
        ("DELETE FROM events WHERE position = 9", "event 9 is missing"),
        ("DELETE FROM events WHERE position BETWEEN 1 AND 4", "events 1 to 4 are missing"),
        ("DELETE FROM events WHERE position > 20", "events 21 to"),
        ("UPDATE head SET episodes = 3", "its head is changed"),
        ("UPDATE descriptors SET file_descriptor_set = x'00'", "event 1 does not follow"),
        (
            "UPDATE events SET position = -position WHERE position IN (4, 5);"
            "UPDATE events SET position = 9 + position WHERE position < 0",
            "event 4 is changed or out of place",
        ),
    ],
)
def test_verify_says_where(copy, edit, script, finding):
    edit(copy, script)
    verdict = verify_log(copy)
    assert (verdict.ok, verdict.state) == (False, "damaged")
    assert any(finding in problem for problem in verdict.problems), verdict.problems


def test_the_other_episodes_are_still_read(digs, copy, edit, cli):
    edit(copy, f"DELETE FROM events WHERE position = {STEPS_OF_3}")
    with pytest.warns(DamagedLogWarning, match="episode 3 cannot be read"):
        found = contents(copy)
    assert found == {number: whole for number, whole in contents(digs).items() if number != 3}
    assert "episode 3 is damaged" in cli.refusal("log", "show", copy, "--episode", 3)
    done = cli.run("log", "verify", copy, "--json")
    assert (done.returncode, json.loads(done.stdout)["episodes"]) == (1, 11)
    assert cli.run("log", "export", copy, "--out", "steps.csv").returncode == 1


@pytest.mark.parametrize(("kept", "least"), [(0.9, 5), (0.5, 1), (0.001, 0), (0, 0)])
def test_a_file_cut_short_yields_what_it_holds(digs, copy, kept, least):
    data = file_of(copy).read_bytes()
    file_of(copy).write_bytes(data[: int(kept * len(data))])
    with pytest.warns(DamagedLogWarning):
        found = contents(copy)
    assert least <= len(found) < 12
    assert found.items() <= contents(digs).items()
    assert verify_log(copy).state == "damaged"


@pytest.mark.filterwarnings("ignore::earthdog_storage.reader.DamagedLogWarning")
def test_no_damage_to_any_page_gives_a_wrong_episode_or_passes_as_whole(digs, copy):
    data, whole, rng = file_of(copy).read_bytes(), contents(digs), random.Random(0)
    for trial in range(40):
        # SQLite's own structure lies in the first pages, and at the ends of every page.
        page = rng.randrange(8 if trial % 2 else len(data) // 4096)
        place = max(100, page * 4096 + rng.choice([rng.randrange(16), rng.randrange(3600, 4096)]))
        noise = rng.randbytes(rng.choice([1, 1, 64, 4096]))
        file_of(copy).write_bytes(data[:place] + noise + data[place + len(noise) :])
        found = contents(copy)
        assert found.items() <= whole.items()
        assert found == whole or not verify_log(copy).ok


def test_a_lost_file_is_noticed(copy):
    file_of(copy).unlink()
    assert "the file is missing" in verify_log(copy).problems[0]


def test_a_copy_without_its_wal_file_is_never_sealed(record, tmp_path):
    recording = record(tmp_path / "run")
    recording.step(3)
    recording.log.sync()
    shutil.copytree(
        tmp_path / "run", tmp_path / "copy", ignore=shutil.ignore_patterns("*.sqlite-*")
    )
    assert verify_log(tmp_path / "copy").state == "unsealed"


def test_a_newer_format_and_a_folder_that_is_no_run_get_one_line(copy, edit, cli, tmp_path):
    edit(copy, "PRAGMA user_version = 3")
    assert "upgrade earthdog" in cli.refusal("log", "list", copy)
    assert "is not a run" in cli.refusal("log", "verify", tmp_path)
    for text in ("", "[]", '{"model": "another tool"}'):
        (tmp_path / "config.json").write_text(text)
        with pytest.raises(UserError, match="is not a run"):
            open_log(tmp_path)
