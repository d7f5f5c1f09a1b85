"""Trains Stable-Baselines3's PPO to herd: `python examples/sb3_herding.py [STEPS]`."""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from earthdog.envs.sb3 import BatchedVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
batch = BatchedVecEnv("herding", 16, record="runs/sb3-herding")
# The head's angle is in degrees, and the rest of the observation is within [-1, 1].
envs = VecNormalize(VecMonitor(batch), norm_reward=False)
model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, seed=0)
model.learn(steps)
envs.close()

tests = VecNormalize(VecMonitor(BatchedVecEnv("herding", 4)), training=False, norm_reward=False)
tests.obs_rms = envs.obs_rms
tests.seed(1000)
captured, _ = evaluate_policy(model, tests, n_eval_episodes=4, deterministic=False)
print(f"{captured:.0%} of test episodes ended in a capture")
tests.close()
