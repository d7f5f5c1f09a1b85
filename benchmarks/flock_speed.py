"""Millions of sheep moved a second: in this process, and through the service.

Every sheep moves once in a tick. In brackets, an environment's step of four ticks counts as one.
"""

import argparse
import time

import numpy as np
from flock_trials import TASK, draw, play

from earthdog.connection import Connection, connect
from earthdog.flock.baselines.scripted import Scripted
from earthdog.playing.environments import Environments
from earthdog_api.episodes import Spec
from earthdog_api.flock.geometry import HILL
from earthdog_server.flock.task import Simulator

STEPS = 40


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


def served(
    specs: list[Spec], taken: list[tuple[np.ndarray, np.ndarray]], connection: Connection
) -> float:
    with connection.open(TASK, len(specs)) as stream:
        environments, everywhere = Environments(stream), np.arange(len(specs))
        environments.reset(everywhere, specs)
        environments.step(*taken[0])  # Each worker loads its kernels.
        began = time.perf_counter()
        environments.reset(everywhere, specs)
        for slots, actions in taken:
            environments.step(slots, actions)
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-envs", type=int, default=256)
    given = parser.parse_args()
    print("| field | dogs | the simulator alone | served by one worker | by two |")
    print("|---|--:|--:|--:|--:|")
    with connect(workers=1) as one, connect(workers=2) as two:
        for field, dogs in ("paddock", 1), ("hill", 1), ("hill", 3):
            specs = draw(given.num_envs, 0, "random", field=field, dogs=dogs)
            taken, sheep = recorded_actions(specs), TASK.count("sheep", specs[0].settings)
            millions = sum(len(slots) for slots, _ in taken) * sheep / 1e6
            seconds = alone(specs, taken), served(specs, taken, one), served(specs, taken, two)
            rates = (millions / each for each in seconds)
            cells = (f"{rate * HILL.ticks_per_step:.1f} ({rate:.2f})" for rate in rates)
            print(f"| `{field}` | {dogs} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
