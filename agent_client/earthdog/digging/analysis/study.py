"""What a study of a digging task trains and tests."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import pydantic

from earthdog.digging.learning.config import DEFAULT_METHOD, LearningConfig
from earthdog.options.conditions import as_typed
from earthdog.options.domains import pin_domain
from earthdog.training.options import StudyOptions
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task

PAPER_METHODS = (
    "domain-randomization",
    "simple-pearl",
    "meta-qt-opt",
    "adversarial",
    "adversarial-iw",
)
METHODS = (*PAPER_METHODS, DEFAULT_METHOD, "qt-opt")
TEST_SOILS = ("hard-solid", "hard-crumbly", "soft-solid", "soft-crumbly")
"""The paper's."""
IN_SOIL = "@"
"""METHOD@SOIL is trained and tested in that soil alone."""


class StudyConfig(StudyOptions):
    """A task's options of `study` inherit from this, and then from its Settings."""

    steps: Annotated[int, pydantic.Field(ge=100, le=4_000_000)] = LearningConfig.model_fields[
        "steps"
    ].default
    """How many digs each job trains for."""
    episodes: Annotated[int, pydantic.Field(ge=1, le=10_000)] = 30
    """Test episodes in each soil. The learning curves use the first fifth of them."""

    @pydantic.model_validator(mode="after")
    def _usable(self) -> Self:
        self.encode()
        return self

    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(StudyConfig.model_fields))

    def training(self) -> dict[str, Any]:
        """The options of `train` that every method shares."""
        shared = {"domain": "random", "steps": self.steps, "device": self.device}
        return self.settings() | shared | {"preset": None}  # Or spade would get fewer updates.


def expand(baselines: Sequence[str], task: Task, name: str) -> list[str]:
    """The methods that a user's name stands for: `qt-opt` is one for each test soil (Figure 5)."""
    from earthdog.digging.learning.methods import find_method

    method, _, soil = name.partition(IN_SOIL)
    method = method if ":" in method else method.lower()
    if method in baselines and soil:
        raise UserError(f"{method} is not trained, so it takes no soil: drop {IN_SOIL}{soil}")
    if method in baselines:
        return [method]
    find_method(method)
    if soil:
        soil = as_typed(pin_domain(task, soil))
    soils = [soil] if soil else TEST_SOILS if method == "qt-opt" else []
    return [f"{method}{IN_SOIL}{soil}" for soil in soils] or [method]


def training(name: str, options: StudyConfig) -> dict[str, Any]:
    """The arguments of `earthdog.train`, but for the seed."""
    method, _, soil = name.partition(IN_SOIL)
    return {"method": method, **options.training()} | ({"domain": soil} if soil else {})
