"""Reaching a server over gRPC, and putting its failures into words."""

import os

# gRPC reads these once, as it loads.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import atexit
import contextlib
import queue
import re
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import grpc

from earthdog_api.errors import UserError
from earthdog_api.service import KEEPALIVE, Address
from earthdog_api.v1 import simulator_pb2 as messages
from earthdog_api.v1.simulator_pb2_grpc import SimulatorServiceStub

CONNECT_S = 5
_CODES = {code.value[0]: code for code in grpc.StatusCode}
Q = TypeVar("Q")
A = TypeVar("A")


class ServerLost(UserError):
    """The server or the connection failed, so the same request may yet succeed."""


class Refused(UserError):
    """The server would not carry out a request."""

    def __init__(self, message: str, code: grpc.StatusCode) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Endpoint:
    """A server's address, and what it takes to be let in."""

    address: Address
    token: str = field(default="", repr=False)
    authority: bytes | None = field(default=None, repr=False)
    """The PEM certificate to trust. Without one, only a loopback address goes without TLS."""

    @classmethod
    def from_environment(cls, server: str) -> Self:
        token = os.environ.get("EARTHDOG_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]{0,256}", token):
            raise UserError(
                "EARTHDOG_TOKEN is not a token: set it to what `earthdog token` printed"
            )
        path, authority = os.environ.get("EARTHDOG_CA"), None
        if path:
            with contextlib.suppress(OSError), Path(path).expanduser().open("rb") as file:
                authority = file.read(1 << 22)
            if not authority or b"BEGIN CERTIFICATE" not in authority:
                raise UserError(
                    f"EARTHDOG_CA names {path}, which is no readable PEM certificate: "
                    "point it at a copy of the server's certificate.pem"
                )
        return cls(Address.parse(server), token, authority)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def channel(self) -> grpc.Channel:
        options = [
            *KEEPALIVE,
            ("grpc.max_receive_message_length", -1),  # The server's limits bound its responses.
            ("grpc.min_reconnect_backoff_ms", CONNECT_S * 1000),  # Also the time to connect.
            ("grpc.dns_ares_query_timeout", CONNECT_S * 1000),
            ("grpc.use_local_subchannel_pool", 1),  # Or it would inherit a failed one's back-off.
            ("grpc.enable_retries", 0),
            ("grpc.enable_channelz", 0),  # Counts that nobody reads, at a cost to each message.
            ("grpc.enable_http_proxy", int(not self.address.is_loopback)),
        ]
        target = f"dns:///{self.address}"
        if self.address.is_loopback and not self.authority:
            return grpc.insecure_channel(target, options)
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(self.authority), options)

    def status(self) -> messages.StatusResponse:
        return self.ask(
            lambda channel: SimulatorServiceStub(channel).Status, messages.StatusRequest()
        )

    def ask(
        self, call: "Callable[[grpc.Channel], grpc.UnaryUnaryMultiCallable[Q, A]]", request: Q
    ) -> A:
        """Makes a call that has one request and one response."""
        with self.channel() as channel:
            try:
                return call(channel)(request, 60, self.metadata)
            except grpc.RpcError as error:
                failure = self.explain(error)
        if isinstance(failure, ServerLost):
            raise UserError(f"cannot reach a server at {self.address}: {failure}")
        raise failure

    def explain(self, error: grpc.RpcError) -> UserError:
        code, details = error.code(), " ".join((error.details() or "").split())
        match code:
            case grpc.StatusCode.INVALID_ARGUMENT:
                return Refused(details, code)
            case grpc.StatusCode.UNAUTHENTICATED:
                fault = "does not know this token" if self.token else "needs a token"
                message = f"{fault}: set EARTHDOG_TOKEN to one from its `earthdog token`"
            case grpc.StatusCode.UNIMPLEMENTED:
                message = "does not speak earthdog_api.v1: check the port, and earthdog's version"
            case grpc.StatusCode.RESOURCE_EXHAUSTED:
                message = f"is full: {details}"
            case grpc.StatusCode.INTERNAL if "simulator failed" in details:
                message = f"says that {details}: see its log"
            case _:
                return ServerLost(self._diagnose(details))
        return Refused(f"the server at {self.address} {message}", code)

    def _diagnose(self, details: str) -> str:
        for signs, advice in (
            ("refused", "nothing listens there; start `earthdog serve`, or check the address"),
            ("resolv|lookup", "its name is unknown; check the address"),
            ("peer name|hostname", "its certificate is for another host; use the name it is for"),
            ("certificate", "its certificate is not trusted; set EARTHDOG_CA to a copy of it"),
            ("wrong_version", "it does not use TLS; unset EARTHDOG_CA"),
            ("failed to connect", "no answer; check the address, and EARTHDOG_CA if it uses TLS"),
        ):
            if re.search(signs, details, re.IGNORECASE):
                return advice
        return details


class Call:
    """One `Simulate` call on a channel of its own."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._channel = endpoint, endpoint.channel()
        self._requests: queue.SimpleQueue[messages.SimulateRequest | None] = queue.SimpleQueue()
        stub = SimulatorServiceStub(self._channel)
        requests: Iterator[Any] = iter(self._requests.get, None)
        self._responses = stub.Simulate(requests, metadata=endpoint.metadata)
        # Frees the server's slots even if the caller only drops its last reference.
        self._end_requests = weakref.finalize(self, self._requests.put, None)
        self._pid = os.getpid()
        _CALLS.add(self)

    @property
    def is_open(self) -> bool:
        """Never in a forked child, which must leave its parent's channel alone."""
        return self._end_requests.alive and self._pid == os.getpid()

    def send(self, request: messages.SimulateRequest) -> None:
        self._requests.put(request)

    def receive(self) -> messages.SimulateResponse:
        """The response to the oldest request that has had none."""
        try:
            response = next(self._responses)
        except grpc.RpcError as error:
            self.abandon()
            raise self._endpoint.explain(error) from None
        if response.HasField("refusal"):
            code = _CODES.get(response.refusal.code, grpc.StatusCode.UNKNOWN)
            raise Refused(response.refusal.message, code)
        return response

    def ask(self, request: messages.SimulateRequest) -> messages.SimulateResponse:
        self.send(request)
        return self.receive()

    def close(self) -> None:
        """Ends the call, and gives the server a moment to free its slots."""
        self._end_requests()
        with contextlib.suppress(grpc.FutureTimeoutError, grpc.FutureCancelledError):
            self._responses.exception(timeout=2)  # type: ignore[attr-defined]
        self.abandon()

    def abandon(self) -> None:
        self._end_requests()
        if self._pid == os.getpid():
            self._channel.close()


_CALLS: weakref.WeakSet[Call] = weakref.WeakSet()


@atexit.register
def _abandon_calls() -> None:
    """Later, Python would stop gRPC's threads, which may hold a lock that ending a call needs."""
    for call in list(_CALLS):
        call.abandon()
