"""Every method is a learner, a domain sampler and an estimator, in one training loop."""

from dataclasses import dataclass, field, replace

from earthdog.excavation.estimators import (
    EpisodeEstimator,
    Estimator,
    GaussianEstimator,
    TransitionEstimator,
)
from earthdog.excavation.learner import Design
from earthdog.excavation.samplers import AdversarialSampler, Sampler, UniformSampler
from earthdog.plugins import load_object
from earthdog_api.errors import UserError, unknown


@dataclass(frozen=True)
class Method:
    design: Design = field(default_factory=Design)
    sampler: Sampler = field(default_factory=UniformSampler)
    estimator: Estimator | type[Estimator] | None = TransitionEstimator
    sensitivity_weight: bool = False
    """Whether the estimator's loss is eq. 11 rather than eq. 10."""
    estimator_window: int | None = 10_000
    """The estimator learns from this many of the newest digs, or with None from all."""
    acts_on_estimate: bool = False
    """Whether training digs by the estimated soil. If it digs by the true one, its actions give
    that away, and an estimator learns to read them rather than the ground."""
    learning_rate: float = 2e-3
    overcut_cost: float = 0
    """What the learner is charged for each m3 from below the design, in m3 of reward."""


_META = Method()
_ADVERSARIAL = replace(_META, sampler=AdversarialSampler())

METHODS = {
    "qt-opt": Method(Design(knows_soil=False), estimator=None),
    "domain-randomization": Method(Design(knows_soil=False, conservatism=0.1), estimator=None),
    "simple-pearl": Method(Design("sac"), estimator=GaussianEstimator),
    "meta-qt-opt": _META,
    "adversarial": _ADVERSARIAL,
    "adversarial-iw": replace(_ADVERSARIAL, sensitivity_weight=True),
    "spade": Method(
        Design(split=True, caution=0.5),
        AdversarialSampler(),
        estimator=EpisodeEstimator,
        estimator_window=None,
        acts_on_estimate=True,
        overcut_cost=1,
    ),
}


def find_method(name: str) -> Method:
    if ":" not in name:
        if name.lower() not in METHODS:
            raise unknown("method", name, METHODS)
        return METHODS[name.lower()]
    if not isinstance(found := load_object(name), Method):
        raise UserError(f"{name} is not an earthdog.Method: make one with dataclasses.replace")
    return found
