"""What the viewers of both digging tasks share: the ground, the machine and the soil's estimate."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from earthdog.digging.kit import DiggingKit
from earthdog.options.stored import is_learners
from earthdog.playing.lookup import trained_for
from earthdog.viewer.scenes import Change, Points, Steps, Viewer, millimetres
from earthdog_api.errors import UserError
from earthdog_api.linkage import Linkage
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log

if TYPE_CHECKING:
    from earthdog.digging.learning.estimators import Estimator

MOST_ESTIMATED_STEPS = 2000
"""An episode's evidence is read from all its observations at once."""
_TUCKED_RAD = [0.9, -2.2, -1.2]


class DiggingViewer(Viewer):
    def __init__(self, kit: DiggingKit, log: Log) -> None:
        super().__init__(log)
        self.kit = kit

    def estimates(self, episode: Episode, steps: Steps, notes: list[str]) -> dict[str, Points]:
        """What the policy's estimator makes of the digs up to each frame. It adds any excuse."""
        if not (episode.steps and (estimator := self._estimator)):
            return {}
        if isinstance(estimator, UserError):
            notes.append("The soil is not estimated, since the policy's weights cannot be loaded.")
            return {}
        if episode.steps > MOST_ESTIMATED_STEPS:
            notes.append(f"The soil is not estimated in over {MOST_ESTIMATED_STEPS:,} steps.")
            return {}
        from earthdog.digging.analysis.insides import estimates_along

        views = self.kit.views()
        after_digs = estimates_along(estimator, views.logged_evidence(episode)).numpy()
        # Before its first dig, a policy takes the soil to be in the middle of its range.
        soils = [views.soil.from_z(z) for z in np.pad(after_digs, ((1, 0), (0, 0)))[steps]]
        return {name: np.round([soil[name] for soil in soils], 3) for name in soils[0]}

    @functools.cached_property
    def _estimator(self) -> "Estimator | UserError | None":
        config, task = self.log.config, self.kit.task
        if not (run := self._trained_run()):
            policy = config.get("policy", "")
            return UserError(f"{policy} has moved") if os.sep in policy else None
        if is_learners(run):
            return None
        from earthdog.digging.learning import snapshots

        try:
            if run != self.log.path and config.get("estimator"):
                stored = snapshots.read_estimator(task, config["estimator"])
            else:
                stored = snapshots.load_weights(task, run, config.get("snapshot"))
            return snapshots.load_estimator(self.kit.views(), stored)
        except UserError as error:
            return error

    def _trained_run(self) -> Path | None:
        """That of the policy which dug."""
        if self.log.config["command"] == "train":
            return self.log.path
        policy = self.log.config.get("policy", "")
        if policy == "pretrained":
            return self.kit.require(self.kit.training, "view").pretrained
        is_named = policy in ("", "random", *self.kit.policies)
        return None if is_named or trained_for(Path(policy)) is not self.kit.task else Path(policy)


def changes(images_mm: Iterable[NDArray[np.integer]]) -> Iterator[Change]:
    """From zero to the first image, and from each to the next."""
    before = np.zeros(1, np.int32)
    for image in images_mm:
        rises = (now := image.astype(np.int32).ravel()) - before
        before, places = now, np.flatnonzero(rises)
        yield np.diff(places, prepend=0), rises[places]


def arm_m(linkage: Linkage, teeth_m: tuple[float, float] | None) -> Points:
    """Its joints, with the teeth at a radius and a height above the tracks, or else tucked in."""
    angles_rad = (teeth_m and linkage.angles(*teeth_m)) or _TUCKED_RAD
    links = np.multiply(linkage.lengths_m, np.exp(1j * np.cumsum(angles_rad)))
    joints = 1j * linkage.foot_m + np.append(0, links.cumsum())
    return millimetres(np.column_stack([joints.real, joints.imag]))
