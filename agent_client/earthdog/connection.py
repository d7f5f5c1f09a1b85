"""A server to open streams on: the one that the user names, or else a private one."""

import contextlib
import os
from collections.abc import Callable
from typing import Self, TypedDict

from earthdog.client.endpoint import Endpoint
from earthdog.client.launcher import PrivateServer
from earthdog.client.stream import Stream as Stream
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_api.v1 import simulator_pb2

PATIENCE_S = 60
"""How long a stream tries to win back a lost server, unless EARTHDOG_RECONNECT_S says."""


class Connection:
    """A server to open streams on. Closing it closes those, and ends a private server."""

    def __init__(self, server: str | None, workers: int, task: Task | None) -> None:
        self._patience_s = _patience_s()
        self._streams: set[Stream] = set()
        self.private: PrivateServer | None = None
        self.locate: Callable[[], Endpoint]
        if server:
            endpoint = Endpoint.from_environment(server)
            endpoint.status()  # A server that was never there is not worth waiting for.
            self.locate = lambda: endpoint
        else:
            self.private = PrivateServer(workers, task)
            self.locate = self.private.endpoint

    def open(self, task: Task, slots: int) -> Stream:
        """It is kept even if the caller drops it, so that `close` can wait for its slots."""
        self._streams -= {stream for stream in list(self._streams) if stream.closed}
        self._streams.add(stream := self.open_detached(task, slots))
        return stream

    def open_detached(self, task: Task, slots: int) -> Stream:
        """One that is the caller's to close. Dropping it frees its slots too, a moment later."""
        return Stream(self.locate, task, slots, self._patience_s)

    def close(self) -> None:
        for stream in list(self._streams):
            stream.close()
        if self.private:
            self.private.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def named_server(server: str | None) -> str | None:
    """The address that a user gave, in a call or else in EARTHDOG_SERVER."""
    return server or os.environ.get("EARTHDOG_SERVER")


def connect(server: str | None = None, workers: int = 1, task: Task | None = None) -> Connection:
    """Reaches HOST:PORT, or EARTHDOG_SERVER, or else starts a private server with `workers`.

    A private server loads the simulator of any `task` at once, while the caller does other work.
    """
    return Connection(named_server(server), workers, task)


def reach(
    server: str | Connection | None, task: Task | None = None
) -> contextlib.AbstractContextManager[Connection]:
    """As `connect`, but a caller's own connection is used, and left open."""
    if isinstance(server, Connection):
        return contextlib.nullcontext(server)
    return connect(server, task=task)


class Load(TypedDict):
    streams: int
    environments: int
    max_environments: int
    steps: int


class ServerStatus(Load):
    uptime_s: int
    workers: int
    workers_replaced: int
    users: dict[str, Load]


def server_status(server: str) -> ServerStatus:
    """A server's load, in all and for each token."""
    status = Endpoint.from_environment(server).status()

    def figures(load: simulator_pb2.Load) -> Load:
        return {
            "streams": load.streams,
            "environments": load.environments,
            "max_environments": load.max_environments,
            "steps": load.steps,
        }

    return {
        "uptime_s": round(status.uptime_s),
        "workers": status.workers,
        "workers_replaced": status.workers_replaced,
        **figures(status.load),
        "users": {name: figures(load) for name, load in sorted(status.users.items())},
    }


def _patience_s() -> float:
    text = os.environ.get("EARTHDOG_RECONNECT_S") or str(PATIENCE_S)
    if not text.replace(".", "", 1).isdecimal():
        raise UserError(f"EARTHDOG_RECONNECT_S is {text!r}: give a number of seconds")
    return float(text)
