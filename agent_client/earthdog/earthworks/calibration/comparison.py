"""`replay` of a recorded run: the same digs in the simulator, beside what was measured.

Each stand begins from the ground that was measured there, so that misses do not pile up.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from earthdog.connection import Connection, reach
from earthdog.earthworks.calibration.burial import below_tops
from earthdog.earthworks.logged import columns_of, maps_of
from earthdog.earthworks.real.recordings import open_recording
from earthdog.earthworks.real.strokes import polar, strip_of
from earthdog.earthworks.site_map import SiteMap
from earthdog.earthworks.soil.soils import measured_soil, required_soil
from earthdog.options.domains import DomainLike, DomainRange, resolve_domain
from earthdog.output.progress import progress_bar
from earthdog.playing.environments import Environments
from earthdog.playing.rollout import Draws, draw_spec
from earthdog.policy import ONLY_SLOT
from earthdog_api.earthworks import sites
from earthdog_api.earthworks.actions import USUAL_DUMP_M, USUAL_DUMP_RAD, dig_action, dig_of
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.safety import RADIUS, allowed_drop, footing
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_storage.episodes import Episode
from earthdog_storage.run import PathLike

HELD_UP = 2.0
"""A dig that took this many times as long as three in four do was waiting for something."""
_HALF = 110
"""The cells to each side of a stand that are simulated."""
_ENDLESS_TRUCK_M3 = 500


class Pair(TypedDict):
    """Either is None where it is not known."""

    measured: float | None
    simulated: float | None


class ComparedDig(TypedDict):
    step: int
    volume_m3: Pair
    force_kn: Pair
    """The mean over the stations at which both have one."""
    seconds: Pair
    """Without waiting. A stand's first dig has none, nor has one that was held up."""


class Total(Pair):
    ratio: float | None
    """Measured over simulated."""
    digs: int
    """Those that have both."""


class RecordingComparison(TypedDict):
    soil: str
    volume_m3: Total
    force_kn: Total
    """The mean of the digs'."""
    seconds: Total
    pace: float | None
    """The ratio of the seconds, which `plan` takes as --pace."""
    digs: list[ComparedDig]


def compare_recording(
    run: PathLike, domain: DomainLike | None = None, server: str | Connection | None = None
) -> RecordingComparison:
    """Digs a real machine's arcs in a soil, which is by default the one that its digs show."""
    episode, _ = open_recording(run)
    if domain is not None:
        return compare(episode, resolve_domain(episode.task, domain), server)
    found = required_soil(episode, None, "name the ground with --soil")
    return compare(episode, measured_soil(found), server)


def compare(
    episode: Episode, soil: DomainRange, server: str | Connection | None
) -> RecordingComparison:
    real = columns_of(episode)
    if not len(steps := np.flatnonzero(real["stations"])):
        raise UserError("the run has no digs to simulate: see `earthdog log show --episode 0`")
    worked_s = real["seconds"] - real["waiting_s"]
    longest_s = HELD_UP * np.percentile(worked_s[steps], 75)
    digs: list[ComparedDig] = []
    with reach(server) as connection, connection.open(episode.task, 1) as stream:
        for step, made, is_first in _simulate(Environments(stream), episode, real, soil):
            own = {name: column[step] for name, column in real.items()}
            both = (own["force_kn"] > 0) & (made["force_kn"] > 0 if made else True)
            is_timed = not is_first and 0 < worked_s[step] <= longest_s
            pairs = zip(_figures(own, both, is_timed), _figures(made, both, is_timed), strict=True)
            volume, force, seconds = (Pair(measured=a, simulated=b) for a, b in pairs)
            digs.append({"step": step, "volume_m3": volume, "force_kn": force, "seconds": seconds})
    total_s = _total([dig["seconds"] for dig in digs], np.sum)
    return {
        "soil": soil.name,
        "volume_m3": _total([dig["volume_m3"] for dig in digs], np.sum),
        "force_kn": _total([dig["force_kn"] for dig in digs], np.mean),
        "seconds": total_s,
        "pace": total_s["ratio"],
        "digs": digs,
    }


def _figures(
    made: dict[str, Any] | None, felt: NDArray[np.bool_], is_timed: bool
) -> list[float | None]:
    if not made:
        return [None] * 3
    return [
        float(made["removed_m3"] + made["overcut_m3"]),
        float(made["force_kn"][felt].mean()) if felt.any() else None,
        float(made["seconds"] - made["waiting_s"]) if is_timed else None,
    ]


def _total(pairs: Sequence[Pair], join: Any) -> Total:
    whole = [(p["measured"], p["simulated"]) for p in pairs if None not in p.values()]
    measured, simulated = join(whole, axis=0).tolist() if whole else (None, None)
    ratio = measured / simulated if measured and simulated else None
    return Total(measured=measured, simulated=simulated, ratio=ratio, digs=len(whole))


def _simulate(
    environments: Environments, episode: Episode, real: dict[str, Any], soil: DomainRange
) -> Iterator[tuple[int, dict[str, Any] | None, bool]]:
    """Each dig's step, its states unless it was refused, and whether it began an episode."""
    stands = np.append(0, np.diff(real["pose"], axis=0).any(axis=1)).cumsum()
    stand = None
    with progress_bar("replaying", episode.steps) as update:
        for step, site in zip(range(1, episode.steps + 1), maps_of(episode), strict=False):
            if not real["stations"][step]:
                continue
            if is_first := bool(stands[step] != stand or not environments.running[0]):
                stand = stands[step]
                coming = np.flatnonzero((stands == stand) & (real["stations"] > 0))
                digs = [(real["path_m"][n], real["stations"][n]) for n in coming[coming >= step]]
                environments.reset(ONLY_SLOT, [_spec(site, digs, soil, step)])
            yield step, _dig(environments, episode.actions[step - 1], site.rig.scale), is_first
            update(step, "")


def _dig(environments: Environments, action: NDArray[Any], scale: float) -> dict[str, Any] | None:
    """A real truck may stand where the simulator allows none, so other places are tried."""
    dig = dig_of(action, scale)
    others = [(side * USUAL_DUMP_RAD, USUAL_DUMP_M * scale) for side in (1, -1, 1.5)]
    for swing_rad, radius_m in [dig[-2:], *others]:
        tried = dig_action(dig._replace(dump_swing_rad=swing_rad, dump_radius_m=radius_m), scale)
        steps = environments.step(ONLY_SLOT, [tried])
        if not steps.observations["refusal"].item():
            made = environments.task.reported(steps.outcomes.states) | steps.observations
            return {name: column[0] for name, column in made.items()}
        if not environments.running[0]:
            break
    return None


def _spec(site: SiteMap, digs: Sequence[tuple[Any, int]], soil: DomainRange, step: int) -> Spec:
    """The ground around the machine as it now is, with a design that lets these digs be made."""
    rig, window = site.rig, site.window(_HALF)
    cells, (top, left) = window.of(site.cells), window.corner
    corner_m = np.array([left, top]) * rig.cell_m
    x_m, y_m = np.subtract(site.pose[:2], corner_m).tolist()
    pose, tracks_mm = site.pose._replace(x_m=x_m, y_m=y_m), round(1000 * site.pose.height_m)
    # The machine has shown that it can work here, whatever was not surveyed or is kept out.
    unsurveyed = cells["flags"] & sites.UNSURVEYED > 0
    for name in "top_mm", "survey_mm", "design_mm":
        cells[name][unsurveyed] = tracks_mm
    cells["flags"] = 0
    if footing(cells, x_m, y_m, rig.scale).refusal:
        away = np.hypot(
            *(np.indices(cells.shape) + 0.5 - np.reshape([y_m, x_m], (2, 1, 1)) / rig.cell_m)
        )
        drops_mm = 900 * rig.cell_m * np.vectorize(allowed_drop, otypes=[float])(away)
        firm_mm = np.maximum(cells["top_mm"], tracks_mm - drops_mm)
        cells["top_mm"] = np.where(away <= RADIUS + 1, tracks_mm, firm_mm)

    dug_mm = cells["top_mm"].copy()
    for path_m, stations in digs:
        swing_rad, radius_m = polar(pose, *(path_m[1, :2] - corner_m))
        strip = strip_of(cells, rig, pose, swing_rad, radius_m + rig.cell_m / 2, int(stations))
        strip.lower(dug_mm, 1000 * path_m[1 : len(strip.used) + 1, 2:])
    is_below = dug_mm < cells["design_mm"] - TOLERANCE_MM
    cells["design_mm"] = np.where(is_below, dug_mm, cells["design_mm"])

    worked = cells.copy()
    worked["design_mm"] = dug_mm
    anew = sites.cells_of(cells["top_mm"] / 1000, cells["design_mm"] / 1000)
    settings = EarthworksSettings(
        site=sites.encode(sites.Site(anew, (x_m, y_m, pose.heading_rad))),
        machine=site.settings.machine if site.settings.HasField("machine") else None,
        spoil=site.settings.spoil,
        truck_m3=_ENDLESS_TRUCK_M3,
        held=True,
        until_parked=True,
    )
    return draw_spec(below_tops(soil, worked), settings.SerializeToString(), Draws.EVAL, step)
