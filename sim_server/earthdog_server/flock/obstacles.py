"""Fences and bodies: what stops an animal, and how sheep shy from a fence.

A move ends in a rectangle that holds its start and no fence, so no part of it can cross one.
"""

import math

from earthdog_api.compiled import subkernel
from earthdog_api.flock.geometry import CLEARANCE_M, CONTACT_M, GATE_M
from earthdog_api.flock.vectors import dot, length, scaled, unit, within
from earthdog_server.flock.episode import Episode, Points

_SHY_M = 1.0
_GATEWAY_M = GATE_M / 2 - CLEARANCE_M
"""How far from the gate's middle a sheep can pass."""


@subkernel
def in_pen(episode: Episode, at: complex) -> bool:
    return bool(episode.fenced and at.imag < 0)


@subkernel
def fence_in_field(episode: Episode, to: complex) -> complex:
    """Where a move within the field ends. The gate is shut to dogs."""
    if not episode.fenced:
        return to
    west, east = episode.west_m + CLEARANCE_M, episode.east_m - CLEARANCE_M
    return within(to, west, east, CLEARANCE_M, episode.side_m - CLEARANCE_M)


@subkernel
def fence_sheep(episode: Episode, at: complex, to: complex) -> complex:
    """Where a sheep's move ends. The gate lets it into the pen, and never out."""
    if not episode.fenced:
        return to
    back, side = CLEARANCE_M - episode.pen_m, episode.pen_m / 2 - CLEARANCE_M
    # Positions are float32, so one that was stopped at a limit may lie a hair beyond it.
    in_gateway = abs(at.imag) < CLEARANCE_M - 1e-4
    if at.imag < 0:
        if in_gateway:
            return within(to, -_GATEWAY_M, _GATEWAY_M, back, at.imag)
        return within(to, -side, side, back, -CLEARANCE_M)
    if in_gateway or max(abs(at.real), abs(to.real)) <= _GATEWAY_M:
        return within(to, -_GATEWAY_M, _GATEWAY_M, back, episode.side_m - CLEARANCE_M)
    return fence_in_field(episode, to)


@subkernel
def shy_from_fences(episode: Episode, at: complex) -> complex:
    """Away from each fence: a unit vector at the fence itself, fading to nothing at 1 m."""
    if not episode.fenced:
        return 0j
    x, y = at.real, at.imag
    if y < 0:
        half = episode.pen_m / 2
        return complex(_shy(half + x) - _shy(half - x), _shy(episode.pen_m + y) - _shy(-y))
    push = complex(_shy(x - episode.west_m) - _shy(episode.east_m - x), -_shy(episode.side_m - y))
    if y < _SHY_M:
        from_south = at - math.copysign(max(abs(x), GATE_M / 2), x)
        push += scaled(unit(from_south), _shy(length(from_south)))
    return push


@subkernel
def _shy(distance_m: float) -> float:
    return max(0.0, 1 - distance_m / _SHY_M)


@subkernel
def first_contact(
    at: complex, move: complex, bodies: Points, count: int, own: int
) -> tuple[float, complex]:
    """The share of a move made before it touches one of `bodies` but `own`, and where that is."""
    share, touched, a = 1.0, 0j, dot(move, move)
    for j in range(count):
        apart = at - bodies[j]
        b, c = dot(apart, move), dot(apart, apart) - CONTACT_M**2
        if b * b > a * c and b < -1e-9 and j != own:
            reached = max(0.0, (-b - math.sqrt(b * b - a * c)) / a)
            if reached < share:
                share, touched = reached, bodies[j]
    return share, touched
