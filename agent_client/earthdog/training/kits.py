"""Gives every kit a way to train ppo and users' learners, each with its own options."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import pydantic

from earthdog.kit import Kit, Training, TrainingOrder, Weights
from earthdog.options.config import Config
from earthdog.options.stored import LEARNER
from earthdog.policy import BatchPolicy
from earthdog.training.learners import LearnerConfig, users_learner
from earthdog.training.options import PPO, PpoOptions, RunOptions
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task


def with_learners(kit: Kit) -> Kit:
    ppo = cache(partial(_training, kit, None))

    def learner(name: str | None) -> Training[Any] | None:
        if not name or name.lower() == PPO:
            return ppo()
        own = users_learner(name)  # Not cached, since a notebook may define it again.
        return _training(kit, own) if own else None

    return dataclasses.replace(kit, learner=learner)


def _training(kit: Kit, own: type | None) -> Training[Any]:
    options = _options_of(own, kit) if own else PpoOptions
    # A user's hyper-parameters keep their own defaults.
    known = RunOptions.model_fields | ({} if own else PpoOptions.model_fields)
    defaults: dict[str, Any] = {
        option: (field.rebuild_annotation(), pydantic.Field(value, description=field.description))
        for option, value in kit.learning.defaults.items()
        if (field := known.get(option))
    }
    about = "Train an agent, with the domain hidden from it."
    bases = (LearnerConfig, options, kit.settings, kit.learning.options)
    config: Any = pydantic.create_model("TrainConfig", __base__=bases, __doc__=about, **defaults)
    config.kit, config.hyperparameters = kit, list(options.model_fields)

    def train(order: TrainingOrder[LearnerConfig]) -> Mapping[str, Any]:
        from earthdog.training import hosting

        return hosting.train(order)

    def load(task: Task, weights: Weights) -> BatchPolicy:
        from earthdog.training import hosting

        return hosting.LearnedPolicy(config, weights)

    return Training(config, train, load, objects=["sampler"], choices=["snapshot"])


def _options_of(learner: type, kit: Kit) -> type[Config]:
    """The arguments of its class after the first, each of the type of its hint or its default."""
    if not (parameters := list(inspect.signature(learner, eval_str=True).parameters.values())):
        raise UserError(f"{learner.__name__} takes no setup: give it __init__(self, setup)")
    taken = {LEARNER, *dir(LearnerConfig), *LearnerConfig.model_fields, *kit.settings.model_fields}
    taken |= kit.learning.options.model_fields.keys()
    taken |= {*LearnerConfig.__class_vars__, "task", "task_id", "command", "out", "config"}
    fields: dict[str, Any] = {}
    for each in parameters[1:]:
        if each.name in taken:
            raise UserError(f"earthdog has its own {each.name}: rename that of {learner.__name__}")
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            default = ... if each.default is each.empty else each.default
            guess = Any if default is ... or default is None else type(default)
            fields[each.name] = guess if each.annotation is each.empty else each.annotation, default
    try:
        return pydantic.create_model("Hyperparameters", __base__=Config, **fields)
    except (pydantic.PydanticUserError, NameError):
        raise UserError(
            f"a run cannot store the arguments of {learner.__name__}: "
            "after the setup, let it take only numbers, text and lists of those"
        ) from None
