"""What one sheep senses of all the others. Nearly all of a step's time is spent here.

Every sum is of integers. Its order then cannot matter, so the compiler may add many terms at once
and every processor still gets the same bits.
"""

from typing import Any, TypeAlias

import numpy as np

from earthdog_api.compiled import kernel
from earthdog_api.flock.geometry import MOST_SHEEP
from earthdog_api.flock.vectors import scaled
from earthdog_server.flock.episode import Points

_LANES = 32
"""Loops run over a multiple of this, so that none has a slow remainder."""
_ROOM = -(-MOST_SHEEP // _LANES) * _LANES
_COUNTS_PER_M = 256
"""As fine as lets 300 positions, each 25 km out, add up in 32 bits."""
_COUNTS_PER_UNIT = np.float32(4096)
_NOWHERE_M, _TINY_M2 = 1e9, np.float32(1e-12)
_NUMBER_BITS, _LAST_RANK = 511, 2**31 - 1

CROWD = np.dtype(
    [
        *((name, np.float32, _ROOM) for name in ("x", "y")),
        *((name, np.int32, _ROOM) for name in ("whole_x", "whole_y", "whole_vx", "whole_vy")),
        *((name, np.int32, _ROOM) for name in ("push_x", "push_y", "rank")),
        ("size", np.int64),
    ]
)
Crowd: TypeAlias = Any
"""One record of CROWD: a flock at the start of a tick, laid out for these loops."""


@kernel
def survey(crowd: Crowd, positions: Points, velocities: Points, count: int) -> None:
    crowd.size = -(-count // _LANES) * _LANES
    for j in range(count):
        crowd.x[j], crowd.y[j] = positions[j].real, positions[j].imag
        crowd.whole_x[j] = np.rint(positions[j].real * _COUNTS_PER_M)
        crowd.whole_y[j] = np.rint(positions[j].imag * _COUNTS_PER_M)
        crowd.whole_vx[j] = velocities[j].real * _COUNTS_PER_UNIT
        crowd.whole_vy[j] = velocities[j].imag * _COUNTS_PER_UNIT
    for j in range(count, crowd.size):
        crowd.x[j] = crowd.y[j] = _NOWHERE_M


@kernel
def sum_pushes(crowd: Crowd, count: int, spacing_m: float) -> None:
    """For each sheep, the sum of the unit vectors from every sheep within `spacing_m`.

    Two sheep push each other equally, so each pair is worked out once.
    """
    near_m2 = np.float32(spacing_m * spacing_m)
    for sheep in range(count):
        x, y = crowd.x[sheep], crowd.y[sheep]
        east = north = np.int32(0)
        for j in range(-(-sheep // _LANES) * _LANES):
            dx, dy = x - crowd.x[j], y - crowd.y[j]
            m2 = dx * dx + dy * dy
            near = (m2 < near_m2) & (np.int32(j) < np.int32(sheep))
            weight = _COUNTS_PER_UNIT / np.sqrt(m2 + _TINY_M2) if near else np.float32(0)
            push_x, push_y = np.int32(dx * weight), np.int32(dy * weight)
            east, north = np.int32(east + push_x), np.int32(north + push_y)
            crowd.push_x[j] -= push_x
            crowd.push_y[j] -= push_y
        crowd.push_x[sheep], crowd.push_y[sheep] = east, north


@kernel
def nearest(crowd: Crowd, sheep: int, count: int, guess: int) -> tuple[complex, complex, int]:
    """The way to the centre of its `count` nearest, the way that they go, and the next guess."""
    _rank(crowd, sheep)
    last = _cut(crowd, count, guess)
    x = y = vx = vy = np.int32(0)
    for j in range(crowd.size):
        chosen = np.int32(-1 if crowd.rank[j] <= last else 0)
        x, y = np.int32(x + (crowd.whole_x[j] & chosen)), np.int32(y + (crowd.whole_y[j] & chosen))
        vx = np.int32(vx + (crowd.whole_vx[j] & chosen))
        vy = np.int32(vy + (crowd.whole_vy[j] & chosen))
    own = complex(crowd.whole_x[sheep], crowd.whole_y[sheep])
    return complex(x, y) - scaled(own, float(count)), complex(vx, vy), int(last)


@kernel
def _rank(crowd: Crowd, sheep: int) -> None:
    """Distinct integers that rise with distance: its square's leading bits, then a number."""
    x, y = crowd.x[sheep], crowd.y[sheep]
    for j in range(crowd.size):
        dx, dy = x - crowd.x[j], y - crowd.y[j]
        bits = np.float32(dx * dx + dy * dy).view(np.int32)
        number = np.int32(j)
        crowd.rank[j] = _LAST_RANK if number == np.int32(sheep) else bits & ~_NUMBER_BITS | number


@kernel
def _cut(crowd: Crowd, count: int, guess: int) -> np.int32:
    """A rank with just `count` at or below it. Each one that the guess is out costs a pass."""
    cut, below = np.int32(guess), np.int32(0)
    for j in range(crowd.size):
        below = np.int32(below + (crowd.rank[j] <= cut))
    for _ in range(count - below):
        next_up = np.int32(_LAST_RANK)
        for j in range(crowd.size):
            next_up = min(next_up, crowd.rank[j] if crowd.rank[j] > cut else np.int32(_LAST_RANK))
        cut = next_up
    for _ in range(below - count):
        highest = np.int32(0)
        for j in range(crowd.size):
            highest = max(highest, crowd.rank[j] if crowd.rank[j] <= cut else np.int32(0))
        cut = np.int32(highest - 1)
    return cut
