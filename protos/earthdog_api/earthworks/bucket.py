"""How much a bucket holds."""

from earthdog_api.compiled import subkernel

ROOM = 1.1
"""A bucket holds this much of its heaped capacity, in soil that crumbles."""
LUMPY_KPA, LUMP_VOIDS = 100.0, 0.25
"""Cohesive soil comes away in lumps, whose voids take more room: this much more, from this
cohesion up. With ROOM, that spans the handbooks' fill factors."""


@subkernel
def lumpiness(cohesion_kpa: float) -> float:
    """The room that soil takes in a bucket, over its loose volume."""
    return 1 + LUMP_VOIDS * min(cohesion_kpa / LUMPY_KPA, 1.0)
