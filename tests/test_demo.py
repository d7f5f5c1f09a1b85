import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import earthdog


def test_the_demo_digs_plans_and_herds_and_names_its_pages(cli, tmp_path):
    demo = Path(__file__).parents[1] / "examples/demo.py"
    command = [sys.executable, demo, "--steps", "300", "--episodes", "1"]
    done = subprocess.run(command, cwd=tmp_path, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [out] = tmp_path.glob("runs/*")

    rows = re.findall(r"(?m)^([-a-z]+) +([-a-z]+) +([\d.]+) +\S+ +\S+ +([\d.]+) ", done.stdout)
    assert len({(soil, policy) for soil, policy, _, _ in rows}) == 25
    for soil, policy, removed_m3, digs in rows:
        logged = list(earthdog.open_log(out / policy).summaries(domain=soil))
        means = np.mean([(episode.total_reward, episode.steps) for episode in logged], axis=0)
        assert (float(removed_m3), float(digs)) == pytest.approx(means, abs=0.051)
    assert Image.open(out / "site.png").width > 1000

    plan = json.loads((out / "foundation/plan.json").read_text())
    assert plan["removed_m3"] > 0.95 * plan["cut_m3"]
    assert f"{plan['digs']} digs from {plan['stands']} stands" in done.stdout
    assert all(episode.terminated for episode in earthdog.open_log(out / "flock").summaries())

    pages = [line.split()[-1] for line in done.stdout.split("browser:\n")[1].splitlines()]
    assert [(tmp_path / page).stat().st_size > 10_000 for page in pages] == [True] * 4
