import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from earthdog.connection import connect
from earthdog_api.tasks import TASKS, find_task
from earthdog_api.v1.simulator_pb2 import SimulateRequest

EXCAVATION, HERDING = find_task("excavation"), find_task("herding")


@pytest.fixture(scope="module")
def pair(serve):
    return serve("--workers", 2)


def workers(server):
    pids = [line["pid"] for line in server.events("worker started")]
    return [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_results_do_not_depend_on_workers_or_neighbours(server, pair, play, task):
    sizes = 1, 2, 5, 8
    with connect(server) as one, connect(pair.address) as two, ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda size: play(two.open(task, size)), sizes))
        assert together == [play(one.open(task, size)) for size in sizes]


def test_probes_and_frames_come_from_the_right_slot(server, pair, specs):
    slots, episodes = np.array([4, 1, 2]), specs(EXCAVATION, range(3))
    candidates = EXCAVATION.action_table(np.random.default_rng(0).uniform(-0.5, 0.5, (12, 3)))
    results = []
    for address in (server, pair.address):
        with connect(address) as connection:
            stream, dogs = connection.open(EXCAVATION, 5), connection.open(HERDING, 5)
            stream.reset(slots, episodes)
            dogs.reset(slots, specs(HERDING, range(3)))
            rewards = stream.probe(slots, [spec.domain for spec in episodes], candidates).rewards
            results.append((rewards, [dogs.render(slot, 1, 48, 32) for slot in (1, 2)]))
    np.testing.assert_equal(*results)
    assert len(set(results[0][0])) > 6
    assert (results[0][1][0] != results[0][1][1]).any()


def test_one_batch_uses_every_worker(pair, specs):
    slots = np.arange(256)
    with connect(pair.address) as connection, connection.open(HERDING, len(slots)) as stream:
        stream.reset(slots, specs(HERDING, [0]) * len(slots))
        before = [worker.cpu_times().user for worker in workers(pair)]
        for _ in range(5):
            stream.step(slots, HERDING.action_table(np.ones_like(slots)))
    assert np.less(before, [worker.cpu_times().user for worker in workers(pair)]).all()


@pytest.mark.parametrize("count", [1, 2])
def test_the_render_of_a_client_that_has_gone_is_given_up(server, pair, specs, count):
    slots, episodes = np.arange(2), specs(EXCAVATION, range(2))
    with connect(server if count == 1 else pair.address) as connection:
        gone, other = connection.open(EXCAVATION, 2), connection.open(EXCAVATION, 2)
        gone.reset(slots, episodes)
        gone.render(0, 1, 16, 16)
        began = time.monotonic()
        gone.render(0, 4, 256, 256)
        frame_s = (time.monotonic() - began) / 4
        gone._send(SimulateRequest(render={"frames": 256, "width": 256, "height": 256}))
        time.sleep(3 * frame_s)
        gone.close()  # This drops the connection, as a kill does.
        began = time.monotonic()
        other.reset(slots, episodes)
        assert time.monotonic() - began < 100 * frame_s
        assert other.render(0, 3, 16, 16).any()
        assert other.recoveries == 0


def test_a_dead_worker_is_replaced_and_no_result_changes(pair, play):
    def kill_a_worker(step):
        if step in (4, 8):
            os.kill(workers(pair)[0].pid, signal.SIGKILL)

    with connect(pair.address) as connection:
        stream = connection.open(HERDING, 6)
        assert play(stream, before_step=kill_a_worker) == play(connection.open(HERDING, 6))
    assert stream.recoveries >= 1
    status = pair.status()
    assert (status["workers_replaced"], status["environments"], len(workers(pair))) == (2, 0, 2)


def test_closing_a_connection_waits_for_a_stream_that_was_dropped(pair):
    with connect(pair.address) as connection:
        stream = connection.open(HERDING, 6)
        slow = workers(pair)[0]
        slow.suspend()
        threading.Timer(0.3, slow.resume).start()
        del stream
    assert pair.status()["environments"] == 0


def test_workers_end_with_a_killed_listener(serve, eventually):
    doomed = serve("--workers", 2)
    family = doomed.process.children()
    doomed.kill()
    assert len(family) >= 2
    eventually(lambda: not any(map(is_alive, family)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
