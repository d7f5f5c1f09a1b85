"""Refusing a request, with a standard status code."""

import logging
import traceback

import grpc

from earthdog_api.errors import UserError
from earthdog_api.v1 import simulator_pb2
from earthdog_server.service.logs import log


class Refused(UserError):
    """A refusal with a code of its own. Any other UserError is an INVALID_ARGUMENT."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def out_of_order(message: str) -> Refused:
    return Refused(grpc.StatusCode.FAILED_PRECONDITION, message)


def check_limit(what: str, amount: int, limit: int) -> None:
    if amount < 1:
        raise UserError(f"{what} is {amount}: it must be at least 1")
    if amount > limit:
        message = f"{what} is {amount}, over the limit of {limit}: ask for fewer"
        raise Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, message)


def abort_as_failed(context: grpc.ServicerContext, error: Exception, **about: object) -> None:
    """For a fault of ours. The log gets all of it, and the client its last line."""
    whole = "".join(traceback.format_exception(error))
    log("simulator failed", logging.ERROR, **about, error=whole)
    cause = str(error).strip().rpartition("\n")[2]
    context.abort(grpc.StatusCode.INTERNAL, f"the simulator failed with {cause}")


def to_proto(error: UserError) -> simulator_pb2.Refusal:
    code = error.code if isinstance(error, Refused) else grpc.StatusCode.INVALID_ARGUMENT
    return simulator_pb2.Refusal(code=code.value[0], message=str(error))
