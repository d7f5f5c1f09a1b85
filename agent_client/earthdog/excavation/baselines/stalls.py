"""Keeping a policy from repeating a dig that takes nothing on a real machine.

A simulated arc sinks at the sector's edge and runs on into banks, and policies come to count on
that. A real machine's arc does neither, and `scripted` needs neither. An empty dig ends a simulated
episode, so one that goes on after several is a real machine's, and only then is an action changed.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.excavation.baselines.scripted import Scripted
from earthdog_api.excavation.sector import CELL_M, EMPTY_SHARE
from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_api.tasks import TASKS

Action = NDArray[np.float32]

EMPTY_M3 = EMPTY_SHARE * DEFAULT_MACHINE.bucket_capacity_m3 / 2
"""Half of what ends an episode, so that no simulated dig is taken for an empty one."""
PATIENCE = 3
"""How many digs must seem empty first, since a noisy scan can make one seem so."""
RELIEF_DIGS = 8
"""How many digs `scripted` makes before the policy tries again, on the ground that they leave."""


class StallGuard:
    """For one episode. Its images and volumes are at the scale of the 13 t machine."""

    def __init__(self) -> None:
        self._image: NDArray[np.floating] | None = None
        self._empty_digs = self._relief_left = 0
        self._replacement: Action | None = None

    def last_dig(self, executed: ArrayLike | None) -> Action | None:
        """What to tell the policy of its last dig, if that was not the one that it chose."""
        if executed is None:
            return self._replacement
        return TASKS["Excavation-v0"].only_action(np.asarray(executed)[None])

    def checked(self, action: Action, image: NDArray[np.floating]) -> Action:
        """The policy's action, or `scripted`'s for a while after one of the policy's was empty."""
        before, self._image = self._image, image
        if before is not None and abs(_removed_m3(before, image)) < EMPTY_M3:
            self._empty_digs += 1
            if self._empty_digs >= PATIENCE and self._replacement is None:
                self._relief_left = RELIEF_DIGS
        if not self._relief_left:
            self._replacement = None
            return action
        self._relief_left -= 1
        self._replacement = Scripted().act(image).astype(np.float32)
        return self._replacement.copy()


def _removed_m3(before: NDArray[np.floating], after: NDArray[np.floating]) -> float:
    """Over the pixels that were read both times."""
    return float(np.nansum((before - after)[before * after != 0])) * CELL_M**2
