"""The hyper-parameters of each schedule."""

from dataclasses import dataclass

Stages = list[tuple[float, float, float]]
"""What each stage pays for the paper's rewards A, B and C."""


@dataclass(frozen=True)
class Recipe:
    """That of `direct`. `config.TableOptions` describes these."""

    learning_rate: float = 0.2
    discount_per_s: float = 0.98
    epsilon: float = 0.1
    test_epsilon: float = 0.1
    first_value: float = 0.1
    capture_reward: float = 1

    def stages(self) -> Stages:
        return [(0, 0, self.capture_reward)]


@dataclass(frozen=True)
class StepwiseRecipe(Recipe):
    learning_rate: float = 0.1
    discount_per_s: float = 0.95
    epsilon: float = 0.2
    test_epsilon: float = 0.2
    first_value: float = 0
    line_up_reward: float = 0.001
    approach_reward: float = 0.05

    def stages(self) -> Stages:
        return [(self.line_up_reward, 0, 0), (0, self.approach_reward, 0), *super().stages()]


@dataclass(frozen=True)
class AdaptiveRecipe:
    """`config.AdaptiveOptions` describes these."""

    discount_per_s: float = 0.985
    test_epsilon: float = 0.02
    line_up_reward: float = 0.03
    approach_reward: float = 0.12
    capture_reward: float = 1
    persistence: int = 4
    plan_every: int = 50
    sweeps: int = 10
    kept_at_a_plan: float = 0.985
    """Old experience fades, since what a state leads to depends on the policy that reaches it."""
    window_s: float = 60
    growth: float = 1.2
    capture_worth_s: float = 120
    stall_s: float = 700
    kept_at_a_stall: float = 0.05
    least_epsilon: float = 0.004
    renewed_epsilon: float = 0.3
    renewed_s: float = 200
    bored_epsilon: float = 0.1
    bored_s: float = 45

    def stages(self) -> Stages:
        a, b, c = self.line_up_reward, self.approach_reward, self.capture_reward
        return [(a, 0, 0), (0, b, 0), (0, b, c)]


DIRECT, STEPWISE, ADAPTIVE = Recipe(), StepwiseRecipe(), AdaptiveRecipe()


RECIPES: dict[str, Recipe | AdaptiveRecipe] = {
    "direct": DIRECT,
    "stepwise": STEPWISE,
    "adaptive": ADAPTIVE,
}
