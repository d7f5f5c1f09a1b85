"""The units and ranges that schema.proto puts on fields, and checks against them."""

import functools
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from earthdog_api.errors import UserError
from earthdog_api.v1 import schema_pb2


@functools.cache
def options(field: FieldDescriptor) -> schema_pb2.Field:
    found: schema_pb2.Field = field.GetOptions().Extensions[schema_pb2.field]
    return found


@functools.cache
def bounds(field: FieldDescriptor) -> tuple[float, float]:
    """The least and greatest values that a field may hold."""
    about = options(field)
    values = list(field.enum_type.values_by_number if field.enum_type else about.levels)
    if values:
        return min(values), max(values)
    largest = float(np.finfo(np.float32).max)
    return (about.low, about.high) if about.HasField("low") else (-largest, largest)


def check_values(field: FieldDescriptor, values: ArrayLike) -> None:
    """Refuses, by the field's name, anything that is not finite and in its range."""
    array, about, (low, high) = np.asarray(values), options(field), bounds(field)
    if about.levels:
        good = (array[..., None] == list(about.levels)).any(axis=-1)
    else:
        good = (array >= low) & (array <= high)
    if not good.all():
        levels = ", ".join(f"{level:g}" for level in about.levels)
        allowed = f"one of {levels}" if levels else f"from {low:g} to {high:g}"
        wrong = array[~good].flat[0]
        raise UserError(f"{field.name} is {wrong:g}: it must be {allowed} {about.unit}".rstrip())


def check_message(message: Message) -> None:
    """Checks every number of a Domain or Settings message, nested ones too."""
    field: Any
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            if message.HasField(field.name):
                check_message(getattr(message, field.name))
        elif field.cpp_type != FieldDescriptor.CPPTYPE_STRING:
            check_values(field, getattr(message, field.name))
