"""Sheep-steps a second: in this process, and through the service.

A step of a fenced field is four ticks, in each of which every sheep moves once.
"""

import argparse
import time

import numpy as np
from flock_trials import TASK, draw, play

from earthdog.connection import connect
from earthdog.flock.baselines.scripted import Scripted
from earthdog.playing.environments import Environments
from earthdog_api.episodes import Spec
from earthdog_api.flock.geometry import HILL
from earthdog_server.flock.task import Simulator

STEPS, ROUNDS = 40, 2


def recorded_actions(specs: list[Spec]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The slots and actions of `scripted`'s first steps, which keep many sheep alarmed."""
    taken = []

    class Recorder(Scripted):
        def act_batch(self, slots, observations):
            taken.append((slots, super().act_batch(slots, observations)))
            return taken[-1][1]

    for _ in zip(range(STEPS), play(Recorder(), specs), strict=False):
        pass
    return taken


def alone(specs: list[Spec], taken: list[tuple[np.ndarray, np.ndarray]]) -> float:
    simulator, tables = Simulator(len(specs)), [TASK.action_table(actions) for _, actions in taken]
    began = time.perf_counter()
    simulator.reset(np.arange(len(specs)), specs)
    for (slots, _), table in zip(taken, tables, strict=True):
        simulator.step(slots, table)
    return time.perf_counter() - began


def served(specs: list[Spec], taken: list[tuple[np.ndarray, np.ndarray]], workers: int) -> float:
    with connect(workers=workers) as connection:
        environments, seconds = Environments(connection.open(TASK, len(specs))), []
        environments.reset(np.arange(workers), specs[:workers])  # Each loads its kernels.
        environments.step(np.arange(workers), taken[0][1][:workers])
        for _ in range(ROUNDS):
            began = time.perf_counter()
            environments.reset(np.arange(len(specs)), specs)
            for slots, actions in taken:
                environments.step(slots, actions)
            seconds.append(time.perf_counter() - began)
    return float(np.mean(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-envs", type=int, default=1024)
    given = parser.parse_args()
    print("| millions a second | | sheep-steps | sheep-ticks |\n|---|---|--:|--:|")
    for field, dogs in ("paddock", 1), ("hill", 1), ("hill", 3):
        specs = draw(given.num_envs, 0, "random", field=field, dogs=dogs)
        taken = recorded_actions(specs)
        millions = (
            sum(len(slots) for slots, _ in taken) * TASK.count("sheep", specs[0].settings) / 1e6
        )
        for name, seconds in {
            "the simulator alone": alone(specs, taken),
            "one worker": served(specs, taken, 1),
            "two workers": served(specs, taken, 2),
        }.items():
            rate = millions / seconds
            print(f"| {field}, {dogs} | {name} | {rate:.1f} | {rate * HILL.ticks_per_step:.1f} |")


if __name__ == "__main__":
    main()
