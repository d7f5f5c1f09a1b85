"""`train`: starting a training run, or going on with one."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from earthdog.connection import Connection, connect
from earthdog.kit import TrainingOrder
from earthdog.options.conditions import HOW_IT_RUNS, parts_of, pinned, require_same
from earthdog.options.config import Config, merge, resolve_config
from earthdog.options.stored import LEARNER, RESULT, stored_options
from earthdog.registry import find_kit, kit_to_go_on
from earthdog.training.learners import name_of
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.outputs import write_json
from earthdog_storage.run import PathLike, read_config, task_of

if TYPE_CHECKING:
    from earthdog.herding.learning.run import TrainedDogs
    from earthdog.training.course import Trained


@overload
def train(
    task: Literal["excavation", "Excavation-v0"],
    out: PathLike,
    *,
    resume: bool = False,
    config: PathLike | None = None,
    server: str | None = None,
    **options: Any,
) -> "Trained": ...


@overload
def train(
    task: Literal["herding", "Herding-v0"],
    out: PathLike,
    *,
    resume: bool = False,
    config: PathLike | None = None,
    server: str | None = None,
    method: None = None,
    learner: None = None,
    **options: Any,
) -> "TrainedDogs": ...


@overload
def train(
    task: str,
    out: PathLike,
    *,
    resume: bool = False,
    config: PathLike | None = None,
    server: str | None = None,
    **options: Any,
) -> Mapping[str, Any]: ...


def train(
    task: str,
    out: PathLike,
    *,
    resume: bool = False,
    config: PathLike | None = None,
    server: str | None = None,
    **options: Any,
) -> Mapping[str, Any]:
    """Trains an agent in the folder `out`, or with `resume` goes on with the run that is there.

    `options` are the flags of `earthdog train`, and override those in the TOML file `config`.
    `learner=` is a class of your own, whose hyper-parameters are then options too.
    """
    kit, out = kit_to_go_on(task, out) if resume else find_kit(task), Path(out)
    if (learner := options.pop(LEARNER, None)) is not None:
        if "method" in options:
            raise UserError("a learner takes the place of a method: give only one of them")
        options["method"] = learner if isinstance(learner, str) else name_of(learner)
    given = merge(config, options)
    if resume:
        _require_task(kit.task, out)
    training = kit.training_of(out) if resume else kit.training_for(given.get("method"))
    # A part that has a name is an option like any other.
    fields = training.config.model_fields
    named = {k for k, v in given.items() if k in fields and isinstance(v, str | None)}
    objects = {k: given.pop(k) for k in training.objects if k in options and k not in named}
    if "sampler" in objects and given.get("offline"):
        raise UserError("offline, the logs choose the episodes: leave out sampler")
    if resume:
        resolved = _resumed_config(kit.task, training.config, out, given, objects)
        if (out / RESULT).exists():
            return dict(json.loads((out / RESULT).read_bytes()))
    else:
        resolved = pinned(kit.task, resolve_config(training.config, given))
    with _server_for(kit.task, resolved, server) as reached:
        order = TrainingOrder(
            kit.task, resolved, out, resume, reached, objects, kit.settings, kit.guess_domain
        )
        result = dict(training.train(order))
    write_json(out / RESULT, result, "our state")
    return result


def _server_for(
    task: Task, config: Config, server: str | None
) -> contextlib.AbstractContextManager[str | Connection | None]:
    """A private one starts now, while the learner loads. Offline, there may be no need of any."""
    if getattr(config, "offline", None):
        return contextlib.nullcontext(server)
    return connect(server, getattr(config, "workers", 1), task)


def _require_task(task: Task, out: Path) -> None:
    if (trained := task_of(read_config(out))) is not task:
        fix = f"resume it with `earthdog train {trained.name}`"
        raise UserError(f"{out} is a run of {trained.id}: {fix}")
    stored_options(out)  # This refuses a run of another command.


def _resumed_config(
    task: Task,
    kind: type[Config],
    out: Path,
    given: Mapping[str, Any],
    objects: Mapping[str, object],
) -> Config:
    """The run's own config, with the values that its files had at its start."""
    started = read_config(out)
    options, anew = stored_options(out), "or train anew with another --out"
    stored = resolve_config(kind, options, {k: v for k, v in given.items() if k in HOW_IT_RUNS})
    if named := set(given) - HOW_IT_RUNS:
        asked = pinned(task, resolve_config(kind, options, given))
        was, now = (each.model_dump(mode="json", include=named) for each in (stored, asked))
        require_same(out, was, now, f"leave the option out to resume, {anew}")
    if "parts" in started:
        require_same(out, started["parts"], parts_of(stored, objects), f"put that back, {anew}")
    return stored
