"""Dogs that act epsilon-greedily on tables of option values, one dog in each slot."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog.herding.learning.views import OPTIONS, Indices, View
from earthdog.herding.recipes import AdaptiveRecipe, Recipe
from earthdog.playing.environments import Steps
from earthdog.policy import BatchPolicy
from earthdog.training.learner import State, Transitions
from earthdog_api.episodes import Slots

Floats = NDArray[np.float64]


class TableDogs(BatchPolicy):
    """A random option is kept for up to `persistence` steps, so long as the state is the same."""

    def __init__(self, view: View, epsilon: float, persistence: int, slots: int) -> None:
        self.view, self.epsilon, self.persistence = view, epsilon, persistence
        self.memory = np.zeros((slots, 3), np.intp)
        """Each slot's last state and option, and for how many more steps it keeps that option."""
        self._rngs: dict[int, np.random.Generator] = {}

    @abstractmethod
    def option_values(self, slots: Slots, states: Indices) -> Floats: ...

    def exploration(self, slots: Slots) -> Floats | float:
        return self.epsilon

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        if (missing := slots.max() + 1 - len(self.memory)) > 0:
            self.memory = np.pad(self.memory, ((0, missing), (0, 0)))
        self.memory[slots] = 0
        self._rngs.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> Indices:
        before, last, keep = self.memory[slots].T
        states = self.view.state(observations, before, last)
        chance, pick = np.array([self._rngs[slot].random(2) for slot in slots.tolist()]).T
        values, exploring = self.option_values(slots, states), chance < self.exploration(slots)
        # One draw picks among all the options, or else among those that tie for the best.
        allowed = np.cumsum(exploring[:, None] | (values == values.max(1, keepdims=True)), axis=1)
        options = np.argmax(allowed > (pick * allowed[:, -1])[:, None], axis=1)
        keeping = (keep > 0) & (states == before)
        options[keeping] = last[keeping]
        keep = np.where(keeping, keep - 1, exploring * (self.persistence - 1))
        self.memory[slots] = np.column_stack((states, options, keep))
        return np.asarray(options)


class TrainedDog(TableDogs):
    """One finished table, in any number of slots."""

    def __init__(self, view: View, epsilon: float, persistence: int, values: Floats) -> None:
        super().__init__(view, epsilon, persistence, slots=1)
        self.values = values

    def option_values(self, slots: Slots, states: Indices) -> Floats:
        return self.values[states]


class Learners(TableDogs):
    """Independent trials as one `Learner`. All they know is in arrays, a row for each trial."""

    def __init__(
        self, view: View, recipe: Recipe | AdaptiveRecipe, persistence: int, trials: int
    ) -> None:
        super().__init__(view, recipe.test_epsilon, persistence, trials)
        self.values = np.zeros((trials, view.size, OPTIONS))
        self.clock_s = np.zeros(trials)
        self.last_errors: list[float] = []
        """The size of each TD error in the latest step, for a sampler."""
        self._discount_per_s = recipe.discount_per_s

    @abstractmethod
    def pay(self, slots: Slots) -> Floats:
        """What each dog's stage pays for A, B and C."""

    @abstractmethod
    def update(self, steps: Steps, states: Indices, after: Indices, errors: Floats) -> None:
        """Learns from options that led from `states` to `after`, with these TD errors."""

    def option_values(self, slots: Slots, states: Indices) -> Floats:
        return self.values[slots, states]

    def discounts(self, steps: Steps) -> Floats:
        seconds = steps.outcomes.states["duration_s"].astype(np.float64)
        return np.asarray(self._discount_per_s**seconds * ~steps.outcomes.terminated)

    def learn(self, steps: Transitions) -> None:
        states = self.states_before(steps)
        self.learn_between(
            steps, states, self.view.state(steps.observations, states, steps.actions)
        )

    def learn_between(self, steps: Steps, states: Indices, after: Indices) -> None:
        """The greatest value is taken in the state that an option led to."""
        slots = steps.slots
        future = self.discounts(steps) * self.values[slots, after].max(axis=1)
        targets = (self.pay(slots) * signals(steps)).sum(axis=1) + future
        errors = targets - self.values[slots, states, steps.actions]
        self.last_errors = abs(errors).tolist()
        self.update(steps, states, after, errors)
        self.clock_s[slots] += steps.outcomes.states["duration_s"]

    def states_before(self, steps: Transitions) -> Indices:
        return np.asarray(self.memory[steps.slots, 0])

    def trained(self, values: Floats) -> TrainedDog:
        return TrainedDog(self.view, self.epsilon, self.persistence, values)

    def state(self) -> State:
        draws = {str(slot): rng.bit_generator.state for slot, rng in self._rngs.items()}
        return self._arrays() | {"random": draws}

    def restore(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[:] = state[name]
        for slot, draws in state["random"].items():
            self._rngs[int(slot)] = np.random.default_rng()
            self._rngs[int(slot)].bit_generator.state = draws

    def _arrays(self) -> dict[str, Any]:
        return {name: held for name, held in vars(self).items() if isinstance(held, np.ndarray)}


def signals(steps: Steps) -> Floats:
    """The paper's rewards A, B and C as three columns, each 0 or 1."""
    states = steps.outcomes.states
    return np.column_stack((states["lined_up"], states["approached"], steps.outcomes.rewards))
