"""The yardstick: it knows the true soil, and picks each dig by probing the simulator."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.policy import Oracle
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation
from earthdog_api.tasks import Domain

OVERCUT_COST = 1.0
CANDIDATES = 192
"""In each round of the search."""
SPREADS = (0.25, 0.12, 0.05)
"""The first round is uniform. Each later one scatters this widely around the best so far."""
ELITES = 8
_SLOTS_PER_PROBE = 32


class GreedyOracle(Oracle):
    """Takes the dig that removes the most from above the design, less what it takes from below."""

    def __init__(self) -> None:
        self._domains: dict[int, Domain] = {}
        self._rngs: dict[int, np.random.Generator] = {}

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self._rngs.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    def tell_batch(self, slots: Slots, domains: Sequence[Domain]) -> None:
        self._domains.update(zip(slots.tolist(), domains, strict=True))

    def act_batch(self, slots: Slots, observations: Observation) -> ArrayLike:
        starts = range(0, len(slots), _SLOTS_PER_PROBE)
        return np.concatenate([self._search(slots[s : s + _SLOTS_PER_PROBE]) for s in starts])

    def _search(self, slots: Slots) -> NDArray[np.float64]:
        rngs = [self._rngs[slot] for slot in slots.tolist()]
        shape = CANDIDATES, *self.stream.task.actions.shape
        actions = np.array([rng.uniform(-1, 1, shape) for rng in rngs])
        scores = self._score(slots, actions)
        for spread in SPREADS:
            best = np.argsort(-scores, axis=1, kind="stable")[:, np.arange(shape[0]) % ELITES]
            noise = np.array([rng.normal(0, spread, shape) for rng in rngs])
            nearby = (np.take_along_axis(actions, best[..., None], axis=1) + noise).clip(-1, 1)
            actions = np.concatenate([actions, nearby], axis=1)
            scores = np.concatenate([scores, self._score(slots, nearby)], axis=1)
        chosen: NDArray[np.float64] = actions[np.arange(len(slots)), scores.argmax(axis=1)]
        return chosen

    def _score(self, slots: Slots, actions: NDArray[np.float64]) -> NDArray[np.float64]:
        table = self.stream.task.action_table(actions.reshape(-1, actions.shape[2]))
        tried = self.stream.probe(slots, [self._domains[slot] for slot in slots.tolist()], table)
        # An empty bucket ends the episode, so any other dig is better.
        worth = tried.rewards - OVERCUT_COST * tried.states["overcut_m3"] - 1000 * tried.terminated
        return np.reshape(worth, actions.shape[:2]).astype(np.float64)
