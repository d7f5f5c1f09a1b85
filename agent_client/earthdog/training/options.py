"""The options of `train` that know no task: those of a run, of its sampler, and of ppo."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from earthdog.kit import TaskSettings
from earthdog.options.checks import Share, with_options
from earthdog.options.config import Config, Domains, Seed, Sources
from earthdog.options.fingerprints import digest
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.samplers import Sampler, find_sampler
from earthdog.training.snapshots import snapshot_numbers, snapshot_path
from earthdog_api.errors import UserError
from earthdog_storage.reader import open_log
from earthdog_storage.run import CONFIG

PPO = "ppo"

Steps = Annotated[int, Field(ge=1, le=1_000_000_000)]
Rate = Annotated[float, Field(gt=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=4096)]


class SamplerOptions(Config):
    sampler: str | None = None
    """What chooses each episode: uniform, adversarial, level-replay, or a module:name. By default
    the method's own, which for ppo is uniform."""
    candidates: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """How many domains the adversarial sampler takes the worst of."""
    uniform_share: Share | None = None
    """The share of episodes that the adversarial sampler draws uniformly."""
    warm_up_share: Share | None = None
    """The first share of the run, in which the adversarial sampler draws uniformly."""
    replay_share: Share | None = None
    """The share of episodes that level replay takes from those that it remembers."""
    temperature: PositiveFloat | None = None
    """The lower this is, the more level replay keeps to the episodes with the most error."""
    staleness: Share | None = None
    """The weight that level replay gives to how long an episode has waited."""
    levels: PositiveInt | None = None
    """How many episodes level replay remembers."""

    def sampler_for(self, usual: Sampler) -> Sampler:
        sampler = find_sampler(self.sampler) if self.sampler else usual
        own = self.model_dump(include=SamplerOptions.model_fields.keys() - {"sampler"})
        return with_options(sampler, own, "this run's sampler")


class EpisodeOptions(SamplerOptions):
    """A sampler chooses a run's episodes, or else some logs hold them."""

    offline: Sources | None = None
    """Runs to learn from, with no simulator."""

    def parts(self) -> dict[str, object]:
        """A run that is no longer there is left out, since resuming may not need it."""
        parts: dict[str, object] = {"sampler": find_sampler(self.sampler)} if self.sampler else {}
        if self.offline and all(Path(run, CONFIG).exists() for run in self.offline):
            heads = [file.head.hash for run in self.offline for file in open_log(run).files]
            parts["offline.hash"] = digest(b"".join(heads))
        return parts

    def changed(self) -> list[str]:
        """The names of the options that are not at their defaults."""
        fields = type(self).model_fields
        return [name for name, field in fields.items() if getattr(self, name) != field.default]

    @pydantic.model_validator(mode="after")
    def _from_one_source(self) -> Self:
        for name in self.changed() if self.offline else ():
            if name in ("domain", "varied", *SamplerOptions.model_fields):
                raise ValueError(f"offline, the logs choose the episodes: leave out {name}")
        return self


class RunOptions(EpisodeOptions, TaskSettings):
    """Those of a run that is counted in steps. A config inherits from this, then from Settings."""

    method: str = PPO
    """ppo, or the module:name of an earthdog.Learner."""
    steps: Steps = 100_000
    """How many steps to train for, over all the environments."""
    domain: Domains = Field(default=["random"])
    """The domains to train in: a name or a TOML file. It may repeat. Also --soil."""
    varied: bool = False
    """Draw each episode's settings, such as its machine or its flock's size, at random."""
    seed: Seed = 0
    """The same seed gives the same run."""
    num_envs: Annotated[int, Field(ge=1, le=1024)] = 16
    """How many episodes run side by side."""
    init: Path | None = None
    """A training run whose last weights this one starts from."""
    compact_log: bool = False
    """Log hashes of the states, in the place of the states. Replaying restores them."""
    device: str = "cpu"
    """Where the networks run, such as cpu or cuda."""

    def draw_settings(self, rng: np.random.Generator) -> bytes:
        """Those of one episode, with `varied`."""
        raise UserError("this task has no varied settings: leave that option out")

    def parts(self) -> dict[str, object]:
        parts = super().parts()
        if self.init and (numbers := snapshot_numbers(self.init)):
            parts["init.hash"] = Checkpoint.load(snapshot_path(self.init, numbers[-1])).digest()
        return parts

    @pydantic.model_validator(mode="after")
    def _in_agreement(self) -> Self:
        kinds = (kind for kind in type(self).__mro__ if not issubclass(kind, RunOptions))
        drawn = next(kind for kind in kinds if issubclass(kind, TaskSettings)).model_fields
        for name in self.changed() if self.varied else ():
            if name in drawn:
                raise ValueError(f"varied draws each episode's settings itself: drop it, or {name}")
        return self


class PpoOptions(Config):
    learning_rate: Rate = 1.5e-3
    """Adam's step size at the start. It falls to 0 over the run."""
    discount: Discount = 0.99
    """What a reward is worth for each step that it lies ahead."""
    gae_lambda: Share = 0.9
    """How far an advantage looks ahead, from one step (0) to the whole rollout (1)."""
    horizon: Count = 32
    """Steps of each environment between updates."""
    epochs: Count = 2
    """Passes over each rollout."""
    batch_size: Annotated[int, Field(ge=2, le=1 << 20)] = 1024
    """Agents' steps in each minibatch."""
    clip: Rate = 0.2
    """How far an update may gain by changing the chance of an action."""
    entropy: NonNegativeFloat = 0.01
    """The weight of the bonus for entropy, where an action is a choice."""
    first_spread: PositiveFloat = 0.6
    """The standard deviation of each number of an action, at the start."""
    last_spread: PositiveFloat = 0.15
    """The same at the end."""
    reward_scale: PositiveFloat = 1
    """Rewards are multiplied by this, so that values are of the order of 1."""
    critic_weight: PositiveFloat = 0.5
    """The weight of the critic's squared error in the loss."""
    gradient_norm: PositiveFloat | None = None
    """A longer gradient is shortened to this length."""
    width: Count = 128
    """Units in each hidden layer."""
    layers: Annotated[int, Field(ge=1, le=16)] = 2
    """Hidden layers in the actor, and in the critic."""
    activation: Literal["tanh", "relu"] = "tanh"
    """What follows each hidden layer."""


class StudyOptions(TaskSettings):
    steps: Steps | None = None
    """How many steps each job trains for. By default as many as `train` does."""
    episodes: Annotated[int, pydantic.Field(ge=1, le=10_000)] = 30
    """Test episodes in each domain. The learning curves use the first fifth of them."""
    test_seed: Seed = 0
    """Chooses the test episodes, as the seed of `eval` does."""
    device: str = "cpu"
    """Where the networks run, such as cpu or cuda."""
