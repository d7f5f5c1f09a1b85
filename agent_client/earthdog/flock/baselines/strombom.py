"""The shepherd of Strombom et al. (2014): collect the furthest sheep, or else drive the flock."""

from collections.abc import Sequence

import numpy as np

from earthdog.flock.sight import (
    Observations,
    Points,
    Values,
    as_actions,
    as_batch,
    free_animals,
    furthest,
    is_fenced,
    mean,
    stride_m,
)
from earthdog.policy import BatchPolicy
from earthdog_api.compiled import kernel
from earthdog_api.episodes import Slots
from earthdog_api.flock.geometry import MOST_DOGS
from earthdog_api.flock.vectors import length, unit

NOISE = 0.3
PAPERS_SPACING_M = 2.0
FENCED_SPACING_M = 0.9
"""The rule's one length, r_a, tuned for the fenced fields."""


class Strombom(BatchPolicy):
    """In a fenced field it minds only the free sheep. Several dogs each follow it alone."""

    def __init__(self) -> None:
        self._rngs: dict[int, np.random.Generator] = {}
        self.reset()

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self._rngs.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    def act_batch(self, slots: Slots, observations: Observations) -> Values:
        turns = np.array([self._rngs[slot].random(MOST_DOGS) for slot in slots.tolist()])
        noise = np.asarray(NOISE * np.exp(2j * np.pi * turns), np.complex128)
        return as_actions(_moves(*as_batch(observations), noise))


@kernel
def _moves(sheep: Values, dogs: Values, fields: Values, noise: Points) -> Points:
    moves = np.zeros(dogs.shape[:2], np.complex128)
    for row, field in enumerate(fields):
        flock = free_animals(sheep[row])[0]
        spacing_m = FENCED_SPACING_M if is_fenced(field) else PAPERS_SPACING_M
        aim = _aim(flock, spacing_m)
        for dog, at in enumerate(free_animals(dogs[row])[0]):
            if len(flock) and np.abs(flock - at).min() >= 3 * spacing_m:
                # A step in a fenced field is four of the paper's, and would overshoot.
                pace = min(1.0, length(aim - at) / stride_m(field)) if is_fenced(field) else 1.0
                moves[row, dog] = pace * unit(unit(aim - at) + noise[row, dog])
    return moves


@kernel
def _aim(flock: Points, spacing_m: float) -> complex:
    centre = mean(flock)
    stray = furthest(flock, centre)
    if length(stray - centre) > spacing_m * len(flock) ** (2 / 3):
        return stray + spacing_m * unit(stray - centre)
    return complex(centre + spacing_m * len(flock) ** 0.5 * unit(centre))
