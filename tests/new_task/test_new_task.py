"""A new task is one proto and one folder, and touches no existing file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
GENERATORS = ROOT / ".venv/protoc"


@pytest.mark.skipif(not GENERATORS.exists(), reason="`make test` installs the proto generators")
def test_a_toy_task_is_served_logged_and_replayed(tmp_path):
    for part in ("protos", "sim_server"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(HERE / "counting.proto", tmp_path / "protos/earthdog_api/v1")
    (tmp_path / "sim_server/earthdog_server/counting").mkdir()
    shutil.copy(HERE / "task.py", tmp_path / "sim_server/earthdog_server/counting")
    subprocess.run(
        [ROOT / "scripts/generate_protos.sh", GENERATORS, "protos"], cwd=tmp_path, check=True
    )
    env = {
        **os.environ,
        "PYTHONPATH": f"{tmp_path / 'protos'}{os.pathsep}{tmp_path / 'sim_server'}",
    }

    def python(*words):
        return json.loads(subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=env))

    def earthdog(words):
        return python("-m", "earthdog", *words.split(), "--json")

    steps = earthdog("collect counting --policy random --episodes 5 --out run")["steps"]
    assert 5 * 7 <= steps <= 5 * 100
    assert earthdog("log verify run").items() >= {"state": "sealed", "steps": steps}.items()
    assert earthdog("replay run --verify").items() >= {"episodes": 5, "mismatches": 0}.items()
    start = "gymnasium.make('earthdog/Counting-v0').reset()[0].tolist()"
    assert python("-c", f"import earthdog, gymnasium; print({start})") == [0]
