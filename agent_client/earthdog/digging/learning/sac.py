"""Soft actor-critic with z given to the actor and the critics, for simple-PEARL."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from earthdog.digging.learning.buffer import Digs
from earthdog.digging.learning.q_learning import Blueprint, QLearner
from earthdog.digging.learning.search import Effort
from earthdog.digging.learning.views import Views


class Actor(nn.Module):
    """Looks along the task's guess at a good dig, and shifts that."""

    def __init__(self, views: Views, width: int) -> None:
        super().__init__()
        self.views, self.view = views, views.arc_view()
        inputs = views.arc_features + views.overview_features + len(views.soil.parameters)
        self.head = nn.Sequential(
            nn.Linear(inputs, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 2 * views.numbers),
        )

    def forward(self, sketches: Tensor, z: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Squashed Gaussian actions, and their log densities."""
        place = self.views.guesses(sketches)
        seen = self.view(sketches, place[:, None])[:, 0]
        shift, log_spread = self.head(
            torch.cat([seen, self.views.overview(sketches), z], dim=1)
        ).chunk(2, dim=1)
        # The first two numbers say where to dig, and stay near the guess.
        shift = torch.cat([0.3 * shift[:, :2].tanh(), shift[:, 2:]], dim=1)
        log_spread = (log_spread - 1.5).clamp(-5, 0)
        actions = ((0.95 * place).atanh() + shift + log_spread.exp() * noise).tanh()
        density = -noise.square() / 2 - log_spread - math.log(2 * math.pi) / 2
        return actions, (density - (1 - actions.square() + 1e-6).log()).sum(dim=1)


class Sac(QLearner):
    def __init__(self, views: Views, blueprint: Blueprint) -> None:
        super().__init__(views, blueprint)
        self.actor = Actor(views, blueprint.width)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(blueprint.first_temperature)))

    @torch.no_grad()
    def act(
        self,
        sketches: Tensor,
        z: Tensor,
        effort: Effort,
        rng: np.random.Generator,
        explore: bool = False,
    ) -> tuple[Tensor, Tensor]:
        actions, _ = self.actor(sketches, z, self._noise(z, rng) * explore)
        return actions, self.critic.lower(self.critic.encode(sketches, z), actions[:, None])[:, 0]

    def loss(self, digs: Digs, rng: np.random.Generator) -> Tensor:
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            afterwards, _ = self._soft_value(digs.next_sketches, digs.z, temperature, rng)
            targets = digs.rewards + self.blueprint.gamma * (1 - digs.terminated) * afterwards
        values: Tensor = self.critic(
            self.critic.encode(digs.sketches, digs.z), digs.actions[:, None]
        )
        gain, density = self._soft_value(digs.sketches, digs.z, temperature, rng)
        tuning = -self.log_temperature * (
            density.detach().mean() + self.blueprint.target_entropy * self.views.numbers
        )
        return (values[..., 0] - targets).square().mean() - gain.mean() + tuning

    def _soft_value(
        self, sketches: Tensor, z: Tensor, temperature: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        # The target critics take no gradient, so one backward pass serves actor and critics.
        actions, density = self.actor(sketches, z, self._noise(z, rng))
        values = self.target.lower(self.target.encode(sketches, z), actions[:, None])[:, 0]
        return values - temperature * density, density

    def _noise(self, z: Tensor, rng: np.random.Generator) -> Tensor:
        return z.new_tensor(rng.standard_normal((len(z), self.views.numbers)))
