"""Tunes one style of the flock's scripted rule with CMA-ES, and prints it for styles.py.

Each generation meets new episodes, from seed 100 on. Seed 0 is kept for flock_results.py.
"""

import argparse
import itertools

import cma
import numpy as np
from flock_trials import draw, play

from earthdog.flock.baselines.driving import Style
from earthdog.flock.baselines.scripted import STYLES, Scripted
from earthdog_api.episodes import Slots, Spec

CASES = {
    "FEW_SHEEP": [(100, "random", {"field": "paddock"})],
    "MANY_SHEEP": [(48, "random", {"field": "hill"})],
    "PENNING": [(70, "random", {"field": "paddock"}), (20, "random", {"field": "hill"})],
    "SEVERAL_DOGS": [
        (30, "random", {"field": "hill", "dogs": 3}),
        (8, "random", {"field": "paddock", "dogs": 2}),
        (2, "random", {"field": "hill", "dogs": 5}),
    ],
    "FLIGHTY_SHEEP": [
        (8, "strombom-10", {"field": "open"}),
        (5, "strombom-20", {"field": "open"}),
        (1, "strombom", {"field": "open"}),
    ],
}
"""For each style: how many episodes a candidate plays, of which domain and settings."""
SIGNED = np.isin(
    Style._fields,
    [
        "funnel",
        "as_one",
        "aside",
        "joining",
        "straying",
        "handiness",
        "persistence_s",
        "steering_s_m",
        "slack",
    ],
)
"""These may change sign. The others are searched by their logarithms."""
PATIENCE_STEPS, POPULATION = 1500, 16


class Candidates(Scripted):
    """The rule, with each run of `episodes` slots using its own candidate for one style."""

    def __init__(self, style: str, candidates: list[Style], episodes: int) -> None:
        super().__init__()
        self.styles += candidates
        self._replaced, self._episodes = list(STYLES).index(style), episodes

    def choose(self, slots: Slots, *observed: np.ndarray) -> np.ndarray:
        chosen = super().choose(slots, *observed)
        return np.where(chosen == self._replaced, len(STYLES) + slots // self._episodes, chosen)


def costs(style: str, candidates: list[Style], specs: list[Spec]) -> np.ndarray:
    """Mean seconds. A failure is also charged for what it left undone, so that failures differ."""
    seconds = np.zeros(len(candidates) * len(specs))
    steps = play(Candidates(style, candidates, len(specs)), specs * len(candidates))
    for slots, outcomes, _ in itertools.islice(steps, PATIENCE_STEPS):
        states = outcomes.states
        undone = (states["penned"] < 1) * (0.2 + np.minimum(states["mean_distance_m"], 200) / 100)
        split = outcomes.terminated & (states["penned"] < 1)
        seconds[slots] = np.where(split, PATIENCE_STEPS, states["seconds"]) * (1 + undone)
    return seconds.reshape(len(candidates), -1).mean(1)


def moved(style: Style, offsets: np.ndarray) -> Style:
    values = np.where(SIGNED, style + offsets * 0.6, style * np.exp(offsets))
    return Style(*(float(f"{value:.3g}") for value in values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("style", choices=CASES)
    parser.add_argument("--generations", type=int, default=100)
    parser.add_argument("--step", type=float, default=0.4)
    parser.add_argument("--seed", type=int, default=100)
    given = parser.parse_args()

    first = STYLES[given.style]
    options = {"popsize": POPULATION, "seed": given.seed, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(len(first)), given.step, options)
    means = []
    for seed in range(given.seed, given.seed + given.generations):
        specs = [s for n, domain, how in CASES[given.style] for s in draw(n, seed, domain, **how)]
        tried = search.ask()
        found = costs(given.style, [moved(first, offsets) for offsets in tried], specs)
        search.tell(tried, found.tolist())
        means.append(search.mean.copy())
        # The mean wanders with the noise of so few episodes, so its last ten are averaged.
        best = moved(first, np.mean(means[-10:], 0))
        print(f"{given.style} = {best}  # seed {seed}: {np.median(found):.0f} s", flush=True)


if __name__ == "__main__":
    main()
