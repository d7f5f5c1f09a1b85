"""A trained excavator, for depth images that may have come from a real sensor."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import binary_opening

from earthdog.digging.learning.estimators import Estimator
from earthdog.digging.learning.q_learning import QLearner
from earthdog.digging.learning.search import Effort
from earthdog.digging.learning.trained import TrainedPolicy
from earthdog.excavation.baselines.stalls import StallGuard
from earthdog.excavation.settings import scale_of
from earthdog.excavation.views import SectorSight
from earthdog.training.networks import one_thread
from earthdog_api.episodes import Slots
from earthdog_api.excavation.sector import SECTOR, as_image

EFFORT = Effort(candidates=96, rounds=4)


class SectorDigger(TrainedPolicy):
    def __init__(
        self, learner: QLearner, estimator: Estimator | None, z_range: torch.Tensor
    ) -> None:
        super().__init__(learner, estimator, z_range)
        self._sight, self._settings = SectorSight(), b""
        self._last: dict[int, NDArray[np.float32]] = {}
        """The latest dig of each episode that has made one."""
        self.reset()

    def prepare(self, settings: bytes) -> None:
        self._settings = settings

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        super().begin(slots, seeds)
        for slot in slots.tolist():
            self._last.pop(slot, None)

    def reset(self) -> None:
        super().reset()
        self._measured = np.zeros(SECTOR.shape, np.float32)
        self._guard = StallGuard()

    def act(self, observation: ArrayLike, executed: ArrayLike | None = None) -> NDArray[np.float32]:
        """The next dig. `executed` is the last dig as the machine really made it.

        Where a patch of pixels is NaN, it keeps the heights at which it was last measured.
        """
        image = as_image(observation).astype(np.float32)
        if 0 in self._last and (made := self._guard.last_dig(executed)) is not None:
            self._last[0] = made
        if (unread := ~np.isfinite(image)).any():
            # A lone gap becomes zero, and so is filled from its neighbours rather than the past.
            image = np.where(unread, self._measured * binary_opening(unread), image)
        self._measured = image * SECTOR
        seen = np.where(unread, np.nan, self._measured) / scale_of(self._settings)
        return self._guard.checked(super().act(self._measured[None]), seen)

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        has_dug = np.isin(slots, list(self._last))
        with one_thread(), torch.inference_mode():
            if not has_dug.all():
                self._sight.start(slots[~has_dug], self._settings, observations[~has_dug])
            if later := slots[has_dug].tolist():
                digs = np.array([self._last[slot] for slot in later])
                self.heed(later, self._sight.see(slots[has_dug], digs, observations[has_dug]))
            actions = self.decide(slots.tolist(), self._sight.sketches(slots), EFFORT).numpy()
        self._last.update(zip(slots.tolist(), actions.copy(), strict=True))
        return actions
