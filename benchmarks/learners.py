"""Our default method beside Stable-Baselines3's SAC and TD3, at equal digs and at equal time.

The figure is the return in the worst of the four test soils, with the soil hidden. Every learner
trains in random soils through the service, 16 environments at a time, on one thread.
"""

import argparse
import copy
import tempfile
import time
from collections import defaultdict
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper

import earthdog
from earthdog.digging.analysis.study import TEST_SOILS
from earthdog.envs.sb3 import BatchedVecEnv
from earthdog.policy import BatchPolicy
from earthdog_api.episodes import Slots

SHARED = {"buffer_size": 200_000, "learning_starts": 2000, "batch_size": 128, "tau": 0.02}
SHARED |= {"gamma": 0.8, "learning_rate": 1e-3}
TUNED: dict[type[OffPolicyAlgorithm], dict[str, Any]] = {
    SAC: {
        "gradient_steps": 4,
        "target_entropy": -6,
        "ent_coef": "auto_0.05",
        "policy_kwargs": {"net_arch": [128, 128]},
    },
    TD3: {
        "gradient_steps": 4,
        "action_noise": NormalActionNoise(np.zeros(3), np.full(3, 0.1)),
        "target_policy_noise": 0.05,
        "policy_kwargs": {"net_arch": [128, 128]},
    },
}
"""From eight settings of each, tried with seed 100 on other test episodes."""
CHUNK_DIGS = 400


def coarse(observations: NDArray[np.float32]) -> NDArray[np.float32]:
    """The sector in cells of 0.4 m, for an MLP."""
    cells = observations[:, 0, 8:56].reshape(-1, 12, 4, 21, 4).mean(axis=(2, 4))
    return cells.reshape(len(cells), -1)


class Coarse(VecEnvWrapper):
    def __init__(self) -> None:
        space = gymnasium.spaces.Box(-33, 33, (12 * 21,), np.float32)
        super().__init__(BatchedVecEnv("excavation", 16), space)

    def reset(self) -> NDArray[np.float32]:
        return coarse(self.venv.reset())

    def step_wait(self) -> tuple[Any, ...]:
        observations, rewards, ended, infos = self.venv.step_wait()
        for slot in np.flatnonzero(ended):
            last = infos[slot]["terminal_observation"]
            infos[slot]["terminal_observation"] = coarse(last[None])[0]
        return coarse(observations), rewards, ended, infos


class Peer(BatchPolicy):
    def __init__(self, model: OffPolicyAlgorithm) -> None:
        self.model = model

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.model.predict(coarse(observations), deterministic=True)[0]


def worst_return(policy: Any) -> float:
    with tempfile.TemporaryDirectory() as out:
        scores = earthdog.evaluate("excavation", policy, out=out, domain=TEST_SOILS, episodes=30)
    return min(soil["removed_m3"] for soil in scores["domains"].values())


def train_peer(
    kind: type[OffPolicyAlgorithm], seed: int, digs: int, limit_s: float
) -> dict[str, float]:
    envs, result, spent_s = Coarse(), {}, 0.0
    model = kind("MlpPolicy", envs, seed=seed, **SHARED, **copy.deepcopy(TUNED[kind]))
    while len(result) < 3:
        began = time.perf_counter()
        model.learn(CHUNK_DIGS, reset_num_timesteps=False)
        spent_s += time.perf_counter() - began
        if model.num_timesteps >= digs and "seconds" not in result:
            result |= {"equal digs": worst_return(Peer(model)), "seconds": spent_s}
        if spent_s >= limit_s and "equal time" not in result:
            result["equal time"] = worst_return(Peer(model))
    envs.close()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--digs", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    results = defaultdict(list)
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as run:
            began = time.perf_counter()
            earthdog.train("excavation", run, steps=args.digs, seed=seed, preset="study")
            ours_s, ours = time.perf_counter() - began, worst_return(run)
        results["spade"].append({"equal digs": ours, "equal time": ours, "seconds": ours_s})
        for kind in (SAC, TD3):
            results[kind.__name__].append(train_peer(kind, seed, args.digs, ours_s))

    print(f"| learner | m3 after {args.digs:,} digs | m3 in spade's time | seconds for the digs |")
    print("|---|---|---|---|")
    for name, seeds in results.items():
        columns = ([seed[key] for seed in seeds] for key in ("equal digs", "equal time", "seconds"))
        cells = (f"{np.mean(c):.1f} ({min(c):.1f} to {max(c):.1f})" for c in columns)
        print(f"| {name} | {' | '.join(cells)} |")
    for name in ("random", "scripted"):
        m3 = worst_return(name)
        print(f"| `{name}` | {m3:.1f} | {m3:.1f} | |")


if __name__ == "__main__":
    main()
