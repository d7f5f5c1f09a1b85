"""The options of `train excavation` and `study excavation`."""

from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from earthdog.digging.analysis.study import StudyConfig
from earthdog.digging.learning.config import DEFAULT_METHOD, LearningConfig
from earthdog.excavation.settings import Settings


class TrainConfig(LearningConfig, Settings):
    """Train an excavator to dig soils that it is not told."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "quick": {
            "num_envs": 32,
            "digs_per_update": 8,
            "digs_per_estimator_update": 32,
            "target_candidates": 4,
            "target_rounds": 1,
        },
        "study": {},
        "paper": {"method": "adversarial-iw", "steps": 400_000},
        "pretrained": {"steps": 120_000, "varied": True},
    }

    preset: Literal["quick", "study", "paper", "pretrained"] | None = None  # type: ignore[assignment]
    """Other defaults. quick makes half the updates, and spade has it for 40,000 digs or more. study
    is what a study gives every method. paper is the paper's method and scale. pretrained is what
    made that policy."""

    @classmethod
    def usual_preset(cls, given: dict[str, Any]) -> str | None:
        """A shorter run needs all its updates, and so may a harder one."""
        enough = cls.model_fields["steps"].default
        steps, method = given.get("steps", enough), given.get("method", DEFAULT_METHOD)
        is_long = isinstance(steps, Real) and float(steps) >= enough
        is_hard = given.get("varied") or given.get("offline")
        is_ours = str(method).lower() == DEFAULT_METHOD
        return "quick" if is_ours and is_long and not is_hard else None

    def draw_settings(self, rng: np.random.Generator) -> bytes:
        pile = rng.random() < 0.25
        return Settings(shape="pile" if pile else "mixed", **self.draw_equipment(rng)).encode()


class Options(StudyConfig, Settings):
    """Compare the paper's methods and ours, with the soil hidden."""
