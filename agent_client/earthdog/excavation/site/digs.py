"""Digging a surveyed site in the simulator, episode after episode until no more comes out."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog.domains import DomainRange
from earthdog.environments import Environments
from earthdog.excavation.site.arcs import Workspace
from earthdog.policy import ONLY_SLOT, BatchPolicy, Oracle
from earthdog.progress import progress_bar
from earthdog.rollout import Draws, draw_spec, rollout
from earthdog_api.episodes import Spec
from earthdog_api.v1.excavation_pb2 import ExcavationSettings, Survey

Image = NDArray[np.float32]

DONE_SHARE = 0.02
"""With no more than this share of the cut left, no further episode is started."""


class Dig(NamedTuple):
    episode: int
    action: NDArray[np.float32]
    before_m: Image
    removed_m3: float
    overcut_m3: float


@dataclass
class Job:
    """The site in one soil."""

    soil: str
    excess_m: Image
    """The ground above the design after `digs`."""
    specs: list[Spec]
    digs: list[Dig] = field(default_factory=list)

    def total(self, volume: str) -> float:
        return float(sum(getattr(dig, volume) for dig in self.digs))


def settings_for(ahead: Workspace, excess_m: Image) -> bytes:
    ground_m, design_m = (m.astype("<f4") for m in (ahead.design_m + excess_m, ahead.design_m))
    survey = Survey(ground_m=ground_m.tobytes(), design_m=design_m.tobytes())
    return ExcavationSettings(machine=ahead.pose.figures, survey=survey).SerializeToString()


def dig_site(
    environments: Environments,
    policy: BatchPolicy,
    ahead: Workspace,
    excess_m: Image,
    soils: Sequence[DomainRange],
    seed: int,
    reveal_domain: bool,
) -> list[Job]:
    """One job for each soil, side by side. The empty bucket that ends an episode is left out."""
    settings = settings_for(ahead, excess_m)
    jobs = [Job(s.name, excess_m, [draw_spec(s, settings, Draws.EVAL, seed)]) for s in soils]
    reachable_m3 = ahead.volume_m3(excess_m)
    waiting = {slot: job.specs[0] for slot, job in enumerate(jobs)}
    policy.prepare(settings)
    if isinstance(policy, Oracle):
        policy.stream, reveal_domain = environments.stream, True

    def next_spec(slot: int) -> Spec | None:
        return waiting.pop(slot, None)

    with progress_bar("planning", 1) as update:
        for steps in rollout(environments, policy, next_spec, reveal_domain):
            outcomes = steps.outcomes
            for row, slot in enumerate(steps.slots.tolist()):
                job = jobs[slot]
                if not outcomes.terminated[row]:
                    volumes = outcomes.rewards.item(row), outcomes.states["overcut_m3"].item(row)
                    episode = len(job.specs) - 1
                    job.digs.append(Dig(episode, steps.actions[row], job.excess_m, *volumes))
                    job.excess_m = steps.observations[row, 0].copy()
                if outcomes.ended[row] and (spec := _go_on(job, ahead, reachable_m3)):
                    waiting[slot] = spec
            done = min(job.total("removed_m3") for job in jobs) / reachable_m3
            update(done, f"{len(jobs[0].digs)} digs")
    return jobs


def _go_on(job: Job, ahead: Workspace, reachable_m3: float) -> Spec | None:
    """Another episode from the ground that this one left, unless this one did no good."""
    episode = len(job.specs) - 1
    own = [dig for dig in job.digs if dig.episode == episode]
    if sum(dig.removed_m3 - dig.overcut_m3 for dig in own) <= 0:
        if episode:
            job.specs.pop()
            job.excess_m = own[0].before_m if own else job.excess_m
            del job.digs[len(job.digs) - len(own) :]
        return None
    if ahead.volume_m3(job.excess_m) <= DONE_SHARE * reachable_m3:
        return None
    last = job.specs[-1]
    settings = settings_for(ahead, job.excess_m)
    job.specs.append(dataclasses.replace(last, seed=last.seed + 1, settings=settings))
    return job.specs[-1]


def record(environments: Environments, job: Job) -> None:
    """Takes the digs that were kept again, in environments that have a log."""
    for episode, spec in enumerate(job.specs):
        environments.reset(ONLY_SLOT, [spec])
        for dig in job.digs:
            if dig.episode == episode:
                environments.step(ONLY_SLOT, dig.action[None])
    environments.interrupt(ONLY_SLOT)
