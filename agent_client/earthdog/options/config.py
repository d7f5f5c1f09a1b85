"""Options from flags, keyword arguments and `--config` files, checked in one place."""

import json
import os
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import pydantic

from earthdog.options.files import as_text, read_toml
from earthdog.options.splits import spelled_out
from earthdog_api.errors import UserError, unknown

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**63)]


def plain(options: Any) -> Any:
    """As JSON can hold them: numpy's numbers become Python's, and other objects their text."""
    return json.loads(
        json.dumps(options, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    )


def _as_source(given: Any) -> Any:
    return plain(dict(given)) if isinstance(given, Mapping) else as_text(given)


Source = Annotated[str, pydantic.PlainValidator(_as_source), pydantic.PlainSerializer(_as_source)]
"""A name or a file, and from Python also a mapping."""


def _as_list(given: Any) -> list[Any]:
    several = given if isinstance(given, list | tuple) else [given]
    if not several:
        raise ValueError("give at least one, or leave the option out")
    return [_as_source(each) for each in several]


Sources = Annotated[
    list[str], pydantic.PlainValidator(_as_list), pydantic.PlainSerializer(_as_list)
]
"""Names or files, and from Python also mappings. One alone need not be in a list."""
Domains = Annotated[Sources, pydantic.AfterValidator(spelled_out)]


class Config(pydantic.BaseModel):
    """The base of every set of options. A field's docstring is its help text."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    def pinned(self) -> Self:
        """With the values of the files that its own options name. See `conditions.pinned`."""
        return self

    def parts(self) -> dict[str, object]:
        """The Python objects that its options name."""
        return {}


C = TypeVar("C", bound=Config)


Layer = Mapping[str, Any] | os.PathLike[str] | str | None


def merge(*layers: Layer) -> dict[str, Any]:
    """Merges mappings and TOML files, each overriding those before it."""
    values: dict[str, Any] = {}
    for layer in layers:
        values |= layer if isinstance(layer, Mapping) else read_toml(Path(layer)) if layer else {}
    return values


def resolve_config(kind: type[C], *layers: Layer) -> C:
    values = merge(*layers)
    for name in values:
        if name not in kind.model_fields:
            raise unknown("option", name, kind.model_fields)
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        raise explain(error) from None


def explain(error: pydantic.ValidationError) -> UserError:
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return UserError(cause)
    value = "" if first["type"] == "missing" else f" is {reprlib.repr(first['input'])}"
    return UserError(f"{first['loc'][0]}{value}: {cause[0].lower()}{cause[1:]}")
