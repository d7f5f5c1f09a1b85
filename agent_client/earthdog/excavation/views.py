"""How the networks look at a depth image: along an arc, and over the whole sector.

Heights here are in metres at the scale of the 13 t machine.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earthdog.digging.learning.views import Gains, Sight, Views
from earthdog.excavation.evidence import FEATURES, Evidence
from earthdog.excavation.images import IMAGE_SHAPE, SECTOR_ROWS, ArcFrame, images_of
from earthdog.excavation.settings import scale_of
from earthdog.playing.environments import Steps
from earthdog_api.episodes import Slots
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import (
    actions_for,
)
from earthdog_api.machines import machine_of, scale
from earthdog_api.tasks import TASKS
from earthdog_api.v1.excavation_pb2 import ExcavationSettings, Machine
from earthdog_storage.episodes import Episode

SKETCH_SHAPE = IMAGE_SHAPE[0] // 2, IMAGE_SHAPE[1] // 2
FULL_BUCKET_SHARE = 0.8
"""Learners count rewards in buckets: this share of the heaped capacity, in bank volume."""
_EVIDENCE = Evidence()


class ArcView(ArcFrame):
    """The soil under and around each candidate arc, measured from the arc itself."""

    sums: Tensor

    def __init__(self) -> None:
        stations = [-0.8 + 0.8 * k / 3 for k in range(7)]
        under = [(along, across) for along in stations for across in (-0.3, 0, 0.3)]
        beside = [(along, side) for along in (-0.8, -0.4, 0, 0.4, 0.8) for side in (-0.7, 0.7)]
        beyond = [(end, across) for end in (-1.25, 1.25) for across in (-0.5, 0, 0.5)]
        super().__init__(*torch.tensor(under + beside + beyond).T)
        self.register_buffer("sums", torch.eye(7).repeat_interleave(3, dim=0), persistent=False)

    def forward(self, sketches: Tensor, actions: Tensor) -> Tensor:
        heights, depth_m = self.read(sketches, actions)
        level_m = heights[..., 9:12].mean(dim=-1, keepdim=True) - depth_m
        over = heights - (level_m + self.rise_m)
        cut = over[..., :21].relu()
        overcut = (cut - heights[..., :21].relu()).relu()
        parts = [
            (2 * over).clamp(-1.5, 2),
            (cut @ self.sums).clamp(max=3),
            (overcut @ self.sums).clamp(max=3),
            (4 * level_m).clamp(-2, 2),
            level_m.clamp(-1, 3) - 1,
            actions,
        ]
        return torch.cat(parts, dim=-1)


def sketches_of(images: Tensor) -> Tensor:
    """Images at half their resolution, rounded as the replay buffer stores them."""
    rows = images[:, ::2] + images[:, 1::2]
    return ((rows[..., ::2] + rows[..., 1::2]) / 4).half().float()


class SectorSight(Sight):
    def __init__(self) -> None:
        self._images: dict[int, Tensor] = {}
        self._machines: dict[int, Machine] = {}

    def start(self, slots: Slots, settings: bytes, observations: NDArray[np.float32]) -> None:
        machine = machine_of(ExcavationSettings.FromString(settings))
        self._machines.update(dict.fromkeys(slots.tolist(), machine))
        self._look(slots, observations)

    def sketches(self, slots: Slots) -> Tensor:
        return sketches_of(self._latest(slots))

    def commands(self, slots: Slots, actions: NDArray[Any]) -> NDArray[Any]:
        return actions

    def gains(self, steps: Steps, overcut_cost: float) -> Gains:
        removed_m3, states = steps.outcomes.rewards, steps.outcomes.states
        capacities_m3 = [self._machines[slot].bucket_capacity_m3 for slot in steps.slots.tolist()]
        full_m3 = (FULL_BUCKET_SHARE * np.array(capacities_m3)).astype(np.float32)
        earned_m3 = removed_m3 - overcut_cost * states["overcut_m3"]
        return Gains(earned_m3 / full_m3, removed_m3, states["cleared"])

    def see(
        self, slots: Slots, commands: NDArray[Any], observations: NDArray[np.float32]
    ) -> Tensor:
        before = self._latest(slots)
        return _EVIDENCE.forward(before, torch.tensor(commands), self._look(slots, observations))

    def _latest(self, slots: Slots) -> Tensor:
        return torch.stack([self._images[slot] for slot in slots.tolist()])

    def _look(self, slots: Slots, observations: NDArray[np.float32]) -> Tensor:
        images = images_of(observations, [scale(self._machines[slot]) for slot in slots.tolist()])
        self._images.update(zip(slots.tolist(), images, strict=True))
        return images


class SectorViews(Views):
    task = TASKS["Excavation-v0"]
    spreads = 0.1, 0.2, 0.25
    sketch_type = np.dtype((np.float16, SKETCH_SHAPE))
    overview_features, arc_features, evidence_features = 4 * 7 + 3, 56, FEATURES

    def __init__(self) -> None:
        arcs = torch.tensor(np.array([sector.SWING_RAD, sector.RADIUS_M, 0 * sector.X_M]))
        middles = functional.avg_pool2d(arcs[:, SECTOR_ROWS], 2).flatten(1).T
        self._places = torch.from_numpy(actions_for(middles.numpy())[:, :2]).float()
        """The swing and radius that put an arc's middle on each cell of a sketch."""

    def sight(self) -> SectorSight:
        return SectorSight()

    def overview(self, sketches: Tensor) -> Tensor:
        """A coarse map of the soil that is left, and how much there is."""
        bands = torch.unflatten(sketches.clamp(0, 3), 1, (4, -1)).mean(dim=2)
        coarse = torch.unflatten(bands, 2, (7, -1)).mean(dim=3).flatten(1)
        total = 2 * coarse.mean(dim=1, keepdim=True)
        return torch.cat([coarse, total, total.sqrt(), (10 * total).tanh()], dim=1)

    def arc_view(self) -> ArcView:
        return ArcView()

    def proposals(self, sketches: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """Places drawn in proportion to the soil on them, and depths spread over their range."""
        soil = sketches.flatten(1).clamp(0, 0.5).square_().add_(1e-9).cumsum_(dim=1)
        shares = sketches.new_tensor((np.arange(count) + rng.random(count)) / count)
        chosen = torch.searchsorted(soil, soil[:, -1:] * shares).clamp(max=len(self._places) - 1)
        depths = sketches.new_tensor(rng.permutation(np.linspace(-0.8, 1, count)))
        # A bite much deeper than the soil is thick would be mostly overcut.
        thick = (sketches.flatten(1).gather(1, chosen) / 0.5 + 0.15).clamp(0.15, 1)
        places = self._places.to(sketches.device)[chosen]
        return torch.cat([places, ((depths + 0.8) * thick - 0.8)[..., None]], dim=2)

    def guesses(self, sketches: Tensor) -> Tensor:
        """The highest soil."""
        highest = functional.avg_pool2d(sketches.relu(), 5, 1, 2).flatten(1).argmax(dim=1)
        return functional.pad(self._places.to(sketches.device)[highest], (0, 1))

    def random_actions(self, sketches: Tensor, rng: np.random.Generator) -> NDArray[np.floating]:
        return rng.uniform(-1, 1, (len(sketches), self.numbers))

    def actions(self, commands: NDArray[np.float32]) -> Tensor:
        return torch.tensor(commands)

    def logged_evidence(self, episode: Episode) -> Tensor:
        images = _logged_images(episode)
        return _EVIDENCE.forward(images[:-1], torch.tensor(episode.actions), images[1:])

    def logged_sketches(self, episode: Episode) -> Tensor:
        return sketches_of(_logged_images(episode)[:-1])


def _logged_images(episode: Episode) -> Tensor:
    return images_of(episode.observations, scale_of(episode.settings))


VIEWS = SectorViews()
