"""A trained digger. It stands in for `scripted` at any stand, and obeys the same assignments."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray

from earthdog.digging.learning.estimators import Estimator
from earthdog.digging.learning.q_learning import QLearner
from earthdog.digging.learning.search import Effort
from earthdog.digging.learning.trained import TrainedPolicy
from earthdog.earthworks.baselines.digger import Digger, Felt
from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.earthworks.learning.evidence import evidence_of
from earthdog.earthworks.learning.outlook import Outlook
from earthdog.earthworks.learning.sketches import PROPOSALS
from earthdog.earthworks.learning.views import as_tensor
from earthdog.training.networks import one_thread
from earthdog_api.earthworks.actions import Dig

EFFORT = Effort(candidates=PROPOSALS, rounds=3)


class Learned(TrainedPolicy, Scripted):
    def __init__(
        self, learner: QLearner, estimator: Estimator | None, z_range: torch.Tensor
    ) -> None:
        super().__init__(learner, estimator, z_range)
        self._heeded: dict[int, Felt] = {}
        """The latest dig that each slot's estimate has taken in."""
        self.reset()

    def choose_all(self, diggers: Mapping[int, Digger]) -> dict[int, Dig | None]:
        """The networks take every slot at once, which costs little more than one."""
        outlooks = {}
        for slot, digger in diggers.items():
            digger.last = None
            if (outlook := Outlook(digger)).has_work:
                outlooks[slot] = outlook
        with one_thread():
            self._heed_new_digs(diggers)
            if outlooks:
                sketches = torch.cat([as_tensor(each.sketches) for each in outlooks.values()])
                actions = self.decide(list(outlooks), sketches, EFFORT).numpy()
                for outlook, action in zip(outlooks.values(), actions, strict=True):
                    outlook.digger.last = _sound_dig(outlook, action)
        return {slot: digger.last for slot, digger in diggers.items()}

    def _heed_new_digs(self, diggers: Mapping[int, Digger]) -> None:
        evidence = {}
        for slot, digger in diggers.items():
            if digger.felt and digger.felt is not self._heeded.get(slot):
                self._heeded[slot] = digger.felt
                evidence[slot] = evidence_of(digger.site, digger.felt)
        self.heed(list(evidence), torch.from_numpy(np.array(list(evidence.values()))))


def _sound_dig(outlook: Outlook, action: NDArray[np.float32]) -> Dig:
    """Whatever the network says, it makes no dig that is unsafe or gains nothing."""
    dig, is_sound = outlook.dig(action)
    return dig if is_sound else outlook.dig(outlook.sketches["proposals"][0, 0])[0]
