"""The forms of `domain=`, and each environment's choice among them."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from earthdog.domains import DomainLike, DomainRange, resolve_domain
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task

Choice = DomainLike | Callable[..., DomainLike] | None
Choices = Choice | Sequence[Choice]
"""One choice for all the environments, or one for each."""

Chooser = Callable[[np.random.Generator], DomainRange]
"""Asked at every reset, with the environment's own generator."""


def choosers(task: Task, domain: Choices, count: int) -> list[Chooser]:
    if isinstance(domain, str) or not isinstance(domain, Sequence | np.ndarray):
        return [_chooser(task, domain)] * count
    if len(domain) != count:
        raise UserError(f"domain has {len(domain)} entries: give one, or a list of {count}")
    return [_chooser(task, each) for each in domain]


def _chooser(task: Task, choice: Any) -> Chooser:
    if not callable(choice):
        fixed = resolve_domain(task, choice)
        return lambda rng: fixed
    if _needs_an_argument(choice):
        return lambda rng: resolve_domain(task, choice(rng))
    return lambda rng: resolve_domain(task, choice())


def _needs_an_argument(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # Some built-ins, such as partial(next, domains), have no signature.
        pass
    return False
