"""The soil that an episode's digs show, and its file.

Force gives one number for each depth, and the model has several. So each parameter gets the range
that the force leaves open, and a likely value. The likely soil has the measured strength.
"""

import itertools
from collections import deque
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from earthdog.digging.soil.results import Band, ParameterEstimate, SoilPrediction, Strength
from earthdog.earthworks.real.recordings import TASK
from earthdog.earthworks.soil.gauge import SHIPPED, WHOLE, Gauge, Interval, Reading
from earthdog.earthworks.soil.profiles import BAND_M, STEPS, profiles_of
from earthdog.earthworks.soil.strength import BITE_M, OWN, STRATA, USUAL, strength_kpa
from earthdog.options.domains import DomainRange, describe, resolve_domain
from earthdog.options.files import FILE
from earthdog_api.earthworks.bucket import ROOM, lumpiness
from earthdog_api.errors import UserError
from earthdog_api.tasks import Domain
from earthdog_storage.episodes import Episode
from earthdog_storage.outputs import write_bytes
from earthdog_storage.run import PathLike

UNSEEN = {
    "friction_angle_deg": Interval(0, USUAL["friction_angle_deg"], 38),
    "unit_weight_kn_m3": Interval(15, USUAL["unit_weight_kn_m3"], 22),
    "adhesion_ratio": Interval(0, USUAL["adhesion_ratio"], 0.5),
    "penetration_kpa": Interval(200, USUAL["penetration_kpa"], 400),
    "repose_angle_deg": Interval(25, USUAL["repose_angle_deg"], 45),
    "collapse_probability": Interval(0, 0, 1),
    "collapse_degree": Interval(0, 0, 1),
    "patchiness": Interval(0, 0.15, 0.3),
    "swell": Interval(1.12, 1.25, 1.44),
}
"""What force does not show. Each range spans `random` and the named soils."""
STIFFEST_KPA, MOST_COHESION_KPA = 150.0, 1000.0
_SWELLS = 1.0, 1.7
_LEAST_LOADS = 3
_BAND = "#   {from_m:.2f} to {to_m:.2f} m down: {kpa:.0f} kPa ({low:.0f} to {high:.0f})"


def soil_of(episode: Episode, estimator: PathLike | None = None) -> SoilPrediction | None:
    """None if no dig has both a force and a cut. With no estimator, it uses the shipped one."""
    gauge, is_real = Gauge.load(estimator or SHIPPED), not episode.spec
    last = deque(profiles_of(episode), maxlen=1)
    if not (last and last[0].digs):
        return None
    reading = Reading(profile := last[0])

    def strength(bands: slice) -> Strength:
        low, value, high = (round(n, 1) for n in gauge.strength_kpa(reading, bands, is_real))
        return {"kpa": value, "low": low, "high": high}

    deepest = np.flatnonzero(profile.cut_m3[reading.bands[-1]] > 1e-9)[-1] + 1
    bottom_m = round(float(reading.bands[-1] + deepest / STEPS) * BAND_M, 2)
    by_depth: list[Band] = [
        {
            "from_m": band * BAND_M,
            "to_m": min((band + 1) * BAND_M, bottom_m),
            **strength(slice(band, band + 1)),
            "cut_m3": round(float(reading.volumes_m3[band]), 2),
        }
        for band in reading.bands
    ]
    layers = _layers(reading)
    strengths = [gauge.strength_kpa(reading, bands, is_real) for bands in layers]
    bases_m = [min(bands.stop * BAND_M, bottom_m) for bands in layers]
    found = _parameters(reading, strengths, bases_m)
    soil: dict[str, ParameterEstimate] = {}
    for parameter in describe(episode.task.id).parameters:
        name = parameter.name
        low, value, high = (round(float(n), 3) for n in found[name])
        is_measured = name.startswith(STRATA[:2]) and name.endswith(("cohesion_kpa", "thickness_m"))
        soil[name] = {
            "value": value,
            "low": low,
            "high": high,
            "unit": parameter.unit,
            "identified": is_measured,
        }
    return {
        "episode": episode.number,
        "soil": soil,
        "digs": profile.digs,
        "bite_m": BITE_M,
        "strength": strength(WHOLE),
        "by_depth": by_depth,
    }


def required_soil(episode: Episode, estimator: PathLike | None, fix: str) -> SoilPrediction:
    if not (found := soil_of(episode, estimator)):
        raise UserError(f"no dig of episode {episode.number} has both a force and a cut: {fix}")
    return found


def _values(prediction: SoilPrediction) -> dict[str, float | list[float]]:
    """As a soil file has it."""
    return {
        name: [p["low"], p["value"], p["high"]] if p["low"] < p["high"] else p["value"]
        for name, p in prediction["soil"].items()
    }


def measured_soil(prediction: SoilPrediction) -> DomainRange:
    return resolve_domain(TASK, {FILE: "measured", **_values(prediction)})


def likely_soil(episode: Episode) -> Domain:
    """For a learner that must be told one. Where no dig shows it, it is the usual soil."""
    soil = measured_soil(found) if (found := soil_of(episode)) else resolve_domain(episode.task)
    return {name: (low + high) / 2 for name, (low, high) in soil.ranges.items()}


def write_soil(path: Path, prediction: SoilPrediction) -> None:
    lines = [
        f"# The soil from {prediction['digs']} digs. Each parameter is [low, likely, high].",
        "# Plans dig the likely soil, and keep safe for the weak ends. Narrow a range only on",
        "# other evidence, such as a ground investigation.",
        "#",
        f"# The strength that was measured, at a bite of {BITE_M} m, with its 90 % interval:",
        *map(_BAND.format_map, prediction["by_depth"]),
    ]
    headings = {
        "top_": "The upper part of what was dug.",
        "middle_": "The lower part.",
        "": "The ground below that, which no dig has touched, and what all three strata share.",
    }
    left = _values(prediction)
    for stratum, heading in headings.items():
        own = [name for name in left if name.startswith(stratum)]
        lines += ["", f"# {heading}", *(f"{name} = {left.pop(name)}" for name in own)]
    write_bytes(path, "\n".join([*lines, ""]).encode())


def _layers(reading: Reading) -> list[slice]:
    """The model has two strata to spare, so the measured bands are split where they differ most."""
    bands = reading.bands
    logs, weights = np.log(reading.strengths_kpa[bands]), reading.volumes_m3[bands]

    def misfit(split: int) -> float:
        parts = slice(split), slice(split, None)
        gaps = [logs[part] - np.average(logs[part], weights=weights[part]) for part in parts]
        return float(np.concatenate(gaps) ** 2 @ weights)

    splits = [bands[min(range(1, len(bands)), key=misfit)]] if bands[1:] else []
    return list(itertools.starmap(slice, itertools.pairwise([0, *splits, bands[-1] + 1])))


def _parameters(
    reading: Reading, strengths: list[Interval], bases_m: list[float]
) -> dict[str, Interval]:
    profile, found = reading.profile, dict(UNSEEN)
    # A soil that is weaker than the usual one with no cohesion must be easier to penetrate too.
    bare_kpa = strength_kpa({**USUAL, "cohesion_kpa": 0}, profile.edge_m)
    lacking_kpa = max(bare_kpa - min(each.value for each in strengths), 0)
    likely_kpa = max(USUAL["penetration_kpa"] - lacking_kpa * BITE_M / profile.edge_m, 0)
    found["penetration_kpa"] = _holding(UNSEEN["penetration_kpa"], likely_kpa)

    weakest, likely, strongest = ({k: v[end] for k, v in found.items()} for end in range(3))
    cohesions = [
        Interval(
            *(
                _cohesion_kpa(kpa, rest, profile.edge_m)
                for kpa, rest in zip(strength, (strongest, likely, weakest), strict=True)
            )
        )
        for strength in strengths
    ]
    below = cohesions[-1]
    each = cohesions[0], below, Interval(0, below.value, max(below.high, STIFFEST_KPA))
    for stratum, cohesion in zip(STRATA, each, strict=True):
        found |= {stratum + name: found[name] for name in OWN[1:]}
        found[f"{stratum}cohesion_kpa"] = cohesion
    for stratum, thick_m in zip(STRATA, (bases_m[0], bases_m[-1] - bases_m[0]), strict=False):
        found[f"{stratum}thickness_m"] = Interval(thick_m, thick_m, thick_m)

    # The likely swell is that at which a simulated bucket holds what the machine's did.
    if len(profile.loads_m3) >= _LEAST_LOADS:
        mean_kpa = np.average(reading.strengths_kpa, weights=reading.volumes_m3)
        lumps = lumpiness(_cohesion_kpa(float(mean_kpa), likely, profile.edge_m))
        swell = ROOM * profile.rig.capacity_m3 / lumps / float(np.median(profile.loads_m3))
        found["swell"] = _holding(UNSEEN["swell"], float(np.clip(swell, *_SWELLS)))
    return found


def _holding(ends: Interval, value: float) -> Interval:
    return Interval(min(ends.low, value), value, max(ends.high, value))


def _cohesion_kpa(wanted_kpa: float, rest: Domain, edge_m: float) -> float:
    """That which gives a soil this strength, or comes nearest to it."""

    def excess_kpa(cohesion_kpa: float) -> float:
        return strength_kpa({**rest, "cohesion_kpa": cohesion_kpa}, edge_m) - wanted_kpa

    if excess_kpa(0) >= 0 or excess_kpa(MOST_COHESION_KPA) <= 0:
        return 0.0 if excess_kpa(0) >= 0 else MOST_COHESION_KPA
    return float(brentq(excess_kpa, 0, MOST_COHESION_KPA))
