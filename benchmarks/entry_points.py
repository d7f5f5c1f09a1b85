"""Small programs that use the Python entry points. commands.py runs each as `NAME SIZE [RUN]`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

import earthdog

ROOT = Path(__file__).parents[1]


def serve(workers):
    command = [sys.executable, "-m", "earthdog"]
    flags = ["--address", "127.0.0.1:0", "--workers", str(workers)]
    with subprocess.Popen([*command, "serve", *flags], stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[-1]
        status = subprocess.run([*command, "status", "--server", address], capture_output=True)
        server.terminate()
    status.check_returncode()


def first_plan(_):
    """A house's foundation, with no kernel compiled yet."""
    os.environ["NUMBA_CACHE_DIR"] = str(Path("kernels").absolute())
    files = ROOT / "tests/site/files"
    earthdog.plan(files / "flat50.tif", files / "foundation.xml", out="first", domain="firm-clay")


def read_log(_, run):
    for episode in earthdog.open_log(run).episodes():
        episode.observations.sum()


def restore_states(_, run):
    for episode in earthdog.with_states(earthdog.open_log(run).episodes()):
        assert episode.observations


def step_batch(size, task):
    envs = gymnasium.make_vec(f"earthdog/{task}-v0", size)
    envs.reset(seed=77)
    envs.action_space.seed(77)
    for _ in range(50):
        envs.step(envs.action_space.sample())


def step_agents(steps):
    from earthdog.envs.pettingzoo import parallel_env

    env = parallel_env("flock", dogs=3)
    env.reset(seed=77)
    for _ in range(steps):
        if not env.agents:
            env.reset()
        env.step({dog: env.action_space(dog).sample() for dog in env.agents})


def go_back(times):
    """A search from the thirtieth dig: it tries eight digs, takes one, and comes back."""
    policy, rng = earthdog.load_policy("scripted", task="excavation"), np.random.default_rng(77)
    env = gymnasium.make("earthdog/Excavation-v0")
    seen, _ = env.reset(seed=77)
    for _ in range(30):
        seen = env.step(policy.act(seen))[0]
    state = env.unwrapped.save_state()
    for _ in range(times):
        digs = rng.uniform(-1, 1, (8, 3))
        env.step(digs[env.unwrapped.probe(digs).rewards.argmax()])
        env.reset(options={"state": state})


def act(digs, run):
    policy, episode = earthdog.load_policy("pretrained"), earthdog.open_log(run).episode(0)
    began = time.process_time()
    for number in range(digs):
        policy.act(episode.observations[number % 50])
    print(f"{(time.process_time() - began) / digs * 1000:.1f} ms a dig")


def draw_ground(images, run):
    seen = earthdog.open_log(run).episode(0).observations
    figure = earthdog.draw_ground({f"dig {n}": seen[n, 0] for n in range(images)})
    figure.savefig(f"ground-{images}.png")


def guide(digs, folder):
    """Guides the stand-in for a real machine, which leaves its files in the folder, and records it.

    The figures are for our calls alone, from the second dig on.
    """
    sys.path.append(str(ROOT / "examples"))
    from stand_in import StandIn

    from earthdog.connection import connect

    machine, spent = StandIn(folder, job="pit", soil="loam", seed=77), {}

    def timed(name, call, *arguments, **options):
        began = time.process_time()
        result = call(*arguments, **options)
        spent[name] = spent.get(name, 0) + (machine.digs > 1) * (time.process_time() - began)
        return result

    files = {name: f"{folder}/{name}.tif" for name in ("survey", "design")}
    with connect() as server, earthdog.Recorder(f"{folder}-live", server=server, **files) as record:
        pose = earthdog.Pose(*machine.pose())
        site = earthdog.Worksite(*files.values(), pose, server=server)
        policy = earthdog.load_policy("scripted", site=site)
        policy.reset()
        seen = earthdog.observe(machine.scan(), pose, site)
        while machine.digs < digs:
            action, path, force_kn, scan = timed("act", policy.act, seen), None, None, None
            if move := earthdog.action_to_move(action, pose, site):
                assert not move.parks
                machine.drive(move.to)
                record.stand(pose := earthdog.Pose(*machine.pose()))
            else:
                arc = timed("arc", earthdog.action_to_arc, action, seen, pose, site)
                timed("trajectory", earthdog.arc_to_trajectory, arc, pose, server)
                path, force_kn, scan = machine.dig(arc)
                if path is not None:
                    timed("Recorder", record.dig, path, pose, force_kn=force_kn, scan=scan)
            made = {"executed": path, "force_kn": force_kn}
            seen = timed("observe", earthdog.observe, scan, pose, site, **made)
    print(", ".join(f"{name} {1000 * s / (digs - 1):.0f}" for name, s in spent.items()), "ms a dig")


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
