"""What is added to a learner's rewards. Tests and the log have only the task's own."""

import numpy as np
from numpy.typing import NDArray

from earthdog.flock.features import FENCED_SCALE_M, OPEN_SCALE_M
from earthdog.flock.sight import Values, as_batch, free_animals, furthest, is_fenced, mean
from earthdog.kit import TakenStep
from earthdog_api.compiled import kernel
from earthdog_api.flock.geometry import COST_PER_S, GATE, OPEN
from earthdog_api.flock.vectors import length, scaled

_POST_UNITS = 0.75
"""How far behind the flock's centre a dog's post is, in the features' units."""
_SPLIT_PENALTY = 1.0


def shaping(step: TakenStep) -> NDArray[np.float64]:
    outcomes = step.outcomes
    gained_m = _distances_m(*as_batch(step.before)) - _distances_m(*as_batch(step.after))
    centre_m, rearmost_m, radius_m, post_m = gained_m.T
    if step.options.stepwise and step.progress < 2 / 3:
        return np.asarray(0.02 * (post_m if step.progress < 1 / 3 else centre_m) - outcomes.rewards)
    split = outcomes.terminated & (outcomes.states["penned"] < 1)
    # A step in the open gains so little that the cost of its time would drown that.
    gathering = 0.03 * radius_m + 0.005 * post_m + COST_PER_S * OPEN.tick_s - _SPLIT_PENALTY * split
    return np.asarray(np.where(step.after["field"][:, GATE] > 0, 0.02 * rearmost_m, gathering))


@kernel
def _distances_m(sheep: Values, dogs: Values, fields: Values) -> NDArray[np.float64]:
    """The goal to the flock's centre and its rearmost, that centre to a stray, and dogs to post."""
    found = np.empty((len(fields), 4))
    for row, field in enumerate(fields):
        flock, pack = free_animals(sheep[row])[0], free_animals(dogs[row])[0]
        centre, unit_m = mean(flock), FENCED_SCALE_M if is_fenced(field) else OPEN_SCALE_M
        post = scaled(centre, 1 + _POST_UNITS * unit_m / max(length(centre), unit_m / 4))
        found[row, 0], found[row, 1] = length(centre), length(furthest(flock, 0j))
        found[row, 2] = length(furthest(flock, centre) - centre)
        found[row, 3] = length(mean(pack) - post)
    return found
