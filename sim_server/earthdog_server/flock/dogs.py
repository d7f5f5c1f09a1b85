"""Dogs run where they are told, and slide along any fence or animal in their way."""

from earthdog_api.compiled import subkernel
from earthdog_api.flock.vectors import at_most, dot, scaled, unit
from earthdog_server.flock.episode import Episode, Points
from earthdog_server.flock.obstacles import fence_in_field, first_contact


@subkernel
def move_dogs(episode: Episode, orders: Points) -> None:
    """Fills row `now` of their trail. They go in turn, so that two never take one place."""
    before, after = episode.dog_trail[episode.now - 1], episode.dog_trail[episode.now]
    for dog in range(episode.dogs):
        after[dog] = before[dog]
    for dog in range(episode.dogs):
        start = complex(before[dog])
        move = scaled(at_most(complex(orders[dog]), 1.0), episode.dog_speed_m_s * episode.tick_s)
        at, slide = _run(episode, dog, start, move)
        if slide:
            at, _ = _run(episode, dog, at, slide)
        after[dog], episode.dog_velocity[dog] = at, scaled(at - start, 1 / episode.tick_s)


@subkernel
def _run(episode: Episode, dog: int, at: complex, move: complex) -> tuple[complex, complex]:
    """Where it stops, and the part of what remains that lies along the body that stopped it."""
    move = fence_in_field(episode, at + move) - at
    flock, pack = episode.sheep_trail[episode.now - 1], episode.dog_trail[episode.now]
    by_sheep = first_contact(at, move, flock, episode.sheep, -1)
    by_dog = first_contact(at, move, pack, episode.dogs, dog)
    share, body = by_sheep if by_sheep[0] < by_dog[0] else by_dog
    at += scaled(move, share)
    tangent = unit(at - body) * 1j
    return at, scaled(tangent, (1 - share) * dot(move, tangent))
