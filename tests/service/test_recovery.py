"""Lost servers, lost clients, and the private server's life."""

import multiprocessing
import socket
import subprocess
import sys
import time

import grpc
import numpy as np
import psutil
import pytest

import earthdog
from earthdog.client.history import History
from earthdog.connection import Stream, connect
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.snapshots import snapshot_path
from earthdog_api.errors import UserError
from earthdog_api.tasks import TASKS, find_task

HERDING = find_task("herding")
SLOT, FOLLOW = np.array([0]), HERDING.action_table([1])
CLIENT = """
import sys
from earthdog.connection import connect
from earthdog_api.tasks import find_task
connection = connect(*sys.argv[1:])
stream = connection.open(find_task("herding"), 7)
print(flush=True)
input()
"""


@pytest.fixture
def client():
    """Starts a client that holds 7 slots and waits."""
    started = []

    def start(*address):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(psutil.Popen([sys.executable, "-c", CLIENT, *address], **pipes))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.communicate()


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_killed_private_server_changes_no_result(server, play, task):
    with connect() as private, connect(server) as shared:
        stream = private.open(task, 5)
        disturbed = play(
            stream, 20, lambda step: step in (6, 15) and private.private.process.kill()
        )
        assert disturbed == play(shared.open(task, 5), 20)
    assert stream.recoveries == 2


def test_ten_kills_during_training_change_no_episode_and_no_weight(server, tmp_path, monkeypatch):
    others, begin_step, steps, killed = (
        set(psutil.Process().children()),
        Stream.begin_step,
        [],
        set(),
    )

    def step_and_kill(stream, *arguments):
        finish = begin_step(stream, *arguments)
        steps.append(finish)
        if len(steps) % 8 == 4:
            (private,) = set(psutil.Process().children()) - others
            private.kill()
            killed.add(private)
        return finish

    earthdog.train("excavation", tmp_path / "calm", steps=1280, server=server)
    monkeypatch.setattr(Stream, "begin_step", step_and_kill)
    earthdog.train("excavation", tmp_path / "rough", steps=1280)
    assert len(killed) == 10

    def results(run):
        log = earthdog.open_log(run)
        episodes = [(e.spec, e.actions, e.rewards, e.observations) for e in log.episodes()]
        return episodes, [Checkpoint.load(snapshot_path(run, number)).arrays for number in (1, 10)]

    calm = results(tmp_path / "calm")
    np.testing.assert_equal(results(tmp_path / "rough"), calm)
    first, last = calm[1]
    assert any((first[name] != last[name]).any() for name in first)


def test_a_restarted_server_changes_no_result(serve, play):
    first = serve()

    def restart(step):
        if step == 7:
            first.kill()
            serve(address=first.address)

    with connect(first.address) as connection:
        stream = connection.open(HERDING, 5)
        assert play(stream, before_step=restart) == play(connection.open(HERDING, 5))
    assert stream.recoveries == 1


def test_a_request_that_nobody_waited_for_is_undone(server, specs):
    """This is what Ctrl-C leaves behind."""
    with connect(server) as connection:
        interrupted, plain = connection.open(HERDING, 1), connection.open(HERDING, 1)
        for stream in (interrupted, plain):
            stream.reset(SLOT, specs(HERDING, [0]))
        interrupted.begin_step(SLOT, HERDING.action_table([4]))
        np.testing.assert_equal(
            interrupted.step(SLOT, FOLLOW).states, plain.step(SLOT, FOLLOW).states
        )


def test_a_forked_child_gets_its_own_copy_of_a_stream(server, specs):
    fork = multiprocessing.get_context("fork")
    ours, theirs = fork.Pipe()
    with connect(server) as connection, connection.open(HERDING, 1) as stream:
        stream.reset(SLOT, specs(HERDING, [0]))
        child = fork.Process(target=lambda: theirs.send(stream.step(SLOT, FOLLOW)), daemon=True)
        child.start()
        assert ours.poll(30)
        np.testing.assert_equal(ours.recv().states, stream.step(SLOT, FOLLOW).states)
        child.join()


def test_history_keeps_long_and_uneven_episodes(specs):
    history, rng, kept = History(HERDING, 3), np.random.default_rng(0), [[], [], []]
    for step in range(900):
        if step % 50 == 0:
            restarted = np.arange(3 if step == 0 else 1)
            history.start(restarted, specs(HERDING, restarted))
            kept[0] = []
        slots = rng.permutation(3)[:2]
        options = rng.integers(8, size=2)
        history.append(slots, HERDING.action_table(options))
        for slot, option in zip(slots, options, strict=True):
            kept[slot].append(option)
    replayed = [[], [], []]
    for slots, actions in history.steps():
        for slot, option in zip(slots, actions["option"], strict=True):
            replayed[slot].append(option)
    assert replayed == kept


def test_it_gives_up_after_the_stated_wait(serve, specs, monkeypatch):
    monkeypatch.setenv("EARTHDOG_RECONNECT_S", "0.3")
    doomed = serve()
    with connect(doomed.address) as connection, connection.open(HERDING, 1) as stream:
        doomed.kill()
        with pytest.raises(UserError, match=r"gave up after 0.3 s \(nothing listens.*--resume$"):
            stream.reset(SLOT, specs(HERDING, [0]))


def test_a_server_that_comes_back_with_other_libraries_is_not_trusted(serve, specs, tmp_path):
    first, record = serve(), tmp_path / "pybullet-9.9.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: pybullet\nVersion: 9.9\n")
    with connect(first.address) as connection, connection.open(HERDING, 1) as stream:
        first.kill()
        serve(address=first.address, env={"PYTHONPATH": str(tmp_path)})
        with pytest.raises(UserError, match=r"other versions.*9\.9"):
            stream.reset(SLOT, specs(HERDING, [0]))


@pytest.mark.parametrize(("listens", "cause"), [(False, "nothing listens"), (True, "no answer")])
def test_a_server_that_was_never_there_gets_one_line(cli, listens, cause):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        assert cause in cli.refusal("status", "--server", f"127.0.0.1:{port.getsockname()[1]}")


def test_a_private_server_ends_with_a_killed_parent(client, eventually):
    parent = client()
    (child,) = parent.children()
    parent.kill()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_dead_clients_are_dropped_and_busy_or_idle_ones_are_not(serve, client, specs, eventually):
    own = serve()
    killed, frozen = client(own.address), client(own.address)
    pings = {"keepalive_time_ms": 6000, "keepalive_permit_without_calls": 1}
    pings |= {"http2.max_pings_without_data": 0, "enable_http_proxy": 0}
    with (
        connect(own.address) as connection,
        connection.open(HERDING, 1) as busy,
        grpc.insecure_channel(own.address, [(f"grpc.{k}", v) for k, v in pings.items()]) as idle,
    ):
        states = []
        idle.subscribe(states.append, try_to_connect=True)
        killed.kill()
        eventually(lambda: own.status()["environments"] == 8)
        frozen.suspend()  # Like a closed laptop, it answers no ping.
        time.sleep(28)
        eventually(lambda: own.status()["environments"] == 1)
        time.sleep(2)
        busy.reset(SLOT, specs(HERDING, [0]))
        assert busy.recoveries == 0
        assert states[-1] == grpc.ChannelConnectivity.READY
        idle.unsubscribe(states.append)


def test_proxy_variables_do_not_capture_loopback(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        with connect(server) as connection:
            assert connection.open(HERDING, 1).versions
