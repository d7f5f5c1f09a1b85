"""An episode's own stream of random numbers, which a kernel can draw from."""

from earthdog_api.compiled import subkernel
from earthdog_api.flock.vectors import dot, unit
from earthdog_server.flock.episode import Episode
from earthdog_server.splitmix import STRIDE, as_share, mixed


@subkernel
def uniform(episode: Episode) -> float:
    """From 0 to 1."""
    episode.random_state += STRIDE
    return as_share(mixed(episode.random_state))


@subkernel
def direction(episode: Episode) -> complex:
    """By rejection, since sines differ between C libraries."""
    while True:
        point = complex(2 * uniform(episode) - 1, 2 * uniform(episode) - 1)
        if dot(point, point) <= 1:
            return unit(point)
