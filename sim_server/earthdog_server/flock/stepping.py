"""A step of many episodes: its ticks, its reward and end, and what is seen after it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import kernel, subkernel
from earthdog_api.episodes import Slots
from earthdog_api.flock.geometry import ARRIVAL_M, COST_PER_S, GATE_M
from earthdog_api.flock.vectors import length, scaled
from earthdog_server.flock.dogs import move_dogs
from earthdog_server.flock.episode import Episode, Points
from earthdog_server.flock.neighbours import CROWD, Crowd
from earthdog_server.flock.obstacles import in_pen
from earthdog_server.flock.sheep import move_sheep

PRIZE = 1.0
REPORTED = "seconds", "penned", "mean_distance_m", "greatest_distance_m", "radius_m"
Values = NDArray[np.float32]


@kernel
def step(episodes: NDArray[Any], slots: Slots, orders: Points) -> NDArray[np.float64]:
    """`orders` has a row for each slot, with a velocity for each dog. Returns the rewards."""
    crowd, rewards = np.zeros(1, CROWD), np.empty(len(slots))
    for row, slot in enumerate(slots):
        before = _score(episodes[slot])
        _run_ticks(episodes[slot], crowd[0], orders[row])
        rewards[row] = _score(episodes[slot]) - before
    return rewards


@kernel
def observe(
    episodes: NDArray[Any],
    slots: Slots,
    sheep: Values,
    dogs: Values,
    field: Values,
    figures: Values,
) -> None:
    """Fills a row of each array for each slot, as flock.proto lays them out."""
    for row, slot in enumerate(slots):
        episode = episodes[slot]
        _write(sheep[row], episode.sheep_trail[episode.now], episode.sheep_velocity, episode.sheep)
        _write(dogs[row], episode.dog_trail[episode.now], episode.dog_velocity, episode.dogs)
        penned, mean_m, greatest_m = _progress(episode)
        for j in range(episode.sheep):
            at = episode.sheep_trail[episode.now, j]
            sheep[row, j, 4] = penned == 1 or in_pen(episode, at)
        fences = episode.west_m, episode.east_m, episode.side_m, GATE_M, episode.pen_m
        for k, value in enumerate(fences):
            field[row, k] = value if episode.fenced else 0
        for k, value in enumerate((episode.seconds, penned, mean_m, greatest_m, _radius(episode))):
            figures[row, k] = value


@subkernel
def _write(rows: Values, positions: Points, velocities: Points, count: int) -> None:
    for j in range(count):
        rows[j, 0], rows[j, 1] = positions[j].real, positions[j].imag
        rows[j, 2], rows[j, 3] = velocities[j].real, velocities[j].imag


@subkernel
def _run_ticks(episode: Episode, crowd: Crowd, orders: Points) -> None:
    for sheep in range(episode.sheep):
        episode.sheep_trail[0, sheep] = episode.sheep_trail[episode.now, sheep]
    for dog in range(episode.dogs):
        episode.dog_trail[0, dog] = episode.dog_trail[episode.now, dog]
    episode.now = 0
    while episode.now < episode.ticks_per_step and not episode.arrived:
        episode.now += 1
        move_dogs(episode, orders)
        move_sheep(episode, crowd)
        episode.seconds += episode.tick_s
        free, centre = _free_sheep(episode)
        episode.arrived = free == 0 if episode.fenced else length(centre) <= ARRIVAL_M


@subkernel
def _score(episode: Episode) -> float:
    """Rewards are the changes in this, so all that tells two successes apart is their time."""
    penned, mean_m, _ = _progress(episode)
    won = PRIZE if penned == 1 else 0.0
    return float(won + penned - mean_m / episode.side_m - COST_PER_S * episode.seconds)


@subkernel
def _progress(episode: Episode) -> tuple[float, float, float]:
    """The share of sheep that are penned, and their mean and greatest distance to the goal."""
    if episode.arrived and _radius(episode) <= episode.whole_m:
        return 1.0, 0.0, 0.0
    penned, total_m, greatest_m = 0, 0.0, 0.0
    for at in episode.sheep_trail[episode.now, : episode.sheep]:
        if in_pen(episode, at):
            penned += 1
        else:
            distance_m = length(complex(at))
            total_m, greatest_m = total_m + distance_m, max(greatest_m, distance_m)
    return penned / episode.sheep, total_m / episode.sheep, greatest_m


@subkernel
def _free_sheep(episode: Episode) -> tuple[int, complex]:
    """How many there are, and their centre."""
    count, total = 0, 0j
    for at in episode.sheep_trail[episode.now, : episode.sheep]:
        if not in_pen(episode, at):
            count, total = count + 1, total + at
    return count, scaled(total, 1 / max(count, 1))


@subkernel
def _radius(episode: Episode) -> float:
    centre, radius_m = _free_sheep(episode)[1], 0.0
    for at in episode.sheep_trail[episode.now, : episode.sheep]:
        if not in_pen(episode, at):
            radius_m = max(radius_m, length(at - centre))
    return radius_m
