"""The loop with a real machine, tried on simulated digs and on the stand-in of examples/.

fit        makes the gauge that earthdog comes with, from the simulator alone
strength   how well ten digs of `scripted` give the strength of the soil that they cut
anew       the same for a gauge that `estimator train` fits, and with shuffled labels
stand-in   the same on the stand-in
hours      how well a job's first 30 digs give its remaining hours
import     how long an hour of digs takes to import
"""

import argparse
import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import earthdog
from earthdog.connection import connect
from earthdog.digging.soil.results import r2_of
from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.earthworks.planning.foreman import with_moves
from earthdog.earthworks.soil import fitting, gauge
from earthdog.earthworks.soil.strength import strengths_kpa
from earthdog.earthworks.surveyed.jobs import paced
from earthdog.options.domains import resolve_domains
from earthdog_api.tasks import find_task

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from stand_in import StandIn

TASK = find_task("earthworks")
NAMED = [
    *("sand", "gravel", "loam", "firm-clay", "stiff-clay", "fissured-clay"),
    *("soft-over-hard", "crust-over-soft"),
]
KINDS = "strength", "strength_by_depth"
FITTING_SEED = 100
"""Seeds from this one up fitted the gauge, and the stand-in was tried out from the seed 1,000."""
JOBS, LARGEST_M3, FIRST_DIGS = ("trench", "pit", "stockpile", "platform"), 150, 30
DEFAULT_SOIL = {
    **TASK.named_domains["firm-clay"],
    "cohesion_kpa": [0, 50, 50],
    "repose_angle_deg": [34, 35, 35],
}
"""What `plan` digs when no soil is named: firm clay, keeping back from an edge as in sand."""


class TenDigs(Scripted):
    def __init__(self):
        super().__init__()
        self.digs = {}

    def begin(self, slots, seeds):
        super().begin(slots, seeds)
        self.digs |= dict.fromkeys(slots.tolist(), 0)

    def choose_all(self, diggers):
        self.digs |= {slot: self.digs[slot] + 1 for slot in diggers}
        early = {slot: digger for slot, digger in diggers.items() if self.digs[slot] <= 10}
        return dict.fromkeys(diggers) | super().choose_all(early)


def collected(out, policy, domain, episodes, seed):
    if not out.exists():
        earthdog.collect("earthworks", policy, domain=domain, episodes=episodes, seed=seed, out=out)
    return out


def fit(work, options):
    soils = [("random", 1000), *((name, 40) for name in NAMED)]
    runs = [
        collected(work / f"fit-{name}", "scripted", name, episodes, seed)
        for seed, (name, episodes) in enumerate(soils, FITTING_SEED)
    ]
    earthdog.train_estimator(runs, work / "fit", updates=1)
    print(shutil.copy(work / "fit" / gauge.GAUGE_FILE, gauge.SHIPPED))


def operate(machine, digs=np.inf, operator=None):
    """`scripted` and the planner work the stand-in, keeping back from an edge as in sand."""
    if not operator:
        operator = with_moves(Scripted(), resolve_domains(TASK, "sand"))
        operator.prepare(machine.settings.SerializeToString())
        operator.reset()
    while machine.digs < digs and not machine.has_ended:
        machine.act(operator.act(machine.seen))
    return operator


def true_kpa(machine, from_m=0, to_m=np.inf):
    """The mean strength of the bank that is gone from between two depths, for its own edge."""
    cells, depths_m = machine.cells, fitting.DEPTHS_M.ravel()
    loose_mm = cells["loose_mm"] * machine.inside.ground.swell_256ths >> 8
    dug_m = np.sort((cells["survey_mm"] - cells["top_mm"] + loose_mm).ravel()) / 1000
    areas = (len(dug_m) - np.searchsorted(dug_m, depths_m)) * (
        (from_m < depths_m) & (depths_m < to_m)
    )
    each_kpa = strengths_kpa(machine.soil, machine.inside.excavator["edge_mm"] / 1000, depths_m)
    return np.average(each_kpa, weights=areas + 1e-9 * (from_m < depths_m) * (depths_m < to_m))


def cached(file, measure):
    """So that a benchmark which was stopped goes on from where it was."""
    if not file.exists():
        with tempfile.TemporaryDirectory() as folder:
            file.write_text(json.dumps(measure(Path(folder))))
    return json.loads(file.read_text())


def row(name, count, r2, coverage):
    cells = (f"{r2[k]:.2f} ({100 * coverage[k]:.0f} %)" for k in KINDS)
    print(f"| {name} | {count:,} |", " | ".join(cells), "|", flush=True)


def strength(work, options):
    shipped, rng = gauge.Gauge.load(gauge.SHIPPED), np.random.default_rng(0)
    runs = {
        "simulated, in `random` soils": [collected(work / "ten", TenDigs(), "random", 1000, 0)],
        "simulated, in the eight named soils": [
            collected(work / f"ten-{name}", TenDigs(), name, 40, seed)
            for seed, name in enumerate(NAMED, 1)
        ],
    }
    for name, own in runs.items():
        episodes = itertools.chain(*(earthdog.open_log(run).episodes() for run in own))
        scores = fitting.score(shipped, cases := [fitting.cases_of(e, rng) for e in episodes])
        row(name, len(cases), scores["r2"], scores["coverage"])


def anew(work, options):
    run = collected(work / f"ten-{options.jobs}", TenDigs(), "random", options.jobs, 0)
    for name, shuffle in ("with `--shuffle-labels`", True), ("fitted anew", False):
        with tempfile.TemporaryDirectory() as out:
            fitted = earthdog.train_estimator(run, out, updates=1, shuffle_labels=shuffle)
        row(name, fitted["held_out"], fitted["r2"], fitted["coverage"])


def stand_in(work, options):
    def one_job(seed, folder):
        operate(machine := StandIn(folder / "site", "stand", seed=seed), 10)
        earthdog.import_log(folder / "site", folder / "run", server=connection)
        found = earthdog.predict_soil(folder / "run")
        band = found["by_depth"][np.random.default_rng(seed).integers(len(found["by_depth"]))]
        return [
            [each["low"], each["kpa"], each["high"], true_kpa(machine, *depths_m)]
            for each, depths_m in ((found["strength"], ()), (band, (band["from_m"], band["to_m"])))
        ]

    with connect() as connection:
        found = [
            cached(work / f"strength-{seed}.json", lambda folder, seed=seed: one_job(seed, folder))
            for seed in range(options.first, options.first + options.jobs)
        ]
    kinds = dict(zip(KINDS, np.transpose(found, (1, 2, 0)), strict=True))
    row(
        "the stand-in, in `random` soils",
        len(found),
        {kind: r2_of(value, true) for kind, (_, value, _, true) in kinds.items()},
        {
            kind: np.mean((low <= true) & (true <= high))
            for kind, (low, _, high, true) in kinds.items()
        },
    )


def hours(work, options):
    def one_job(seed, folder):
        machine = StandIn(folder / "site", JOBS[seed % len(JOBS)], seed=seed)
        cut_m3 = (machine.cells["survey_mm"] - machine.cells["design_mm"]).sum() / 1e5
        if cut_m3 > LARGEST_M3:
            return None
        operator, machine.instruments = operate(machine, FIRST_DIGS), None
        recorded_s = machine.seconds
        operate(machine, operator=operator)
        earthdog.import_log(folder / "site", run := folder / "run", server=server)
        rest = earthdog.plan(run, out=folder / "rest", server=server)
        usual = earthdog.plan(run, out=folder / "usual", domain=DEFAULT_SOIL, pace=1, server=server)
        own_pace = earthdog.compare_recording(run, DEFAULT_SOIL, server)["pace"]
        return {
            "job": JOBS[seed % len(JOBS)],
            "cut_m3": cut_m3,
            "true": (machine.seconds - recorded_s) / 3600,
            "again": rest["hours"],
            "soil": at_pace(folder / "rest", 1),
            "pace": at_pace(folder / "usual", own_pace),
            "default": usual["hours"],
            "left_m3": [float(machine.made["remaining_m3"]), rest["left_m3"], usual["left_m3"]],
        }

    def at_pace(plan, pace):
        states = earthdog.open_log(plan).episode(0).states
        return paced(states["seconds"], states["waiting_s"], pace)[0].sum(dtype=float) / 3600

    jobs, seeds = [], itertools.count(options.first)
    # A plan's drawings and its page take longer than its digging, and change no figure.
    no_files = mock.patch("earthdog.earthworks.surveyed.files.write_files")
    with served() as server, no_files, mock.patch("earthdog.commands.plan.view"):
        while len(jobs) < options.jobs:
            seed = next(seeds)
            if job := cached(work / f"hours-{seed}.json", lambda f, seed=seed: one_job(seed, f)):
                jobs.append(job)
                print(seed, job, file=sys.stderr, flush=True)
    true = np.array([job["true"] for job in jobs])
    drawn = seed + 1 - options.first
    print(f"{len(jobs)} of {drawn} jobs, with {true.min():.1f} to {true.max():.1f} hours left")
    print("| the plan | median error | nine in ten within | mean signed error |\n|---|--:|--:|--:|")
    for name, key in (
        ("`plan RUN`: the measured soil and pace", "again"),
        ("the measured soil alone", "soil"),
        ("the default soil, at the pace that `replay` finds in it", "pace"),
        ("the default soil", "default"),
    ):
        errors = 100 * (np.array([job[key] for job in jobs]) / true - 1)
        median, most = np.percentile(abs(errors), [50, 90])
        print(f"| {name} | {median:.1f} % | {most:.0f} % | {errors.mean():+.0f} % |")


@contextlib.contextmanager
def served():
    """The address of one server, for the commands that take no open connection."""
    command = [sys.executable, "-m", "earthdog", "serve", "--address", "127.0.0.1:0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as it:
        try:
            yield it.stdout.readline().removeprefix("listening on ").strip()
        finally:
            it.terminate()


def import_an_hour(work, options):
    if not (folder := work / "hour").exists():
        machine, operator = StandIn(folder, "pit", "firm-clay"), None
        while machine.seconds < 3600:
            operator = operate(machine, machine.digs + 1, operator)
    for _ in range(options.jobs):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "earthdog", "log", "import", folder, "--json"]
            began = time.perf_counter()
            done = json.loads(subprocess.check_output([*command, "--out", out]))
            seconds = time.perf_counter() - began
        megabytes = sum(file.stat().st_size for file in folder.rglob("*.las")) / 1e6
        print(f"{done['digs']} digs, {done['scans']} scans of {megabytes:.0f} MB: {seconds:.1f} s")


if __name__ == "__main__":
    parts = {
        "fit": (fit, 0),
        "strength": (strength, 0),
        "anew": (anew, 300),
        "stand-in": (stand_in, 100),
        "hours": (hours, 24),
        "import": (import_an_hour, 3),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--jobs", type=int, help="how many are dug, or how many imports")
    parser.add_argument("--first", type=int, default=0, help="the stand-in's first seed")
    parser.add_argument("--work", type=Path, help="a folder in which to keep what is done")
    options = parser.parse_args()
    part, usual_jobs = parts[options.part]
    options.jobs = usual_jobs if options.jobs is None else options.jobs
    with tempfile.TemporaryDirectory() as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        part(work, options)
