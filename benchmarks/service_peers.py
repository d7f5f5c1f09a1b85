"""The excavation simulator without our service, for service.py to measure against.

Each peer draws the episodes that our environments would for the same seeds. None checks its input
or fills in `info`, so any doubt is in their favour.
"""

import contextlib
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import grpc
import gymnasium
import numpy as np
from dm_env_rpc.v1 import connection, dm_env_adaptor, dm_env_rpc_pb2_grpc, tensor_utils
from dm_env_rpc.v1 import dm_env_rpc_pb2 as rpc

from earthdog.options.domains import resolve_domain
from earthdog.playing import spaces
from earthdog_api.episodes import Spec
from earthdog_api.images import apply_change
from earthdog_api.tasks import find_task
from earthdog_server.registry import SIMULATORS

TASK = find_task("excavation")
DOMAIN = resolve_domain(TASK)
COLUMNS = TASK.actions.names


def next_spec(rng):
    return Spec(int(rng.integers(2**63)), DOMAIN.sample(rng))


def in_metres(counts):
    return np.divide(counts, 1000, dtype=np.float32)


class Direct:
    """Calls the simulator in this process, and keeps its images if `observe`."""

    def __init__(self, size, observe=True):
        self.simulator, self.observe = SIMULATORS[TASK.id](size), observe
        self.counts = np.zeros((size, 1, 65, 84), np.int16)
        self.rngs = {}

    def restart(self, slots):
        states = self.simulator.reset(slots, [next_spec(self.rngs[slot]) for slot in slots])
        self.counts[slots] = 0
        self._see(slots, states)

    def advance(self, slots, actions):
        outcomes = self.simulator.step(slots, dict(zip(COLUMNS, actions.T, strict=True)))
        self._see(slots, outcomes.states)
        return outcomes

    def _see(self, slots, states):
        if self.observe:
            for slot, change in zip(slots.tolist(), states["height_m"], strict=True):
                apply_change(self.counts[slot, 0], change)


class DirectBatch(Direct):
    """The part of a VectorEnv that the benchmark calls."""

    def __init__(self, size, observe):
        super().__init__(size, observe)
        self.num_envs, self.ended = size, np.zeros(size, bool)

    def reset(self, seed, options=None):
        slots = np.flatnonzero(options["reset_mask"]) if options else np.arange(self.num_envs)
        self.rngs.update({slot: np.random.default_rng(seed[slot]) for slot in slots})
        self.restart(slots)
        self.ended[slots] = False

    def step(self, actions):
        slots, idle = np.flatnonzero(~self.ended), np.flatnonzero(self.ended)
        rewards, self.ended[idle] = np.zeros(self.num_envs), False
        if len(slots):
            outcomes = self.advance(slots, actions[slots])
            rewards[slots], self.ended[slots] = outcomes.rewards, outcomes.ended
        if len(idle):
            self.restart(idle)
        return in_metres(self.counts) if self.observe else None, rewards

    def close(self):
        pass


class DirectEnv(gymnasium.Env):
    observation_space, action_space = spaces.observation_space(TASK), spaces.action_space(TASK)
    slots = np.zeros(1, np.intp)

    def __init__(self):
        self.direct = Direct(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.direct.rngs[0] = self.np_random
        self.direct.restart(self.slots)
        return in_metres(self.direct.counts[0]), {}

    def step(self, action):
        done = self.direct.advance(self.slots, action[None])
        observation = in_metres(self.direct.counts[0])
        return observation, done.rewards[0], done.terminated[0], done.truncated[0], {}


def async_vector_env(size):
    # Forked from a process that has the kernels loaded, or 64 workers would each load them.
    DirectBatch(1, False).reset([0])
    return gymnasium.vector.AsyncVectorEnv([DirectEnv] * size, context="fork")


class DmServicer(dm_env_rpc_pb2_grpc.EnvironmentServicer):
    """Images go as raw millimetres, the smallest and quickest form that dm_env_rpc has."""

    specs = rpc.ActionObservationSpecs(
        actions={1: rpc.TensorSpec(name="dig", shape=[3], dtype=rpc.FLOAT)},
        observations={
            1: rpc.TensorSpec(name="image", shape=[-1], dtype=rpc.UINT8),
            2: rpc.TensorSpec(name="reward", dtype=rpc.DOUBLE),
        },
    )

    def Process(self, requests, context):
        direct, slots, running = Direct(1), DirectEnv.slots, False
        for request in requests:
            if request.HasField("join_world"):
                yield rpc.EnvironmentResponse(join_world=rpc.JoinWorldResponse(specs=self.specs))
            elif request.HasField("reset"):
                if "seed" in request.reset.settings:
                    seed = tensor_utils.unpack_tensor(request.reset.settings["seed"])
                    direct.rngs[0] = np.random.default_rng(seed)
                running = False
                yield rpc.EnvironmentResponse(reset=rpc.ResetResponse(specs=self.specs))
            else:
                if running:
                    action = tensor_utils.unpack_tensor(request.step.actions[1])
                    outcomes = direct.advance(slots, action[None])
                    reward, running = outcomes.rewards[0], not outcomes.ended[0]
                else:
                    direct.restart(slots)
                    reward, running = 0.0, True
                seen = {
                    1: tensor_utils.pack_tensor(direct.counts.view(np.uint8).ravel()),
                    2: tensor_utils.pack_tensor(reward),
                }
                state = rpc.RUNNING if running else rpc.TERMINATED
                yield rpc.EnvironmentResponse(step=rpc.StepResponse(state=state, observations=seen))


class DmClient:
    """dm_env_rpc's own adaptor, with Gymnasium's signatures."""

    def __init__(self, port):
        self.channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
        self.link = connection.Connection(self.channel)
        self.env = dm_env_adaptor.join_world(self.link, "site", {})

    def reset(self, seed=None):
        if seed is None:
            return self.env.step({})  # After an episode's end, this starts the next.
        self.link.send(rpc.ResetRequest(settings={"seed": tensor_utils.pack_tensor(seed)}))
        return self.env.reset()

    def step(self, action):
        step = self.env.step({"dig": action})
        image = step.observation["image"].view(np.int16).reshape(1, 65, 84)
        return in_metres(image), step.reward

    def close(self):
        self.channel.close()


@contextlib.contextmanager
def dm_server():
    """Yields the port of a dm_env_rpc server in a process of its own."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve(pipe):
    server = grpc.server(ThreadPoolExecutor(64))
    dm_env_rpc_pb2_grpc.add_EnvironmentServicer_to_server(DmServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    pipe.send(port)
    pipe.recv()
