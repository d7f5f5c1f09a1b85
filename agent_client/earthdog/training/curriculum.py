"""A sampler at work: what it is shown, what it remembers, and the check of what it chooses."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.options.domains import DomainRange, describe, resolve_domain
from earthdog.training.learner import State
from earthdog.training.samplers import Finished, Progress, Sampler
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.tasks import Domain, Task

FITTED_EPISODES, REFIT_EVERY = 256, 16

Values = Callable[[Sequence[Domain]], NDArray[np.floating]]


class Curriculum:
    def __init__(
        self,
        task: Task,
        sampler: Sampler,
        worth: Callable[[Finished], float] = attrgetter("total_reward"),
    ) -> None:
        """`worth` says how well an episode went, for a learner that has no values of its own."""
        self.sampler, self._worth, self._described = sampler, worth, describe(task.id)
        self.finished: list[Finished] = []
        self.memory: State = {}
        self._fit: tuple[int, NDArray[np.floating]] | None = None

    def choose(
        self,
        done: int,
        total: int,
        domains: DomainRange,
        rng: np.random.Generator,
        encode: Callable[[Mapping[str, Any]], bytes],
        values: Values | None = None,
    ) -> Spec:
        """The next episode. The arguments are those of `Progress`."""
        about = done, total, domains, rng, self.finished
        chosen = self.sampler.sample(Progress(*about, values or self._fitted, self.memory, encode))
        given = chosen.domain if isinstance(chosen, Spec) else chosen
        if not isinstance(given, Mapping):
            raise UserError(f"the sampler gave {chosen!r}: return a mapping of parameters")
        # A user's sampler may give wrong values, or leave some parameters to the run's domain.
        try:
            domain = resolve_domain(domains.task, {**domains.ranges, **given}).sample(rng)
        except UserError as error:
            raise UserError(f"in the sampler's domain, {error}") from None
        if not isinstance(chosen, Spec):
            return Spec(int(rng.integers(2**63)), domain, encode({}), domains.name)
        seed: object = chosen.seed
        if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**64):
            raise UserError(f"the sampler's seed is {seed!r}: give a whole number, 0 or more")
        return dataclasses.replace(chosen, seed=int(seed), domain=domain)

    def _fitted(self, domains: Sequence[Domain]) -> NDArray[np.floating]:
        """A ridge regression of recent episodes' worth on z."""

        def rows(each: Sequence[Domain]) -> NDArray[np.floating]:
            return np.array([[1, *self._described.to_z(domain)] for domain in each], np.float64)

        if not (count := len(self.finished) // REFIT_EVERY * REFIT_EVERY):
            return np.zeros(len(domains))
        if not self._fit or self._fit[0] != count:
            recent = self.finished[max(count - FITTED_EPISODES, 0) : count]
            z, worths = rows([e.domain for e in recent]), list(map(self._worth, recent))
            ridge = np.diag([0.0] + [1.0] * (z.shape[1] - 1))
            self._fit = count, np.linalg.solve(z.T @ z + ridge, z.T @ worths)
        return rows(domains) @ self._fit[1]
