"""`--method ppo` beside Stable-Baselines3 used directly: python benchmarks/ppo.py [SEED ...].

Both get Excavation's features and the same environments, with every episode logged, on one thread.
Each keeps its weights at every tenth of its run. The figure is the wall time of training up to the
first of those that reaches a target in a test.
"""

import copy
import math
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

import earthdog
from earthdog.envs.sb3 import BatchedVecEnv
from earthdog.policy import BatchPolicy
from earthdog.registry import find_kit
from earthdog.training.snapshots import SNAPSHOTS, snapshot_path

TASK, SCORE, TARGET = "excavation", "digs_to_90", 62
"""In the usual 30 test episodes of random soils, where `scripted` needs 64."""
TUNED = {"steps": 16_000, "learning_rate": 3e-3}
"""For each, this change to the task's defaults was as good as any of five tried with seed 100."""


class Featured(VecEnvWrapper):
    """The environments as the kit shows them to a learner."""

    def __init__(self, envs, features, reward_scale):
        self.features, self.reward_scale, box = features, reward_scale, gymnasium.spaces.Box
        seen = box(-np.inf, np.inf, (features.size,))
        super().__init__(envs, seen, box(-1, 1, (features.numbers,)))

    def reset(self):
        self.seen = self.venv.reset()
        return self.features.of(self.seen)[:, 0]

    def step_async(self, chosen):
        self.venv.step_async(self.features.actions(self.seen, chosen[:, None]))

    def step_wait(self):
        self.seen, rewards, ended, infos = self.venv.step_wait()
        for slot in np.flatnonzero(ended):
            last = infos[slot]["terminal_observation"][None]
            infos[slot]["terminal_observation"] = self.features.of(last)[0, 0]
        return self.features.of(self.seen)[:, 0], self.reward_scale * rewards, ended, infos


class Frozen(BatchPolicy):
    def __init__(self, model, features):
        self.features, self.moments = features, model.get_vec_normalize_env().obs_rms.copy()
        self.policy = copy.deepcopy(model.policy)

    def act_batch(self, slots, observations):
        seen = self.features.of(observations)[:, 0]
        scaled = ((seen - self.moments.mean) / np.sqrt(self.moments.var + 0.01)).clip(-5, 5)
        chosen, _ = self.policy.predict(scaled, deterministic=True)
        return self.features.actions(observations, chosen[:, None])


class Keeping(BaseCallback):
    """Keeps the snapshots. It also narrows the spread as `ppo` does."""

    def __init__(self, config, features):
        super().__init__()
        self.config, self.features = config, features
        self.kept = []

    def _on_rollout_start(self):
        ends = self.config.first_spread, self.config.last_spread
        spread = np.interp(self.num_timesteps, (0, self.config.steps), ends)
        self.model.policy.log_std.requires_grad_(False).fill_(math.log(spread))

    def _on_step(self):
        if self.num_timesteps * SNAPSHOTS >= (len(self.kept) + 1) * self.config.steps:
            self.kept.append((time.time(), Frozen(self.model, self.features), None))
        return len(self.kept) < SNAPSHOTS


def wrapped(run, options):
    """Each snapshot's time, and the policy and the snapshot to test."""
    earthdog.train(TASK, run, method="ppo", **options)
    return [(snapshot_path(run, n).stat().st_mtime, run, n) for n in range(1, SNAPSHOTS + 1)]


def direct(run, options):
    kit = find_kit(TASK)
    config, features = kit.learner("ppo").config(**options), kit.learning.features(kit.task, b"")
    envs = BatchedVecEnv(TASK, config.num_envs, domain="random", record=run)
    envs = Featured(envs, features, config.reward_scale)
    model = PPO(
        "MlpPolicy",
        VecNormalize(envs, clip_obs=5, gamma=config.discount, epsilon=0.01, norm_reward=False),
        learning_rate=lambda left: config.learning_rate * max(left, 0),
        n_steps=config.horizon,
        batch_size=config.batch_size,
        n_epochs=config.epochs,
        gamma=config.discount,
        gae_lambda=config.gae_lambda,
        max_grad_norm=config.gradient_norm or math.inf,
        policy_kwargs={
            "net_arch": [config.width] * config.layers,
            "log_std_init": math.log(config.first_spread),
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        seed=config.seed,
        device="cpu",
    )
    model.learn(config.steps, keeping := Keeping(config, features))
    envs.close()
    return keeping.kept


def race(train, seed):
    """The seconds to the target, or infinity; those of the whole run; and its last score."""

    def score(policy, snapshot):
        with tempfile.TemporaryDirectory() as out:
            test = {"domain": "random", "snapshot": snapshot}
            return earthdog.evaluate(TASK, policy, out=out, **test)["domains"]["random"][SCORE]

    with tempfile.TemporaryDirectory() as folder:
        began = time.time()
        kept = train(Path(folder, "run"), TUNED | {"seed": seed})
        reached = (at - began for at, *weights in kept if score(*weights) <= TARGET)
        return next(reached, math.inf), kept[-1][0] - began, score(*kept[-1][1:])


def main(*seeds):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as run:  # So that neither pays for the imports.
        earthdog.train(TASK, run, method="ppo", steps=1)
    for seed in map(int, seeds or (0, 1, 2)):
        for train in wrapped, direct:
            to_target_s, whole_s, last = race(train, seed)
            print(
                f"{train.__name__}, seed {seed}: target in {to_target_s:.1f} s, "
                f"run in {whole_s:.1f} s, last {SCORE} {last:.0f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
