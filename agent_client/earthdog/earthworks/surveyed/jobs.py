"""Digging a site in the simulator, in several soils side by side."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earthdog.earthworks.planning.foreman import Foreman
from earthdog.earthworks.stands import Stand, stands_of
from earthdog.output.progress import progress_bar
from earthdog.playing.environments import Environments
from earthdog.playing.rollout import rollout
from earthdog.policy import Oracle
from earthdog_api import tables
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.tables import Table
from earthdog_storage.writer import LogWriter

Times = NDArray[np.floating]


@dataclass(frozen=True)
class Job:
    """The site, as it was dug in one soil."""

    spec: Spec
    steps: Table
    """What the simulator reported after each, with the machine's `pose`."""
    seen_mm: NDArray[np.int32]
    """The top of each cell, on the machine's last map."""
    left_by_cause: dict[str, float]
    is_out: bool
    other_entry: tuple[float, float] | None
    """The x and y of one that reaches soil to which there was no route."""

    def at_pace(self, pace: float) -> "Job":
        seconds, waiting_s = paced(self.steps["seconds"], self.steps["waiting_s"], pace)
        times = {"seconds": seconds, "waiting_s": waiting_s}
        return self if pace == 1 else dataclasses.replace(self, steps=self.steps | times)

    def total(self, column: str) -> float:
        return float(self.steps[column].sum(dtype=np.float64))

    @functools.cached_property
    def digs(self) -> NDArray[np.intp]:
        """The steps that took any soil."""
        return np.flatnonzero(self.steps["loose_m3"])

    @functools.cached_property
    def stands(self) -> list[Stand]:
        return stands_of(self.digs, self.steps["pose"])

    def dumps(self, stand: Stand) -> dict[tuple[float, float], float]:
        """The x and y of each truck or heap, and the bucket capacities that were emptied there."""
        places: dict[tuple[float, float], float] = {}
        for step in stand:
            x_m, y_m = self.steps["dump_m"][step].astype(float).round(1).tolist()
            places[x_m, y_m] = places.get((x_m, y_m), 0) + self.steps["fill_factor"].item(step)
        return places


def paced(seconds: Times, waiting_s: Times, pace: float) -> tuple[Times, Times]:
    """Steps' times for a machine that works so many times as slowly, and so waits less."""
    working_s = seconds - waiting_s
    waiting_s = np.where(waiting_s > 0, (waiting_s - (pace - 1) * working_s).clip(0), 0)
    return pace * working_s + waiting_s, waiting_s


class FirstSlotLog(LogWriter):
    """A plan's files are for its first soil, and so is its log."""

    def start_episodes(self, slots: Slots, specs: Sequence[Spec], states: Table) -> None:
        super().start_episodes(slots[:1], specs[:1], tables.take(states, np.arange(1)))

    def record_steps(self, slots: Slots, actions: Table, outcomes: Outcomes) -> None:
        rows = np.flatnonzero(slots == 0)
        super().record_steps(slots[rows], tables.take(actions, rows), outcomes.take(rows))

    def interrupt_episodes(self, slots: Slots) -> None:
        super().interrupt_episodes(slots[slots == 0])


def dig(
    environments: Environments, foreman: Foreman, specs: Sequence[Spec], reveal_domain: bool
) -> list[Job]:
    """An episode for each spec, in a slot of its own."""
    foreman.prepare(specs[0].settings)
    if isinstance(foreman, Oracle):
        foreman.stream, reveal_domain = environments.stream, True
    waiting, parts = dict(enumerate(specs)), list[Table]()
    with progress_bar("planning", 1) as update:
        for steps in rollout(environments, foreman, lambda s: waiting.pop(s, None), reveal_domain):
            part = environments.task.reported(steps.outcomes.states)
            parts.append({**part, "slot": steps.slots, "pose": steps.observations["pose"]})
            update(min(map(foreman.progress, steps.slots.tolist())), f"{len(parts):,} steps")
    table = tables.concatenate(parts)
    return [
        Job(
            spec,
            tables.take(table, np.flatnonzero(table["slot"] == slot)),
            foreman.site(slot).cells["top_mm"],
            left := foreman.left_by_cause(slot),
            foreman.is_out(slot),
            foreman.other_entry(slot) if "no_route" in left and not slot else None,
        )
        for slot, spec in enumerate(specs)
    ]
