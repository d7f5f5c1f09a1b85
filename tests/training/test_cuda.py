"""All that takes `device`, on a GPU. Without one, these are skipped."""

import pytest
import torch

import earthdog
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.snapshots import snapshot_path

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DIGGING, DEVICES = ("excavation", "earthworks"), ("cuda", "cpu")
RUNS = [
    *(
        (task, method, {"steps": 400, "batch_size": 16})
        for task in DIGGING
        for method in earthdog.METHODS
    ),
    *((task, "ppo", {"steps": 8192}) for task in (*DIGGING, "herding", "flock")),
]


@pytest.fixture(autouse=True)
def _the_gpu_is_used():
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    yield
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + 100


def scores(task, policy, episodes):
    tests = (
        earthdog.evaluate(task, policy, episodes=episodes, domain="random", device=d)
        for d in DEVICES
    )
    return [test["domains"]["random"] for test in tests]


@pytest.mark.parametrize(("task", "method", "size"), RUNS)
def test_a_run_resumes_exactly_and_plays_on_either_device(resumes_exactly, task, method, size):
    resumes_exactly(task, method=method, num_envs=8, device="cuda", **size)
    assert [each["episodes"] for each in scores(task, "whole", 1)] == [1, 1]


@pytest.mark.parametrize(("task", "score"), [("excavation", "removed_m3"), ("earthworks", "hours")])
def test_pretrained_policies_score_alike_on_either_device(task, score):
    cuda, cpu = scores(task, "pretrained", 10)
    assert cuda[score] == pytest.approx(cpu[score], rel=0.05)


def test_an_estimator_is_fitted():
    earthdog.collect("excavation", "random", out="log", episodes=100)
    cuda, cpu = (earthdog.train_estimator("log", d, updates=100, device=d) for d in DEVICES)
    assert cuda["r2"] == pytest.approx(cpu["r2"], abs=0.1)


def test_a_seed_fixes_a_run_in_a_process_that_has_not_yet_used_the_gpu(cli):
    options = {"method": "ppo", "steps": 4096, "device": "cuda"}
    cli.json("train", "herding", "--out", "new", *(f"--{k}={v}" for k, v in options.items()))
    earthdog.train("herding", cli.folder / "used", **options)
    new, used = (Checkpoint.load(snapshot_path(cli.folder / run, 10)) for run in ("new", "used"))
    assert new.digest() == used.digest()
