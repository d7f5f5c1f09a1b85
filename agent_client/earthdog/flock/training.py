"""How ppo is trained on a flock: its defaults for each field, and the episodes that it meets."""

from typing import Any, Self

import numpy as np
import pydantic

from earthdog.flock.settings import Settings
from earthdog.options.config import Config
from earthdog.training.learners import LearnerConfig
from earthdog.training.options import PpoOptions

DEFAULTS = {
    "steps": 2_800_000,
    "num_envs": 256,
    "compact_log": True,
    "activation": "relu",
    "learning_rate": 8e-4,
    "gradient_norm": 1,
    "last_spread": 0.12,
    "gae_lambda": 0.8,
    "reward_scale": 3,
}
OPEN_DEFAULTS = {
    "steps": 3_500_000,
    "domain": ["strombom-10", "strombom-20"],
    # A flock that a beginner has scattered would otherwise fill all 8,000 steps.
    "episode_steps": 1000,
    "discount": 0.995,
    "learning_rate": 1.2e-3,
    "gae_lambda": 0.95,
    "reward_scale": 5,
}
"""Those that differ in the open field, where an episode has ten times as many steps."""
METHODS: dict[str, dict[str, Any]] = {
    "stepwise": {"stepwise": True},
    "adversarial": {"sampler": "adversarial"},
}
"""The idea of each paper, for a study to set against plain ppo."""

_DOG_SHARES = 0.56, 0.1, 0.3, 0.02, 0.02


class TrainOptions(Config):
    stepwise: bool = False
    """Pay for getting behind the flock, then for driving it, and only then for the whole task."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _suit_the_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With no settings chosen, training is for every fenced field."""
        if given.get("field") != "open":
            chosen = given.get("offline") or given.keys() & Settings.model_fields.keys()
            return {"varied": not chosen} | given
        # A user's hyper-parameters keep their own defaults, and logs choose their own domains.
        own = LearnerConfig.model_fields | (
            PpoOptions.model_fields if issubclass(cls, PpoOptions) else {}
        )
        names = own.keys() - ({"domain", "episode_steps"} if given.get("offline") else set())
        return {name: value for name, value in OPEN_DEFAULTS.items() if name in names} | given

    @pydantic.model_validator(mode="after")
    def _has_whole_stages(self) -> Self:
        if self.stepwise and getattr(self, "shaping", None) not in (None, 1):
            raise ValueError(
                "stepwise replaces the rewards, so it has no weight: leave shaping out"
            )
        return self


def draw_settings(rng: np.random.Generator) -> bytes:
    """From 10 to 50 sheep in the paddock or from 50 to 120 on the hill, with one to five dogs."""
    dogs = 1 + int(rng.choice(len(_DOG_SHARES), p=_DOG_SHARES))
    # One dog takes three times as many steps on the hill as in the paddock.
    if rng.random() < (0.35 if dogs == 1 else 0.6):
        return Settings(field="hill", sheep=int(rng.integers(50, 121)), dogs=dogs).encode()
    return Settings(field="paddock", sheep=int(rng.integers(10, 51)), dogs=dogs).encode()
