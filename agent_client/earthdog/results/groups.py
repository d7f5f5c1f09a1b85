"""Results that differ in their seed alone, and intervals over those seeds."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from earthdog.options.conditions import Conditions, as_typed, differences, in_words
from earthdog.results.curves import Curve
from earthdog.results.result import CURVE, UNFINISHED, Result

CONFIDENCE = 0.9
_NO_EFFECT = {"seed", "trials"}
"""Options of training that give further samples of the same thing."""


@dataclass(frozen=True)
class Group:
    label: str
    results: list[Result]

    @property
    def method(self) -> str:
        return self.results[0].method

    def details(self, name: str) -> list[Any]:
        """One detail, from each result that has it."""
        return [result.details[name] for result in self.results if name in result.details]

    @property
    def curves(self) -> list[Curve]:
        """The learning curve of each result that has one."""
        return self.details(CURVE)


def group(results: Sequence[Result], order: Sequence[str]) -> list[Group]:
    """One method under different options makes several groups, whose labels say how they differ.

    A result that is given twice counts once, but two that differ for no recorded reason are told
    apart by their sources. Methods that `order` lacks come last.
    """
    groups = []
    # Two domains of one name share a column, so the rows must tell them apart.
    ranges = [{k: v for k, v in _conditions(r).items() if "test domain." in k} for r in results]
    for method in dict.fromkeys(result.method for result in results):
        own = [result for result in results if result.method == method]
        # A study's folder is tried before its files, so that its seeds stay together.
        for origin in (lambda _: "", os.path.dirname, str):
            pools = _pools([(r, _conditions(r) | {"from": origin(r.source)}) for r in own])
            pairs = (pair for pool in pools for pair in itertools.combinations(pool, 2))
            if all(a.scores == b.scores for (a, _), (b, _) in pairs if a.seed == b.seed):
                break
        for pool in pools:
            conditions = pool[0][1]
            others = [other[0][1] for other in pools] + [{**conditions, **each} for each in ranges]
            by_seed = {result.seed: result for result, _ in reversed(pool)}
            seeds = [by_seed[seed] for seed in sorted(by_seed, key=lambda s: s or 0)]
            groups.append(Group(_label(method, conditions, others), seeds))
    return sorted(groups, key=lambda g: order.index(g.method) if g.method in order else len(order))


def interval(samples: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean along the first axis, and the half-width of its t interval: NaN for one sample."""
    values = np.asarray(samples, np.float64)
    mean, count = values.mean(axis=0), len(values)
    if count < 2:
        return mean, np.full_like(mean, np.nan)
    return mean, stdtrit(count - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / count**0.5


def plus_minus(samples: Sequence[float], digits: int) -> str:
    if not samples:
        return "-"
    mean, half = interval(samples)
    return f"{mean:.{digits}f}" + ("" if np.isnan(half) else f" ± {half:.{digits}f}")


def _conditions(result: Result) -> dict[str, Any]:
    training = {name: value for name, value in result.config.items() if name not in _NO_EFFECT}
    return training | {f"test {name}": value for name, value in result.test.items()}


Pool = list[tuple[Result, Conditions]]


def _pools(results: Pool) -> list[Pool]:
    """One from an earlier release, which stored less, joins others only if just one pool fits."""
    pools: list[Pool] = []
    for result, own in sorted(results, key=lambda pair: -_detail(pair[1])):
        fitting = [pool for pool in pools if not all(differences(own, c) for _, c in pool)]
        if len(fitting) > 1:
            fitting = [pool for pool in fitting if pool[0][1] == own]
        if fitting:
            fitting[0].append((result, own))
        else:
            pools.append([(result, own)])
    places = {id(result): place for place, (result, _) in enumerate(results)}
    return sorted(pools, key=lambda pool: min(places[id(result)] for result, _ in pool))


def _detail(conditions: Conditions) -> int:
    """How much they tell: a pinned file counts twice."""
    return sum(1 + (as_typed(value) != value) for value in conditions.values())


def _label(method: str, own: Conditions, others: Sequence[Conditions]) -> str:
    """It leaves out an option that was not given, and the domain where logs took its place."""
    differing = {
        name: value
        for other in others
        for name, (value, _) in differences(own, other).items()
        if name != "domain" or not (own.get("offline") or other.get("offline"))
    }
    differing[UNFINISHED] = own.get(UNFINISHED)
    words = [
        name if name == UNFINISHED and value is True else f"{name} {in_words(value)}"
        for name, value in sorted(differing.items())
        if value is not None or ("." in name and own.get(name, "") is None)
    ]
    return f"{method} ({', '.join(words)})" if words else method
