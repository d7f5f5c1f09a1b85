"""`pretrained`: one run of ppo for the fenced fields, and one for the open field."""

from pathlib import Path

import numpy as np

from earthdog.flock.sight import Observations, Values, as_batch
from earthdog.kit import Kit, Weights
from earthdog.policy import BatchPolicy
from earthdog.training.kits import with_learners
from earthdog_api.episodes import Slots
from earthdog_api.flock.geometry import GATE
from earthdog_api.observations import select

FOLDER = Path(__file__).with_name("pretrained")


class Pretrained(BatchPolicy):
    """It sees which field it is in, so one batch may mix them."""

    def __init__(self, kit: Kit) -> None:
        runs = FOLDER / "fenced", FOLDER / "open"
        self._policies = [
            with_learners(kit).training_of(run).load(kit.task, Weights(run)) for run in runs
        ]
        for policy in self._policies:
            policy.prepare(b"")

    def act_batch(self, slots: Slots, observations: Observations) -> Values:
        _, dogs, fields = as_batch(observations)
        actions, fenced = np.zeros((*dogs.shape[:2], 2), np.float32), fields[:, GATE] > 0
        for policy, rows in zip(self._policies, (fenced, ~fenced), strict=True):
            if rows.any():
                seen = select(observations, rows)
                actions[rows] = np.asarray(policy.act_batch(slots[rows], seen))
        return actions
