"""The options of `train herding`."""

from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from earthdog.herding.recipes import RECIPES, AdaptiveRecipe, Recipe
from earthdog.options.checks import Share, with_options
from earthdog.options.config import Config, Domains, Seed
from earthdog.training.options import Count, Discount, EpisodeOptions, Rate

Schedule = Literal["direct", "stepwise", "adaptive"]


class TableOptions(Config):
    """Each that is given replaces the schedule's own."""

    discount: Discount | None = None
    """What a reward is worth for each second that it lies ahead."""
    learning_rate: Rate | None = None
    """The step size of Q-learning, in direct and stepwise."""
    epsilon: Share | None = None
    """Their share of random options, in training."""
    first_value: float | None = None
    """The value that each of their options starts with."""
    test_epsilon: Share | None = None
    """The trained dog's share of random options, which get it out of loops."""
    line_up_reward: NonNegativeFloat | None = None
    """What the first stage pays for A."""
    approach_reward: NonNegativeFloat | None = None
    """What the second pays for B, and in adaptive the last too."""
    capture_reward: PositiveFloat | None = None
    """What the last pays for C."""


class AdaptiveOptions(Config):
    persistence: Count | None = None
    """For how many steps an adaptive dog keeps a random option, while its state stays the same."""
    plan_every: PositiveInt | None = None
    """Options between its plans."""
    sweeps: Count | None = None
    """Sweeps of value iteration in each plan."""
    kept_at_a_plan: Share | None = None
    """The share of its experience that it keeps at each plan."""
    window_s: PositiveFloat | None = None
    """The length of the windows in which it counts its earnings."""
    growth: PositiveFloat | None = None
    """A stage ends with a window that earns something, but at most this times its best window."""
    capture_worth_s: PositiveFloat | None = None
    """In the last stage, it expects one capture in this long."""
    stall_s: PositiveFloat | None = None
    """It starts over when it falls this far behind that."""
    kept_at_a_stall: Share | None = None
    """The share of its experience that it keeps then."""
    least_epsilon: Share | None = None
    """Its least share of random options."""
    renewed_epsilon: Share | None = None
    """What a new stage adds to that share."""
    renewed_s: PositiveFloat | None = None
    """The time constant with which that fades."""
    bored_epsilon: Share | None = None
    """What it adds to that share when it is bored."""
    bored_s: PositiveFloat | None = None
    """It is bored after this long with neither an approach nor a capture."""


class TrainConfig(EpisodeOptions, AdaptiveOptions, TableOptions):
    """Train independent dogs, side by side, to drive a sheep into its cage."""

    schedule: Schedule = "adaptive"
    """direct and stepwise are the paper's; adaptive learns a model, and times its own stages."""
    sim_hours: Annotated[float, pydantic.Field(gt=0, le=1000)] = 6
    """Simulated hours for each dog. Each stage of stepwise takes a third of them."""
    trials: Annotated[int, pydantic.Field(ge=1, le=1024)] = 8
    """How many dogs."""
    domain: Domains = pydantic.Field(default=["default"])
    """default, random or a TOML file. It may repeat: episodes then take turns."""
    seed: Seed = 0
    """A trial depends on this and on its own number, never on the other trials."""
    workers: Annotated[int, pydantic.Field(ge=1, le=256)] = 1
    """Processes that simulate, where no server is given."""
    init: Path | None = None
    """A training run whose last weights this one starts from."""

    def recipe(self) -> Recipe | AdaptiveRecipe:
        """The schedule's, with whichever hyper-parameters a user gave."""
        given = self.model_dump(include={*TableOptions.model_fields, *AdaptiveOptions.model_fields})
        given["discount_per_s"] = given.pop("discount")
        return with_options(RECIPES[self.schedule], given, f"the {self.schedule} schedule")

    def parts(self) -> dict[str, object]:
        return super().parts() | {"schedule": self.recipe()}

    @pydantic.model_validator(mode="after")
    def _can_learn_offline(self) -> Self:
        if self.offline and self.schedule == "adaptive":
            raise ValueError(
                "an adaptive dog times its stages by its own progress, which logs cannot show: "
                "with offline, choose the direct or stepwise schedule"
            )
        return self
