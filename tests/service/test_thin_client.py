"""A laptop without PyBullet or numba does everything through a server."""

import pytest


@pytest.fixture
def laptop(cli, tmp_path):
    (tmp_path / "site").mkdir()
    # Python takes None here to mean that there is no such module.
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\nsys.modules.update(numba=None, llvmlite=None, pybullet=None)\n"
    )
    cli.env["PYTHONPATH"] = str(tmp_path / "site")
    return cli


def test_commands_work_through_a_server(laptop, tmp_path):
    assert laptop.json("train", "excavation", "--out", "run", "--steps", 32)["steps"] == 32
    assert laptop.json("replay", "run", "--verify")["mismatches"] == 0
    dogs = laptop.json("train", "herding", "--out", "dogs", "--sim-hours", 0.02, "--trials", 1)
    assert len(dogs["captures_per_hour"]) == 1
    scores = laptop.json("eval", "herding", "--policy", "scripted", "--episodes", 1)
    assert scores["domains"]["default"]["episodes"] == 1
    laptop.json("collect", "excavation", "--policy", "random", "--episodes", 1, "--out", "digs")
    small = "--width", 64, "--height", 48, "--steps", 1, "--frames", 2
    laptop.json("replay", "digs", "--episode", 0, "--video", "dig.gif", *small)
    assert (tmp_path / "dig.gif").read_bytes().startswith(b"GIF")


def test_without_a_server_it_says_what_is_missing(laptop):
    del laptop.env["EARTHDOG_SERVER"]
    refusal = laptop.refusal("eval", "herding", "--policy", "random")
    assert "pybullet is not installed" in refusal
    assert "--server" in refusal
