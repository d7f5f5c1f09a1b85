"""What a training run's snapshots and checkpoint say of it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earthdog.digging.learning import snapshots
from earthdog.digging.learning.estimators import Estimator, as_module
from earthdog.digging.learning.views import Views
from earthdog.results.result import rounded
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.networks import one_thread
from earthdog.training.run import LATEST
from earthdog_storage.episodes import Episode


def own_parts(run: Path) -> dict[str, str]:
    """The classes of any sampler or estimator that a user passed to `earthdog.train`."""
    return (
        dict(Checkpoint.load(run / LATEST).state.get("parts", {}))
        if (run / LATEST).exists()
        else {}
    )


@torch.no_grad()
def estimator_errors(
    views: Views, run: Path, numbers: Sequence[int], episodes: Iterable[Episode]
) -> dict[str, Any]:
    """Figure 6(f): by snapshot and parameter, over the episodes that are in `random` soil."""
    stored = (snapshots.load_weights(views.task, run, number) for number in numbers)
    estimators = [e for each in stored if (e := snapshots.load_estimator(views, each))]
    errors = []
    with one_thread():
        for episode in (
            episode for episode in episodes if estimators and episode.label == "random"
        ):
            digs = views.logged_evidence(episode)
            errors.append([_error(each, digs, true_z(views, episode)) for each in estimators])
    return {"estimator_error": rounded(np.mean(errors, axis=0), 4)} if errors else {}


def true_z(views: Views, episode: Episode) -> Tensor:
    assert episode.domain
    return torch.from_numpy(views.soil.to_z(episode.domain))


@torch.no_grad()
def estimates_along(estimator: Estimator, digs: Tensor) -> Tensor:
    """z after each dig of an episode."""
    as_module(estimator).eval()
    padded = functional.pad(digs, (0, 0, estimator.memory - 1, 0))
    return estimator.estimate(padded.unfold(0, estimator.memory, 1).mT).clamp(-1, 1)


def _error(estimator: Estimator, digs: Tensor, z: Tensor) -> list[float]:
    """Each parameter's squared error, averaged over the estimates after each dig of an episode."""
    return (estimates_along(estimator, digs) - z).square().mean(dim=0).tolist()
