"""How well a policy pens a flock."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np

from earthdog.kit import Contest
from earthdog_api.flock.geometry import field_of
from earthdog_storage.reader import Episode

DOMAINS = ("default", "random")
CONTEST = Contest("seconds to pen the flock", itemgetter("seconds"), reached="penned")
OPEN_DOMAINS = ("strombom", "strombom-20", "strombom-10")


def domains_for(settings: Mapping[str, object]) -> Sequence[str] | None:
    return OPEN_DOMAINS if settings.get("field") == "open" else None


def score(episode: Episode) -> dict[str, float]:
    """An episode that leaves any sheep out counts as the field's whole time limit."""
    share, seconds = (float(episode.states[name][-1]) for name in ("penned", "seconds"))
    limit_s = field_of(episode.settings).limit_s
    return {
        "penned": float(share == 1),
        "seconds": seconds if share == 1 else limit_s,
        "sheep_penned": share,
    }


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    penned, seconds, sheep = (
        np.array([row[name] for row in rows]) for name in ("penned", "seconds", "sheep_penned")
    )
    return {
        "episodes": len(rows),
        "penned": float(penned.mean()),
        "seconds": float(seconds.mean()),
        "standard_error": float(seconds.std() / max(len(rows) - 1, 1) ** 0.5),
        "sheep_penned": float(sheep.mean()),
    }
