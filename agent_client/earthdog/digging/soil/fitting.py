"""Fitting a soil estimator to logs, and scoring it on episodes that it never saw."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from earthdog.digging.learning import snapshots
from earthdog.digging.learning.adam import Adam
from earthdog.digging.learning.critic import Critic
from earthdog.digging.learning.estimators import (
    ESTIMATORS,
    Estimator,
    as_module,
    build_estimator,
    sensitivity_weights,
)
from earthdog.digging.learning.views import Views
from earthdog.digging.soil.config import FitConfig
from earthdog.digging.soil.data import Dataset, known_episodes, load_dataset
from earthdog.digging.soil.fitted import DIGS_READ, Fitted, raw_intervals
from earthdog.digging.soil.results import (
    IDENTIFIED_R2,
    SCORED_AFTER_DIGS,
    EstimatorFit,
    HeldOutScores,
    conformal_rank,
    r2_of,
)
from earthdog.digging.soil.splits import Indices, Split, split_by_ground
from earthdog.options.stored import is_learners
from earthdog.output.progress import progress_bar
from earthdog.playing.lookup import trained_for
from earthdog.training import networks
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode
from earthdog_storage.outputs import check_free, write_json, writing
from earthdog_storage.run import PathLike, read_config

BATCH, LEARNING_RATE, CHECK_EVERY = 128, 5e-3, 200
OVERFITTED = 1.15
"""Training stops once the loss on unseen episodes is this many times its least."""
MOST_SCORED = 4096
"""Held-out episodes beyond this many would cost memory, and change no figure."""

Gauging = Callable[[Iterable[Episode], Split, bool, np.random.Generator, Path], HeldOutScores]
"""Fits a task's own part of an estimator into a folder, shuffling the labels if it is told to."""


def fit_estimator(
    views: Views, runs: Sequence[PathLike], folder: Path, fit: FitConfig, gauging: Gauging | None
) -> EstimatorFit:
    check_free(folder)
    device, rng = networks.find_device(fit.device), np.random.default_rng(fit.seed)
    critic = _load_critic(views, fit.critic) if fit.critic else None
    with networks.one_thread(), networks.seeded(fit.seed):
        data = load_dataset(views, runs, critic)
        if fit.shuffle_labels:
            data = dataclasses.replace(data, z=rng.permutation(data.z))
        split = split_by_ground(data.seeds, rng)
        training, *others, _ = split
        choosing, calibrating, testing = (episodes[:MOST_SCORED] for episodes in others)
        estimator = build_estimator(ESTIMATORS[fit.form], views)
        module = as_module(estimator).to(device)
        held_out = _sample(data, choosing.repeat(MOST_SCORED // len(choosing)), estimator, rng)
        _descend(
            estimator,
            lambda: _sample(data, rng.choice(training, BATCH), estimator, rng, 0.3),
            held_out,
            fit.updates,
        )
        module.cpu()
        margins = _margins(estimator, data, calibrating)
        fitted = Fitted(views, estimator, margins, [], _unusual(views, data))
        scores = _score(fitted, data, testing)
    with writing(folder) as partial:
        if gauging:
            own = gauging(known_episodes(views, runs), split, fit.shuffle_labels, rng, partial)
            scores["r2"] |= own["r2"]
            scores["unidentified"] += own["unidentified"]
            scores["coverage"] |= own["coverage"]
        result: EstimatorFit = {
            "form": fit.form,
            "episodes": len(data.z),
            "held_out": len(testing),
            **scores,
        }
        dataclasses.replace(fitted, unidentified=scores["unidentified"]).save(partial)
        write_json(partial / "result.json", {**result, "runs": runs, "config": fit.model_dump()})
    return result


def _load_critic(views: Views, run: Path) -> Critic:
    read_config(run)  # This refuses a folder that is no run.
    if trained_for(run) is views.task and not is_learners(run):
        learner = snapshots.load_learner(views, snapshots.load_weights(views.task, run))
        if learner.blueprint.knows_soil:
            return learner.critic
    raise UserError(f"{run} has no critic that is told the soil: give a run such as meta-qt-opt's")


Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""Windows of digs, their soils, and their sensitivities."""


def _sample(
    data: Dataset,
    episodes: Indices,
    estimator: Estimator,
    rng: np.random.Generator,
    late: float = 0,
) -> Batch:
    """A moment of each episode: among its first digs or, with the chance `late`, among all."""
    lengths = data.lengths[episodes]
    span = np.where(rng.random(len(episodes)) < late, lengths, np.minimum(lengths, DIGS_READ))
    places = data.places(episodes, 1 + rng.integers(span))
    z, norms = torch.from_numpy(data.z[episodes]), torch.from_numpy(data.sensitivity[places])
    return data.windows(places, estimator.memory), z, norms


def _descend(
    estimator: Estimator, draw: Callable[[], Batch], held_out: Batch, updates: int
) -> None:
    module = as_module(estimator)
    device = next(module.parameters()).device
    optimiser = Adam(
        module.parameters(), "estimator", "check the runs and the --critic", weight_decay=0.05
    )

    def loss(batch: Batch) -> torch.Tensor:
        digs, z, norms = (part.to(device) for part in batch)
        return (sensitivity_weights(norms) * estimator.loss(digs, z)).mean()

    least, best = np.inf, module.state_dict()
    with progress_bar("fitting", updates) as update:
        for done in range(1, updates + 1):
            optimiser.descend(loss(draw()), LEARNING_RATE * (1.01 - done / updates))
            if done % CHECK_EVERY == 0 or done == updates:
                with torch.no_grad():
                    if (checked := loss(held_out).item()) < least:
                        least, best = checked, copy.deepcopy(module.state_dict())
                update(done, f"loss {checked:.3f}")
                if checked > OVERFITTED * least:
                    break
    module.load_state_dict(best)


def _margins(estimator: Estimator, data: Dataset, episodes: Indices) -> NDArray[np.float64]:
    """Split conformal prediction, for each count of digs."""
    rank, z, margins = conformal_rank(len(episodes)), data.z[episodes], []
    for read in range(1, DIGS_READ + 1):
        digs = data.windows(data.places(episodes, read), estimator.memory)
        low, _, high = raw_intervals(estimator, digs).astype(np.float64)
        margins.append(np.sort(np.maximum(low - z, z - high), axis=0)[rank - 1])
    return np.array(margins)


def _unusual(views: Views, data: Dataset) -> list[str]:
    return [
        p.name
        for p, z in zip(views.soil.parameters, data.z.T, strict=True)
        if (abs(z) > 1).any() or (p.levels and (z != z.round()).any())
    ]


def _score(fitted: Fitted, data: Dataset, episodes: Indices) -> HeldOutScores:
    places, z = data.places(episodes, SCORED_AFTER_DIGS), data.z[episodes].astype(np.float64)
    digs = data.windows(places, fitted.estimator.memory)
    low, mean, high = fitted.intervals(digs, SCORED_AFTER_DIGS)
    covered = ((low <= z) & (z <= high)).mean(axis=0)
    r2 = {f"z{index}": r2_of(mean[:, index], true) for index, true in enumerate(z.T)}
    named = zip(fitted.views.soil.parameters, r2.values(), strict=True)
    unidentified = [p.name for p, value in named if (value or 0) < IDENTIFIED_R2]
    return {
        "r2": r2,
        "coverage": {f"z{index}": value for index, value in enumerate(covered.tolist())},
        "unidentified": unidentified,
    }
