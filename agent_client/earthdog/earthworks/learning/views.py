"""All that the digging learners know of Earthworks-v0."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earthdog.digging.learning.views import Gains, Sight, Views
from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.learning import arcs, evidence
from earthdog.earthworks.learning.outlook import Outlook
from earthdog.earthworks.learning.sketches import (
    OVERVIEW_FEATURES,
    PROPOSALS,
    SKETCH,
    Path,
    write_action,
)
from earthdog.earthworks.site_map import SiteMap
from earthdog.playing.environments import Steps
from earthdog.policy import ONLY_SLOT
from earthdog_api.earthworks.actions import dig_action, dig_of, park_action
from earthdog_api.earthworks.frame import CELL_M
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation, select
from earthdog_api.tasks import TASKS
from earthdog_api.v1.earthworks_pb2 import ACTION_KIND_DIG, EarthworksSettings
from earthdog_storage.episodes import Episode

UNDERMINING_COST = 8.0
"""An idle dig costs about 2."""


def as_tensor(sketches: NDArray[Any]) -> Tensor:
    """Records of SKETCH, as rows of bytes."""
    return torch.from_numpy(sketches.view(np.uint8).reshape(len(sketches), -1))


def _records(sketches: Tensor) -> NDArray[Any]:
    return sketches.cpu().numpy().view(SKETCH)[:, 0]


def _field(sketches: Tensor, name: str) -> Tensor:
    return torch.from_numpy(_records(sketches)[name].copy()).to(sketches.device)


class ArcView(nn.Module):
    _STEPS = torch.diag(torch.tensor([0.03, 0.1, 0.1, 0.1, 0.2]))

    def forward(self, sketches: Tensor, actions: Tensor) -> Tensor:
        def features(at: Tensor) -> Tensor:
            given = at.detach().cpu().contiguous().numpy()
            return torch.from_numpy(arcs.describe(_records(sketches), given)).to(actions.device)

        found = features(actions)
        # An actor needs their gradient, which central differences stand in for.
        for step in self._STEPS.to(actions.device) if actions.requires_grad else ():
            slope = (features(actions + step) - features(actions - step)) / (2 * step.dot(step))
            found = found + slope * ((actions - actions.detach()) @ step)[..., None]
        return found


class StandSight(Sight):
    """It keeps the map and the feel for the force that `scripted` does."""

    def __init__(self) -> None:
        self._diggers: dict[int, Digger] = {}
        self._outlooks: dict[int, Outlook] = {}

    def start(self, slots: Slots, settings: bytes, observations: Observation) -> None:
        for row, slot in enumerate(slots.tolist()):
            seen = select(observations, row)
            self._diggers[slot] = Digger(SiteMap(EarthworksSettings.FromString(settings), seen))
            self._diggers[slot].see(seen)
            self._outlooks.pop(slot, None)

    def sketches(self, slots: Slots) -> Tensor:
        return torch.cat([as_tensor(self._outlook(slot).sketches) for slot in slots.tolist()])

    def commands(self, slots: Slots, actions: NDArray[Any]) -> NDArray[Any]:
        commands = []
        for slot, action in zip(slots.tolist(), actions.astype(np.float32), strict=True):
            outlook, scale = self._outlook(slot), self._diggers[slot].site.rig.scale
            dig, _ = outlook.dig(action)
            commands.append(dig_action(dig, scale) if outlook.has_work else park_action())
        return np.array(commands)

    def gains(self, steps: Steps, overcut_cost: float) -> Gains:
        states = StandViews.task.reported(steps.outcomes.states)
        rewards = np.zeros(len(steps.slots), np.float32)
        for row, slot in enumerate(steps.slots.tolist()):
            made = select(states, row) | select(steps.observations, row)
            dig = dig_of(steps.actions[row], self._diggers[slot].site.rig.scale)
            rewards[row] = self._outlook(slot).reward(dig, made, overcut_cost)
        rewards -= UNDERMINING_COST * states["undermined"]
        return Gains(rewards, states["removed_m3"], states["on_grade"])

    def see(self, slots: Slots, commands: NDArray[Any], observations: Observation) -> Tensor:
        found = np.zeros((len(slots), evidence.FEATURES), np.float32)
        for row, slot in enumerate(slots.tolist()):
            digger, is_dig = self._diggers[slot], commands[row, 0] == ACTION_KIND_DIG
            digger.last = dig_of(commands[row], digger.site.rig.scale) if is_dig else None
            digger.see(select(observations, row))
            self._outlooks.pop(slot, None)
            if is_dig and digger.felt:
                found[row] = evidence.evidence_of(digger.site, digger.felt)
        return torch.from_numpy(found)

    def _outlook(self, slot: int) -> Outlook:
        if slot not in self._outlooks:
            self._outlooks[slot] = Outlook(self._diggers[slot])
        return self._outlooks[slot]


class StandViews(Views):
    """An action is a dig's swing, radius, depth, length and offset."""

    task = TASKS["Earthworks-v0"]
    spreads = 0.015, 0.12, 0.08, 0.15, 0.35
    sketch_type = np.dtype((np.uint8, SKETCH.itemsize))
    overview_features, arc_features = OVERVIEW_FEATURES, arcs.FEATURES
    evidence_features = evidence.FEATURES

    def sight(self) -> StandSight:
        return StandSight()

    def overview(self, sketches: Tensor) -> Tensor:
        return _field(sketches, "overview")

    def arc_view(self) -> ArcView:
        return ArcView()

    def proposals(self, sketches: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        return _field(sketches, "proposals")[:, np.arange(count) % PROPOSALS]

    def guesses(self, sketches: Tensor) -> Tensor:
        return _field(sketches, "proposals")[:, 0]

    def random_actions(self, sketches: Tensor, rng: np.random.Generator) -> NDArray[np.floating]:
        """Near a proposal, since most of the half circle has nothing to dig."""
        count, proposals = len(sketches), _records(sketches)["proposals"]
        chosen = proposals[np.arange(count), rng.integers(PROPOSALS, size=count)]
        noise = rng.normal(0, self.spreads, chosen.shape) * rng.uniform(0, 2, (count, 1))
        return np.asarray(chosen + noise).clip(-1, 1)

    def actions(self, commands: NDArray[np.float32]) -> Tensor:
        actions = np.zeros((len(commands), self.numbers), np.float32)
        for command, action in zip(commands, actions, strict=True):
            swing_rad, radius_m, depth_m, length_m, offset_m, *_ = dig_of(command, 1)
            write_action(
                Path(
                    swing_rad, radius_m / CELL_M, 1000 * depth_m, length_m / CELL_M, 1000 * offset_m
                ),
                action,
            )
        return torch.from_numpy(actions)

    def are_digs(self, commands: NDArray[np.float32]) -> NDArray[np.bool_]:
        return np.asarray(commands[:, 0] == ACTION_KIND_DIG)

    def logged_evidence(self, episode: Episode) -> Tensor:
        return torch.cat([sight.see(ONLY_SLOT, *step) for sight, step in self._replay(episode)])

    def logged_sketches(self, episode: Episode) -> Tensor:
        sketches = []
        for sight, step in self._replay(episode):
            sketches.append(sight.sketches(ONLY_SLOT))
            sight.see(ONLY_SLOT, *step)
        return torch.cat(sketches)

    def _replay(self, episode: Episode) -> Iterator[tuple[Sight, tuple[NDArray[Any], Observation]]]:
        """Each step, and a sight that has yet to see it."""
        sight, seen, commands = self.sight(), episode.observations, episode.actions
        sight.start(ONLY_SLOT, episode.settings, select(seen, slice(1)))
        for t in range(episode.steps):
            yield sight, (commands[t : t + 1], select(seen, slice(t + 1, t + 2)))


VIEWS = StandViews()
