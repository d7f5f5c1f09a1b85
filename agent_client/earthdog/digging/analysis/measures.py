"""What a report needs of a digging policy, besides its scores and its learning curve."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earthdog.digging.analysis.study import IN_SOIL
from earthdog.kit import Kit, Report
from earthdog.options.conditions import as_typed
from earthdog.options.domains import describe
from earthdog.playing.scoring import read_evaluation
from earthdog.results.exhibits import Exhibit
from earthdog.results.groups import Group
from earthdog.results.result import Result, rounded
from earthdog.training.measures import Measures
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log, open_log

SOILS_PER_TENTH = 30
"""At most this many training episodes' z are kept from each tenth of a run."""


class DiggingMeasures(Measures, ABC):
    """Each digging task adds what its own report shows."""

    steps_are = "digs"

    @abstractmethod
    def of_test(self, episodes: Mapping[str, Sequence[Episode]]) -> dict[str, Any]:
        """Details of any policy's test episodes, which are by soil."""

    @abstractmethod
    def of_weights(self, run: Path, numbers: Sequence[int], test: Log) -> dict[str, Any]:
        """Details of what a run's snapshots make of its test episodes."""

    def read_test(self, kit: Kit, run: Path) -> Result:
        """The result of a run of `eval`."""
        log = open_log(run)
        settings, episodes = kit.settings(**kit.settings_in(log.config)), list(log.episodes())
        result = read_evaluation(kit, log, settings.model_dump(), episodes)
        by_soil: dict[str, list[Episode]] = {soil: [] for soil in result.scores}
        for episode in episodes:
            by_soil.get(episode.label, []).append(episode)
        result.details = self.of_test(by_soil)
        return result

    def report(
        self, order: Sequence[str], exhibits: Callable[[Sequence[Group]], Iterable[Exhibit]]
    ) -> Report:
        return Report(order, self.read_test, self.read_training, exhibits, has_own_curve)

    def own_domain(self, trained: Mapping[str, Any]) -> list[Any] | None:
        """A run that was trained in one named soil is tested in that alone."""
        soil, *others = as_typed(trained["domain"])
        alone = not others and isinstance(soil, str) and soil != "random"
        return trained["domain"] if alone else None

    def look_inside(self, result: Result, run: Path, snapshots: Sequence[int], test: Path) -> None:
        from earthdog.digging.analysis.insides import own_parts

        trained, log = result.config, open_log(run)
        result.config = own_parts(run) | trained
        soils = _training_soils(log, trained["steps"], trained["num_envs"])
        result.details["training_soils"] = soils
        if own := self.own_domain(trained):
            result.method += f"{IN_SOIL}{as_typed(own[0])}"
        else:
            result.details |= self.of_weights(run, snapshots, open_log(test))
        if log.damage:
            result.missing.append(
                f"{run} is damaged, so some of the soils of its training are missing"
            )


def has_own_curve(group: Group) -> bool:
    """Whether a row has a curve that these measures made, beside the rest of their details."""
    return bool(group.curves and group.details("training_soils"))


def _training_soils(log: Log, steps: int, slots: int) -> dict[str, Any]:
    """The z of training episodes, and how many digs had been made when each began."""
    to_z, ages = describe(log.task.id).to_z, [0] * slots
    tenths: list[list[tuple[int, Any]]] = [[] for _ in range(10)]
    for episode in log.summaries(purpose="train"):
        digs = ages[episode.slot] * slots
        ages[episode.slot] += episode.steps
        if episode.domain and digs < steps:
            tenths[10 * digs // steps].append((digs, episode.domain))
    kept = [
        tenth[index]
        for tenth in tenths
        for index in np.linspace(0, len(tenth) - 1, min(len(tenth), SOILS_PER_TENTH), dtype=int)
    ]
    return {"digs": [d for d, _ in kept], "z": rounded([to_z(soil) for _, soil in kept], 2)}
