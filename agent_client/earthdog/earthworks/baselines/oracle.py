"""The yardstick: it knows the true soil, and tries each dig in the simulator before making it."""

from collections.abc import Mapping, Sequence

import numpy as np

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.policy import Oracle
from earthdog_api.earthworks.actions import Dig, dig_action
from earthdog_api.episodes import Slots
from earthdog_api.tasks import Domain

BITES = (0.7, 0.85, 1.0, 1.2, 1.5)
"""The bites that it tries, as shares of the one that `scripted` would take."""


class ProbingOracle(Scripted, Oracle):
    """It probes the rule's best dig for each of several bites, and takes that which really gains
    the most for its time. A probe shows no patches, no grade error and nothing falling."""

    def __init__(self) -> None:
        super().__init__()
        self._domains: dict[int, Domain] = {}

    def tell_batch(self, slots: Slots, domains: Sequence[Domain]) -> None:
        self._domains.update(zip(slots.tolist(), domains, strict=True))

    def choose_all(self, diggers: Mapping[int, Digger]) -> dict[int, Dig | None]:
        return {slot: self._choose(slot, digger) for slot, digger in diggers.items()}

    def _choose(self, slot: int, digger: Digger) -> Dig | None:
        depths_mm = [digger.bite_mm(share) for share in BITES]
        founds = [(f, mm) for mm in depths_mm if (f := digger.search(mm, last_resort=True))]
        if not founds:
            return None
        digs = [digger.dig_for(*found) for found in founds]
        table = self.stream.task.action_table([dig_action(d, digger.site.rig.scale) for d in digs])
        tried = self.stream.probe(np.array([slot]), [self._domains[slot]], table).states
        # Soil that stays in the bucket has its share of a dump still to pay.
        seconds = (
            tried["seconds"]
            - tried["waiting_s"]
            + digger.rule.dump_s * (tried["bucket"] - digger.bucket)
        )
        shares = map(digger.share_of, tried["removed_m3"] + tried["overcut_m3"])
        values = [
            f.value * min(share / f.share, 1.1)
            for (f, _), share in zip(founds, shares, strict=True)
        ]
        digger.last = digs[int(np.argmax(values / seconds))]
        return digger.last
