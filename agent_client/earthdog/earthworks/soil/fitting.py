"""Fitting a gauge to logs whose soil is known, and scoring it on episodes that it never saw."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from earthdog.digging.soil.results import (
    IDENTIFIED_R2,
    SCORED_AFTER_DIGS,
    HeldOutScores,
    conformal_rank,
    r2_of,
)
from earthdog.digging.soil.splits import Indices, Split
from earthdog.earthworks.soil.gauge import COUNTS, GAUGE_FILE, WHOLE, Clues, Gauge, Line, Reading
from earthdog.earthworks.soil.profiles import BAND_M, BANDS, STEPS, profiles_of
from earthdog.earthworks.soil.strength import strengths_kpa
from earthdog.survey.lattice import Floats
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode
from earthdog_storage.outputs import write_json

DEPTHS_M = ((np.arange(BANDS * STEPS) + 0.5) * BAND_M / STEPS).reshape(BANDS, STEPS)
_KINDS = {"whole": "strength", "band": "strength_by_depth"}
"""The lines of a gauge, and the names of their scores."""
_SCORED = COUNTS.index(SCORED_AFTER_DIGS)


class Case(NamedTuple):
    clues: Clues
    digs: int
    true_kpa: float


Cases = list[dict[str, Case] | None]
"""An episode's after each of COUNTS digs, by kind. None where it has yet to cut any bank."""


def cases_of(episode: Episode, rng: np.random.Generator) -> Cases:
    """Each has one band, drawn from those that were measured, so that episodes count equally."""
    assert episode.domain
    cases: Cases = []
    for digs, profile in enumerate(itertools.islice(profiles_of(episode), COUNTS[-1]), 1):
        if digs in COUNTS and not profile.digs:
            cases.append(None)
        elif digs in COUNTS:
            reading, true_kpa = (
                Reading(profile),
                strengths_kpa(episode.domain, profile.edge_m, DEPTHS_M),
            )
            band = int(rng.choice(reading.bands))
            cases.append(
                {
                    kind: Case(
                        reading.clues(bands),
                        profile.digs,
                        float(np.average(true_kpa[bands], weights=profile.cut_m3[bands])),
                    )
                    for kind, bands in zip(_KINDS, (WHOLE, slice(band, band + 1)), strict=True)
                }
            )
    # An episode that ended sooner stays as it last was.
    return cases + (cases[-1:] or [None]) * (len(COUNTS) - len(cases))


def fit_gauge(
    episodes: Iterable[Episode], split: Split, shuffle: bool, rng: np.random.Generator, folder: Path
) -> HeldOutScores:
    """Writes the gauge into `folder`. So few weights need few episodes, so most calibrate them."""
    cases = [cases_of(episode, rng) for episode in episodes]
    if shuffle:
        cases = _shuffled(cases, rng)
    training, spare = np.array_split(split.training, [len(split.training) // 2])
    calibrating = np.concatenate([split.calibrating, split.independent(spare, training)])
    lines = {kind: _fit(cases, kind, [*training, *split.choosing], calibrating) for kind in _KINDS}
    gauge = Gauge(**lines)
    write_json(folder / GAUGE_FILE, gauge.model_dump())
    return score(gauge, [cases[n] for n in split.testing])


def score(gauge: Gauge, cases: Sequence[Cases]) -> HeldOutScores:
    scores = HeldOutScores(r2={}, coverage={}, unidentified=[])
    for kind, name in _KINDS.items():
        own = _taken(cases, range(len(cases)), _SCORED, kind)
        low, value, high = np.transpose([getattr(gauge, kind).interval(*c[:2]) for c in own])
        true = np.array([case.true_kpa for case in own])
        scores["r2"][name] = r2_of(value, true)
        scores["unidentified"] += [name] * ((scores["r2"][name] or 0) < IDENTIFIED_R2)
        scores["coverage"][name] = float(((low <= true) & (true <= high)).mean())
    return scores


def _taken(cases: Sequence[Cases], episodes: Iterable[int], count: int, kind: str) -> list[Case]:
    found = [each[kind] for n in episodes if (each := cases[n][count])]
    if conformal_rank(len(found)) > len(found):
        raise UserError("hardly a dig in these runs cut any soil: log a policy such as scripted")
    return found


def _arrays(cases: Sequence[Case]) -> tuple[Floats, Floats, Floats]:
    levels, doubts = zip(*(case.clues for case in cases), strict=True)
    return np.array(levels), np.array(doubts), np.log([case.true_kpa for case in cases])


def _fit(cases: Sequence[Cases], kind: str, training: Sequence[int], calibrating: Indices) -> Line:
    """Least squares, and then split conformal prediction of the error over its likely size."""
    counts = range(len(COUNTS))
    levels, doubts, truths = _arrays([c for n in counts for c in _taken(cases, training, n, kind)])
    level = np.linalg.lstsq(levels, truths)[0]
    misses = truths - levels @ level
    doubt = nnls(doubts, abs(misses))[0]
    doubt[0] += 1e-3
    margins = []
    for count in counts:
        levels, doubts, truths = _arrays(_taken(cases, calibrating, count, kind))
        ratios = np.sort(abs(truths - levels @ level) / (doubts @ doubt))
        margins.append(ratios[conformal_rank(len(ratios)) - 1])
    lift = np.exp(misses).mean()
    return Line(level=level.tolist(), doubt=doubt.tolist(), lift=lift, margins=margins)


def _shuffled(cases: list[Cases], rng: np.random.Generator) -> list[Cases]:
    """Each episode gets the true strengths of another that cut some soil."""
    donors = [last for *_, last in cases if last] or [{}]
    return [
        [
            each and {k: case._replace(true_kpa=donor[k].true_kpa) for k, case in each.items()}
            for each in own
        ]
        for own, donor in zip(cases, itertools.cycle(rng.permutation(np.array(donors))))
    ]
