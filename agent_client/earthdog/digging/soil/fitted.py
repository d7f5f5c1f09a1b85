"""A fitted estimator with its calibration, and what it says of an episode."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earthdog.digging.learning.estimators import EpisodeEstimator, Estimator
from earthdog.digging.learning.snapshots import (
    ESTIMATOR_FILE,
    estimator_weights,
    load_estimator,
    read_estimator,
)
from earthdog.digging.learning.views import Views
from earthdog.digging.soil.results import ParameterEstimate, SoilPrediction
from earthdog.training.networks import check_finite
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode
from earthdog_storage.outputs import write_bytes
from earthdog_storage.run import PathLike

DIGS_READ = EpisodeEstimator.memory
"""A prediction reads this many of an episode's first digs. The thin ones at its end show little."""


@torch.no_grad()
def raw_intervals(estimator: Estimator, digs: Tensor) -> NDArray[np.float32]:
    """Low ends, estimates and high ends of z: (3, batch, parameters)."""
    own = isinstance(estimator, EpisodeEstimator) and estimator.interval(digs)
    z = torch.stack(own or (estimator.estimate(digs),) * 3)
    check_finite(z, "the estimator's z", "fit it anew")
    return z.cpu().numpy()


@dataclass(frozen=True)
class Fitted:
    views: Views
    estimator: Estimator
    margins: NDArray[np.float64]
    """What widens each interval to cover 90 % of unseen episodes: a row for 1, 2, ... digs read.

    The last row is also for an episode that ended sooner.
    """
    unidentified: list[str]
    unusual: list[str]
    """Parameters whose logged values were not all ones that `random` draws."""

    def intervals(self, digs: Tensor, read: int) -> NDArray[np.float64]:
        low, mean, high = raw_intervals(self.estimator, digs)
        margins = self.margins[min(read, len(self.margins)) - 1]
        z = np.array([np.minimum(low - margins, mean), mean, np.maximum(high + margins, mean)])
        for index, parameter in enumerate(self.views.soil.parameters):
            if parameter.name not in self.unusual:
                z[..., index] = z[..., index].clip(-1, 1)
                if parameter.levels:
                    z[::2, :, index] = z[::2, :, index].round()
        return z

    def save(self, folder: Path) -> None:
        stored = estimator_weights(self.estimator)
        stored.state.update(
            margins=self.margins.tolist(), unidentified=self.unidentified, unusual=self.unusual
        )
        stored.save(folder / ESTIMATOR_FILE, self.views.task)

    @classmethod
    def load(cls, views: Views, folder: PathLike) -> Self:
        stored = read_estimator(views.task, folder)
        estimator = load_estimator(views, stored)
        assert estimator
        margins, unusual = np.atleast_2d(stored.state["margins"]), stored.state.get("unusual", [])
        return cls(views, estimator, margins, stored.state["unidentified"], unusual)


def predict(
    views: Views, logged: Episode, estimator: PathLike, out: PathLike | None
) -> SoilPrediction:
    fitted = Fitted.load(views, estimator)
    if not logged.steps:
        raise UserError(f"episode {logged.number} has no digs: choose another with --episode")
    digs = views.logged_evidence(logged)[None, :DIGS_READ]
    soil: dict[str, ParameterEstimate] = {}
    read = DIGS_READ if logged.terminated else logged.steps
    for p, zs in zip(views.soil.parameters, fitted.intervals(digs, read)[:, 0].T, strict=True):
        on_levels = p.levels and p.name not in fitted.unusual
        low, value, high = sorted(round(p.from_z(round(z) if on_levels else z), 3) for z in zs)
        known = p.name not in fitted.unidentified
        soil[p.name] = {
            "value": value,
            "low": low,
            "high": high,
            "unit": p.unit,
            "identified": known,
        }
    if out:
        lines = [
            f"{name} = {found['value']}  # 90 % interval: {found['low']} to {found['high']}"
            + ("\n" if found["identified"] else "; the data could not identify it\n")
            for name, found in soil.items()
        ]
        write_bytes(Path(out), "".join(lines).encode())
    return {"episode": logged.number, "soil": soil}
