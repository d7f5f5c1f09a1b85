"""Samplers: which episode training plays next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
import pydantic
from numpy.typing import NDArray

from earthdog.options.checks import Share, check_settings
from earthdog.options.domains import DomainRange
from earthdog.options.imports import load_object
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError, unknown
from earthdog_api.tasks import Domain


@dataclass(frozen=True)
class Finished:
    """A training episode that has ended."""

    spec: Spec
    steps: int
    total_reward: float
    error: float
    """How wrong the learner was in it, such as its mean TD error. NaN if it does not say."""

    @property
    def domain(self) -> Domain:
        return self.spec.domain


@dataclass(frozen=True)
class Progress:
    """What a sampler may look at. The digging tasks call steps `digs` too."""

    steps: int
    total_steps: int
    domains: DomainRange
    rng: np.random.Generator
    finished: Sequence[Any]
    """Each is a `Finished`. A digging method's also have `digs`, `removed_m3` and `cleared`."""
    values: Callable[[Sequence[Domain]], NDArray[np.floating]]
    """How well the learner is expected to do in each domain."""
    memory: dict[str, Any] = field(default_factory=dict)
    """The sampler's own, from one call to the next. Checkpoints keep it."""
    encode: Callable[[Mapping[str, Any]], bytes] = lambda changes: b""
    """The run's settings, with some of them changed."""

    @property
    def digs(self) -> int:
        return self.steps

    @property
    def total_digs(self) -> int:
        return self.total_steps

    def uniform(self) -> Domain:
        return self.domains.sample(self.rng)

    def episode(
        self, domain: Domain | None = None, seed: int | None = None, **settings: Any
    ) -> Spec:
        """A whole episode. Whatever is left out is as the run would have it."""
        seed = int(self.rng.integers(2**63)) if seed is None else seed
        return Spec(seed, domain or {}, self.encode(settings), self.domains.name)


@runtime_checkable
class Sampler(Protocol):
    """Chooses each training episode. It resumes exactly if its state is in `progress.memory`."""

    def sample(self, progress: Progress) -> Domain | Spec:
        """The next episode's domain, in physical units, or the whole episode."""


class UniformSampler:
    def sample(self, progress: Progress) -> Domain:
        return progress.uniform()


@dataclass(frozen=True)
class AdversarialSampler:
    """Eq. 8: of some uniform candidates, the domain that the learner values least."""

    candidates: Annotated[int, pydantic.Field(ge=1, le=10_000)] = 10
    """L."""
    uniform_share: Share = 0.3
    """epsilon_d."""
    warm_up_share: Share = 1 / 8
    """N_adapt, as a share of the run: the paper's 50,000 digs of 400,000."""

    def __post_init__(self) -> None:
        check_settings(self, AdversarialSampler)

    def sample(self, progress: Progress) -> Domain:
        warming_up = progress.steps <= self.warm_up_share * progress.total_steps
        if warming_up or progress.rng.random() < self.uniform_share:
            return progress.uniform()
        domains = [progress.uniform() for _ in range(self.candidates)]
        return domains[int(progress.values(domains).argmin())]


@dataclass(frozen=True)
class LevelReplay:
    """Prioritised level replay (Jiang, Grefenstette and Rocktäschel, 2021).

    A level is a whole episode. It is played again by the rank of the learner's last error in it,
    and by how long it has waited.
    """

    replay_share: Share = 0.5
    temperature: pydantic.PositiveFloat = 0.3
    """beta."""
    staleness: Share = 0.3
    """rho."""
    levels: pydantic.PositiveInt = 500
    """How many it remembers. It forgets those with the least error."""

    def __post_init__(self) -> None:
        check_settings(self, LevelReplay)

    def sample(self, progress: Progress) -> Domain | Spec:
        memory, finished = progress.memory, progress.finished
        now = memory["chosen"] = memory.get("chosen", 0) + 1
        # By a level's seed: its latest place in `finished`, and when it was last chosen.
        places, times = memory.setdefault("places", {}), memory.setdefault("times", {})
        for place in range(memory.get("read", 0), len(finished)):
            places[finished[place].spec.seed] = place
            times.setdefault(finished[place].spec.seed, now - 1)
        memory["read"] = len(finished)
        ranked = sorted(places, key=lambda seed: -finished[places[seed]].error)
        for seed in ranked[self.levels :]:
            del places[seed], times[seed]
        if not (ranked := ranked[: self.levels]) or progress.rng.random() >= self.replay_share:
            return progress.uniform()
        by_error = np.arange(1, len(ranked) + 1) ** (-1 / self.temperature)
        waits = now - np.array([times[seed] for seed in ranked])
        chances = (
            1 - self.staleness
        ) * by_error / by_error.sum() + self.staleness * waits / waits.sum()
        seed = ranked[progress.rng.choice(len(ranked), p=chances)]
        times[seed] = now
        spec: Spec = finished[places[seed]].spec
        return spec


SAMPLERS: dict[str, Sampler] = {
    "uniform": UniformSampler(),
    "adversarial": AdversarialSampler(),
    "level-replay": LevelReplay(),
}


def find_sampler(name: str) -> Sampler:
    if ":" in name:
        return as_sampler(load_object(name))
    if name.lower() not in SAMPLERS:
        raise unknown("sampler", name, SAMPLERS)
    return SAMPLERS[name.lower()]


def as_sampler(given: object) -> Sampler:
    if not isinstance(given, Sampler) or isinstance(given, type):
        raise UserError("a sampler must be an object with a method sample(progress)")
    return given
