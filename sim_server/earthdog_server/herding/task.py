"""Herding-v0 as the service sees it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earthdog_api import tables
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.tables import Table
from earthdog_api.v1.herding_pb2 import HerdingStates
from earthdog_server.herding.episode import LIMIT_TICKS, Episode, State
from earthdog_server.herding.options import OPTIONS
from earthdog_server.herding.scene import film
from earthdog_server.simulator import BatchSimulator


class Simulator(BatchSimulator):
    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self.episodes: dict[int, Episode] = {}

    def reset(self, slots: Slots, specs: Sequence[Spec]) -> Table:
        episodes = [Episode(spec) for spec in specs]
        self.episodes.update(zip(slots.tolist(), episodes, strict=True))
        return _table([episode.state() for episode in episodes])

    def step(self, slots: Slots, actions: Table) -> Outcomes:
        episodes = [self.episodes[slot] for slot in slots.tolist()]
        options = [OPTIONS[number] for number in actions["option"].tolist()]
        states = [episode.run(option) for episode, option in zip(episodes, options, strict=True)]
        captured = np.array([episode.captured for episode in episodes], np.bool_)
        late = np.array([episode.ticks >= LIMIT_TICKS for episode in episodes], np.bool_)
        return Outcomes(captured.astype(np.float64), captured, late & ~captured, _table(states))

    def render(self, slot: int, frames: int, width: int, height: int) -> NDArray[np.uint8]:
        episode = self.episodes[slot]
        return film(episode.arena, episode.trail, frames, width, height)


def _table(states: Sequence[State]) -> Table:
    kinds = tables.dtypes(HerdingStates)
    columns = zip(State._fields, zip(*states, strict=True), strict=False)
    return {name: np.array(column, kinds[name]) for name, column in columns}
