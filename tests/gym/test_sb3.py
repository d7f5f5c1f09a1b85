import functools
import runpy
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import earthdog
from earthdog.envs.sb3 import BatchedVecEnv

EXCAVATION, HERDING = "earthdog/Excavation-v0", "earthdog/Herding-v0"


# It warns that an image of metres needs `normalize_images=False`, which the example sets.
@pytest.mark.filterwarnings("error", "ignore:.*image")
@pytest.mark.parametrize("name", [EXCAVATION, HERDING])
def test_its_checker(server, name):
    with gymnasium.make(name, server=server) as env:
        check_env(env)


@pytest.mark.parametrize(
    "wrapper", [DummyVecEnv, functools.partial(SubprocVecEnv, start_method="fork")]
)
def test_the_adapter_equals_its_own_vector_envs(server, wrapper):
    traces, actions = [], np.random.default_rng(0).uniform(-1, 1, (15, 2, 3)).astype(np.float32)
    theirs = wrapper([lambda: gymnasium.make(EXCAVATION, server=server)] * 2)
    for envs in (theirs, BatchedVecEnv("excavation", 2, server=server)):
        envs.seed(3)
        envs.set_options([{"domain": "hard-solid"}, {}])
        traces.append([envs.reset()])
        for action in actions:
            seen, rewards, ended, infos = envs.step(action)
            traces[-1].append((seen, rewards.astype(np.float32), ended, list(infos)))
        envs.close()
    np.testing.assert_equal(*traces)
    assert any("terminal_observation" in step[3][0] for step in traces[1][1:])


@pytest.mark.parametrize(("task", "steps"), [("excavation", 128), ("herding", 1024)])
def test_the_examples_train_and_record(server, tmp_path, monkeypatch, task, steps):
    example = Path(__file__).parents[2] / f"examples/sb3_{task}.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARTHDOG_SERVER", server)
    monkeypatch.setattr(sys, "argv", [example.name, str(steps)])
    torch.set_num_threads(1)
    assert runpy.run_path(str(example))["model"]._n_updates > 0
    assert sum(each.steps for each in earthdog.open_log(f"runs/sb3-{task}").summaries()) == steps
