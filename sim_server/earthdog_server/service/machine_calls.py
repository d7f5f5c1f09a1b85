"""The calls of machine.proto."""

import itertools
from collections.abc import Sequence
from typing import Any

import grpc

from earthdog_api import fields
from earthdog_api.errors import UserError
from earthdog_api.v1 import machine_pb2 as messages
from earthdog_api.v1.machine_pb2_grpc import MachineServiceServicer
from earthdog_server.service.refusals import abort_as_failed
from earthdog_server.service.workers import Call, Worker, WorkerDied


class MachineService(MachineServiceServicer):
    def __init__(self, workers: Sequence[Worker]) -> None:
        self._workers = itertools.cycle(workers)

    def DescribeArm(
        self, request: messages.DescribeArmRequest, context: grpc.ServicerContext
    ) -> messages.DescribeArmResponse:
        response: messages.DescribeArmResponse = self._ask("describe", request, context)
        return response

    def DriveArm(
        self, request: messages.DriveArmRequest, context: grpc.ServicerContext
    ) -> messages.DriveArmResponse:
        response: messages.DriveArmResponse = self._ask("drive", request, context)
        return response

    def _ask(self, name: str, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            fields.check_message(request.machine)
        except UserError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        worker = next(self._workers)
        with worker.lock:
            worker.send(Call(-1, "machine", (name, request)))
            result = worker.receive()
        if isinstance(result, UserError):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(result))
        if isinstance(result, WorkerDied):
            context.abort(grpc.StatusCode.UNAVAILABLE, "the worker that had this call died")
        if isinstance(result, Exception):
            abort_as_failed(context, result)
        return result
