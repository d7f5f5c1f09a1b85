"""Dealing episodes among the uses that must not share any."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAST_CALIBRATING = 29
"""With fewer, the coverage of one fit's intervals would stray far from its mean of 90 %."""
Indices = NDArray[np.intp]


class Split(NamedTuple):
    """Episodes by their use."""

    training: Indices
    choosing: Indices
    """They pick the weights that are kept."""
    calibrating: Indices
    """No two have the same ground, so they are independent."""
    testing: Indices
    grounds: Indices
    """A number for each episode's ground."""

    def independent(self, episodes: Indices, used: Indices) -> Indices:
        """One of some episodes for each ground that none of those `used` has."""
        fresh = episodes[~np.isin(self.grounds[episodes], self.grounds[used])]
        return fresh[np.unique(self.grounds[fresh], return_index=True)[1]]


def split_by_ground(seeds: NDArray[np.uint64], rng: np.random.Generator) -> Split:
    """Episodes with one seed have the same ground, which can be memorised, so stay together."""
    distinct, groups = np.unique(seeds, return_inverse=True)
    grounds = len(distinct)
    sizes = grounds // 10, max(grounds * 15 // 100, LEAST_CALIBRATING), grounds // 5
    parts = np.digitize(rng.permutation(grounds)[groups], np.cumsum(sizes))
    choosing, calibrating, testing, training = (
        rng.permutation(np.flatnonzero(parts == part)) for part in range(4)
    )
    split = Split(training, choosing, calibrating, testing, groups)
    return split._replace(calibrating=rng.permutation(split.independent(calibrating, training)))
