"""The study of a task whose kit has scores, but no study of its own."""

from typing import Any

import pydantic

from earthdog.kit import Kit, Study
from earthdog.studies.measures import measure
from earthdog.training.measures import TRAINED
from earthdog.training.options import PPO, StudyOptions
from earthdog_api.errors import unknown
from earthdog_api.tasks import Task


def study_of(kit: Kit) -> Study[Any]:
    if kit.study:
        return kit.study
    kit.require(kit.scores, "study")
    methods = [*([TRAINED] if kit.training else []), PPO, *kit.learning.methods]

    def expand(task: Task, name: str) -> list[str]:
        if name not in methods:
            raise unknown("method", name, methods)
        return [name]

    def training(method: str, options: StudyOptions) -> dict[str, Any]:
        known = kit.training_for(None).config.model_fields
        own = {"method": PPO, **kit.learning.methods[method]} if method != TRAINED else {}
        return options.model_dump(include=set(known), exclude_none=True) | own

    about = "Compare methods with the task's rules, with the domain hidden."
    bases = (StudyOptions, kit.settings)
    options = pydantic.create_model("Options", __base__=bases, __doc__=about)
    rules = [name for name in kit.policies if name != "pretrained"]
    return Study(options, methods, ("random", *rules), range(3), expand, training, measure)
