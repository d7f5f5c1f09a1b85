"""Results that differ in their seed alone, and intervals over those seeds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from earthdog.studies.results import Result

CONFIDENCE = 0.9
_NO_EFFECT = {"seed", "workers", "trials"}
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


def group(results: Sequence[Result], order: Sequence[str]) -> list[Group]:
    """One method under different options makes several groups, whose labels say how they differ.

    A result that is given twice counts once, but two that differ for no recorded reason are told
    apart by their sources. Methods that `order` lacks come last.
    """
    groups = []
    for method in dict.fromkeys(result.method for result in results):
        own = [result for result in results if result.method == method]
        # A study's folder is tried before its files, so that its seeds stay together.
        for origin in (lambda _: "", os.path.dirname, str):
            found = _split(own, [_conditions(r) | {"from": origin(r.source)} for r in own])
            repeats = [same for seeds in found.values() for same in seeds.values()]
            if all(r.scores == same[0].scores for same in repeats for r in same):
                break
        for difference, seeds in found.items():
            label = f"{method} ({difference})" if difference else method
            groups.append(
                Group(label, [seeds[seed][0] for seed in sorted(seeds, key=lambda s: s or 0)])
            )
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


def in_words(option: Any) -> str:
    return " and ".join(map(str, option)) if isinstance(option, list) else str(option)


def _conditions(result: Result) -> dict[str, Any]:
    training = {name: value for name, value in result.config.items() if name not in _NO_EFFECT}
    return training | {f"test {name}": value for name, value in result.test.items()}


def _split(
    results: Sequence[Result], conditions: Sequence[dict[str, Any]]
) -> dict[str, dict[int | None, list[Result]]]:
    """By those conditions that not all share, in words, and then by seed."""
    found: dict[str, dict[int | None, list[Result]]] = {}
    for result, own in zip(results, conditions, strict=True):
        differing = [
            f"{k} {in_words(v)}" for k, v in own.items() if any(o.get(k) != v for o in conditions)
        ]
        found.setdefault(", ".join(differing), {}).setdefault(result.seed, []).append(result)
    return found
