"""All that a result depends on, and how two sets of such conditions differ.

Conditions are a run's options and the fingerprints of its parts. An option that names a file is
pinned: it holds the file's values beside its name. A dotted name tells of what lies behind an
option, and is compared only where both sides have it, since earlier releases stored none.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from earthdog.options.config import C, Config
from earthdog.options.domains import pin_domain
from earthdog.options.files import FILE
from earthdog.options.fingerprints import fingerprint
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task

Conditions = Mapping[str, Any]

HOW_IT_RUNS = frozenset({"workers", "device", "compact_log"})
"""Options that have no bearing on a result, and so may change on the way."""


def pinned(task: Task, config: C) -> C:
    """With the values of every file that it names, so that it needs those files no more."""
    if not (domains := getattr(config, "domain", None)):
        return config.pinned()
    return config.pinned().model_copy(update={"domain": [pin_domain(task, d) for d in domains]})


def parts_of(config: Config, objects: Mapping[str, object] | None = None) -> dict[str, Any]:
    """The fingerprints of the objects that a config names, and of those given beside it."""
    found = fingerprint({**config.parts(), **(objects or {})})
    named = type(config).model_fields.keys() - (objects or {}).keys()
    return {name: value for name, value in found.items() if name not in named}


def differences(one: Conditions, other: Conditions) -> dict[str, tuple[Any, Any]]:
    """Each side's value of whatever differs. Where two parts do, their own values are left out."""
    found: dict[str, tuple[Any, Any]] = {}
    for name in {**one, **other}:
        unknown = "." in name and not (name in one and name in other)
        if not (unknown or name in HOW_IT_RUNS):
            found.update(_differences(name, one.get(name), other.get(name)))
    return {k: v for k, v in found.items() if not any(k.startswith(f"{top}.") for top in found)}


def require_same(what: object, was: Conditions, now: Conditions, fix: str) -> None:
    for name, (before, after) in differences(was, now).items():
        raise UserError(
            f"{what} was started with {name} = {in_words(before)}, not {in_words(after)}: {fix}"
        )


def in_words(value: Any) -> str:
    value = as_typed(value)
    if isinstance(value, list) and all(isinstance(each, str | Mapping) for each in value):
        return " and ".join(map(str, value))
    return str(value)


def as_typed(option: Any) -> Any:
    """An option with its files by name again."""
    if isinstance(option, list):
        return [as_typed(each) for each in option]
    return option[FILE] if _is_pinned(option) else option


def _is_pinned(option: Any) -> bool:
    return isinstance(option, Mapping) and FILE in option


def _content(option: Any) -> Any:
    if isinstance(option, list):
        return [_content(each) for each in option]
    return option | {FILE: None} if _is_pinned(option) else option


def _differences(name: str, one: Any, other: Any) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if _content(one) == _content(other):
        return
    if as_typed(one) != as_typed(other):
        yield name, (as_typed(one), as_typed(other))
    elif isinstance(one, list):
        for pair in zip(one, other, strict=True):
            yield from _differences(name, *pair)
    elif _is_pinned(one) and _is_pinned(other):
        for key in (key for key in one if key in other and one[key] != other[key]):
            yield f"{one[FILE]} {key}", (one[key], other[key])
