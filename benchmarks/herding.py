"""Simulated seconds a second: the herding world alone, and training through the service, logged.

The world is timed with and without the bounds that skip PyBullet calls which could find nothing.
Training includes starting the server and drawing the figures, so a longer run is a little faster.
"""

import argparse
import contextlib
import tempfile
import time
from unittest import mock

import numpy as np

import earthdog
from earthdog.herding.baselines import Scripted
from earthdog.options.domains import resolve_domain
from earthdog.playing.rollout import Draws, draw_spec
from earthdog_api.herding.arena import Arena
from earthdog_api.observations import Observer
from earthdog_api.tasks import find_task
from earthdog_server.herding import robot, world
from earthdog_server.herding.task import Simulator

TASK = find_task("herding")
NO_BOUNDS = (
    (Arena, "may_touch", lambda *_: True),
    (world, "may_hit", lambda *_: True),
    (robot, "in_the_open", lambda *_: False),
)


def world_alone(episodes: int, bounds: bool) -> float:
    simulator, dog, slots = Simulator(episodes), Scripted(), np.arange(episodes)
    specs = [draw_spec(resolve_domain(TASK), b"", Draws.EVAL, n) for n in range(episodes)]
    observer, seconds = Observer(TASK, episodes), 0.0
    observer.start(slots, simulator.reset(slots, specs))
    dog.begin(slots, [0] * episodes)
    with contextlib.ExitStack() as stack:
        if not bounds:
            for owner, name, bound in NO_BOUNDS:
                stack.enter_context(mock.patch.object(owner, name, bound))
        while len(slots):
            actions = dog.act_batch(slots, observer.observations(slots))
            outcomes = simulator.step(slots, TASK.action_table(actions))
            seconds += float(outcomes.states["duration_s"].sum())
            observer.see(slots, outcomes.states)
            slots = slots[~outcomes.ended]
    return seconds


def training(schedule: str, trials: int, hours: float, workers: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = {"schedule": schedule, "trials": trials, "sim_hours": hours, "workers": workers}
        earthdog.train("herding", out, **options)
    return trials * hours * 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--hours", type=float, default=0.5)
    given = parser.parse_args()
    size = given.trials, given.hours
    jobs = {
        "World alone, PyBullet at every tick and ray": lambda: world_alone(given.episodes, False),
        "World alone": lambda: world_alone(given.episodes, True),
        "Training `stepwise`, one worker": lambda: training("stepwise", *size, workers=1),
        "Training `adaptive`, one worker": lambda: training("adaptive", *size, workers=1),
        "Training `adaptive`, two workers": lambda: training("adaptive", *size, workers=2),
    }
    print("| | times real time | minutes for 60 six-hour trials |\n|---|--:|--:|")
    for name, job in jobs.items():
        began = time.perf_counter()
        speed = job() / (time.perf_counter() - began)
        print(f"| {name} | {speed:,.0f} | {360 * 60 / speed:.1f} |")


if __name__ == "__main__":
    main()
