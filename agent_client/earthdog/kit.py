"""What the client needs of a task. Each task's folder has a kit, and `registry.py` lists them.

Every command loads every kit, so a kit imports torch, numba or matplotlib only inside a function.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.features import Features
from earthdog.options.config import C, Config, resolve_config
from earthdog.options.domains import DomainLike
from earthdog.options.stored import is_learners
from earthdog.policy import BatchPolicy
from earthdog_api.episodes import Outcomes
from earthdog_api.errors import UserError, unknown
from earthdog_api.observations import Observation
from earthdog_api.tasks import Domain, Task
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log
from earthdog_storage.run import read_config

if TYPE_CHECKING:
    from earthdog.connection import Connection
    from earthdog.results.exhibits import Exhibit
    from earthdog.results.groups import Group
    from earthdog.results.result import Columns, Result
    from earthdog.viewer.scenes import Viewer

Score = Mapping[str, float]
Guess = Callable[[Log, Episode], Domain]
"""The likeliest domain of an episode from a real machine."""
P = TypeVar("P")


class TaskSettings(Config):
    """The options, such as a machine, that make up a task's Settings message."""

    def encode(self) -> bytes:
        return b""


@dataclass(frozen=True)
class Contest:
    """How a report tells which method won."""

    words: str
    """What follows a number, such as "minutes a job"."""
    values: Callable[["Columns"], ArrayLike]
    """That number for each episode of a domain, from their scores."""
    more_is_better: bool = False
    finished: str = ""
    """The score that says if a job was finished, where one that was not looks quick."""
    reached: str = ""
    """The score that says if an episode got there, where one that did not counts as the limit."""
    references: Mapping[str, str] = field(default_factory=dict)
    """Policies that are shown but cannot win, with why."""


@dataclass(frozen=True)
class Scores:
    """For `eval`."""

    domains: Sequence[DomainLike]
    """Where a policy is tested, unless its user says."""
    score: Callable[[Episode], Score]
    summarise: Callable[[Sequence[Score]], Score]
    compared: Sequence[str] = ()
    """Those of an episode's scores that reports compare, the chief one first. By default all."""
    contest: Contest | None = None
    domains_for: Callable[[Mapping[str, Any]], Sequence[DomainLike] | None] = field(
        default=lambda settings: None
    )
    """Other test domains, for settings that have their own."""

    def usual_domains(self, settings: Mapping[str, Any]) -> Sequence[DomainLike]:
        return self.domains_for(settings) or self.domains


@dataclass(frozen=True)
class TrainingOrder(Generic[C]):
    """What a user asked of `train`."""

    task: Task
    config: C
    out: Path
    resume: bool = False
    server: "str | Connection | None" = None
    objects: Mapping[str, Any] = field(default_factory=dict)
    """Python objects, such as a sampler, to use in place of the method's own."""
    settings: type[TaskSettings] = TaskSettings
    guess_domain: Guess | None = None


class Weights(NamedTuple):
    """Which of a training run's weights to load, and where."""

    run: Path
    device: str = "cpu"
    estimator: Any = None
    snapshot: int | None = None


@dataclass(frozen=True)
class Training(Generic[C]):
    """For `train`, and for the policies that it makes."""

    config: type[C]
    train: Callable[[TrainingOrder[C]], Mapping[str, Any]]
    load: Callable[[Task, Weights], BatchPolicy]
    objects: Sequence[str] = ()
    """The names that `TrainingOrder.objects` may have."""
    choices: Sequence[str] = ()
    """Which of `estimator` and `snapshot` mean something to `load`."""
    pretrained: Path | None = None


class TakenStep(NamedTuple):
    """One step of training in each of some slots."""

    before: Observation
    after: Observation
    outcomes: Outcomes
    progress: float
    """The share of the run that came before it."""
    options: Any
    """The run's."""


@dataclass(frozen=True)
class Learning:
    """What a task tells ppo, and users' learners. All of it may be left out."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Options of `train` and of ppo that suit the task."""
    features: Callable[[Task, bytes], Features] = Features
    """Is given the settings."""
    shaping: Callable[[TakenStep], NDArray[np.float64]] | None = None
    """What to add to the rewards that a learner is given. The log keeps the task's own."""
    draw_settings: Callable[[np.random.Generator], bytes] | None = None
    """Those of one episode, with `varied`."""
    options: type[Config] = Config
    """Further options of training, which only this task has."""
    methods: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Ways to train ppo that the default study compares, each as options of `train`."""


@dataclass(frozen=True)
class Study(Generic[C]):
    """For `study`."""

    options: type[C]
    methods: Sequence[str]
    baselines: Sequence[str]
    seeds: Sequence[int]
    expand: Callable[[Task, str], list[str]]
    """The methods that a user's name stands for."""
    training: Callable[[str, C], dict[str, Any]]
    """A method's options of `train`, but for the seed."""
    measure: Callable[["Kit", str | Path, C, Path, str | None], "Result"]
    """Tests a baseline or a training run, logging to a new run, on a server if one is named."""


@dataclass(frozen=True)
class Report:
    """For `report`."""

    order: Sequence[str]
    """Of the methods in its tables."""
    read_test: Callable[["Kit", Path], "Result"]
    """The result of a run of `eval`."""
    read_training: Callable[["Kit", Path, int, str | None], "Result"]
    """That of a run of `train`, tested if need be for so many episodes, and on that server."""
    exhibits: Callable[[Sequence["Group"]], Iterable["Exhibit"]]
    """Its tables and plots, with the most telling of each first."""
    draws_curve: Callable[["Group"], bool] = lambda group: False
    """Whether those show a row's learning curve, so that the usual plot need not."""


@dataclass(frozen=True)
class Kit:
    """With its task alone, a kit can be collected from, replayed, and used in Gymnasium."""

    task: Task
    settings: type[TaskSettings] = TaskSettings
    policies: Mapping[str, Callable[[], BatchPolicy]] = field(default_factory=dict)
    """Those that have names, besides `random`, and `pretrained` where `training` has that."""
    scores: Scores | None = None
    training: Training[Any] | None = None
    study: Study[Any] | None = None
    """With scores, a kit that has no study or report of its own gets the default ones."""
    report: Callable[[], Report] | None = None
    viewer: Callable[[Log], "Viewer"] | None = None
    guess_domain: Guess | None = None
    """With this, `--offline` learns from real machines too."""
    learning: Learning = field(default_factory=Learning)
    learner: Callable[[str | None], Training[Any] | None] = field(default=lambda name: None)
    """The training of the `Learner` with some name, by default ppo. The registry fills this in."""

    def require(self, part: P | None, command: str) -> P:
        """One of its parts, without which a command cannot run."""
        if part is None:
            raise UserError(f"{self.task.id} has nothing for `{command}`: add that to its kit")
        return part

    def training_for(self, method: object) -> Training[Any]:
        """With no method named, the task's own if it has one."""
        if method is None:
            return self.require(self.training or self.learner(None), "train")
        if isinstance(method, str) and (found := self.learner(method)):
            return found
        if self.training and "method" in self.training.config.model_fields:
            return self.training
        raise UserError(
            f"unknown method {method!r}: give ppo, or the module:name of a class with "
            "act_batch(), learn(), state() and restore()"
        )

    def training_of(self, run: Path) -> Training[Any]:
        """That which made a run."""
        if not is_learners(run):
            return self.require(self.training, "train")
        method = read_config(run)["method"]
        if not (found := self.learner(method)):
            raise UserError(f"{method}, which trained {run}, is no longer a Learner: put it back")
        return found

    def tested_in(self, domains: Sequence[DomainLike]) -> Self:
        """The same kit, with other test domains."""
        scores = self.require(self.scores, "eval")
        return replace(self, scores=replace(scores, domains=domains, domains_for=lambda _: None))

    def settings_in(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in options.items() if k in self.settings.model_fields}

    def resolve_settings(
        self, options: Mapping[str, Any], beside: Iterable[str] = ()
    ) -> dict[str, Any]:
        """The options, checked and with their files' values.

        `beside` has the caller's other options, which a mistyped name may have been meant for.
        """
        known = self.settings.model_fields
        for name in options:
            if name not in known:
                raise unknown(f"{self.task.name} option", name, [*beside, *known])
        settings = resolve_config(self.settings, options).pinned()
        return settings.model_dump(mode="json", include=set(options))

    def encode_settings(self, options: Mapping[str, Any], beside: Iterable[str] = ()) -> bytes:
        """The serialised Settings message."""
        return resolve_config(self.settings, self.resolve_settings(options, beside)).encode()
