"""A task's Actions and States messages as numpy columns."""

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf import any_pb2
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray

from earthdog_api.errors import UserError

Table = dict[str, NDArray[Any]]
"""Columns of equal length, by field name. A `bytes` column is an array of objects."""

Rows = NDArray[np.intp] | NDArray[np.bool_] | slice
M = TypeVar("M", bound=Message)

_DTYPES: dict[int, type] = {
    FieldDescriptor.CPPTYPE_BOOL: np.bool_,
    FieldDescriptor.CPPTYPE_DOUBLE: np.float64,
    FieldDescriptor.CPPTYPE_ENUM: np.int32,
    FieldDescriptor.CPPTYPE_FLOAT: np.float32,
    FieldDescriptor.CPPTYPE_INT32: np.int32,
    FieldDescriptor.CPPTYPE_STRING: object,
    FieldDescriptor.CPPTYPE_UINT32: np.uint32,
}


def dtypes(kind: type[Message]) -> dict[str, type]:
    return _dtypes(kind.DESCRIPTOR)


@functools.cache
def _dtypes(descriptor: Descriptor) -> dict[str, type]:
    return {field.name: _DTYPES[field.cpp_type] for field in descriptor.fields}


def pack(message: Message) -> any_pb2.Any:
    url = f"type.googleapis.com/{message.DESCRIPTOR.full_name}"
    return any_pb2.Any(type_url=url, value=message.SerializeToString())


def parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise UserError(f"the bytes sent are not a valid {kind.DESCRIPTOR.name}") from None


def unpack(kind: type[M], packed: any_pb2.Any) -> M:
    if packed.TypeName() != kind.DESCRIPTOR.full_name:
        raise UserError(f"expected {kind.DESCRIPTOR.full_name}, not {packed.TypeName()[:80]!r}")
    return parse(kind, packed.value)


def pack_table(kind: type[Message], table: Table) -> any_pb2.Any:
    return pack(kind(**{name: column.tolist() for name, column in table.items()}))


def unpack_table(kind: type[Message], packed: any_pb2.Any) -> Table:
    """The message's columns, less those that are empty."""
    message = unpack(kind, packed)
    return {
        name: np.fromiter(column, dtype, len(column))
        for name, dtype in dtypes(kind).items()
        if (column := getattr(message, name))
    }


def take(table: Table, rows: Rows) -> Table:
    return {name: column[rows] for name, column in table.items()}


def concatenate(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
