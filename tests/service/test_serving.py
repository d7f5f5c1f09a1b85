"""The conventions that an operator expects of a gRPC server."""

import signal
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from earthdog.connection import connect
from earthdog.playing.environments import Environments
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS
from earthdog_api.tasks import find_task
from earthdog_api.v1 import simulator_pb2, simulator_pb2_grpc

ROOT = Path(__file__).parents[2]
EXCAVATION, HERDING = find_task("excavation"), find_task("herding")
SERVICE = "earthdog_api.v1.SimulatorService"


@pytest.fixture(scope="module")
def own(serve):
    """A server whose load is this module's alone."""
    return serve("--max-envs", 600)


def is_healthy(channel):
    request = health_pb2.HealthCheckRequest(service=SERVICE)
    response = health_pb2_grpc.HealthStub(channel).Check(request, timeout=20)
    return response.status == health_pb2.HealthCheckResponse.SERVING


def test_health_reflection_and_describe(server, dial):
    with dial(server) as channel:
        assert is_healthy(channel)
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE in reflected.get_services()
        # A tool needs the tasks' own messages too, to fill in an Any.
        assert reflected.FindFileContainingSymbol("earthdog_api.v1.HerdingActions")
        stub = simulator_pb2_grpc.SimulatorServiceStub(channel)
        described = stub.Describe(simulator_pb2.DescribeRequest())
    assert {EXCAVATION.id, HERDING.id} <= set(described.tasks)
    assert described.limits == LIMITS


def test_status_shows_the_load(own, cli, specs):
    before = own.status()["steps"]
    with connect(own.address) as connection, connection.open(HERDING, 5) as stream:
        stream.reset(np.arange(2), specs(HERDING, range(2)))
        stream.step(np.arange(2), HERDING.action_table([0, 0]))
        status = cli.json("status", "--server", own.address)
        assert (status["streams"], status["environments"], status["steps"]) == (1, 5, before + 2)
        with pytest.raises(UserError, match="5 environments open and a limit of 600"):
            connection.open(HERDING, 596)
    assert own.status()["environments"] == 0


def test_a_second_server_does_not_share_the_port(server, cli):
    assert "the port is in use" in cli.refusal("serve", "--address", server)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--address", "50051"), "HOST:PORT"), (("--workers", "0"), "workers is 0")],
)
def test_bad_flags_get_one_line(cli, flags, cause):
    assert cause in cli.refusal("serve", *flags)


def test_a_full_server_refuses_at_once_and_still_answers_health(own, dial, raw_call):
    with dial(own.address) as channel:
        calls = []
        for _ in range(LIMITS.streams):
            calls.append(raw_call(channel))
            assert calls[-1].ask(open={"task": HERDING.id, "slots": 1}).HasField("open")
        with connect(own.address) as connection, pytest.raises(UserError, match="limit of 512"):
            connection.open(HERDING, 1)
        assert is_healthy(channel)
        for call in calls:
            call.close()
    assert own.status()["streams"] == 0


def test_memory_is_flat_over_resets_and_connections(serve, dial, raw_call, specs, eventually):
    fresh, slots = serve(), list(range(10))
    reset = {"slots": slots, "specs": [spec.to_proto(HERDING) for spec in specs(HERDING, slots)]}

    def memory_after(connections):
        for _ in range(connections):
            with dial(fresh.address) as channel:
                call = raw_call(channel)
                call.ask(open={"task": HERDING.id, "slots": 10})
                assert call.ask(reset=reset).HasField("reset")
                call.responses.cancel()
                call.requests.put(None)
        eventually(lambda: fresh.status()["streams"] == 0)
        return fresh.process.memory_info().rss

    warm = memory_after(100)
    assert memory_after(1000) - warm < 8e6


def test_padded_settings_are_not_kept_for_every_slot(own, specs):
    slots, unknown_field = np.arange(200), b"\xfa\x07\x80\x80\x80\x01" + bytes(1 << 21)
    with connect(own.address) as connection, connection.open(EXCAVATION, len(slots)) as stream:
        plain = stream.reset(slots, specs(EXCAVATION, [0]) * len(slots))
        before = own.process.memory_info().rss
        padded = stream.reset(slots, specs(EXCAVATION, [0], unknown_field) * len(slots))
        assert own.process.memory_info().rss - before < 100e6
    np.testing.assert_equal(padded, plain)


def test_sigterm_answers_the_request_in_progress(serve, dial, specs, eventually):
    stopping, slots = serve(), np.arange(1024)
    with connect(stopping.address) as connection, connection.open(HERDING, len(slots)) as stream:
        stream.reset(slots, specs(HERDING, [0]) * len(slots))
        idle_s = stopping.process.cpu_times().user
        finish = stream.begin_step(slots, HERDING.action_table(np.ones_like(slots)))
        eventually(lambda: stopping.process.cpu_times().user > idle_s + 0.03)
        stopping.process.send_signal(signal.SIGTERM)
        assert len(finish().rewards) == len(slots)
        eventually(lambda: stopping.events("draining"))
        with dial(stopping.address) as channel, pytest.raises(grpc.RpcError):
            is_healthy(channel)
    assert stopping.process.wait(20) == 0

    # Nothing else, not even PyBullet's chatter, is on either output.
    assert stopping.process.stdout.read() == ""
    events = [line["event"] for line in stopping.events()]
    assert events[:3] == ["listening", "stream opened", "task opened"]
    assert events[-1] == "stopped"


def test_a_client_needs_only_the_stubs(server):
    command = [sys.executable, ROOT / "examples/stubs_client.py", server]
    lines = subprocess.check_output(command, text=True).splitlines()
    with connect(server) as connection:
        environments, slot = Environments(connection.open(EXCAVATION, 1)), np.array([0])
        environments.reset(slot, [Spec(1, EXCAVATION.named_domains["soft-solid"])])
        first = environments.step(slot, [[0, 0, 0]])
    assert lines[0].startswith(f"dig 1: {first.outcomes.rewards[0]:.3f} m3")
    assert f" {round(first.observations[0, 0, 32, 42] * 1000)} mm " in lines[0]


def test_a_program_that_never_closes_its_streams_still_exits():
    program = (
        "from earthdog.connection import connect; from earthdog_api.tasks import find_task;"
        "c = connect(); streams = [c.open(find_task('herding'), 1) for _ in range(40)]"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0


def test_replay_takes_no_more_slots_than_it_has_episodes(serve, cli):
    cli.json("collect", "herding", "--policy", "scripted", "--episodes", 2, "--out", "run")
    small = serve("--max-envs", 2).address
    assert cli.json("replay", "run", "--verify", "--server", small)["episodes"] == 2


def test_a_short_soak():
    flags = ["--seconds", "3", "--clients", "4", "--kill-every-s", "0.5"]
    command = [sys.executable, ROOT / "benchmarks/soak.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| episodes wrong | 0 |" in done.stdout
    assert done.stdout.count(" right | ") == 4
    assert " right | 0 |" not in done.stdout
