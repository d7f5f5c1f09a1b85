"""The options of `train` that every digging task has."""

from typing import Annotated, Any, ClassVar, Literal

import pydantic
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from earthdog.options.checks import Share
from earthdog.options.config import Config
from earthdog.training.options import Count, Discount, Rate, RunOptions

DEFAULT_METHOD = "spade"

Digs = Annotated[int, pydantic.Field(ge=1, le=4_000_000)]


class MethodOptions(Config):
    """Each that is given replaces the field of that name in the `Method`."""

    learning_rate: Rate | None = None
    """Adam's step size. It falls over the second half of the run."""
    last_rate_share: Rate | None = None
    """The share of it that is left at the end."""
    overcut_cost: NonNegativeFloat | None = None
    """What the learner is charged for each m3 from below the design, in m3 of reward."""
    warm_up_digs: PositiveInt | None = None
    """Digs before the first update."""
    least_epsilon: Share | None = None
    """The share of digs that stay random."""
    epsilon_share: Rate | None = None
    """The first share of the run, over which random digs fall from all to the least."""
    acting_candidates: Count | None = None
    """Candidates in each round of the search for a dig, in training."""
    acting_rounds: Count | None = None
    """Rounds of that search."""
    scoring_candidates: Count | None = None
    """Candidates in each round of the search that values a soil or an episode for a sampler."""
    scoring_rounds: Count | None = None
    """Rounds of that search."""
    scoring_states: Count | None = None
    """The states on which each soil is valued."""
    estimator_width: Count | None = None
    """Units in each of the estimator's hidden layers."""
    estimator_memory: Count | None = None
    """How many of an episode's latest digs it is shown, unless it is the paper's."""
    estimator_batch_size: Count | None = None
    """Rows in each of its updates. By default the batch size over its memory, and at least 24."""
    digs_per_estimator_update: PositiveInt | None = None
    """New digs between updates of the estimator."""
    estimator_window: PositiveInt | None = None
    """The estimator learns from this many of the newest digs."""
    sensitivity_weight: bool | None = None
    """Whether the estimator's loss is weighted by how much the soil matters (eq. 11)."""
    least_weight: Share | None = None
    """The least such weight, where their mean is about 1."""
    most_weight: Annotated[float, pydantic.Field(ge=1)] | None = None
    """The greatest."""
    acts_on_estimate: bool | None = None
    """Whether training digs by the estimated soil, rather than the true one."""


class BlueprintOptions(Config):
    """The same for its `Blueprint`, in which the discount is `gamma`."""

    discount: Discount | None = None
    """What a reward is worth for each dig that it lies ahead."""
    width: Count | None = None
    """Units in each hidden layer."""
    target_step: Rate | None = None
    """How far the target critics move towards the critics at each update."""
    target_candidates: Count | None = None
    """Candidates in each round of the search for a target."""
    target_rounds: Count | None = None
    """Rounds of that search."""
    test_candidates: Count | None = None
    """Candidates in each round of a trained policy's search: 96 in excavation, 36 in earthworks."""
    test_rounds: Count | None = None
    """Rounds of that search: 4 and 3."""
    elites: Count | None = None
    """How many of the best candidates so far each later round of a search draws around."""
    split: bool | None = None
    """Whether the critic predicts the reward, the episode's end and what follows separately."""
    reward_weight: NonNegativeFloat | None = None
    """The weight of the reward's error, in a split critic."""
    knows_soil: bool | None = None
    """Whether the networks are given z."""
    conservatism: NonNegativeFloat | None = None
    """The weight of the regulariser against overestimation."""
    rivals: Count | None = None
    """How many untried digs that regulariser compares with each one that was tried."""
    rival_spread: PositiveFloat | None = None
    """Their standard deviation around it."""
    caution: NonNegativeFloat | None = None
    """How far it digs as if the soil were harder than estimated, where 1 is its interval's end."""
    target_entropy: float | None = None
    """What SAC holds its entropy to, for each number of a dig."""
    first_temperature: PositiveFloat | None = None
    """The weight of that entropy at the start."""


class LearningConfig(BlueprintOptions, MethodOptions, RunOptions):
    """A task's TrainConfig inherits from this, and then from its Settings."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    preset: Literal["paper", "pretrained"] | None = None
    """Other defaults: the paper's method and scale, or those that made `pretrained`."""
    method: str = DEFAULT_METHOD
    """spade, adversarial-iw, adversarial, meta-qt-opt, simple-pearl, domain-randomization, qt-opt,
    level-replay, ppo, or the module:name of an earthdog.Method or Learner."""
    steps: Digs = 40_000
    """How many digs to train for."""
    batch_size: Annotated[int, pydantic.Field(ge=1, le=4096)] = 128
    """Digs in each update of the critics."""
    digs_per_update: Annotated[int, pydantic.Field(ge=1)] = 4
    """New digs between updates."""

    def parts(self) -> dict[str, object]:
        from earthdog.digging.learning.methods import find_method

        return super().parts() | {"method": find_method(self.method)}

    @classmethod
    def usual_preset(cls, given: dict[str, Any]) -> str | None:
        """For options that say nothing of one. Those that a run has stored always do."""
        return None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = {"preset": cls.usual_preset(given)} | given
        return cls.presets.get(str(given["preset"]), {}) | given

    @pydantic.field_validator("method", mode="before")
    @classmethod
    def _named(cls, method: object) -> object:
        if not isinstance(method, str):
            raise ValueError("give its name, or its module:name such as '__main__:mine'")
        return method
