"""Meta-QT-Opt: Q-learning whose policy is a search over the critics (eqs. 5 to 7)."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earthdog.digging.learning.buffer import Digs
from earthdog.digging.learning.critic import Critic, Situation
from earthdog.digging.learning.q_learning import QLearner
from earthdog.digging.learning.search import Effort, search


class QtOpt(QLearner):
    def act(
        self,
        sketches: Tensor,
        z: Tensor,
        effort: Effort,
        rng: np.random.Generator,
        explore: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Eq. 7."""
        return self._best(self.critic, sketches, z, effort, rng)

    def loss(self, digs: Digs, rng: np.random.Generator) -> Tensor:
        effort = Effort(self.blueprint.target_candidates, self.blueprint.target_rounds)
        _, afterwards = self._best(self.target, digs.next_sketches, digs.z, effort, rng)
        going_on = 1 - digs.terminated
        situation = self.critic.encode(digs.sketches, self.told(digs.z))
        if self.blueprint.split:
            return self._split_loss(situation, digs, afterwards)
        targets = digs.rewards + self.blueprint.gamma * going_on * afterwards  # eq. 6
        actions = digs.actions[:, None]
        if self.blueprint.conservatism:
            shape = len(actions), self.blueprint.rivals, self.views.numbers
            rivals = actions + actions.new_tensor(rng.normal(0, self.blueprint.rival_spread, shape))
            actions = torch.cat([actions, rivals.clamp(-1, 1)], dim=1)
        values: Tensor = self.critic(situation, actions)
        loss = (values[..., 0] - targets).square().mean()  # eq. 5
        if self.blueprint.conservatism:
            # Pushes down the best of some nearby untried actions, where it beats the one tried.
            loss += self.blueprint.conservatism * (values.amax(dim=2) - values[..., 0]).mean()
        return loss

    def _split_loss(self, situation: Situation, digs: Digs, afterwards: Tensor) -> Tensor:
        reward, ending, value = (
            p[..., 0] for p in self.critic.parts(situation, digs.actions[:, None])
        )
        return (
            self.blueprint.reward_weight * (reward - digs.rewards).square().mean()
            + functional.binary_cross_entropy_with_logits(ending, digs.terminated.expand(2, -1))
            + ((1 - digs.terminated) * (value - afterwards).square()).mean()
        )

    @torch.inference_mode()
    def _best(
        self, critic: Critic, sketches: Tensor, z: Tensor, effort: Effort, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        score = partial(critic.lower, critic.encode(sketches, self.told(z)))
        return search(self.views, score, sketches, effort, rng, self.blueprint.elites)
