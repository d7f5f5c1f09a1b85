"""What a step earns."""

from earthdog_api.compiled import subkernel

SECONDS_PER_BUCKET = 40.0
FINISHING_REWARD, UNDERMINING_COST = 5.0, 10.0


@subkernel
def reward_for(buckets: float, seconds: float, was_finished: bool, is_finished: bool) -> float:
    """`buckets` is the fall in the soil above the design, less the overcut."""
    finishing = FINISHING_REWARD * (int(is_finished) - int(was_finished))
    return buckets - seconds / SECONDS_PER_BUCKET + finishing
