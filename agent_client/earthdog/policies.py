"""Policies by the names that users give them."""

import os
from pathlib import Path
from typing import Any

from earthdog.plugins import has_part, load_object, task_part
from earthdog.policy import BatchPolicy, Copies, Policy, RandomPolicy
from earthdog_api.errors import UserError, unknown
from earthdog_api.tasks import Task, find_task
from earthdog_storage.run import read_config

PolicyLike = Policy | BatchPolicy | str | os.PathLike[str]
"""A policy, or its name, its run's folder, or the `module:name` of it or of its class."""


def load_policy(policy: PolicyLike, task: str | None = None, **options: Any) -> Any:
    """A policy to call `reset()` and `act(observation)` on.

    `task` is needed only for a herding policy given by name. A trained policy takes `device=`,
    and an excavation one also `machine=`, `estimator=` and `snapshot=`.
    """
    if task is None:
        is_run = isinstance(policy, str | os.PathLike) and Path(policy).is_dir()
        task = read_config(Path(str(policy)))["task"] if is_run else "excavation"
    return resolve_policy(find_task(task), policy, **options)


def resolve_policy(task: Task, policy: PolicyLike, **options: Any) -> BatchPolicy:
    if not isinstance(policy, str | os.PathLike):
        return _batched(policy)
    name, folder = str(policy), Path(policy)
    if name.lower() == "random":
        return RandomPolicy(task)
    own = task_part(task, "policies") if has_part(task, "policies") else None
    named = own.NAMED if own else {}
    if name.lower() in named:
        return _batched(named[name.lower()]())
    if own and name.lower() == "pretrained":
        return _batched(own.load(Path(str(own.__file__)).with_name("pretrained"), **options))
    if folder.exists() or os.sep in name:
        trained = read_config(folder)
        if (trained["task"], trained["command"]) != (task.name, "train"):
            made_by = f"{trained['command']} {trained['task']}"
            raise UserError(f"{folder} is from `{made_by}`: give a run of `train {task.name}`")
        return _batched(task_part(task, "policies").load(folder, **options))
    if ":" in name:
        found = load_object(name)
        return _batched(found() if isinstance(found, type) else found)
    raise unknown("policy or run", name, ["random", *named, "pretrained"])


def _batched(policy: object) -> BatchPolicy:
    if isinstance(policy, BatchPolicy):
        return policy
    if isinstance(policy, Policy) and not isinstance(policy, type):
        return Copies(policy)
    raise UserError(f"{policy!r} is not a policy: give an object with reset() and act(observation)")
