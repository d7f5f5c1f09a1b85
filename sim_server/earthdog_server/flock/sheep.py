"""The sheep of Strombom et al. (2014), with alignment, stubbornness and fences added."""

from earthdog_api.compiled import subkernel
from earthdog_api.flock.vectors import dot, scaled, unit
from earthdog_server.flock.chance import direction, uniform
from earthdog_server.flock.episode import Episode
from earthdog_server.flock.neighbours import Crowd, nearest, sum_pushes, survey
from earthdog_server.flock.obstacles import fence_sheep, first_contact, shy_from_fences

INERTIA, REPULSION = 0.5, 2.0
"""The weights of a sheep's last heading, and of avoiding other sheep and fences."""
GRAZING_CHANCE = 0.05


@subkernel
def move_sheep(episode: Episode, crowd: Crowd) -> None:
    """Fills row `now` of their trail. All choose at once, after the dogs have moved."""
    before, after = episode.sheep_trail[episode.now - 1], episode.sheep_trail[episode.now]
    dogs = episode.dog_trail[episode.now]
    survey(crowd, before, episode.sheep_velocity, episode.sheep)
    sum_pushes(crowd, episode.sheep, episode.spacing_m)
    for sheep in range(episode.sheep):
        at = complex(before[sheep])
        move = scaled(_heading(episode, crowd, sheep, at), episode.speed_m_s * episode.tick_s)
        move = fence_sheep(episode, at, at + move) - at
        move = scaled(move, first_contact(at, move, dogs, episode.dogs, -1)[0])
        after[sheep], episode.sheep_velocity[sheep] = at + move, scaled(move, 1 / episode.tick_s)


@subkernel
def _heading(episode: Episode, crowd: Crowd, sheep: int, at: complex) -> complex:
    """A unit vector, or zero for a sheep that stands and grazes."""
    pushed = unit(complex(crowd.push_x[sheep], crowd.push_y[sheep]))
    urge = scaled(pushed + shy_from_fences(episode, at), REPULSION)
    alarmed, fleeing = _alarm(episode, at, episode.flight_m[sheep])
    if not alarmed:
        return unit(urge + direction(episode) if uniform(episode) < GRAZING_CHANCE else urge)

    count = min(round(episode.neighbours), episode.sheep - 1)
    inwards, along, episode.last_rank[sheep] = nearest(
        crowd, sheep, count, episode.last_rank[sheep]
    )
    return unit(
        urge
        + unit(fleeing)
        + scaled(unit(complex(episode.sheep_velocity[sheep])), INERTIA)
        + scaled(unit(inwards), episode.attraction)
        + scaled(unit(along), episode.alignment)
        + scaled(direction(episode), episode.noise)
    )


@subkernel
def _alarm(episode: Episode, at: complex, flight_m: float) -> tuple[bool, complex]:
    """Whether a dog is within its flight distance, and the way from them, the nearest most."""
    alarmed, fleeing = False, 0j
    for dog in range(episode.dogs):
        away = at - episode.dog_trail[episode.now, dog]
        m2 = dot(away, away)
        if m2 < flight_m * flight_m:
            alarmed, fleeing = True, fleeing + scaled(away, 1 / m2)
    return alarmed, fleeing
