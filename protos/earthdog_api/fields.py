"""The units and ranges that schema.proto puts on fields, and checks against them."""

import functools
import re
from typing import Any

import numpy as np
from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from earthdog_api.errors import UserError
from earthdog_api.v1 import schema_pb2


def of(message: type[Message]) -> list[FieldDescriptor]:
    found: list[Any] = list(message.DESCRIPTOR.fields)
    return found


@functools.cache
def options(field: FieldDescriptor) -> schema_pb2.Field:
    found: schema_pb2.Field = field.GetOptions().Extensions[schema_pb2.field]
    return found


@functools.cache
def is_image(field: FieldDescriptor) -> bool:
    return options(field).HasField("image")


@functools.cache
def is_array(field: FieldDescriptor) -> bool:
    return options(field).HasField("array")


@functools.cache
def bounds(field: FieldDescriptor) -> tuple[float, float]:
    """A field's declared range."""
    about = options(field)
    values = list(field.enum_type.values_by_number if field.enum_type else about.levels)
    if values:
        return min(values), max(values)
    largest = float(np.finfo(np.float32).max)
    return (about.low, about.high) if about.HasField("low") else (-largest, largest)


@functools.cache
def limits(field: FieldDescriptor) -> tuple[float, float]:
    """The least and greatest values that a field may hold."""
    about = options(field)
    return (about.least, about.most) if about.HasField("least") else bounds(field)


@functools.cache
def only_values(field: FieldDescriptor) -> tuple[float, ...]:
    """Its levels, if it may hold nothing between them."""
    about = options(field)
    return () if about.HasField("least") else tuple(about.levels)


def word(enum: EnumDescriptor, number: int) -> str:
    """A choice as users write it, so that FLOCK_FIELD_HILL is "hill"."""
    prefix = re.sub("(?<!^)(?=[A-Z])", "_", enum.name).upper()
    return str(enum.values_by_number[number].name).removeprefix(f"{prefix}_").lower()


def check_values(field: FieldDescriptor, values: float | list[float]) -> None:
    """Refuses, by the field's name, anything that is not finite and within its limits."""
    (low, high), only = limits(field), only_values(field)
    # For a batch of usual size, this loop is quicker than numpy's calls.
    for value in values if isinstance(values, list) else [values]:
        if not low <= value <= high or (only and value not in only):
            listed = ", ".join(f"{level:g}" for level in only)
            allowed = f"one of {listed}" if only else f"from {low:g} to {high:g}"
            # In full, or a value just past the end of its range would read as that end.
            wrong, unit = str(value).removesuffix(".0"), options(field).unit
            raise UserError(f"{field.name} is {wrong}: it must be {allowed} {unit}".rstrip())


def check_message(message: Message) -> None:
    """Checks every number of a Domain or Settings message, nested ones too."""
    field: Any
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            if message.HasField(field.name):
                check_message(getattr(message, field.name))
        elif field.cpp_type != FieldDescriptor.CPPTYPE_STRING:
            check_values(field, getattr(message, field.name))
