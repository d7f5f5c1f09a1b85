"""Every method is a learner, a domain sampler and an estimator, in one training loop."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import pydantic

from earthdog.digging.learning.estimators import (
    WEIGHT_LIMITS,
    EpisodeEstimator,
    Estimator,
    GaussianEstimator,
    TransitionEstimator,
    as_module,
    check_sizes,
)
from earthdog.digging.learning.q_learning import Blueprint
from earthdog.options.checks import Share, check_settings
from earthdog.options.imports import load_object
from earthdog.training.options import PPO
from earthdog.training.samplers import (
    AdversarialSampler,
    LevelReplay,
    Sampler,
    UniformSampler,
    as_sampler,
)
from earthdog_api.errors import UserError, unknown


@dataclass(frozen=True)
class Method:
    """All the parts of a digging method. To make one, `dataclasses.replace` some in one of ours."""

    blueprint: Blueprint = field(default_factory=Blueprint)
    sampler: Sampler = field(default_factory=UniformSampler)
    estimator: Estimator | type[Estimator] | None = TransitionEstimator
    sensitivity_weight: bool = False
    """Whether the estimator's loss is eq. 11 rather than eq. 10."""
    estimator_window: pydantic.PositiveInt | None = 10_000
    """The estimator learns from this many of the newest digs, or with None from all."""
    acts_on_estimate: bool = False
    """Whether training digs by the estimated soil. If it digs by the true one, its actions give
    that away, and an estimator learns to read them rather than the ground."""
    learning_rate: Annotated[float, pydantic.Field(gt=0, le=1)] = 2e-3
    overcut_cost: pydantic.NonNegativeFloat = 0
    """What the learner is charged for each m3 from below the design, in m3 of reward."""
    warm_up_digs: pydantic.PositiveInt = 256
    digs_per_estimator_update: pydantic.PositiveInt = 16
    least_epsilon: Share = 0.02
    epsilon_share: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.1
    acting_candidates: pydantic.PositiveInt = 32
    acting_rounds: pydantic.PositiveInt = 2
    scoring_candidates: pydantic.PositiveInt = 12
    scoring_rounds: pydantic.PositiveInt = 2
    scoring_states: pydantic.PositiveInt = 16
    last_rate_share: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.05
    least_weight: Annotated[float, pydantic.Field(ge=0, le=1)] = WEIGHT_LIMITS[0]
    most_weight: Annotated[float, pydantic.Field(ge=1)] = WEIGHT_LIMITS[1]
    estimator_batch_size: pydantic.PositiveInt | None = None
    estimator_width: pydantic.PositiveInt | None = None
    estimator_memory: pydantic.PositiveInt | None = None
    """With None, these two are the estimator's own."""

    def __post_init__(self) -> None:
        check_settings(self, Method, "blueprint", "sampler", "estimator")
        if not isinstance(blueprint := self.blueprint, Blueprint):
            raise UserError(f"Method.blueprint is {blueprint!r}: give a Blueprint")
        unheeded = blueprint.split or blueprint.conservatism or not blueprint.knows_soil
        if blueprint.learner == "sac" and unheeded:
            raise UserError("split, conservatism and knows_soil are for 'qt-opt': leave them out")
        as_sampler(self.sampler)
        if self.estimator is not None and not isinstance(self.estimator, type):
            as_module(self.estimator)
        if self.estimator is not None:
            check_sizes(self.estimator, self.estimator_sizes)

    @property
    def estimator_sizes(self) -> dict[str, int]:
        sizes = {"width": self.estimator_width, "memory": self.estimator_memory}
        return {name: size for name, size in sizes.items() if size}


_META = Method()
_ADVERSARIAL = replace(_META, sampler=AdversarialSampler())

METHODS = {
    "qt-opt": Method(Blueprint(knows_soil=False), estimator=None),
    "domain-randomization": Method(Blueprint(knows_soil=False, conservatism=0.1), estimator=None),
    "simple-pearl": Method(Blueprint("sac"), estimator=GaussianEstimator),
    "meta-qt-opt": _META,
    "adversarial": _ADVERSARIAL,
    "adversarial-iw": replace(_ADVERSARIAL, sensitivity_weight=True),
    "level-replay": replace(_META, sampler=LevelReplay()),
    "spade": Method(
        Blueprint(split=True, caution=0.5),
        AdversarialSampler(),
        estimator=EpisodeEstimator,
        estimator_window=None,
        acts_on_estimate=True,
        overcut_cost=1,
    ),
}
"""Our digging methods, by the names that `--method` takes."""


def find_method(name: str) -> Method:
    if ":" not in name:
        if name.lower() not in METHODS:
            raise unknown("method", name, [*METHODS, PPO])
        return METHODS[name.lower()]
    if not isinstance(found := load_object(name), Method):
        raise UserError(f"{name} is neither an earthdog.Method nor a Learner: see docs/learners.md")
    return found
