"""Domains as users give them, and their normalised form z."""

import dataclasses
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from numpy.typing import ArrayLike, NDArray

from earthdog.options.files import FILE, built_in, read_toml
from earthdog.options.splits import BOTH_SEEN, SEEN, SPANS, spelled_out, split
from earthdog_api import fields
from earthdog_api.errors import UserError, unknown
from earthdog_api.tasks import Domain, Task, find_task

DomainLike = str | os.PathLike[str] | Mapping[str, Any]
"""A name, a TOML file, or a mapping from parameters to a value, a [low, high] range or
[low, likely, high]."""
DomainsLike = DomainLike | Sequence[DomainLike]


@dataclass(frozen=True)
class Parameter:
    """One hidden parameter, which `random` draws from `low` to `high`, or from its `levels`.

    z runs from -1 to 1 over that range, with any levels evenly spaced, and goes on linearly to
    `least` and `most`, the limits of what the simulator accepts.
    """

    name: str
    unit: str
    low: float
    high: float
    levels: tuple[float, ...]
    descending: bool
    least: float
    most: float

    def to_z(self, value: float) -> float:
        z = float(np.interp(value, *self._marks))
        return -z if self.descending else z

    def from_z(self, z: float) -> float:
        values, zs = self._marks
        return float(np.interp(-z if self.descending else z, zs, values))

    @cached_property
    def _marks(self) -> tuple[list[float], list[float]]:
        """Rising values and their z, between which z is linear."""
        values = self.levels or (self.low, self.high)
        step = 2 / (len(values) - 1)
        marks = {
            self.least: -1 - step * (self.low - self.least) / (values[1] - self.low),
            **dict(zip(values, np.linspace(-1, 1, len(values)).tolist(), strict=True)),
            self.most: 1 + step * (self.most - self.high) / (self.high - values[-2]),
        }
        return list(marks), list(marks.values())


@dataclass(frozen=True)
class Description:
    """A task's hidden parameters, in the order z0, z1, ..., and its named domains."""

    task: str
    parameters: tuple[Parameter, ...]
    domains: tuple[str, ...]

    def to_z(self, domain: Domain) -> NDArray[np.float32]:
        return np.array([p.to_z(domain[p.name]) for p in self.parameters], np.float32)

    def from_z(self, z: ArrayLike) -> Domain:
        """The nearest domain that the simulator accepts."""
        return {p.name: p.from_z(v) for p, v in zip(self.parameters, np.asarray(z), strict=True)}


def describe(task: str) -> Description:
    """A task's parameters, their units and ranges, and the conversion to and from z."""
    found = find_task(task)
    parameters = []
    for field in found.parameters:
        about, (low, high) = fields.options(field), fields.bounds(field)
        scale = low, high, tuple(about.levels), about.descending
        parameters.append(Parameter(field.name, about.unit, *scale, *fields.limits(field)))
    return Description(found.id, tuple(parameters), tuple(found.named_domains))


@dataclass(frozen=True)
class DomainRange:
    """A range for each parameter, from which an episode's domain is drawn uniformly."""

    name: str
    task: Task
    ranges: Mapping[str, tuple[float, float]]
    doubts: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    """The ends that a parameter was given with, if it is drawn at a likely value between them."""

    @property
    def possible(self) -> dict[str, tuple[float, float]]:
        """What each parameter may really be, which is what safety must allow for."""
        return {**self.ranges, **self.doubts}

    @property
    def allowed(self) -> dict[str, tuple[float, float]]:
        """The values that it does not rule out: any at all, of a parameter left to `random`."""
        pairs = ((field, self.ranges[field.name]) for field in self.task.parameters)
        return {f.name: fields.limits(f) if ends == fields.bounds(f) else ends for f, ends in pairs}

    def sample(self, rng: np.random.Generator) -> Domain:
        domain = {}
        shares = rng.random(len(self.ranges)).tolist()
        for field, share in zip(self.task.parameters, shares, strict=True):
            low, high = self.ranges[field.name]
            levels = _levels_within(field, low, high)
            domain[field.name] = (
                levels[int(share * len(levels))] if levels else low + share * (high - low)
            )
        return domain


def resolve_domain(task: Task, domain: DomainLike | None = None) -> DomainRange:
    """Parameters that a file or mapping leaves out are as in the task's default domain."""
    usual = task.named_domains[task.default_domain]
    if isinstance(domain, Mapping):
        values = {**usual, **domain}
        name = _label(task, Path(str(values.pop(FILE)))) if FILE in values else "custom"
        return _ranges(task, name, values)
    if domain is None:
        return _ranges(task, task.default_domain, usual)
    if not isinstance(domain, str | os.PathLike):
        raise UserError(f"a domain is a name, a file or a mapping, not {type(domain).__name__}")
    if domain == SEEN:
        raise UserError(f"{SEEN} stands for two domains: here give {' or '.join(BOTH_SEEN)}")
    if (word := built_in("domain", domain, [*task.named_domains, *SPANS])) in SPANS:
        return resolve_domain(task, split(task, word))
    if word:
        return _ranges(task, word, task.named_domains[word])
    if not (table := read_toml(path := Path(domain))):
        raise UserError(f"{path} sets no parameter: add one, or use --domain {task.default_domain}")
    try:
        return _ranges(task, _label(task, path), {**usual, **table})
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def resolve_domains(task: Task, given: DomainsLike) -> list[DomainRange]:
    """One or several, each with a name of its own."""
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not several:
        raise UserError("the list of domains is empty: give at least one, or leave it out")
    domains: dict[str, DomainRange] = {}
    for place, each in enumerate(spelled_out(several), 1):
        domain = resolve_domain(task, each)
        if isinstance(each, Mapping) and domain.name in domains:
            domain = dataclasses.replace(domain, name=f"{domain.name}-{place}")
        if domains.setdefault(domain.name, domain) is not domain:
            raise UserError(f"two domains are called {domain.name!r}: drop one, or rename a file")
    return list(domains.values())


def pin_domain(task: Task, domain: DomainLike) -> DomainLike:
    """The same domain, in a form that depends on no file."""
    found = resolve_domain(task, domain)
    if isinstance(domain, Mapping):
        return domain
    if found.name in task.named_domains:
        return found.name
    if word := built_in("domain", domain, SPANS):
        return split(task, word)
    return {**as_mapping(found), FILE: str(domain)}


def as_mapping(domain: DomainRange) -> dict[str, Any]:
    """A form that resolves to the same ranges."""
    values = {name: list(ends) for name, ends in domain.ranges.items()}
    for name, (low, high) in domain.doubts.items():
        values[name] = [low, values[name][0], high]
    return {FILE: f"{domain.name.removesuffix('.toml')}.toml", **values}


def _label(task: Task, file: Path) -> str:
    """The file's stem, unless that would pass for a built-in domain."""
    taken = file.stem.lower().replace("_", "-") in task.named_domains
    return f"{file.stem}.toml" if taken else file.stem


def _ranges(task: Task, name: str, given: Mapping[str, Any]) -> DomainRange:
    known = {field.name: field for field in task.parameters}
    ranges = {key: fields.bounds(field) for key, field in known.items()}
    doubts = {}
    for key, value in given.items():
        if key not in known:
            raise unknown("parameter", str(key), known)
        if isinstance(value, list | tuple) and len(value) == 3:
            low, high = doubts[key] = _range(known[key], value[::2])
            ranges[key] = _range(known[key], [value[1]] * 2)
            if not low <= value[1] <= high:
                raise UserError(f"{key} is {value!r}: put its likely value between its two ends")
        else:
            ranges[key] = _range(known[key], value)
    return DomainRange(name, task, ranges, doubts)


def _range(field: FieldDescriptor, value: Any) -> tuple[float, float]:
    ranged = isinstance(value, list | tuple) or np.ndim(value) > 0
    ends = list(value) if ranged else [value, value]
    if len(ends) != 2 or any(isinstance(e, bool) or not isinstance(e, numbers.Real) for e in ends):
        raise UserError(
            f"{field.name} is {value!r}: give a number, a range [low, high] or [low, likely, high]"
        )
    low, high = sorted(map(float, ends))
    if not _levels_within(field, low, high):
        fields.check_values(field, [low, high])
    return low, high


def _levels_within(field: FieldDescriptor, low: float, high: float) -> list[float]:
    """The levels that a range stands for: none if it reaches past the first or the last."""
    first, last = fields.bounds(field)
    levels = fields.options(field).levels
    return [level for level in levels if first <= low <= level <= high <= last]
