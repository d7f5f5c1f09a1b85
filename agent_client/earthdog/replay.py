"""Re-simulating logged episodes: to audit them, to try another domain, and to resume."""

from collections.abc import Sequence

import numpy as np

from earthdog.environments import Environments
from earthdog_storage.episodes import Episode


def revive(environments: Environments, episodes: Sequence[Episode]) -> None:
    """Brings open episodes back to where they were, each in its own slot."""
    if not episodes:
        return
    specs = [episode.spec for episode in episodes if episode.spec]
    environments.reset(np.array([episode.slot for episode in episodes]), specs)
    for step in range(max(episode.steps for episode in episodes)):
        going = [episode for episode in episodes if step < episode.steps]
        environments.step(np.array([e.slot for e in going]), [e.actions[step] for e in going])
