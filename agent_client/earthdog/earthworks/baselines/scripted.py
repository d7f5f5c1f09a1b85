"""The rule that a learner must beat. Alone it digs from where it stands, and then parks."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.site_map import Seen, SiteMap
from earthdog.options.cores import CORES
from earthdog.policy import BatchPolicy
from earthdog_api.actions import ActionLike
from earthdog_api.earthworks.actions import Dig, dig_action, park_action
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation, select
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings


class Scripted(BatchPolicy):
    def __init__(self) -> None:
        self._settings = EarthworksSettings()
        self._diggers: dict[int, Digger] = {}

    def prepare(self, settings: bytes) -> None:
        self._settings = EarthworksSettings.FromString(settings)

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        for slot in slots.tolist():
            self._diggers.pop(slot, None)

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        seen = {slot: select(observations, row) for row, slot in enumerate(slots.tolist())}
        diggers = {slot: self._shown(slot, each) for slot, each in seen.items()}
        # It foresees every refusal but that of its place to dump, and it knows of no other.
        digs = self.choose_all({s: d for s, d in diggers.items() if not seen[s]["refusal"].item()})
        return np.array(
            [
                dig_action(dig, digger.site.rig.scale) if (dig := digs.get(slot)) else park_action()
                for slot, digger in diggers.items()
            ]
        )

    def choose_all(self, diggers: Mapping[int, Digger]) -> dict[int, Dig | None]:
        """The next dig in each slot, or None where nothing is worth digging from its stand."""
        if len(diggers) < 2:
            return {slot: digger.next_dig() for slot, digger in diggers.items()}
        with ThreadPoolExecutor(CORES) as threads:
            return dict(zip(diggers, threads.map(Digger.next_dig, diggers.values()), strict=True))

    def _shown(self, slot: int, seen: Seen) -> Digger:
        if slot not in self._diggers:
            self._diggers[slot] = Digger(SiteMap(self._settings, seen))
        self._diggers[slot].see(seen)
        return self._diggers[slot]
