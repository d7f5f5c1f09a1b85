"""Trains Stable-Baselines3's SAC to dig: `python examples/sb3_excavation.py [STEPS]`."""

import sys

from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

from earthdog.envs.sb3 import BatchedVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
envs = VecMonitor(BatchedVecEnv("excavation", 16, record="runs/sb3-excavation"))
model = SAC(
    "CnnPolicy",
    envs,
    buffer_size=20_000,  # The default of a million images would take 44 GB.
    batch_size=64,
    policy_kwargs={"normalize_images": False},  # The pixels are metres, not bytes.
    seed=0,
)
model.learn(steps)
envs.close()

tests = VecMonitor(BatchedVecEnv("excavation", 8, domain="soft-solid"))
tests.seed(1000)
mean, spread = evaluate_policy(model, tests, n_eval_episodes=8)
print(f"{mean:.2f} +/- {spread:.2f} m3 removed in an episode")
tests.close()
