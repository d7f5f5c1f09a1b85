"""The paper's learner: SMDP Q-learning, on stages of equal length."""

import numpy as np

from earthdog.herding.learning.dogs import Floats, Learners
from earthdog.herding.learning.views import Indices, PaperView
from earthdog.herding.recipes import Recipe
from earthdog.playing.environments import Steps
from earthdog.training.learner import Transitions
from earthdog_api.episodes import Slots


class QLearners(Learners):
    def __init__(self, recipe: Recipe, trials: int, total_s: float) -> None:
        super().__init__(PaperView(), recipe, persistence=1, trials=trials)
        self.recipe, self._pay = recipe, recipe.stages()
        self._stage_s = total_s / len(self._pay)
        self.values[:] = recipe.first_value

    def exploration(self, slots: Slots) -> float:
        return self.recipe.epsilon

    def pay(self, slots: Slots) -> Floats:
        stages = (self.clock_s[slots] // self._stage_s).astype(int)
        return np.take(self._pay, stages, axis=0, mode="clip")

    def states_before(self, steps: Transitions) -> Indices:
        """The paper's states need no memory, so it can learn from options that others chose."""
        return self.view.state(steps.before, *self.memory[steps.slots, :2].T)

    def update(self, steps: Steps, states: Indices, after: Indices, errors: Floats) -> None:
        """Equation 1."""
        self.values[steps.slots, states, steps.actions] += self.recipe.learning_rate * errors
