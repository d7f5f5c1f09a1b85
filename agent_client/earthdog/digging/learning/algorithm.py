"""The paper's Algorithm 1, which every method follows. The training loop takes three steps in turn:

1. The method's sampler chooses a soil for each new episode, uniformly or by eq. 8.
2. `act_batch` chooses each dig by eq. 7, or at random with chance epsilon.
3. `learn` stores the digs, and updates the critics (eqs. 5 and 6) and the estimator (10 or 11).
"""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from earthdog.digging.learning import snapshots
from earthdog.digging.learning.adam import Adam
from earthdog.digging.learning.config import LearningConfig
from earthdog.digging.learning.estimators import (
    Estimator,
    as_module,
    assumed_soil,
    build_estimator,
    sensitivity_weights,
)
from earthdog.digging.learning.experience import Experience
from earthdog.digging.learning.methods import Method
from earthdog.digging.learning.search import Effort
from earthdog.digging.learning.views import Views
from earthdog.playing.rollout import Draws
from earthdog.training import networks
from earthdog.training.learner import WEIGHTS, State, Transitions
from earthdog.training.states import pack
from earthdog_api.episodes import Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation, select
from earthdog_api.tasks import Domain
from earthdog_storage.episodes import Episode

_PARTS = ("learner", "lower the learning_rate"), ("estimator", "check its loss()")
"""What each optimiser trains, and the likely fix if that stops giving numbers."""
_ACT, _LEARN, _TORCH, _ERRORS = 0, 1, 3, 4
"""Streams of random draws. The course has the one between."""


class Trainer:
    """A `Learner`. Each draw is keyed by the seed and the count of digs, so none needs saving."""

    learns_offline = True

    def __init__(
        self,
        views: Views,
        method: Method,
        config: LearningConfig,
        parts: Mapping[str, str] | None = None,
    ) -> None:
        """`parts` names the classes of those that a user gave in place of the method's own."""
        self._parts, self._digs_to_recall = dict(parts or {}), 0
        self.views, self.method, self.config = views, method, config
        self.device = networks.find_device(config.device)
        self._scoring = Effort(method.scoring_candidates, method.scoring_rounds)
        with networks.seeded(config.seed):
            self.learner = snapshots.build_learner(views, method.blueprint).to(self.device)
            given = method.estimator
            self.estimator = (
                build_estimator(given, views, **method.estimator_sizes)
                if isinstance(given, type)
                else copy.deepcopy(given)
            )
        groups = [self.learner.parameters()]
        if self.estimator is not None:
            groups.append(as_module(self.estimator).to(self.device).parameters())
        self._optimisers = [Adam(group, *part) for group, part in zip(groups, _PARTS, strict=False)]
        self.experience = Experience(views, config.num_envs, method.overcut_cost, self.device)
        self._starting: dict[int, Spec] = {}

    @property
    def digs(self) -> int:
        return self.experience.buffer.size

    def reveal(self, slots: Slots, specs: Sequence[Spec]) -> None:
        self._starting.update(zip(slots.tolist(), specs, strict=True))

    def act_batch(self, slots: Slots, observations: Observation) -> ArrayLike:
        self._start(observations)
        rng, seen = self._rng(_ACT), self.experience
        sketches, z = seen.sight.sketches(slots), seen.z[slots].to(self.device)
        if self.estimator and self.method.acts_on_estimate:
            with torch.no_grad(), networks.seeded(int(self._rng(_TORCH).integers(2**63))):
                digs = seen.episodes_so_far(slots, self.estimator.memory)
                caution = self.method.blueprint.caution
                _, assumed = assumed_soil(self.estimator, digs, caution, seen.z_range)
                z = assumed * digs[:, -1, :1]
        method = self.method
        effort = Effort(method.acting_candidates, method.acting_rounds)
        best, _ = self.learner.act(sketches.to(self.device), z, effort, rng, explore=True)
        epsilon = max(
            1 - self.digs / (method.epsilon_share * self.config.steps), method.least_epsilon
        )
        exploring = rng.random((len(slots), 1)) < epsilon
        actions = np.where(exploring, self.views.random_actions(sketches, rng), best.cpu().numpy())
        return seen.sight.commands(slots, actions)

    def learn(self, steps: Transitions) -> dict[str, float]:
        """Stores a step of the batch, and makes the updates that are due. Returns their losses."""
        before = self.digs
        self._start(steps.before)
        self.experience.add(steps)
        if self.digs < self.method.warm_up_digs:
            return {}
        rng, buffer, losses = self._rng(_LEARN), self.experience.buffer, {}
        for _ in range(_multiples(self.config.digs_per_update, before, self.digs)):
            places = buffer.draw(self.config.batch_size, rng)
            if self.config.offline and not len(places := self.experience.only_digs(places)):
                continue
            digs = buffer.digs(places)
            losses["critic_loss"] = self._descend(0, self.learner.loss(digs, rng))
            self.learner.update_target()
        if self.estimator:
            # A user's estimator may draw from torch's own generator, as dropout does.
            with networks.seeded(int(self._rng(_TORCH).integers(2**63))):
                for _ in range(
                    _multiples(self.method.digs_per_estimator_update, before, self.digs)
                ):
                    loss = self._estimator_loss(self.estimator, rng)
                    losses["estimator_loss"] = self._descend(1, loss)
        return losses

    @torch.no_grad()
    def errors(self, slots: Slots) -> NDArray[np.float32]:
        """The mean size of the TD errors in each of the episodes that have just ended."""
        learner, rng, errors = self.learner, self._rng(_ERRORS), []
        for slot in slots.tolist():
            digs = self.experience.buffer.digs(self.experience.places(slot))
            _, afterwards = learner.act(digs.next_sketches, digs.z, self._scoring, rng)
            targets = digs.rewards + learner.blueprint.gamma * (1 - digs.terminated) * afterwards
            situation = learner.critic.encode(digs.sketches, learner.told(digs.z))
            values = learner.critic.lower(situation, digs.actions[:, None])[:, 0]
            errors.append((values - targets).abs().mean().item())
        return np.array(errors, np.float32)

    def values(self, soils: Sequence[Domain], rng: np.random.Generator) -> NDArray[np.float32]:
        """The critic's mean of max_a Q(s, a, z) for each soil, all on the same states and noise."""
        if not self.digs:
            return np.zeros(len(soils), np.float32)
        buffer, to_z = self.experience.buffer, self.views.soil.to_z
        sketches = buffer.digs(buffer.draw(self.method.scoring_states, rng)).sketches
        z = torch.from_numpy(np.array([to_z(soil) for soil in soils]).repeat(len(sketches), 0))
        networks.check_finite(z, "a soil that the sampler gave to values()", "check its sample()")
        _, values = self.learner.act(
            torch.cat([sketches] * len(soils)), z.to(self.device), self._scoring, rng
        )
        networks.check_finite(values, "the learner's value of a soil", _PARTS[0][1])
        return values.reshape(len(soils), -1).mean(dim=1).cpu().numpy()

    def state(self) -> State:
        facts = {"z_range": self.experience.z_range.tolist(), "digs": self.digs}
        facts["estimator_sizes"] = self.method.estimator_sizes
        weights = snapshots.weights(self.learner, self.estimator, **facts)
        state: State = {WEIGHTS: weights, "digs": self.digs, "parts": self._parts}
        for number, optimiser in enumerate(self._optimisers):
            state |= optimiser.arrays(f"adam{number}")
        return state

    def restore(self, state: State) -> None:
        """The buffer is left to `recall`. Release 0.1.0 kept the weights beside the rest."""
        if state["parts"] != self._parts:
            raise UserError(f"the run was started with {state['parts']}: resume it with the same")
        weights, self._digs_to_recall = pack(state.get(WEIGHTS, state)), state["digs"]
        networks.load_module(self.learner, weights.arrays, "learner")
        if self.estimator:
            snapshots.load_estimator(self.views, weights, into=self.estimator)
        for number, optimiser in enumerate(self._optimisers):
            optimiser.load(state, f"adam{number}")

    def recall(self, episodes: Iterator[Episode]) -> None:
        self.experience.rebuild(episodes, self._digs_to_recall)

    def _start(self, observations: Observation) -> None:
        while self._starting:
            slot, spec = self._starting.popitem()
            self.experience.start(slot, spec, select(observations, slice(slot, slot + 1)))

    def _estimator_loss(self, estimator: Estimator, rng: np.random.Generator) -> torch.Tensor:
        """Eq. 10, or with the sensitivity weight eq. 11."""
        buffer, method = self.experience.buffer, self.method
        rows = method.estimator_batch_size or max(self.config.batch_size // estimator.memory, 24)
        places = buffer.draw(rows, rng, method.estimator_window)
        digs = buffer.digs(places)
        losses = estimator.loss(buffer.evidence(places, estimator.memory), digs.z)
        if method.sensitivity_weight:
            norms = self.learner.critic.sensitivity(digs.sketches, digs.actions, digs.z)
            losses = losses * sensitivity_weights(norms, (method.least_weight, method.most_weight))
        return losses.mean()

    def _descend(self, number: int, loss: torch.Tensor) -> float:
        left = 1 - self.digs / self.config.steps
        share = min(self.method.last_rate_share + 2 * left, 1)
        return self._optimisers[number].descend(loss, self.method.learning_rate * share)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng((Draws.TRAIN, purpose, self.digs, 0, self.config.seed))


def _multiples(of: int, after: int, up_to: int) -> int:
    return up_to // of - after // of
