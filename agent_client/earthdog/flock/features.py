"""What each dog sees, as a vector of one length for any number of sheep and dogs.

A dog's frame has x towards the centre of the free sheep, and y to the side on which the goal lies.
docs/flock.md describes each part.
"""

import itertools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from earthdog.flock.sight import (
    Observations,
    Points,
    Values,
    as_actions,
    as_batch,
    count,
    free_animals,
    furthest,
    is_fenced,
    mean,
)
from earthdog_api.compiled import kernel
from earthdog_api.errors import UserError
from earthdog_api.flock.geometry import EAST, MOST_DOGS, NORTH, WEST
from earthdog_api.flock.vectors import at_most, dot, length, scaled, unit

Frame: TypeAlias = tuple[complex, complex]
"""The directions of a dog's x and y."""

SECTORS, RING_EDGES = 12, (0.3, 0.7, 1.4)
BAND_EDGES = 0.6, 1.0, 1.4, 1.8
_RINGS = len(RING_EDGES) + 1
FENCED_SCALE_M, OPEN_SCALE_M = 10.0, 40.0
"""Lengths are in these units. The open field's sheep keep much further from a dog."""
_SIZES = {
    "shares": SECTORS * _RINGS,
    "nearest": SECTORS,
    "running": len(BAND_EDGES),
    "goal": 3,
    "centre": 1,
    "centre_to_goal": 3,
    "rearmost": 3,
    "stray": 3,
    "near": 9,
    "tail": 11,
    "flock_velocity": 2,
    "own_velocity": 2,
    "flock": 5,
    "north": 2,
    "fences": 4,
    "other_dogs": 3 * (MOST_DOGS - 1),
}
_ENDS = list(itertools.accumulate(_SIZES.values(), initial=0))
PARTS = {name: slice(*span) for name, span in zip(_SIZES, itertools.pairwise(_ENDS), strict=True)}
"""Where each part lies in a dog's vector."""
SIZE = _ENDS[-1]
_NEAREST, _RUNNING, _GOAL, _OTHER_DOGS = (
    PARTS[name].start for name in ("nearest", "running", "goal", "other_dogs")
)
_TAN_30, _TAN_60 = math.tan(math.pi / 6), math.tan(math.pi / 3)


def dog_features(observations: Observations) -> Values:
    """A vector for each dog, (..., dogs, SIZE), from observations with any axes in front or none.

    The row of a dog that is only padding is NaN.
    """
    sheep, dogs, field = as_batch(observations)
    features = np.zeros((*dogs.shape[:2], SIZE), np.float32)
    _fill(features, sheep, dogs, field)
    return features.reshape(*np.shape(observations["dogs"])[:-1], SIZE)


def to_actions(observations: Observations, moves: ArrayLike) -> Values:
    """The task's actions, from moves of shape (..., dogs, 2) in each dog's own frame.

    A move is a share of the top speed, and one longer than 1 is shortened.
    """
    sheep, dogs, _ = as_batch(observations)
    given, shape = np.asarray(moves, np.float64), (*np.shape(observations["dogs"])[:-1], 2)
    if given.shape != shape:
        raise UserError(f"moves has shape {given.shape}: it must be {shape}")
    own = (given[..., 0] + 1j * given[..., 1]).reshape(dogs.shape[:2])
    return as_actions(_in_field(own, sheep, dogs)).reshape(shape)


@kernel
def _in_field(moves: Points, sheep: Values, dogs: Values) -> Points:
    turned = np.zeros_like(moves)
    for row in range(len(dogs)):
        centre = mean(free_animals(sheep[row])[0])
        for dog, at in enumerate(free_animals(dogs[row])[0]):
            (ahead, aside), move = _frame(at, centre), at_most(moves[row, dog], 1.0)
            turned[row, dog] = scaled(ahead, move.real) + scaled(aside, move.imag)
    return turned


@kernel
def _frame(dog: complex, centre: complex) -> Frame:
    """A scene and its mirror image look alike in it, which halves what there is to learn."""
    ahead = unit(centre - dog) or 1 + 0j
    return ahead, 1j * ahead if dot(-dog, 1j * ahead) >= 0 else -1j * ahead


@kernel
def _seen(vector: complex, frame: Frame, factor: float) -> complex:
    return complex(dot(vector, frame[0]) * factor, dot(vector, frame[1]) * factor)


@kernel
def _fill(features: Values, sheep: Values, dogs: Values, fields: Values) -> None:
    for row in range(len(features)):
        flock, velocities = free_animals(sheep[row])
        pack, own_velocities = free_animals(dogs[row])
        field, centre, drift = fields[row], mean(flock), mean(velocities)
        per_m = 1 / (FENCED_SCALE_M if is_fenced(field) else OPEN_SCALE_M)
        rearmost, stray = furthest(flock, 0j), furthest(flock, centre)
        spread_m, moving = _spread(flock, velocities, centre)
        # In the open a flock must arrive whole, so stragglers belong with the others.
        home = 0j if is_fenced(field) else centre
        features[row, len(pack) :] = np.nan
        for dog, at in enumerate(pack):
            out, frame = features[row, dog], _frame(at, centre)
            near, near_drift = _fill_rings(out, flock, velocities, at, frame, per_m)
            tail, tail_drift, share = _tail(flock, velocities, _last(flock, pack, dog, home), per_m)
            k = _put_place(out, _GOAL, _seen(-at, frame, per_m))
            out[k] = _far(length(centre - at) * per_m)
            k = _put_place(out, k + 1, _seen(-centre, frame, per_m))
            k = _put_place(out, k, _seen(rearmost - at, frame, per_m))
            k = _put_place(out, k, _seen(stray - at, frame, per_m))
            k = _put_group(out, k, near - at, near_drift, -near, frame, per_m)
            k = _put_group(out, k, tail - at, tail_drift, home - tail, frame, per_m)
            out[k], out[k + 1] = math.sqrt(share), _far(length(tail) * per_m)
            k = _put(out, k + 2, _seen(drift, frame, 1.0))
            k = _put(out, k, _seen(own_velocities[dog], frame, 1 / 3))
            out[k], out[k + 1] = _far(spread_m * per_m), _far(length(stray - centre) * per_m)
            out[k + 2], out[k + 3] = moving, len(flock) / max(count(sheep[row]), 1)
            out[k + 4] = math.log1p(len(flock)) / 5
            if is_fenced(field):
                _put_fences(out, k + 5, field, at, frame, per_m)
            _fill_other_dogs(out, pack, dog, frame, per_m)


@kernel
def _fill_rings(
    out: Values, flock: Points, velocities: Points, dog: complex, frame: Frame, per_m: float
) -> tuple[complex, complex]:
    """Fills `shares`, `nearest` and `running`. Returns the near sheep's centre and velocity."""
    offset, drift, weights = 0j, 0j, 1e-12
    for j in range(len(flock)):
        seen = _seen(flock[j] - dog, frame, per_m)
        distance, sector, ring, band = length(seen), _sector(seen), 0, 0
        for edge in RING_EDGES:
            ring += distance > edge
        for edge in BAND_EDGES:
            band += distance > edge
        near = _near(distance)
        out[sector * _RINGS + ring] += 1
        out[_NEAREST + sector] = max(out[_NEAREST + sector], near)
        if band < len(BAND_EDGES):
            out[_RUNNING + band] += 1 if velocities[j] else -1
        offset, drift = (
            offset + scaled(flock[j] - dog, near**4),
            drift + scaled(velocities[j], near**4),
        )
        weights += near**4
    for k in range(_NEAREST):
        out[k] = math.sqrt(out[k] / max(len(flock), 1))
    for k in range(_RUNNING, _GOAL):
        out[k] /= abs(out[k]) + 2
    return dog + scaled(offset, 1 / weights), scaled(drift, 1 / weights)


@kernel
def _last(flock: Points, pack: Points, dog: int, home: complex) -> complex:
    """The sheep that is furthest from home, less how much nearer another dog is to it."""
    last, most_m = home, -math.inf
    for at in flock:
        behind_m = length(at - home)
        if len(pack) > 1:
            nearest_m2 = math.inf
            for other in pack:
                nearest_m2 = min(nearest_m2, dot(at - other, at - other))
            behind_m -= length(at - pack[dog]) - math.sqrt(nearest_m2)
        if behind_m > most_m:
            last, most_m = at, behind_m
    return last


@kernel
def _tail(
    flock: Points, velocities: Points, last: complex, per_m: float
) -> tuple[complex, complex, float]:
    """The centre and velocity of the sheep around the last, and their share of the flock."""
    centre, drift, weights = 0j, 0j, 1e-12
    for j in range(len(flock)):
        apart = scaled(flock[j] - last, 2 * per_m)
        weight = 1 / (1 + dot(apart, apart)) ** 2
        centre, drift = centre + scaled(flock[j], weight), drift + scaled(velocities[j], weight)
        weights += weight
    return scaled(centre, 1 / weights), scaled(drift, 1 / weights), weights / max(len(flock), 1)


@kernel
def _sector(seen: complex) -> int:
    """Counted from x, by way of y. An arctangent would take most of the time."""
    x, y = abs(seen.real), abs(seen.imag)
    sector = (y > x * _TAN_30) + (y > x * _TAN_60)
    sector = sector if seen.real >= 0 else 5 - sector
    return sector if seen.imag >= 0 else 11 - sector


@kernel
def _fill_other_dogs(out: Values, pack: Points, dog: int, frame: Frame, per_m: float) -> None:
    """The nearest first, so that no dog's number matters."""
    for other in range(len(pack)):
        seen, place = pack[other] - pack[dog], 0
        for third in range(len(pack)):
            ahead = (length(pack[third] - pack[dog]), third) < (length(seen), other)
            place += third != dog and ahead
        if other != dog:
            k = _put(out, _OTHER_DOGS + 3 * place, unit(_seen(seen, frame, 1.0)))
            out[k] = _near(length(seen) * per_m)


@kernel
def _spread(flock: Points, velocities: Points, centre: complex) -> tuple[float, float]:
    """Their mean distance from their centre, and the share of them that move."""
    total_m, moving = 0.0, 0
    for j in range(len(flock)):
        total_m, moving = total_m + length(flock[j] - centre), moving + (velocities[j] != 0)
    return total_m / max(len(flock), 1), moving / max(len(flock), 1)


@kernel
def _put(out: Values, k: int, vector: complex) -> int:
    out[k], out[k + 1] = vector.real, vector.imag
    return k + 2


@kernel
def _put_place(out: Values, k: int, seen: complex) -> int:
    """Its direction, then its distance."""
    out[_put(out, k, unit(seen))] = _far(length(seen))
    return k + 3


@kernel
def _put_group(
    out: Values, k: int, offset: complex, drift: complex, way: complex, frame: Frame, per_m: float
) -> int:
    """Its place and velocity, the way that it should go, and that way less the dog's push."""
    place, wanted = _seen(offset, frame, per_m), unit(_seen(way, frame, 1.0))
    k = _put(out, _put_place(out, k, place), _seen(drift, frame, 1.0))
    return _put(out, _put(out, k, wanted), wanted * unit(place).conjugate())


@kernel
def _put_fences(
    out: Values, k: int, field: Values, dog: complex, frame: Frame, per_m: float
) -> None:
    """Fills `north` and `fences`. In a mirrored frame, west and east change places."""
    k = _put(out, k, _seen(1j, frame, 1.0))
    west_m, east_m = dog.real - field[WEST], field[EAST] - dog.real
    first_m, second_m = (west_m, east_m) if frame[1] == 1j * frame[0] else (east_m, west_m)
    for side, gap_m in enumerate((first_m, second_m, dog.imag, field[NORTH] - dog.imag)):
        out[k + side] = _near(gap_m * per_m)


@kernel
def _far(distance: float) -> float:
    return math.log1p(distance)


@kernel
def _near(distance: float) -> float:
    return 1 / (1 + 2 * distance)
