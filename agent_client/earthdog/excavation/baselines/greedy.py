"""The best rule that we could write with no learning: take the arc with the most predicted volume.

All that it knows of the soil is one number, the thickest slice that the arm can cut. Lengths and
volumes here are at the scale of the 13 t machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates, uniform_filter

from earthdog.excavation.baselines.stalls import StallGuard
from earthdog.policy import BatchPolicy
from earthdog_api import machines
from earthdog_api.episodes import Slots
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import (
    ARC_HALF_LENGTH_M,
    BUCKET_ACROSS,
    MAX_DEPTH_M,
    actions_for,
    arcs_for,
    rise_m,
)
from earthdog_api.excavation.sector import CELL_M, SECTOR, as_image
from earthdog_api.machines import machine_of
from earthdog_api.v1.excavation_pb2 import ExcavationSettings

Floats = NDArray[np.floating]

OVERCUT_COST = 1.0
EDGE_COST = 0.3
"""In m3 for each metre by which the zeros beyond the sector's edge sink a simulated arc.

A real machine's arc does not sink, so a dig that relies on this would come up empty there.
"""
TIME_ALLOWED = 1.1
"""A dig may last this many times as long as a free pass."""
GAINS_PER_M = 0.18, 0.08
"""How much thicker a slice the arm cuts for each metre of extension, and of its pull still to go.

It is stronger when extended, and the bucket's load drags on it.
"""
EXTENSIONS_M = 4.2, 6.4
"""Extension is the radius plus 0.8 of the height. Beyond these, the arm gains or loses nothing."""
FADING = 0.9
"""How much a dig counts beside the one after it, in judging the thickest slice."""
FULL = 0.9
"""A dig of this share of the heaped capacity may have been stopped by the bucket's size."""
SHORTLIST = 32
"""How many places are looked at closely."""

_POINTS = 2 * round(ARC_HALF_LENGTH_M / CELL_M) + 1
_ALONG_M = np.linspace(ARC_HALF_LENGTH_M, -ARC_HALF_LENGTH_M, _POINTS, dtype=np.float32)
_RISE_M = rise_m(_ALONG_M / ARC_HALF_LENGTH_M, 1)
_SWINGS_RAD = np.linspace(-1, 1, 29) * sector.HALF_SWING_RAD
_STRIP_M = np.arange(
    sector.FAR_M + ARC_HALF_LENGTH_M, sector.NEAR_M - ARC_HALF_LENGTH_M - CELL_M / 2, -CELL_M
).astype(np.float32)
"""The radii that arcs pass over at any one swing."""
_ROUGH_DEPTHS_M = np.array([0.06, 0.14, 0.22, 0.34], np.float32)
_DEPTHS_M = np.geomspace(0.02, MAX_DEPTH_M, 24, dtype=np.float32)
_LIMITS_M = np.geomspace(0.6, 0.02, 80, dtype=np.float32)
"""What the thickest slice might be at mid-sector. A tie goes to the first."""


class _Strips:
    """Strips as wide as the bucket, which run towards the machine."""

    def __init__(self, swings: Floats, radii_m: Floats, width_m: float) -> None:
        across_m = width_m * np.reshape(BUCKET_ACROSS, (-1, 1, 1))
        self._cells = sector.cells_at(swings[:, None], radii_m, across_m)
        inside = map_coordinates(1.0 * SECTOR, self._cells, order=1)
        self._fixed = np.array(np.broadcast_arrays(inside, radii_m), np.float32)

    def read(self, image: Floats) -> Floats:
        """The ground, the sector's mask and the radius, each by width, swing and radius."""
        return np.array([map_coordinates(image, self._cells, np.float32, order=1), *self._fixed])


@dataclass
class _Memory:
    misfits: Floats
    """How badly each of `_LIMITS_M` has predicted the episode's digs."""
    image: Floats
    arc: Floats | None = None
    """The swing, radius and depth of the dig that was chosen from `image`."""


class Greedy(BatchPolicy):
    def __init__(self) -> None:
        self._memories: dict[int, _Memory] = {}
        self.prepare(b"")
        self.reset()

    def prepare(self, settings: bytes) -> None:
        machine = machine_of(ExcavationSettings.FromString(settings))
        self._scale = machines.scale(machine)
        self._width_m = machine.bucket_width_m / self._scale
        self._capacity_m3 = machine.bucket_capacity_m3 / self._scale**3
        self._strips = _Strips(_SWINGS_RAD, _STRIP_M, self._width_m)

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        for slot in slots.tolist():
            self._memories[slot] = _Memory(np.zeros(len(_LIMITS_M)), np.zeros(SECTOR.shape))

    def reset(self) -> None:
        super().reset()
        self._guard = StallGuard()

    def act(self, observation: ArrayLike, executed: ArrayLike | None = None) -> NDArray[np.float32]:
        memory = self._memories[0]
        if memory.arc is not None and (made := self._guard.last_dig(executed)) is not None:
            memory.arc = arcs_for(made)
        image = as_image(observation) * SECTOR / self._scale
        return self._guard.checked(super().act(observation), image)

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> ArrayLike:
        arcs = []
        for slot, seen in zip(slots.tolist(), observations, strict=True):
            memory, image = self._memories[slot], _mended(seen.reshape(SECTOR.shape) / self._scale)
            if memory.arc is not None:
                newest = self._misfits(memory.image, memory.arc, image)
                memory.misfits = FADING * memory.misfits + newest
            memory.image, memory.arc = image, self._best(image, _LIMITS_M[memory.misfits.argmin()])
            arcs.append(memory.arc)
        return actions_for(arcs).astype(np.float32)

    def _misfits(self, before: Floats, arc: Floats, after: Floats) -> Floats:
        """The squared error of the volume that each of `_LIMITS_M` predicts for a dig."""
        swing, radius_m, depth_m = arc
        under = _Strips(arc[:1], radius_m + _ALONG_M, self._width_m).read(before)
        predicted_m3, _ = self._volumes(under, depth_m, _LIMITS_M[:, None])
        # Soil that slides into the cut comes from close by, and so cancels out.
        x_m, y_m = radius_m * np.cos(swing), radius_m * np.sin(swing)
        near = np.hypot(sector.X_M - x_m, sector.Y_M - y_m) < 1.7
        hidden = near & (before * after == 0)
        removed_m3 = (before - after)[near & ~hidden].sum() * CELL_M**2
        full_m3 = FULL * self._capacity_m3
        errors_m3 = np.minimum(predicted_m3, full_m3) - min(removed_m3, full_m3)
        # Ground that was seen only before or only after may have lost a slice as well.
        doubt_m3 = np.abs(before - after)[hidden].clip(0, 0.2).sum() * CELL_M**2
        return np.asarray((errors_m3 - errors_m3.clip(0, doubt_m3)) ** 2)

    def _best(self, image: Floats, limit_m: float) -> Floats:
        """Ranks places by the mean ground across the bucket, then looks closely at the best."""
        strips = self._strips.read(image)
        means, places = (
            sliding_window_view(each, _POINTS, axis=-1)
            for each in (strips.mean(axis=1, keepdims=True), strips)
        )
        # Every other radius is enough for that, and each stands for two.
        rough = self._worth(means[..., ::2, :], _ROUGH_DEPTHS_M[:, None, None, None], limit_m)
        rough = rough.max(axis=0).repeat(2, axis=1)[:, : places.shape[-2]]
        swings, radii = np.unravel_index(np.argsort(-rough, axis=None)[:SHORTLIST], rough.shape)
        worth = self._worth(places[:, :, swings, radii], _DEPTHS_M[:, None, None], limit_m)
        depth, best = np.unravel_index(worth.argmax(), worth.shape)
        return np.array(
            [_SWINGS_RAD[swings[best]], _STRIP_M[radii[best] + _POINTS // 2], _DEPTHS_M[depth]]
        )

    def _worth(self, under: Floats, depths_m: Floats, limit_m: float) -> Floats:
        total_m3, overcut_m3 = self._volumes(under[:, :, None], depths_m, limit_m)
        reward_m3 = np.minimum(total_m3, self._capacity_m3) - overcut_m3
        # An empty bucket ends the episode, so any other dig is better.
        empty = reward_m3 < sector.EMPTY_SHARE * self._capacity_m3
        level_m, inside, _ = under[..., _POINTS // 2].mean(axis=1)
        sunk_m = level_m / inside.clip(0.1) - level_m
        return np.asarray(reward_m3 - OVERCUT_COST * overcut_m3 - EDGE_COST * abs(sunk_m) - empty)

    def _volumes(
        self, under: Floats, depths_m: Floats, limits_m: Floats | float
    ) -> tuple[Floats, Floats]:
        """What digs would cut in all, and from below the design."""
        ground_m, inside, radii_m = under
        edge_m = ground_m[..., _POINTS // 2, None].mean(axis=0) - depths_m + _RISE_M
        wanted_m = (np.maximum(ground_m - edge_m, 0) * inside).mean(axis=0)
        below_m = (np.maximum(np.minimum(ground_m, 0) - edge_m, 0) * inside).mean(axis=0)
        extension_m = (radii_m[0] + 0.8 * edge_m).clip(*EXTENSIONS_M) - sum(EXTENSIONS_M) / 2
        thickest_m = limits_m * (1 + GAINS_PER_M[0] * extension_m + GAINS_PER_M[1] * _ALONG_M)
        # A bucket that is asked for too thick a slice rides up, and slows in proportion.
        delays = np.maximum(wanted_m / thickest_m, 1)
        cut_m = wanted_m / delays
        passed = ((TIME_ALLOWED * _POINTS - delays.cumsum(axis=-1)) / delays + 1).clip(0, 1)
        slices_m = np.array([cut_m, np.maximum(below_m - (wanted_m - cut_m), 0)])
        total_m3, overcut_m3 = (slices_m * passed).sum(axis=-1) * CELL_M * self._width_m
        return total_m3, overcut_m3


def _mended(image: Floats) -> Floats:
    """A pixel with no reading takes the mean of its neighbours, if most of them have one."""
    image = np.nan_to_num(image)
    read = uniform_filter(1.0 * (image != 0), 3)
    lone = SECTOR & (image == 0) & (read > 0.5)
    return np.where(lone, uniform_filter(image, 3) / read.clip(0.5), image)
