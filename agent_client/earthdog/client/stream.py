"""A batch of environments on a server, which outlives the loss of that server."""

import collections
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from earthdog.client.endpoint import Call, Endpoint, Refused, ServerLost
from earthdog.client.history import History
from earthdog_api import tables
from earthdog_api.episodes import Outcomes, Slots, Spec, pack_domain
from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS, schema_hash
from earthdog_api.tables import Table
from earthdog_api.tasks import Domain, Task
from earthdog_api.v1 import simulator_pb2 as messages
from earthdog_api.v1.simulator_pb2 import SimulateRequest, SimulateResponse

T = TypeVar("T")

REPLAYED_AT_ONCE = 500


class Stream:
    """The requests of simulator.proto, for one thread at a time.

    When the server is lost, it opens another call, replays each slot's episode and asks again.
    """

    def __init__(
        self, locate: Callable[[], Endpoint], task: Task, slots: int, patience_s: float
    ) -> None:
        if not 1 <= slots <= LIMITS.slots:
            raise UserError(f"cannot open {slots} environments: ask for 1 to {LIMITS.slots}")
        self.task, self.slots = task, slots
        self.versions: dict[str, str] = {}
        """The server's platform and libraries."""
        self.recoveries = 0
        self._locate, self._patience_s = locate, patience_s
        self._history = History(task, slots)
        self._call: Call | None = None
        self._unanswered: collections.deque[SimulateRequest] = collections.deque()
        self.closed = False
        self._persist(self._connected)

    def reset(self, slots: Slots, specs: Sequence[Spec]) -> Table:
        return self.begin_reset(slots, specs)()

    def step(self, slots: Slots, actions: Table) -> Outcomes:
        return self.begin_step(slots, actions)()

    def begin_reset(self, slots: Slots, specs: Sequence[Spec]) -> Callable[[], Table]:
        """Sends the request, and returns what waits for its result. Wait in the order sent."""
        request = self._send(self._reset_request(slots, specs))

        def finish() -> Table:
            response = self._receive(request, lambda: self._history.start(slots, specs))
            return tables.unpack_table(self.task.states_type, response.reset.states)

        return finish

    def begin_step(self, slots: Slots, actions: Table) -> Callable[[], Outcomes]:
        request = self._send(self._step_request(slots, actions))

        def finish() -> Outcomes:
            response = self._receive(request, lambda: self._history.append(slots, actions))
            return Outcomes.from_proto(self.task, response.step)

        return finish

    def probe(self, slots: Slots, domains: Sequence[Domain], actions: Table) -> Outcomes:
        probe = messages.ProbeRequest(
            slots=slots.tolist(),
            domains=[pack_domain(self.task, domain) for domain in domains],
            actions=tables.pack_table(self.task.actions_type, actions),
        )
        response = self._receive(self._send(SimulateRequest(probe=probe)))
        return Outcomes.from_proto(self.task, response.probe)

    def so_far(self, slot: int) -> tuple[Spec, Table]:
        """The spec and the actions of a slot's episode."""
        return self._history.of(slot)

    def render(self, slot: int, frames: int, width: int, height: int) -> NDArray[np.uint8]:
        render = messages.RenderRequest(slot=slot, frames=frames, width=width, height=height)
        response = self._receive(self._send(SimulateRequest(render=render)))
        pixels = bytearray().join(response.render.frames)
        return np.frombuffer(pixels, np.uint8).reshape(frames, height, width, 3)

    def close(self) -> None:
        self.closed = True
        if self._call and self._call.is_open:
            if self._unanswered:
                self._call.abandon()
            else:
                self._call.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reset_request(self, slots: Slots, specs: Sequence[Spec]) -> SimulateRequest:
        reset = messages.ResetRequest(
            slots=slots.tolist(),
            specs=[spec.to_proto(self.task) for spec in specs],
            settings={spec.settings for spec in specs} - {b""},
        )
        return SimulateRequest(reset=reset)

    def _step_request(self, slots: Slots, actions: Table) -> SimulateRequest:
        packed = tables.pack_table(self.task.actions_type, actions)
        return SimulateRequest(step=messages.StepRequest(slots=slots.tolist(), actions=packed))

    def _send(self, request: SimulateRequest) -> SimulateRequest:
        if (size := request.ByteSize()) > LIMITS.request_bytes:
            raise UserError(f"{size} bytes is over a request's limit of {LIMITS.request_bytes}")
        self._unanswered.append(request)
        if self._call:
            self._call.send(request)
        return request

    def _receive(
        self, request: SimulateRequest, remember: Callable[[], None] = lambda: None
    ) -> SimulateResponse:
        while self._call and self._unanswered[0] is not request:
            # Nobody waited for an earlier request, as after Ctrl-C. Replaying undoes it.
            self._call.abandon()
            self._unanswered.popleft()
        try:
            response = self._persist(lambda: self._connected().receive())
        except Refused:
            self._unanswered.popleft()
            raise
        remember()  # First, so that the server is never ahead of the history unnoticed.
        self._unanswered.popleft()
        return response

    def _persist(self, attempt: Callable[[], T]) -> T:
        deadline, pause = None, 0.02
        while True:
            try:
                return attempt()
            except ServerLost as error:
                deadline = deadline or time.monotonic() + self._patience_s
                if time.monotonic() >= deadline:
                    raise ServerLost(
                        f"lost the server, and gave up after {self._patience_s:g} s ({error}): "
                        "once it is back, a training run goes on with --resume"
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _connected(self) -> Call:
        if self.closed:
            raise UserError("this stream is closed: open another")
        if not (self._call and self._call.is_open):
            call = Call(self._locate())
            try:
                self._open(call)
            except BaseException:
                call.abandon()
                raise
            self.recoveries += self._call is not None
            self._call = call
        return self._call

    def _open(self, call: Call) -> None:
        opening = messages.OpenRequest(
            task=self.task.id, slots=self.slots, schema_sha256=schema_hash(self.task)
        )
        try:
            versions = dict(call.ask(SimulateRequest(open=opening)).open.versions)
        except Refused as error:
            # Until the server notices that the old call is dead, that call holds our slots.
            if self._call and error.code.name == "RESOURCE_EXHAUSTED":
                raise ServerLost(str(error)) from None
            raise
        if self._call and (changed := dict(versions.items() - self.versions.items())):
            raise UserError(
                f"the server came back with other versions, {changed}, so open episodes might "
                "not repeat: start again, or go on with --resume"
            )
        self.versions = versions
        past = itertools.chain(
            itertools.starmap(self._reset_request, self._history.resets()),
            itertools.starmap(self._step_request, self._history.steps()),
        )
        # A job has thousands of steps, too many to wait for each in turn.
        while requests := list(itertools.islice(past, REPLAYED_AT_ONCE)):
            for request in requests:
                call.send(request)
            for _ in requests:
                call.receive()
        for request in self._unanswered:
            call.send(request)
