"""Soil estimators: networks from what digs showed to z."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from earthdog.digging.learning.views import Views
from earthdog.training.networks import check_finite
from earthdog_api.errors import UserError

WEIGHT_LIMITS = 0.5, 3.0


@runtime_checkable
class Estimator(Protocol):
    """A torch module that infers the soil from an episode's digs.

    `digs` is (batch, n, features), oldest first, with rows of zeros before the first dig.
    """

    memory: int
    """How many of an episode's latest digs it is shown."""

    def estimate(self, digs: Tensor) -> Tensor:
        """z after the last dig: (batch, parameters)."""

    def loss(self, digs: Tensor, z: Tensor) -> Tensor:
        """The loss for each row of the batch."""


def as_module(estimator: object) -> nn.Module:
    if not (isinstance(estimator, nn.Module) and isinstance(estimator, Estimator)):
        raise UserError("an estimator must be a torch Module with memory, estimate() and loss()")
    memory: object = estimator.memory
    if not isinstance(memory, Integral) or int(memory) < 1:
        raise UserError(f"the estimator's memory is {memory!r}: give a count of digs, 1 or more")
    return estimator


def sensitivity_weights(norms: Tensor, limits: tuple[float, float] = WEIGHT_LIMITS) -> Tensor:
    """Eqs. 12 and 13, relative to the batch's mean: relative to its sum, nearly all would clip."""
    return (norms / norms.mean().clamp(min=1e-12)).clamp(*limits)


def _layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.SiLU(),
        nn.Linear(width, width),
        nn.SiLU(),
        nn.Linear(width, outputs),
    )


class TransitionEstimator(nn.Module):
    """The paper's f(s, a, s'), trained by eq. 10."""

    memory = 1

    def __init__(self, features: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        self.layers = _layers(features, width, outputs)

    def estimate(self, digs: Tensor) -> Tensor:
        z: Tensor = self.layers(digs[:, -1])
        return z

    def loss(self, digs: Tensor, z: Tensor) -> Tensor:
        return (self.estimate(digs) - z).square().sum(dim=1)


class GaussianEstimator(nn.Module):
    """PEARL's posterior, a product of one Gaussian for each dig, here trained on the true z."""

    memory = 16

    def __init__(self, features: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        self.layers = _layers(features, width, 2 * outputs)

    def estimate(self, digs: Tensor) -> Tensor:
        return self._posterior(digs)[0]

    def loss(self, digs: Tensor, z: Tensor) -> Tensor:
        mean, precision = self._posterior(digs)
        return (precision * (mean - z).square() - precision.log()).sum(dim=1) / 2

    def _posterior(self, digs: Tensor) -> tuple[Tensor, Tensor]:
        means, raw = self.layers(digs).chunk(2, dim=2)
        precisions = nn.functional.softplus(raw) * digs[..., :1]
        precision = precisions.sum(dim=1) + 1
        return (precisions * means).sum(dim=1) / precision, precision


class EpisodeEstimator(nn.Module):
    """Pools the episode so far, weighing each dig by what it shows, and gives 90 % intervals."""

    memory = 48

    def __init__(self, features: int, outputs: int, width: int = 48) -> None:
        super().__init__()
        pairs = -(-width // 2)
        self.each = _layers(features, width, 2 * pairs)
        self.pooled = _layers(2 * pairs, width, 3 * outputs)

    def estimate(self, digs: Tensor) -> Tensor:
        return self.interval(digs)[1]

    def interval(self, digs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The 5 % quantile, the mean and the 95 % quantile of z."""
        values, raw = self.each(digs).chunk(2, dim=2)
        weights = raw.sigmoid() * digs[..., :1]
        total = weights.sum(dim=1) + 0.25
        summary = torch.cat([(weights * values).sum(dim=1) / total, total.rsqrt()], dim=1)
        below, mean, above = self.pooled(summary).chunk(3, dim=1)
        centre = mean.detach()
        return centre - nn.functional.softplus(below), mean, centre + nn.functional.softplus(above)

    def loss(self, digs: Tensor, z: Tensor) -> Tensor:
        low, mean, high = self.interval(digs)
        # The interval score, which the true 5 % and 95 % quantiles minimise.
        score = 0.05 * (high - low) + (low - z).relu() + (z - high).relu()
        return ((mean - z).square() + score).sum(dim=1)


def assumed_soil(
    estimator: Estimator, digs: Tensor, caution: float, known: Tensor
) -> tuple[Tensor, Tensor]:
    """The estimate of z, and the z to dig by, both within the `known` least and greatest.

    Too deep a bite costs more than too shallow a one. So where the estimator gives an interval, the
    cohesion to dig by is `caution` of the way from the estimate to the interval's hard end.
    """
    if caution and isinstance(estimator, EpisodeEstimator):
        low, mean, _ = estimator.interval(digs)
        assumed = torch.cat([mean[:, :1].lerp(low[:, :1], caution), mean[:, 1:]], dim=1)
    else:
        mean = assumed = estimator.estimate(digs)
    check_finite(assumed, "the estimator's z", "check its estimate(), on rows of zeros too")
    least, greatest = known.to(mean.device)
    return mean.clamp(least, greatest), assumed.clamp(least, greatest)


ESTIMATORS: dict[str, Callable[..., Estimator]] = {
    "transition": TransitionEstimator,
    "gaussian": GaussianEstimator,
    "episode": EpisodeEstimator,
}


def build_estimator(kind: Callable[..., Estimator], views: Views, **sizes: int) -> Estimator:
    """Ours are told the task's sizes, and may be given a `width` and a `memory`.

    A user's class takes no arguments.
    """
    if not any(base in ESTIMATORS.values() for base in getattr(kind, "__mro__", ())):
        return kind()
    memory = sizes.pop("memory", None)
    estimator = kind(views.evidence_features, len(views.soil.parameters), **sizes)
    if memory:
        estimator.memory = memory
    return estimator


def check_sizes(estimator: object, sizes: Mapping[str, int]) -> None:
    for name in sizes if estimator not in ESTIMATORS.values() else ():
        raise UserError(f"estimator_{name} is for earthdog's estimators: set it in your own class")
    if estimator is TransitionEstimator and sizes.get("memory", 1) > 1:
        raise UserError("this method's estimator reads one dig: leave estimator_memory out")
