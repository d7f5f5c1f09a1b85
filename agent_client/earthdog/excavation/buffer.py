"""The replay buffer: a projection of a run's training episodes."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earthdog.excavation import evidence
from earthdog.excavation.critic import SOIL_PARAMETERS
from earthdog.excavation.views import SITE_SHAPE

Places = NDArray[np.intp]


class Digs(NamedTuple):
    """A batch of transitions (s, a, r, s', z)."""

    sites: Tensor
    actions: Tensor
    rewards: Tensor
    next_sites: Tensor
    terminated: Tensor
    """1 after an empty bucket, but 0 at the dig limit, where a learner should bootstrap."""
    z: Tensor


class Buffer:
    """Digs in the order they were made: every slot's first, then every slot's second, ..."""

    def __init__(self, capacity: int, slots: int, device: torch.device) -> None:
        self.size, self._slots, self._device = 0, slots, device
        # A site is stored once: after each dig, and past those, before each episode's first.
        # Memory is taken only as it is written.
        self._sites = np.zeros((2 * capacity, *SITE_SHAPE), np.float16)
        self._starts = capacity
        self._before = np.zeros(capacity, np.intp)
        self._age = np.zeros(capacity, np.intp)
        self._actions = np.zeros((capacity, 3), np.float32)
        self._rewards = np.zeros(capacity, np.float32)
        self._terminated = np.zeros(capacity, np.float32)
        self._z = np.zeros((capacity, SOIL_PARAMETERS), np.float32)
        self._evidence = np.zeros((capacity, evidence.FEATURES), np.float16)

    def add(self, digs: Digs, seen: Tensor, ages: Places) -> None:
        """One dig for each of the first slots. `ages` counts the digs before it in its episode."""
        new, first = np.arange(self.size, self.size + len(ages)), ages == 0
        starts = np.arange(self._starts, self._starts + first.sum())
        self._before[new] = new - self._slots
        self._before[new[first]] = starts
        self._sites[starts] = digs.sites[first].half()
        self._sites[new], self._evidence[new] = digs.next_sites.half(), seen.half()
        self._actions[new], self._rewards[new], self._age[new] = digs.actions, digs.rewards, ages
        self._terminated[new], self._z[new] = digs.terminated, digs.z
        self.size, self._starts = self.size + len(new), self._starts + len(starts)

    def draw(self, count: int, rng: np.random.Generator, newest: int | None = None) -> Places:
        return rng.integers(max(self.size - (newest or self.size), 0), self.size, count)

    def digs(self, places: Places) -> Digs:
        return Digs(
            self._tensor(self._sites[self._before[places]]),
            self._tensor(self._actions[places]),
            self._tensor(self._rewards[places]),
            self._tensor(self._sites[places]),
            self._tensor(self._terminated[places]),
            self._tensor(self._z[places]),
        )

    def evidence(self, places: Places, length: int) -> Tensor:
        return evidence.windows(self._evidence, self._age, places, length, self._slots).to(
            self._device
        )

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._device, torch.float32)
