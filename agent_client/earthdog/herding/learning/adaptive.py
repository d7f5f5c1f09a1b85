"""The adaptive learner: it plans in a learned model, on stages that follow its progress."""

import numpy as np

from earthdog.herding.learning.dogs import Floats, Learners, signals
from earthdog.herding.learning.views import (
    MIRRORED_OPTION,
    MIRRORED_STATE,
    OPTIONS,
    Indices,
    MemoryView,
)
from earthdog.herding.recipes import ADAPTIVE, AdaptiveRecipe
from earthdog.playing.environments import Steps
from earthdog_api.episodes import Slots

LINE_UP, APPROACH, CAPTURE = range(3)


class AdaptiveLearners(Learners):
    """The model keeps all three rewards, so a new stage reuses the experience of the others."""

    def __init__(self, trials: int, recipe: AdaptiveRecipe = ADAPTIVE) -> None:
        super().__init__(MemoryView(), recipe, recipe.persistence, trials)
        self.recipe, self._pay, size = recipe, recipe.stages(), self.view.size
        self.tries = np.zeros((trials, size, OPTIONS))
        self.earned = np.zeros((trials, size, OPTIONS, 3))
        self.arrivals = np.zeros((trials, size, OPTIONS, size))
        """How often an option led to each state, each time counted at its discount."""
        self.steps, self.stage = np.zeros((2, trials), np.intp)
        self.stage_s, self.window_s, self.behind_s, self.fruitless_s = np.zeros((4, trials))
        self.window_pay, self.best_window_pay = np.zeros((2, trials))

    def exploration(self, slots: Slots) -> Floats:
        renewed = self.recipe.renewed_epsilon * np.exp(-self.stage_s[slots] / self.recipe.renewed_s)
        return (
            self.recipe.least_epsilon
            + renewed
            + self.recipe.bored_epsilon * (self.fruitless_s[slots] > self.recipe.bored_s)
        )

    def pay(self, slots: Slots) -> Floats:
        return np.take(self._pay, self.stage[slots], axis=0)

    def update(self, steps: Steps, states: Indices, after: Indices, errors: Floats) -> None:
        slots, earned = steps.slots, signals(steps)
        seconds = steps.outcomes.states["duration_s"].astype(np.float64)
        discount = self.discounts(steps)
        # The robot and the field are symmetric, so each option also teaches its mirror image.
        mirrored = MIRRORED_STATE[states], MIRRORED_OPTION[steps.actions], MIRRORED_STATE[after]
        for state, option, reached in ((states, steps.actions, after), mirrored):
            self.tries[slots, state, option] += 1
            self.earned[slots, state, option] += earned
            self.arrivals[slots, state, option, reached] += discount
        self.follow_progress(slots, seconds, earned)
        self.steps[slots] += 1
        if len(due := slots[self.steps[slots] % self.recipe.plan_every == 0]):
            self._forget(due, self.recipe.kept_at_a_plan)
            self.plan(due)

    def follow_progress(self, slots: Slots, seconds: Floats, earned: Floats) -> None:
        """Moves on from a stage that has levelled off, and starts over if the last one stalls."""
        stage, captured = self.stage[slots], earned[:, CAPTURE]
        fruitless = ~earned[:, APPROACH:].any(axis=1)
        self.fruitless_s[slots] = (self.fruitless_s[slots] + seconds) * fruitless
        self.stage_s[slots] += seconds
        self.window_s[slots] += seconds
        self.window_pay[slots] += (self.pay(slots) * earned).sum(axis=1)
        behind = np.maximum(
            self.behind_s[slots] + seconds - self.recipe.capture_worth_s * captured, 0
        )
        self.behind_s[slots] = behind

        for trial in slots[(stage < CAPTURE) & (self.window_s[slots] >= self.recipe.window_s)]:
            pay, best = self.window_pay[trial], self.best_window_pay[trial]
            self.window_s[trial] = self.window_pay[trial] = 0
            self.best_window_pay[trial] = max(pay, best)
            if 0 < pay <= self.recipe.growth * best:
                self._enter(trial, self.stage[trial] + 1)
        if len(stalled := slots[(stage == CAPTURE) & (behind > self.recipe.stall_s)]):
            # The same model would give the same plan, so most of it goes.
            self._forget(stalled, self.recipe.kept_at_a_stall)
            self._enter(stalled, LINE_UP)

    def plan(self, trials: Slots) -> None:
        """Value iteration on each trial's model, under the reward of its stage."""
        earned = (self.earned[trials] * self.pay(trials)[:, None, None]).sum(axis=-1)
        arrivals, tries, values = self.arrivals[trials], self.tries[trials], self.values[trials]
        for _ in range(self.recipe.sweeps):
            best = values.max(axis=-1, keepdims=True)
            future = (arrivals @ best[:, None])[..., 0]
            # One imagined try that changes nothing keeps an option that is rarely tried in play.
            values = (earned + future + self.recipe.discount_per_s * best) / (tries + 1)
        self.values[trials] = values

    def _enter(self, trials: Slots | int, stage: int) -> None:
        self.stage[trials] = stage
        for tally in (
            self.stage_s,
            self.window_s,
            self.window_pay,
            self.best_window_pay,
            self.behind_s,
        ):
            tally[trials] = 0

    def _forget(self, trials: Slots, kept: float) -> None:
        for counts in (self.tries, self.earned, self.arrivals):
            counts[trials] *= kept
