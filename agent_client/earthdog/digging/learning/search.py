"""The cross-entropy method over actions, started from the task's proposals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earthdog.digging.learning.views import Views


class Effort(NamedTuple):
    candidates: int
    rounds: int


@torch.inference_mode()
def search(
    views: Views,
    score: Callable[[Tensor], Tensor],
    sketches: Tensor,
    effort: Effort,
    rng: np.random.Generator,
    elites: int,
) -> tuple[Tensor, Tensor]:
    """The best sample for each sketch, and its score.

    Every sketch gets the same random numbers, so a result does not depend on the batch.
    """
    count, rows = effort.candidates, torch.arange(len(sketches), device=sketches.device)
    actions = views.proposals(sketches, count, rng)
    scores = score(actions)
    for later in range(1, effort.rounds):
        # The ground has many good places, so each elite is its own Gaussian, not their mean.
        leaders = scores.topk(min(elites, count), dim=1).indices
        parents = actions[rows[:, None], leaders[:, torch.arange(count) % leaders.shape[1]]]
        noise = actions.new_tensor(rng.normal(0, views.spreads, (count, views.numbers)) / later)
        nearby = (parents + noise).clamp(-1, 1)
        actions = torch.cat([actions, nearby], dim=1)
        scores = torch.cat([scores, score(nearby)], dim=1)
    best, places = scores.max(dim=1)
    return actions[rows, places], best
