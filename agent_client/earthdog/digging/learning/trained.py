"""A trained excavator: it estimates the soil from its own digs, and acts on that (Algorithm 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from earthdog.digging.learning.estimators import Estimator, assumed_soil
from earthdog.digging.learning.q_learning import QLearner
from earthdog.digging.learning.search import Effort
from earthdog.options.domains import resolve_domain
from earthdog.policy import BatchPolicy
from earthdog_api.episodes import Slots
from earthdog_api.tasks import Domain


@dataclass
class _Memory:
    """What the policy remembers of one episode."""

    digs: torch.Tensor
    estimate: torch.Tensor
    z: torch.Tensor
    """The soil that it digs by."""
    known: torch.Tensor
    """The least and the greatest z that the soil may have."""

    @property
    def told(self) -> bool:
        return torch.equal(*self.known)


class TrainedPolicy(BatchPolicy):
    """Each task's own reads the observations, and calls `heed` and `decide`."""

    def __init__(
        self, learner: QLearner, estimator: Estimator | None, z_range: torch.Tensor
    ) -> None:
        """Beyond `z_range`, in which it was trained, it digs as in the nearest soil within."""
        super().__init__()
        self._z_range = z_range
        self.learner, self.estimator, self.views = learner, estimator, learner.views
        self._device = next(learner.parameters()).device
        self._memories: dict[int, _Memory] = {}

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        super().begin(slots, seeds)
        nothing = torch.zeros(
            self.estimator.memory if self.estimator else 0, self.views.evidence_features
        )
        middle = torch.zeros(len(self.views.soil.parameters))
        for slot in slots.tolist():
            self._memories[slot] = _Memory(nothing, middle, middle, self._z_range)

    def tell_batch(self, slots: Slots, domains: Sequence[Domain]) -> None:
        """It goes on estimating a parameter that is left out, or is given as a range."""
        for slot, domain in zip(slots.tolist(), domains, strict=True):
            memory = self._memories[slot]
            ranges = resolve_domain(self.views.task, domain).ranges
            ends = [sorted(map(p.to_z, ranges[p.name])) for p in self.views.soil.parameters]
            memory.known = torch.tensor(ends).T
            memory.estimate = memory.z = memory.estimate.clamp(*memory.known)

    @property
    def estimate(self) -> Domain:
        """The soil that it believes it is in, in physical units."""
        return self.views.soil.from_z(self._memories[0].estimate.numpy())

    @torch.inference_mode()
    def heed(self, slots: Sequence[int], evidence: torch.Tensor) -> None:
        """Estimates the soil anew, after a dig in each of some slots."""
        rows = [row for row, slot in enumerate(slots) if not self._memories[slot].told]
        if not (self.estimator and rows):
            return
        memories = [self._memories[slots[row]] for row in rows]
        earlier = torch.stack([memory.digs[1:] for memory in memories])
        digs = torch.cat([earlier, evidence[rows, None]], dim=1)
        known = torch.stack([memory.known for memory in memories], dim=1)
        caution = self.learner.blueprint.caution
        soils = assumed_soil(self.estimator, digs.to(self._device), caution, known)
        for memory, *found in zip(memories, digs, *(each.cpu() for each in soils), strict=True):
            memory.digs, memory.estimate, memory.z = found

    @torch.inference_mode()
    def decide(self, slots: Sequence[int], sketches: torch.Tensor, effort: Effort) -> torch.Tensor:
        """The best action in each, for the soil that it is thought to have.

        `effort` is the task's, which holds unless the run was given its own.
        """
        own = self.learner.blueprint
        effort = Effort(own.test_candidates or effort.candidates, own.test_rounds or effort.rounds)
        z = torch.stack([self._memories[slot].z for slot in slots]).clamp(*self._z_range)
        # The same noise at every dig, so that an action depends on what was seen alone.
        rng = np.random.default_rng(0)
        return self.learner.act(sketches.to(self._device), z.to(self._device), effort, rng)[0].cpu()
