"""Learners by name, and what the config of any run of one has."""

from typing import ClassVar, Self

import numpy as np
import pydantic

from earthdog.kit import Kit
from earthdog.options.imports import load_object
from earthdog.options.stored import LEARNER
from earthdog.training.options import PPO, RunOptions, Steps
from earthdog_api.errors import UserError

_METHODS = "act_batch", "learn", "state", "restore"
_given: dict[str, type] = {}
"""The classes that this process was handed, which need not be ones that can be imported."""


class LearnerConfig(RunOptions):
    """A run's config inherits from this, then from its learner's options and its task's."""

    kit: ClassVar[Kit]
    hyperparameters: ClassVar[list[str]]

    shaping: pydantic.NonNegativeFloat | None = None
    """The weight of what the task's kit adds to the rewards. It is 1 unless given."""
    episode_steps: Steps | None = None
    """Give up a training episode after so many steps. The learner is told that it was truncated."""

    @pydantic.field_validator("shaping")
    @classmethod
    def _has_shaping(cls, weight: float | None) -> float | None:
        if weight is not None and not cls.kit.learning.shaping:
            raise ValueError("nothing is added to this task's rewards, so leave it out")
        return weight

    @pydantic.model_validator(mode="after")
    def _keeps_logged_episodes_whole(self) -> Self:
        if self.offline and self.episode_steps:
            raise ValueError("offline, the logs end the episodes: leave out episode_steps")
        return self

    def draw_settings(self, rng: np.random.Generator) -> bytes:
        return (self.kit.learning.draw_settings or super().draw_settings)(rng)

    def parts(self) -> dict[str, object]:
        return super().parts() | {LEARNER: users_learner(self.method) or PPO}


def name_of(learner: object) -> str:
    """What a run calls a user's class."""
    if not _is_learner(learner):
        raise UserError(f"{learner!r} is no learner: give a class with {'(), '.join(_METHODS)}()")
    assert isinstance(learner, type)
    _given[name := f"{learner.__module__}:{learner.__qualname__}"] = learner
    return name


def users_learner(name: str) -> type | None:
    found = _given.get(name) or (load_object(name) if ":" in name else None)
    return found if _is_learner(found) else None


def _is_learner(found: object) -> bool:
    return isinstance(found, type) and all(hasattr(found, method) for method in _METHODS)
