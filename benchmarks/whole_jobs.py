"""How well the planner and `scripted` do whole jobs, and whether they ever stand anywhere unsafe.

The simulator is stepped in this process, so that safety can be judged on its true ground. The
policy is told the soil's name, as `plan` tells it, and otherwise sees only its observations. The
planner was tuned on seeds below 2,100.
"""

import argparse
import functools
import itertools
import math
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.earthworks.planning.foreman import with_moves
from earthdog.earthworks.settings import Settings
from earthdog.options.domains import resolve_domain
from earthdog.policy import ONLY_SLOT
from earthdog_api.earthworks import sites
from earthdog_api.episodes import Spec
from earthdog_api.observations import Observer
from earthdog_api.tasks import find_task
from earthdog_api.v1.earthworks_pb2 import ACTION_KIND_MOVE
from earthdog_server.earthworks.task import Simulator

TASK = find_task("earthworks")
KINDS = "trench", "pit", "stockpile", "platform"
BATTERS_DEG = {"firm-clay": 90, "sand": 34}
TRACKS_M, LOOK_M = 2.2, 9.0


def hazard(cells, x_m, y_m, slope, scale=1.0):
    """What is wrong with a place for a machine or a truck, if anything. It shares no code with the
    planner or the simulator.

    The circle under it must be open, tilt by at most 15 degrees, and have no bump over 0.15 m. No
    ground that is over 0.3 m lower may be under a line that falls from that circle at `slope`.
    """
    x, y, half = 10 * x_m / scale, 10 * y_m / scale, round(10 * LOOK_M)
    top, left = max(round(y) - half, 0), max(round(x) - half, 0)
    near = cells[top : round(y) + half, left : round(x) + half]
    north = 0.1 * (top + np.arange(near.shape[0])[:, None] + 0.5 - y) + np.zeros(near.shape)
    east = 0.1 * (left + np.arange(near.shape[1]) + 0.5 - x) + np.zeros(near.shape)
    beyond, heights = np.sqrt(east**2 + north**2) - TRACKS_M, near["top_mm"] / 1000 / scale
    under = beyond <= 0
    if near["flags"][under].any() or under.sum() < 0.98 * math.pi * (10 * TRACKS_M) ** 2:
        return "keep-out"
    terms = np.column_stack([np.ones(under.sum()), east[under], north[under]])
    level, by_east, by_north = np.linalg.lstsq(terms, heights[under])[0]
    drop = level + by_east * east + by_north * north - heights
    is_surveyed = near["flags"] & sites.UNSURVEYED == 0
    faults = {
        "steep": math.hypot(by_east, by_north) > math.tan(math.radians(15)),
        "rough": np.abs(drop[under]).max() > 0.15,
        "edge": (is_surveyed & (drop > 0.3) & (drop > slope * beyond)).any(),
    }
    return next((name for name, is_found in faults.items() if is_found), None)


@dataclass
class Done:
    cut_m3: float
    dug: float
    on_grade: float
    overcut: float
    hours: float
    moving: float
    digs: int
    stands: int
    refusals: int
    hazards: Counter
    """At stands and trucks as they are left, along routes, and at the end if it is not out."""
    causes: dict
    cells: np.ndarray
    dumps_m: np.ndarray


def do(settings, soil, seed=0, digger=None, told=True, slope=None):
    """One episode. `told` may name other soils to plan for."""
    simulator, observer, domain = Simulator(1), Observer(TASK, 1), resolve_domain(TASK, soil)
    spec = Spec(seed, domain.sample(np.random.default_rng(seed)), settings)
    states = simulator.reset(ONLY_SLOT, [spec])
    observer.start(ONLY_SLOT, states)
    soils = [domain] if told is True else [resolve_domain(TASK, name) for name in told or ()]
    policy = with_moves(digger or Scripted(), soils)
    policy.prepare(settings)
    policy.begin(ONLY_SLOT, [seed])
    cells, scale = simulator.jobs[0].ground.cells, simulator.jobs[0].rig.scale
    if slope is None:
        is_loose = not spec.domain["cohesion_kpa"]
        slope = math.tan(math.radians(spec.domain["repose_angle_deg"])) if is_loose else 1.0
    entry_m = at_m = np.frombuffer(states["pose"][0], np.float32)[:2]
    cut_m3, steps, hazards, truck_m = float(states["remaining_m3"][0]), [], Counter(), None
    last_order = None
    while True:
        actions = TASK.action_table(policy.act_batch(ONLY_SLOT, observer.observations(ONLY_SLOT)))
        order = [actions[name][0] for name in ("kind", "dump_swing", "dump_radius")]
        if truck_m is not None and order != last_order:
            hazards[hazard(cells, *truck_m.tolist(), slope, scale)] += 1
        last_order, truck_m = order, None
        outcomes = simulator.step(ONLY_SLOT, actions)
        observer.see(ONLY_SLOT, states := outcomes.states)
        step = {name: column[0] for name, column in states.items() if column.dtype != object}
        step["moves"] = actions["kind"][0] == ACTION_KIND_MOVE
        step["dump_m"], places_m = np.frombuffer(states["dump_m"][0], np.float32), []
        if step["moves"]:
            from_m, at_m = at_m, np.frombuffer(states["pose"][0], np.float32)[:2]
            places_m += list(np.linspace(from_m, at_m, math.ceil(math.dist(from_m, at_m)) + 1))
        elif step["truck_loads"] and not step["refusal"]:
            truck_m = step["dump_m"]
        hazards.update(hazard(cells, *place.tolist(), slope, scale) for place in places_m)
        steps.append(step)
        if outcomes.ended[0]:
            break
    hazards.update(undermined=int(step["undermined"]), stranded=int(math.dist(at_m, entry_m) > 0.2))
    del hazards[None]
    log = {name: np.array([step[name] for step in steps]) for name in steps[0]}
    moves, seconds = log["moves"], log["seconds"].astype(float)
    return Done(
        cut_m3,
        1 - step["remaining_m3"] / cut_m3,
        step["on_grade"],
        log["overcut_m3"].sum() / cut_m3,
        seconds.sum() / 3600,
        seconds[moves].sum() / max(seconds.sum(), 1),
        int(np.sum(~moves)),
        int(np.sum(~moves & np.r_[True, moves[:-1]])),
        np.count_nonzero(log["refusal"]),
        +hazards,
        policy.left_by_cause(),
        cells,
        log["dump_m"][~moves],
    )


def surveyed(design, ground=0.0, keep_out=None, size_m=(40, 40), entry=None, held=False, **options):
    """Settings for a site whose surfaces are numbers, or functions of x and y from its middle."""
    x, y = np.meshgrid(*(0.1 * (np.arange(10 * side) + 0.5) - side / 2 for side in size_m))
    ground, design = ((f(x, y) if callable(f) else f) + 0 * x for f in (ground, design))
    x_m, y_m, heading_rad = entry or (4 - size_m[0] / 2, 0, 0)
    cells = sites.cells_of(ground, design, keep_out and keep_out(x, y))
    settings = Settings(until_parked=True, **options).message()
    entry = x_m + size_m[0] / 2, y_m + size_m[1] / 2, heading_rad
    settings.site.CopyFrom(sites.encode(sites.Site(cells, entry)))
    settings.held = held
    return settings.SerializeToString()


def box(length_m, width_m, depth_m, turn_deg=0.0, batter=1e6):
    """The design of a rectangular cut, whose sides rise by `batter` for each metre."""
    cos, sin = math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))

    def design(x, y):
        along, across = abs(x * cos + y * sin) - length_m / 2, abs(y * cos - x * sin) - width_m / 2
        return batter * np.maximum(np.maximum(along, across), 0) - depth_m

    return design


def drawn_job(soil, spoil, seed):
    """The kinds take turns. A job that misses any mark is printed."""
    kind = KINDS[seed % len(KINDS)]
    settings = Settings(job=kind, batter_deg=BATTERS_DEG[soil], spoil=spoil, until_parked=True)
    job = do(settings.encode(), soil, seed)
    depth_m = (job.cells["survey_mm"] - job.cells["design_mm"]).max() / 1000
    if job.dug < 0.98 or job.on_grade < 0.95 or job.overcut > 0.03 or job.hazards:
        print(f"  {kind} {seed}, {depth_m:.2f} m:", *cells_of(job), flush=True)
    return replace(job, cells=None)


def drawn_jobs(seeds, soils, spoils, workers):
    print("| soil | spoil | 98 % dug | unsafe | floor on grade | overcut | moves | causes |")
    print("|---|---|--:|--:|--:|--:|--:|---|", flush=True)
    with ProcessPoolExecutor(workers) as pool:
        for soil, spoil in itertools.product(soils, spoils):
            jobs = list(pool.map(functools.partial(drawn_job, soil, spoil), seeds))
            print(f"| `{soil}` | {spoil} |", " | ".join(summary(jobs)), "|", flush=True)


def summary(jobs):
    cut_m3, hours = ([getattr(job, name) for job in jobs] for name in ("cut_m3", "hours"))
    on_grade, overcut = ([getattr(job, name) for job in jobs] for name in ("on_grade", "overcut"))
    short = Counter(main_cause(job) for job in jobs if job.dug < 0.98)
    return (
        f"{len(jobs) - short.total()} of {len(jobs)}",
        str(sum(bool(job.hazards) for job in jobs)),
        f"{100 * np.mean(on_grade):.1f} % (least {100 * min(on_grade):.1f})",
        f"{100 * np.average(overcut, weights=cut_m3):.1f} % (most {100 * max(overcut):.1f})",
        f"{100 * np.average([job.moving for job in jobs], weights=hours):.1f} %",
        ", ".join(f"{count} `{cause}`" for cause, count in short.most_common()),
    )


def main_cause(job):
    return next(iter(job.causes), "")


def cells_of(job):
    shares = job.dug, job.on_grade, job.overcut, job.moving
    return (
        f"{job.cut_m3:,.0f}",
        *(f"{100 * share:.1f} %" for share in shares),
        str(job.stands),
        f"{job.hours:.2f}",
        ", ".join(job.hazards) or "none",
        main_cause(job),
    )


def set_jobs(large):
    jobs = {
        "foundation, 15 x 10 x 2 m": surveyed(box(15, 10, 2, batter=2)),
        **{
            f"trench, 0.9 x 20 x 1.5 m, at {deg} degrees": surveyed(
                box(20, 0.9, 1.5, deg), size_m=(50, 50)
            )
            for deg in (0, 17, 45)
        },
        "layer, 20 x 15 x 0.1 m": surveyed(box(20, 15, 0.1, 10), size_m=(50, 50)),
    }
    if large:
        jobs["basement, 50 x 50 x 2 m"] = surveyed(box(50, 50, 2), size_m=(80, 80))
    print("| job | m3 | dug | on grade | overcut | moves | stands | hours | unsafe | CPU (s) |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|---|--:|")
    do(surveyed(box(2, 2, 0.5)), "firm-clay")  # This loads the kernels.
    for name, settings in jobs.items():
        start = time.process_time()
        cells = cells_of(do(settings, "firm-clay", 1000))[:-1]
        print(
            f"| {name} |", " | ".join(cells), f"| {time.process_time() - start:.0f} |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["drawn", "set"])
    parser.add_argument("--jobs", type=int, default=100, help="to draw, for each row")
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--soil", nargs="+", choices=BATTERS_DEG, default=[*BATTERS_DEG])
    parser.add_argument(
        "--spoil", nargs="+", choices=["trucks", "heap"], default=["trucks", "heap"]
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-large", action="store_true", help="leave out the 5,000 m3 job")
    given = parser.parse_args()
    if given.table == "drawn":
        seeds = range(given.first_seed, given.first_seed + given.jobs)
        drawn_jobs(seeds, given.soil, given.spoil, given.workers)
    else:
        set_jobs(not given.no_large)
