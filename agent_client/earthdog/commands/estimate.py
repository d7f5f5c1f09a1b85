"""`estimator train` and `estimator predict`, on the task of the runs that they are given."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earthdog.digging.kit import DiggingKit
from earthdog.digging.soil.config import FitConfig
from earthdog.digging.soil.results import EstimatorFit, SoilPrediction
from earthdog.options.config import resolve_config
from earthdog.registry import find_kit
from earthdog.replay import with_states
from earthdog_api.errors import UserError
from earthdog_storage.reader import Log, open_log
from earthdog_storage.run import PathLike, is_real


def train_estimator(
    runs: PathLike | Sequence[PathLike],
    out: PathLike,
    config: PathLike | None = None,
    **options: Any,
) -> EstimatorFit:
    """Fits an estimator, and saves it in the folder `out`. `options` are its command's flags."""
    from earthdog.digging.soil.fitting import fit_estimator

    fit = resolve_config(FitConfig, config, options)
    if not (runs := [runs] if isinstance(runs, str | os.PathLike) else runs):
        raise UserError("the list of runs is empty: give at least one")
    for run in filter(is_real, runs):
        raise UserError(
            f"{run} is a real machine's, so it has no true soil to fit to: "
            "give it to `earthdog estimator predict`, which needs no training"
        )
    kit = _kit(open_log(runs[0]))
    return fit_estimator(kit.views(), runs, Path(out), fit, kit.gauging() if kit.gauging else None)


def predict_soil(
    run: PathLike, estimator: PathLike | None = None, episode: int = 0, out: PathLike | None = None
) -> SoilPrediction:
    """An episode's soil in physical units, with 90 % intervals. `out` gets it as a domain file.

    A run of Earthworks needs no `estimator`, since earthdog comes with one.
    """
    kit = _kit(log := open_log(run))
    [logged] = with_states([log.episode(episode)])
    if kit.predict_soil:
        return kit.predict_soil(log, logged, estimator, out)
    if estimator is None:
        raise UserError(f"{kit.task.name} needs an --estimator: make one with `estimator train`")
    from earthdog.digging.soil.fitted import predict

    return predict(kit.views(), logged, estimator, out)


def _kit(log: Log) -> DiggingKit:
    kit = find_kit(log.task.id)
    if not isinstance(kit, DiggingKit):
        raise UserError(
            f"{log.path} is a run of {kit.task.name}: soil estimators need runs of digging"
        )
    return kit
