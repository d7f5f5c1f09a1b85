"""Turns digs, live or from the log, into the replay buffer and each episode's totals."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from earthdog.digging.learning.buffer import Buffer, Digs, Places
from earthdog.digging.learning.views import Views
from earthdog.playing.environments import Steps
from earthdog.training.offline import logged_outcomes
from earthdog_api.episodes import Slots, Spec
from earthdog_api.observations import Observation, each_part, select
from earthdog_storage.episodes import Episode


class Experience:
    def __init__(self, views: Views, slots: int, overcut_cost: float, device: torch.device) -> None:
        self.buffer = Buffer(views, slots, device)
        self.ends: list[tuple[float, float]] = []
        """Of each episode as it ended: the m3 that it removed, and the share that it cleared."""
        self.z = torch.zeros(slots, len(views.soil.parameters))
        self.z_range = views.usual_z
        """Widened to hold every soil so far."""
        self.sight = views.sight()
        self._views, self._overcut_cost = views, overcut_cost
        self._batch_start, self._are_digs = 0, bytearray()
        self._ages = np.zeros(slots, np.intp)
        self._removed_m3 = np.zeros(slots)

    def start(self, slot: int, spec: Spec, observation: Observation) -> None:
        """`observation` is a batch of one."""
        self._ages[slot] = self._removed_m3[slot] = 0
        self.sight.start(np.array([slot]), spec.settings, observation)
        self.z[slot] = torch.from_numpy(self._views.soil.to_z(spec.domain))
        self.z_range = torch.stack(torch.cat([self.z_range, self.z]).aminmax(dim=0))

    @torch.inference_mode()
    def add(self, steps: Steps) -> None:
        sight, slots, outcomes = self.sight, steps.slots, steps.outcomes
        before, gains = sight.sketches(slots), sight.gains(steps, self._overcut_cost)
        evidence = sight.see(slots, steps.actions, steps.observations)
        actions, after = self._views.actions(steps.actions), sight.sketches(slots)
        rewards, ended = torch.from_numpy(gains.rewards), torch.from_numpy(outcomes.terminated)
        digs = Digs(before, actions, rewards, after, ended, self.z[slots])
        self._batch_start = self.buffer.size
        self._are_digs += self._views.are_digs(steps.actions).tobytes()
        self.buffer.add(digs, evidence, self._ages[slots])

        self._ages[slots] += 1
        self._removed_m3[slots] += gains.removed_m3
        for row in np.flatnonzero(outcomes.ended):
            self.ends.append((float(self._removed_m3[slots[row]]), float(gains.cleared[row])))

    def places(self, slot: int) -> Places:
        """Where the buffer has the digs of an episode that made one in the last batch."""
        return self._batch_start + slot - len(self._ages) * np.arange(int(self._ages[slot]))

    def only_digs(self, places: Places) -> Places:
        """Another policy's log may hold moves too, which say nothing of a dig's value."""
        return places[np.frombuffer(self._are_digs, np.bool_)[places]]

    def episodes_so_far(self, slots: Slots, length: int) -> torch.Tensor:
        """The evidence of each slot's latest digs: all zeros before its episode's first."""
        ages = self._ages[slots]
        digs = self.buffer.evidence(
            (self.buffer.size - len(self._ages) + slots) * (ages > 0), length
        )
        return digs * digs.new_tensor(ages > 0)[:, None, None]

    def rebuild(self, episodes: Iterator[Episode], digs: int) -> None:
        """Adds a log's digs in the batches that they were made in, so to the same last bit."""
        playing: dict[int, Episode] = {}
        while self.buffer.size < digs:
            slots = np.arange(min(len(self._ages), digs - self.buffer.size))
            for slot in slots.tolist():
                if slot not in playing or self._ages[slot] == playing[slot].steps:
                    episode = playing[slot] = next(episodes)
                    assert episode.spec
                    self.start(slot, episode.spec, select(episode.observations, slice(1)))
            self.add(self._next_steps(slots, playing))

    def _next_steps(self, slots: Slots, playing: Mapping[int, Episode]) -> Steps:
        now = [(playing[slot], int(self._ages[slot])) for slot in slots.tolist()]
        outcomes = logged_outcomes([(e, t + 1) for e, t in now])
        actions = np.array([e.actions[t] for e, t in now])
        seen = [select(e.observations, t + 1) for e, t in now]
        return Steps(slots, actions, outcomes, each_part(lambda *rows: np.array(rows), *seen))
