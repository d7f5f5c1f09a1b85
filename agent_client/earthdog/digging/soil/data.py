"""Logged episodes as an estimator's data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earthdog.digging.learning.buffer import windows
from earthdog.digging.learning.critic import Critic
from earthdog.digging.learning.views import Views
from earthdog.replay import with_states
from earthdog_api.errors import UserError
from earthdog_storage.reader import Log, open_log
from earthdog_storage.run import PathLike

LEAST_GROUNDS = 100
LEAST_CALIBRATING = 29
"""With fewer, the coverage of one fit's intervals would stray far from its mean of 90 %."""
Indices = NDArray[np.intp]


class Split(NamedTuple):
    """Episodes by their use."""

    training: Indices
    choosing: Indices
    """They pick the weights that are kept."""
    calibrating: Indices
    """No two have the same ground, so they are independent."""
    testing: Indices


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
    strength_kpa: NDArray[np.float32]
    """NaN where nothing was cut, or the task does not say."""
    # One row for each episode:
    starts: Indices
    lengths: Indices
    z: NDArray[np.float32]
    seeds: NDArray[np.uint64]

    def places(self, episodes: Indices, digs: Indices | int) -> Indices:
        """Where each episode has made that many digs, or all that it has."""
        return self.starts[episodes] + np.minimum(digs, self.lengths[episodes]) - 1

    def cuts(self, episodes: Indices) -> Indices:
        """The places of all their digs whose strength is known."""
        own = np.isin(np.arange(len(self.starts)), episodes).repeat(self.lengths)
        return np.flatnonzero(own & np.isfinite(self.strength_kpa))

    def windows(self, places: Indices, length: int) -> Tensor:
        return windows(self.evidence, self.ages, places, length)

    def split(self, rng: np.random.Generator) -> Split:
        """Episodes with one seed have the same ground, which can be memorised, so stay together."""
        distinct, groups = np.unique(self.seeds, return_inverse=True)
        grounds = len(distinct)
        sizes = grounds // 10, max(grounds * 15 // 100, LEAST_CALIBRATING), grounds // 5
        parts = np.digitize(rng.permutation(grounds)[groups], np.cumsum(sizes))
        choosing, calibrating, testing, training = (
            rng.permutation(np.flatnonzero(parts == part)) for part in range(4)
        )
        calibrating = calibrating[np.unique(groups[calibrating], return_index=True)[1]]
        return Split(training, choosing, rng.permutation(calibrating), testing)


def load_dataset(views: Views, runs: Sequence[PathLike], critic: Critic | None) -> Dataset:
    rows, norms, strengths, soils, seeds = [], [], [], [], []
    for log in [open_digs(views, run) for run in runs]:
        for episode in with_states(log.episodes()):
            if episode.spec and episode.steps:
                rows.append(views.logged_evidence(episode).half().numpy())
                soils.append(views.soil.to_z(episode.spec.domain))
                seeds.append(episode.spec.seed)
                norm = torch.ones(episode.steps)
                if critic:
                    z = torch.from_numpy(soils[-1]).expand(episode.steps, -1)
                    sketches = views.logged_sketches(episode)
                    norm = critic.sensitivity(sketches, views.actions(episode.actions), z)
                norms.append(norm.numpy())
                told = episode.states[views.strength][1:] if views.strength else np.nan
                strengths.append(np.where(rows[-1][:, 0], told, np.nan).astype(np.float32))
    if len(set(seeds)) < LEAST_GROUNDS:
        raise UserError(
            f"these runs have {len(set(seeds))} distinct episodes, and an estimator needs at least "
            f"{LEAST_GROUNDS}: log more with `earthdog collect {views.task.name}`"
        )
    lengths = np.array([len(each) for each in rows])
    ages = np.concatenate([np.arange(length) for length in lengths])
    return Dataset(
        np.concatenate(rows),
        ages,
        np.concatenate(norms),
        np.concatenate(strengths),
        np.flatnonzero(ages == 0),
        lengths,
        np.array(soils),
        np.array(seeds, np.uint64),
    )
