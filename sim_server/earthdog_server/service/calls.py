"""The calls of simulator.proto."""

import contextlib
import importlib.metadata
import itertools
import platform
import time
from collections.abc import Iterator, Sequence

import grpc

from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS, schema_hash
from earthdog_api.tasks import TASKS, Task
from earthdog_api.v1 import simulator_pb2 as messages
from earthdog_api.v1.simulator_pb2_grpc import SimulatorServiceServicer
from earthdog_server.cancellation import Cancelled, Wanted
from earthdog_server.service import refusals
from earthdog_server.service.access import Access, Account
from earthdog_server.service.batch import Batch
from earthdog_server.service.logs import log
from earthdog_server.service.refusals import Refused, check_limit, out_of_order
from earthdog_server.service.shards import ShardedSimulator
from earthdog_server.service.workers import Worker, WorkerDied

_LIBRARIES = ("earthdog", "numpy", "numba", "llvmlite", "pybullet")


class Service(SimulatorServiceServicer):
    def __init__(self, access: Access, workers: Sequence[Worker]) -> None:
        self.draining = False
        self._access, self._workers = access, workers
        self._started, self._stream_numbers = time.monotonic(), itertools.count()
        self._versions = {
            "platform": f"{platform.system()} {platform.machine()}",
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in _LIBRARIES},
        }

    def Describe(
        self, request: messages.DescribeRequest, context: grpc.ServicerContext
    ) -> messages.DescribeResponse:
        return messages.DescribeResponse(tasks=TASKS, versions=self._versions, limits=LIMITS)

    def Status(
        self, request: messages.StatusRequest, context: grpc.ServicerContext
    ) -> messages.StatusResponse:
        return messages.StatusResponse(
            uptime_s=time.monotonic() - self._started,
            workers=len(self._workers),
            workers_replaced=sum(worker.replacements for worker in self._workers),
            load=self._access.server.to_proto(),
            users={user.name: user.to_proto() for user in self._access.users.values()},
        )

    def Simulate(
        self, request_iterator: Iterator[messages.SimulateRequest], context: grpc.ServicerContext
    ) -> Iterator[messages.SimulateResponse]:
        user = self._access.identify(context.invocation_metadata())
        assert user, "the interceptor lets no stranger in"
        stream = next(self._stream_numbers)
        try:
            with self._access.hold(user, streams=1):
                log("stream opened", stream=stream, user=user.name, peer=context.peer())
                yield from self._answer(request_iterator, user, stream, context.is_active)
        except (grpc.RpcError, Cancelled):
            pass  # The client is gone.
        except Refused as error:
            log("stream refused", stream=stream, user=user.name, reason=error)
            context.abort(error.code, str(error))
        except WorkerDied:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the worker that held this stream died")
        except Exception as error:
            refusals.abort_as_failed(context, error, stream=stream)
        finally:
            log("stream closed", stream=stream, user=user.name)

    def _answer(
        self,
        requests: Iterator[messages.SimulateRequest],
        user: Account,
        stream: int,
        wanted: Wanted,
    ) -> Iterator[messages.SimulateResponse]:
        batch = None
        with contextlib.ExitStack() as held:
            for request in requests:
                if self.draining:
                    raise Refused(grpc.StatusCode.UNAVAILABLE, "the server is stopping")
                kind = request.WhichOneof("request")
                try:
                    if kind is None:
                        raise UserError("request is empty, or of a kind that this server lacks")
                    if (kind == "open") != (batch is None):
                        raise out_of_order("open must be a stream's first request, and only that")
                    if kind == "open":
                        batch = held.enter_context(self._open(request.open, user, stream, wanted))
                        answer = messages.OpenResponse(versions=self._versions)
                    else:
                        answer = getattr(batch, kind)(getattr(request, kind))
                    if kind == "step":
                        self._access.count_steps(user, len(request.step.slots))
                    response = messages.SimulateResponse(**{kind: answer})  # type: ignore[arg-type]
                except UserError as error:
                    log("request refused", stream=stream, request=kind, reason=error)
                    response = messages.SimulateResponse(refusal=refusals.to_proto(error))
                yield response

    @contextlib.contextmanager
    def _open(
        self, request: messages.OpenRequest, user: Account, stream: int, wanted: Wanted
    ) -> Iterator[Batch]:
        task = self._matching_task(request)
        check_limit("slots", request.slots, LIMITS.slots)
        simulator = ShardedSimulator(self._workers, stream, request.slots, wanted)
        with self._access.hold(user, environments=request.slots), contextlib.closing(simulator):
            simulator.open(task)
            log("task opened", stream=stream, task=task.id, slots=request.slots)
            yield Batch(task, simulator)

    def _matching_task(self, request: messages.OpenRequest) -> Task:
        fix = f"install the server's earthdog, {self._versions['earthdog']}, on the client"
        task = TASKS.get(request.task)
        if not task:
            offered = ", ".join(TASKS)
            message = f"task {request.task[:80]!r} is not among this server's ({offered}): {fix}"
            raise Refused(grpc.StatusCode.NOT_FOUND, message)
        if request.schema_sha256 not in (b"", schema_hash(task)):
            raise out_of_order(f"the server's {task.name}.proto is not the client's: {fix}")
        return task
