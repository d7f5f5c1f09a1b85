"""Impossible settings, parts that give NaN, and runs too long for the memory."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

import earthdog
from earthdog.digging.learning.algorithm import Trainer
from earthdog.digging.learning.estimators import TransitionEstimator
from earthdog.digging.learning.methods import METHODS, Method
from earthdog.digging.learning.q_learning import Blueprint
from earthdog.excavation.config import TrainConfig
from earthdog.excavation.views import VIEWS
from earthdog.training import run as training
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.samplers import AdversarialSampler, UniformSampler
from earthdog.training.snapshots import snapshot_path


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        (Blueprint, {"learner": "ppo"}, "learner is 'ppo'.*'qt-opt' or 'sac'"),
        (Blueprint, {"gamma": 1.5}, "gamma is 1.5"),
        (Blueprint, {"gamma": 1}, "gamma is 1"),
        (Blueprint, {"caution": np.nan}, "caution is nan"),
        (Blueprint, {"conservatism": -1}, "conservatism is -1"),
        (Blueprint, {"split": None}, "split is None"),
        (Method, {"blueprint": "sac"}, "give a Blueprint"),
        (Method, {"blueprint": Blueprint("sac", knows_soil=False)}, "for 'qt-opt'"),
        (Method, {"sampler": UniformSampler}, "a sampler must be an object"),
        (Method, {"estimator": "episode"}, "an estimator must be"),
        (Method, {"estimator_window": 0}, "estimator_window is 0"),
        (Method, {"learning_rate": -1e-3}, "learning_rate is -0.001"),
        (Method, {"overcut_cost": np.inf}, "overcut_cost is inf"),
        (AdversarialSampler, {"candidates": 2.5}, "candidates is 2.5"),
        (AdversarialSampler, {"uniform_share": 30}, "uniform_share is 30"),
        (AdversarialSampler, {"warm_up_share": 50_000}, "warm_up_share is 50000"),
    ],
)
def test_an_impossible_setting_is_refused_in_one_line(kind, given, cause):
    with pytest.raises(earthdog.UserError, match=cause) as refusal:
        kind(**given)
    assert "\n" not in str(refusal.value)


def test_a_setting_from_numpy_can_be_stored():
    assert type(Blueprint(gamma=np.float32(0.5)).gamma) is float
    assert dataclasses.replace(Method(), estimator_window=np.int64(5)).estimator_window == 5


class NanLoss(TransitionEstimator):
    def loss(self, digs, z):
        return super().loss(digs, z) * np.nan


class NanGradient(TransitionEstimator):
    def loss(self, digs, z):
        return (0 * super().loss(digs, z)).sqrt()


class NanEstimate(TransitionEstimator):
    def estimate(self, digs):
        return super().estimate(digs) / digs[:, -1, :1] * 0


class NanSoil:
    def sample(self, progress):
        return {"swell": np.nan}


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"estimator": NanLoss}, "the estimator's loss is nan"),
        ({"estimator": NanGradient}, "the estimator's gradient is nan"),
        ({"estimator": NanEstimate}, "the estimator's z is nan"),
        ({"sampler": NanSoil()}, "the sampler's domain, swell is nan"),
    ],
)
def test_nan_stops_training_and_is_never_saved(server, tmp_path, monkeypatch, part, cause):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.train("excavation", tmp_path, steps=640, num_envs=64, server=server, **part)
    saved = [Checkpoint.load(path) for path in tmp_path.glob("checkpoints/*.safetensors")]
    assert all(np.isfinite(array).all() for each in saved for array in each.arrays.values())
    if "loss" in cause:
        assert Checkpoint.load(tmp_path / training.LATEST).state["digs"] == 192


@pytest.mark.parametrize("part", ["learner", "estimator"])
def test_stored_nan_is_never_scored(server, tmp_path, part):
    earthdog.train("excavation", tmp_path, steps=1, server=server)
    stored = Checkpoint.load(path := snapshot_path(tmp_path, 10))
    name = next(name for name in stored.arrays if name.startswith(part) and "bias" in name)
    stored.arrays[name] = stored.arrays[name] * np.float32("nan")
    stored.save(path, VIEWS.task)
    with pytest.raises(earthdog.UserError, match=f"the stored {part} holds NaN"):
        earthdog.load_policy(tmp_path)


def test_the_longest_run_starts_with_little_memory():
    tracemalloc.start()
    Trainer(VIEWS, METHODS["spade"], TrainConfig(steps=4_000_000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6
