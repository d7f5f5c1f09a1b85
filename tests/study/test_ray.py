"""Ray reaches for the network by default, so it runs only where loopback is all that there is."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from earthdog.studies.results import Result
from earthdog_storage.verify import verify_log

# With process numbers of its own too, so that nothing can outlive the test.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def can_isolate():
    if not (shutil.which("unshare") and shutil.which("ip")):
        return False
    links = subprocess.run([*ISOLATED, "ip", "-j", "link"], capture_output=True)
    return not links.returncode and [link["ifname"] for link in json.loads(links.stdout)] == ["lo"]


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs ray")
def test_a_study_outlives_a_killed_ray_worker(herding, tmp_path):
    if not can_isolate():
        pytest.skip("needs a network namespace that has only loopback")
    study = shutil.copytree(herding, tmp_path / "study", ignore=shutil.ignore_patterns("runs"))
    (study / "adaptive-0.json").unlink()
    # Short, for Ray's sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        done = subprocess.run(
            [*ISOLATED, sys.executable, Path(__file__).with_name("on_ray.py"), study],
            env={"PATH": os.environ["PATH"], "HOME": home, **QUIET},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    seen = json.loads(done.stdout)

    assert "give its head's HOST:PORT" in seen["local"]
    assert "cannot join a Ray cluster at 127.0.0.1:6379" in seen["absent"]
    assert seen["study"] == {"study": str(study), "jobs": 5, "ran": 2}
    assert (study / f"{seen['lost']}.json").exists()
    remote, local = (Result.load(folder / "adaptive-0.json") for folder in (study, herding))
    assert (remote.scores, remote.details) == (local.scores, local.details)
    assert [verify_log(run).state for run in study.glob("runs/*/train")] == ["sealed"] * 2
