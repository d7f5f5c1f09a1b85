"""Logged episodes as an estimator's data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earthdog.digging.learning.buffer import windows
from earthdog.digging.learning.critic import Critic
from earthdog.digging.learning.views import Views
from earthdog.digging.soil.splits import Indices
from earthdog.replay import with_states
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log, open_log
from earthdog_storage.run import PathLike

LEAST_GROUNDS = 100


def open_digs(views: Views, run: PathLike) -> Log:
    log = open_log(run)
    if log.task is not views.task:
        raise UserError(f"{run} is a run of {log.task.id}: give runs of {views.task.id} alone")
    return log


@dataclass(frozen=True)
class Dataset:
    # One row for each dig:
    evidence: NDArray[np.float16]
    ages: Indices
    sensitivity: NDArray[np.float32]
    # One row for each episode:
    starts: Indices
    lengths: Indices
    z: NDArray[np.float32]
    seeds: NDArray[np.uint64]

    def places(self, episodes: Indices, digs: Indices | int) -> Indices:
        """Where each episode has made that many digs, or all that it has."""
        return self.starts[episodes] + np.minimum(digs, self.lengths[episodes]) - 1

    def windows(self, places: Indices, length: int) -> Tensor:
        return windows(self.evidence, self.ages, places, length)


def known_episodes(views: Views, runs: Sequence[PathLike]) -> Iterator[Episode]:
    """Those that have steps and a true soil."""
    for log in [open_digs(views, run) for run in runs]:
        yield from with_states(each for each in log.episodes() if each.spec and each.steps)


def load_dataset(views: Views, runs: Sequence[PathLike], critic: Critic | None) -> Dataset:
    rows, norms, soils, seeds = [], [], [], []
    for episode in known_episodes(views, runs):
        assert episode.spec
        rows.append(views.logged_evidence(episode).half().numpy())
        soils.append(views.soil.to_z(episode.spec.domain))
        seeds.append(episode.spec.seed)
        norm = torch.ones(episode.steps)
        if critic:
            z = torch.from_numpy(soils[-1]).expand(episode.steps, -1)
            sketches = views.logged_sketches(episode)
            norm = critic.sensitivity(sketches, views.actions(episode.actions), z)
        norms.append(norm.numpy())
    if len(set(seeds)) < LEAST_GROUNDS:
        raise UserError(
            f"these runs have {len(set(seeds))} distinct episodes with a known soil, and an "
            f"estimator needs at least {LEAST_GROUNDS}: "
            f"log more with `earthdog collect {views.task.name}`"
        )
    lengths = np.array([len(each) for each in rows])
    ages = np.concatenate([np.arange(length) for length in lengths])
    return Dataset(
        np.concatenate(rows),
        ages,
        np.concatenate(norms),
        np.flatnonzero(ages == 0),
        lengths,
        np.array(soils),
        np.array(seeds, np.uint64),
    )
