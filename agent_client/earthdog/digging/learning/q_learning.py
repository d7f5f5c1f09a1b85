"""What QT-Opt and SAC have in common: twin critics, their targets, and one optimiser step."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pydantic
import torch
from torch import Tensor, nn

from earthdog.digging.learning.buffer import Digs
from earthdog.digging.learning.critic import Critic
from earthdog.digging.learning.search import Effort
from earthdog.digging.learning.views import Views
from earthdog.options.checks import check_settings


@dataclass(frozen=True)
class Blueprint:
    """What it takes to rebuild a learner's networks."""

    learner: Literal["qt-opt", "sac"] = "qt-opt"
    gamma: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.6
    split: bool = False
    """Whether the critic predicts the reward, the episode's end and what follows separately."""
    knows_soil: bool = True
    """Whether the networks are given z."""
    conservatism: pydantic.NonNegativeFloat = 0
    """The weight of the regulariser against overestimation."""
    caution: pydantic.NonNegativeFloat = 0
    """How far it assumes the soil to be harder than estimated: see `estimators.assumed_soil`."""
    width: pydantic.PositiveInt = 64
    target_step: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.02
    target_candidates: pydantic.PositiveInt = 8
    target_rounds: pydantic.PositiveInt = 2
    reward_weight: pydantic.NonNegativeFloat = 10
    rivals: pydantic.PositiveInt = 3
    rival_spread: pydantic.PositiveFloat = 0.2
    target_entropy: float = -2
    first_temperature: pydantic.PositiveFloat = 0.05
    elites: pydantic.PositiveInt = 4
    test_candidates: pydantic.PositiveInt | None = None
    test_rounds: pydantic.PositiveInt | None = None
    """With None, these two are the task's own."""

    def __post_init__(self) -> None:
        check_settings(self, Blueprint)


class QLearner(nn.Module, ABC):
    def __init__(self, views: Views, blueprint: Blueprint) -> None:
        super().__init__()
        self.views, self.blueprint = views, blueprint
        self.critic = Critic(views, blueprint.gamma, blueprint.split, blueprint.width)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self._pairs = list(self.target.parameters()), list(self.critic.parameters())

    @abstractmethod
    def act(
        self,
        sketches: Tensor,
        z: Tensor,
        effort: Effort,
        rng: np.random.Generator,
        explore: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """An action for each sketch, and its value."""

    @abstractmethod
    def loss(self, digs: Digs, rng: np.random.Generator) -> Tensor: ...

    def told(self, z: Tensor) -> Tensor:
        return z if self.blueprint.knows_soil else torch.zeros_like(z)

    @torch.no_grad()
    def update_target(self) -> None:
        torch._foreach_lerp_(*self._pairs, self.blueprint.target_step)  # type: ignore[arg-type]
