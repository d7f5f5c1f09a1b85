"""Train robots that dig and herd."""

import importlib
from typing import TYPE_CHECKING, Any

from earthdog.envs.registration import register_environments

if TYPE_CHECKING:
    from earthdog.domains import describe as describe
    from earthdog.evaluation import collect as collect
    from earthdog.evaluation import evaluate as evaluate
    from earthdog.excavation.estimators import Estimator as Estimator
    from earthdog.excavation.methods import METHODS as METHODS
    from earthdog.excavation.methods import Method as Method
    from earthdog.excavation.samplers import Sampler as Sampler
    from earthdog.excavation.soil.fitted import predict_soil as predict_soil
    from earthdog.excavation.soil.fitting import train_estimator as train_estimator
    from earthdog.policies import load_policy as load_policy
    from earthdog.policy import Policy as Policy
    from earthdog.studies.runner import study as study
    from earthdog.training import train as train
    from earthdog_api.errors import UserError as UserError
    from earthdog_storage.reader import open_log as open_log

# Loaded on first use, so that importing earthdog costs neither torch nor gRPC.
_HOMES = {
    "Estimator": "earthdog.excavation.estimators",
    "METHODS": "earthdog.excavation.methods",
    "Method": "earthdog.excavation.methods",
    "Policy": "earthdog.policy",
    "Sampler": "earthdog.excavation.samplers",
    "UserError": "earthdog_api.errors",
    "collect": "earthdog.evaluation",
    "describe": "earthdog.domains",
    "evaluate": "earthdog.evaluation",
    "load_policy": "earthdog.policies",
    "open_log": "earthdog_storage.reader",
    "predict_soil": "earthdog.excavation.soil.fitted",
    "study": "earthdog.studies.runner",
    "train": "earthdog.training",
    "train_estimator": "earthdog.excavation.soil.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earthdog' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)


register_environments()
