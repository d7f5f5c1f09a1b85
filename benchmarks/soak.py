"""Many clients on one server, some of them killed: are results right, slots freed, memory flat?

Clients keep opening streams and playing known episodes of every task in random slots. Exit status 1
means that a result was wrong, a client failed or a slot leaked.
"""

import argparse
import hashlib
import itertools
import multiprocessing
import statistics
import subprocess
import sys
import time

import numpy as np
import psutil

from earthdog.connection import connect, server_status
from earthdog.options.domains import resolve_domain
from earthdog.playing.rollout import draw_spec
from earthdog.policy import RandomPolicy
from earthdog_api.tasks import TASKS

EPISODES, STEPS = 16, 20
STREAMS, WRONG, RIGHT = range(3)
"""Places in a client's counts. From RIGHT on, there is one for each task."""


def play(stream, slots, episodes):
    """A hash of everything that the server says of each numbered episode."""
    task = stream.task
    policy = RandomPolicy(task)
    policy.begin(slots, episodes)
    actions = np.stack([policy.act_batch(slots, None) for _ in range(STEPS)], axis=1)
    hashes, playing = [hashlib.sha256() for _ in episodes], np.arange(len(slots))

    def take_in(table):
        for place, row in zip(playing, zip(*table.values(), strict=True), strict=True):
            hashes[place].update(repr(row).encode())

    domain = resolve_domain(task, "random")
    take_in(stream.reset(slots, [draw_spec(domain, b"", episode) for episode in episodes]))
    for step in range(STEPS):
        outcomes = stream.step(slots[playing], task.action_table(actions[playing, step]))
        take_in({**outcomes.states, "rewards": outcomes.rewards, "ended": outcomes.ended})
        if not len(playing := playing[~outcomes.ended]):
            break
    return [each.digest() for each in hashes]


def client(address, answers, first, seed, counts):
    rng, tasks = np.random.default_rng(seed), list(answers)
    for turn in itertools.count(first):
        task, size = tasks[number := turn % len(tasks)], int(rng.integers(1, 33))
        with connect(address) as connection, connection.open(task, size) as stream:
            counts[STREAMS] += 1
            for _ in range(rng.integers(1, 4)):
                slots = rng.permutation(size)[: rng.integers(1, size + 1)]
                episodes = rng.integers(EPISODES, size=len(slots)).tolist()
                for episode, result in zip(episodes, play(stream, slots, episodes), strict=True):
                    counts[RIGHT + number if result == answers[task][episode] else WRONG] += 1
            assert not stream.recoveries, "the server dropped a live client"


def soak(address, server, clients, seconds, kill_every_s):
    with connect(address) as connection:
        answers = {}
        for task in TASKS.values():
            with connection.open(task, 1) as alone:
                answers[task] = [play(alone, np.array([0]), [n])[0] for n in range(EPISODES)]

    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["earthdog.connection", "earthdog.playing.rollout", "psutil"])
    # Without locks, which a killed client could leave held.
    counts = [processes.RawArray("q", RIGHT + len(TASKS)) for _ in range(clients)]
    rng = np.random.default_rng(0)

    def start(number):
        arguments = address, answers, number, rng.integers(2**32), counts[number]
        process = processes.Process(target=client, args=arguments, daemon=True)
        process.start()
        return process

    def stop(process):
        process.kill()
        process.join()
        return process.exitcode > 0

    running, memory_mb, failed = [start(number) for number in range(clients)], [], 0
    for process, count in zip(running, counts, strict=True):  # The clock starts once all play.
        while process.is_alive() and not any(count[WRONG:]):
            time.sleep(0.1)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(kill_every_s)
        victim = rng.integers(clients)
        failed += stop(running[victim])
        running[victim] = start(victim)
        family = [server, *server.children()]
        memory_mb.append(sum(each.memory_info().rss for each in family) / 1e6)
    failed += sum(map(stop, running))

    end = time.monotonic() + 10
    while (status := server_status(address))["streams"] and time.monotonic() < end:
        time.sleep(0.1)
    totals, quarters = np.sum(counts, axis=0), np.array_split(memory_mb, min(4, len(memory_mb)))
    return {
        "clients at once": clients,
        "seconds": seconds,
        "clients killed": len(memory_mb),
        "streams opened": totals[STREAMS],
        "steps": status["steps"],
        **{f"episodes of {name} right": n for name, n in zip(TASKS, totals[RIGHT:], strict=True)},
        "episodes wrong": totals[WRONG],
        "clients failed": failed,
        "slots leaked": status["environments"],
        "server's MB, by quarter": ", ".join(f"{statistics.median(q):.0f}" for q in quarters),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--workers", default="2")
    parser.add_argument("--kill-every-s", type=float, default=1)
    given = parser.parse_args()

    command = [sys.executable, "-m", "earthdog", "serve", "--address", "127.0.0.1:0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*command, "--workers", given.workers], text=True, **pipes) as server:
        try:
            address = server.stdout.readline().split()[-1]
            result = soak(address, server, given.clients, given.seconds, given.kill_every_s)
        finally:
            server.terminate()
    print("| soak | |\n|---|--:|")
    print(*(f"| {name} | {value} |" for name, value in result.items()), sep="\n")
    sys.exit(any(result[name] for name in ("episodes wrong", "clients failed", "slots leaked")))


if __name__ == "__main__":
    main()
