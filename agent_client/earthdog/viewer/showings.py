"""The episodes on a page: which of them fit, at which steps, and with what plots."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earthdog.results.charts import Axis, Chart, Level, Line, Mark, Panel
from earthdog.viewer.page import pack
from earthdog.viewer.scenes import Steps, Take, Viewer
from earthdog_storage.episodes import Episode, Summary

MOST_EPISODES, MOST_STEPS, MOST_BYTES = 100, 20_000, 4_000_000
"""Of a page, which always holds one episode. Plotly's script adds nearly 5 MB."""
MOST_FRAMES = 2000
"""Of an episode."""
_GOLDEN = (5**0.5 - 1) / 2

Match = tuple[Summary, ...]
"""An episode, in each of the runs that are shown side by side."""


class Showing(NamedTuple):
    number: int
    title: str
    packed: str


@dataclass(frozen=True)
class _Side:
    run: str
    about: str
    frames: int
    take: Take


def choose(matches: Sequence[Match]) -> list[Match]:
    """As many as may fit, in an order of which any beginning is spread over the whole run."""
    count = len(matches)
    # Even strides would keep meeting the same one of the domains, which take turns.
    spread = (int(count * (n * _GOLDEN % 1)) for n in range(2 * MOST_EPISODES))
    places = dict.fromkeys([count - 1, *spread, *range(min(count, MOST_EPISODES))])
    chosen = [matches[place] for place in places if matches][:MOST_EPISODES]
    steps = itertools.accumulate(sum(each.steps for each in match) for match in chosen)
    return chosen[: max(sum(total <= MOST_STEPS for total in steps), 1)]


def showings(viewers: Mapping[str, Viewer], matches: Iterable[Sequence[Episode]]) -> list[Showing]:
    """Of the first that fit, in order of their numbers. The viewers are by their runs' names."""
    found, size = list[Showing](), 0
    for episodes in matches:
        first, packed = episodes[0], pack(_showing(viewers, episodes))
        if (size := size + len(packed)) > MOST_BYTES and found:
            break
        outcomes = " against ".join(map(_about, episodes))
        title = ", ".join(filter(None, [first.label, outcomes]))
        found.append(Showing(first.number, f"{first.number}: {title}", packed))
    return sorted(found)


def _showing(viewers: Mapping[str, Viewer], episodes: Sequence[Episode]) -> dict[str, object]:
    lasts = [episode.steps for episode in episodes]
    every = math.ceil(max(lasts) / MOST_FRAMES) or 1
    steps: Steps = np.union1d(np.arange(0, max(lasts), every), lasts)
    sides = []
    for (run, viewer), episode in zip(viewers.items(), episodes, strict=True):
        own = steps[steps <= episode.steps]
        about = f"episode {episode.number}: {_about(episode)}"
        sides.append(_Side(run, about, len(own), viewer.take(episode, own)))
    notes = [f"One step in {every} is drawn, of {max(lasts):,}."] * (every > 1)
    first, panels = episodes[0], list(_panels(sides, steps, episodes[0]))
    truth = first.domain or dict.fromkeys(name for side in sides for name in side.take.estimates)
    return {
        "steps": steps,
        "sides": sides,
        "notes": list(dict.fromkeys(notes + [n for side in sides for n in side.take.notes])),
        "chart": Chart(panels, len(panels)),
        "domain": list(truth.items()),
    }


def _panels(sides: Sequence[_Side], steps: Steps, episode: Episode) -> Iterator[Panel]:
    def panel(title: str, values: Iterable[ArrayLike | None], *others: Mark) -> Panel:
        lines = [
            Line(side.run, steps[: side.frames], np.round(np.asarray(own, np.float64), 4))
            for side, own in zip(sides, values, strict=True)
            if own is not None
        ]
        return Panel(title, Axis("Step"), Axis(), [*lines, *others])

    for title in dict.fromkeys(title for side in sides for title in side.take.plots):
        yield panel(title, (side.take.plots.get(title) for side in sides))
    if any(side.take.estimates for side in sides):
        chief = episode.task.parameters[0].name
        true = [Level("true", episode.domain[chief])] if episode.domain else []
        yield panel(f"Estimated {chief}", (s.take.estimates.get(chief) for s in sides), *true)


def _about(episode: Summary) -> str:
    return f"{episode.steps:,} steps ({episode.outcome}, return {episode.total_reward:,.1f})"
