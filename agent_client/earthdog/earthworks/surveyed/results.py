"""What a plan says: its figures in each soil, and what its user should be warned of."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from earthdog.earthworks.planning.causes import Cause
from earthdog.earthworks.surveyed.config import SOIL_IN_DOUBT
from earthdog.earthworks.surveyed.design_checks import Wall, narrow_m3, unstable_walls, weak_end
from earthdog.earthworks.surveyed.ground import ground_after
from earthdog.earthworks.surveyed.jobs import Job
from earthdog.earthworks.surveyed.setting_out import Layout
from earthdog.options.domains import DomainRange
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.earthworks.sites import KEEP_OUT

MUCH_LEFT, MUCH_OVERCUT, MUCH_FALLEN, MUCH_NARROW = 0.1, 0.05, 0.005, 0.02
"""The shares of the cut in reach from which each is warned of."""
WALLS_NAMED = 4
"""In each soil's warnings. Its `unstable_walls` has them all."""


class Figures(TypedDict):
    """The job in one soil. Volumes are bank m3 unless they say, whatever the survey's units."""

    hours: float
    """The machine's, with its moves and its waits for trucks, and without breaks."""
    stands: int
    digs: int
    episodes: int
    removed_m3: float
    """What the digs took from above the design, and whatever had fallen in."""
    overcut_m3: float
    """What they took from below it."""
    loose_m3: float
    """Both of those, as they lie in a truck or a heap."""
    tonnes: float
    truck_loads: int
    on_grade: float
    """The share of the cut's area in reach that ends within 5 cm of the design."""
    left_m3: float
    """What is still in reach."""
    left_by_cause: dict[str, float]
    """All the soil that is still above the design, in reach or not, with the most first."""
    collapsed_m3: float
    """What fell from the walls."""
    unstable_walls: list[Wall]


class Plan(Figures):
    """Its own `Figures` are those of the first soil."""

    out: str
    units: str
    machine_height: float
    """Of the ground under the tracks at the first stand, in the survey's units."""
    cut_m3: float
    fill_m3: float
    """Where the ground is below the design. The plan does not place it."""
    reachable_m3: float
    """The cut outside the keep-outs, and for a held machine in its reach."""
    soil: str
    pace: float
    """The times are for a machine that works this many times as slowly as the simulated one."""
    hours_range: list[float]
    digs_range: list[int]
    soils: dict[str, Figures]
    warnings: list[str]


def _figures(layout: Layout, job: Job, soil: DomainRange) -> Figures:
    plot, reached = layout.plot, layout.reach_mm > 0
    top_mm = ground_after(layout, job)[reached]
    floor_mm = plot.cells["survey_mm"][reached] - layout.reach_mm[reached]
    off_mm = top_mm - plot.cells["design_mm"][reached]
    left = dict(job.left_by_cause)
    beyond = "out_of_reach" if layout.settings.held else "scraps"
    left[beyond] = left.get(beyond, 0) + max(layout.volume["cut_m3"] - plot.cut_m3, 0)
    left["keep_out"] = left.get("keep_out", 0) + _spared_m3(layout)[1]
    return Figures(
        hours=job.total("seconds") / 3600,
        stands=len(job.stands),
        digs=len(job.digs),
        episodes=1,
        removed_m3=job.total("removed_m3"),
        overcut_m3=job.total("overcut_m3"),
        loose_m3=job.total("loose_m3"),
        tonnes=job.total("tonnes"),
        truck_loads=int(job.steps["truck_loads"][-1]),
        on_grade=float(np.mean(abs(off_mm) <= TOLERANCE_MM)),
        left_m3=plot.volume_m3((top_mm - floor_mm).clip(0)),
        left_by_cause={
            k: left[k] for k in sorted(left, key=lambda k: -left[k]) if left[k] >= 0.005
        },
        collapsed_m3=job.total("collapsed_m3"),
        unstable_walls=unstable_walls(layout, weak_end(soil, job.spec.domain)),
    )


def _spared_m3(layout: Layout) -> tuple[float, float]:
    """The cut within the keep-outs, and that which is left to hold them up."""
    plot = layout.plot
    spared_mm, is_kept = layout.aim_mm - plot.cells["design_mm"], plot.cells["flags"] & KEEP_OUT > 0
    return plot.volume_m3(spared_mm[is_kept]), plot.volume_m3(spared_mm[~is_kept])


def plan_of(
    out: str, layout: Layout, jobs: list[Job], given: list[DomainRange], pace: float
) -> Plan:
    soils = {s.name: _figures(layout, job, s) for job, s in zip(jobs, given, strict=True)}
    first, reachable_m3 = jobs[0], layout.plot.volume_m3(layout.reach_mm)
    hours, digs = [own["hours"] for own in soils.values()], [own["digs"] for own in soils.values()]
    pose = first.steps["pose"][first.digs[0] if first.stands else 0]
    warnings = list(_about_the_site(layout, reachable_m3))
    warnings += [SOIL_IN_DOUBT.format(soil.name) for soil in given if soil.doubts]
    for job in jobs:
        lines = _about_a_soil(layout, job, soils[job.spec.label], reachable_m3)
        warnings += [f"in {job.spec.label} soil {line}" for line in lines]
    return {
        "out": out,
        "units": layout.volume["units"],
        "machine_height": round(layout.plot.to_site(pose[:3]).item(2), 3),
        "cut_m3": layout.volume["cut_m3"],
        "fill_m3": layout.volume["fill_m3"],
        "reachable_m3": reachable_m3,
        "soil": first.spec.label,
        **soils[first.spec.label],
        "pace": pace,
        "hours_range": [min(hours), max(hours)],
        "digs_range": [min(digs), max(digs)],
        "soils": soils,
        "warnings": warnings,
    }


def _about_the_site(layout: Layout, reachable_m3: float) -> Iterator[str]:
    plot = layout.plot
    yield from layout.volume["warnings"]
    for outline in plot.keep_outs:
        yield from outline.warnings
    if (m3 := _spared_m3(layout)[1]) >= 0.05:
        yield f"{m3:,.1f} m3 is left as a batter to hold up the keep-outs: shore them to dig it"
    if (fill_m3 := layout.volume["fill_m3"]) >= 0.05:
        yield f"the design also needs {fill_m3:,.1f} m3 of fill, which this plan does not place"
    if abs((sampled_m3 := plot.volume_m3(plot.depth_mm)) - plot.cut_m3) > 0.05 * plot.cut_m3:
        yield (
            f"the design has detail finer than the simulator's cells of {plot.rig.cell_m:.2g} m, "
            f"so {plot.cut_m3:,.1f} m3 of cut is planned as {sampled_m3:,.1f}"
        )
    if (m3 := narrow_m3(plot, layout.reach_mm)) > MUCH_NARROW * reachable_m3:
        yield (
            f"the bucket, at {plot.rig.width * plot.rig.cell_m:.2g} m, is too wide for "
            f"{m3:,.1f} m3 of the cut, which is overcut or left: try another --machine"
        )


def _about_a_soil(layout: Layout, job: Job, own: Figures, reachable_m3: float) -> Iterator[str]:
    """Each line follows "in such a soil"."""
    if job.steps["undermined"][-1]:
        yield "the ground gives way under the machine, which ends the job: do not dig to this plan"
    elif not (job.is_out or layout.settings.held):
        yield "the machine ends with no safe route back to the entry: do not dig to this plan"
    for wall in own["unstable_walls"][:WALLS_NAMED]:
        holds = f"only {wall['limit_m']:.1f} m" if wall["limit_m"] >= 0.05 else "no height at all"
        yield (
            f"the design's wall at {wall['easting']:.1f},{wall['northing']:.1f} would not stand: "
            f"it is {wall['length_m']:.0f} m long and {wall['height_m']:.1f} m high at about "
            f"{wall['slope_deg']:.0f} degrees, where that soil holds {holds}, so batter or shore it"
        )
    if (more := len(own["unstable_walls"]) - WALLS_NAMED) > 0:
        yield f"{more} more of its walls would not stand: plan.json lists them"
    if own["collapsed_m3"] > MUCH_FALLEN * reachable_m3:
        yield f"{own['collapsed_m3']:,.1f} m3 of the walls falls in as they are dug"
    left = {"keep_out": 0.0} | own["left_by_cause"] | {"out_of_reach": 0.0}
    left["keep_out"] -= sum(_spared_m3(layout))
    if own["left_m3"] - left.pop("within_tolerance", 0) > MUCH_LEFT * reachable_m3:
        cause = Cause[max(left, key=left.__getitem__)].words
        yield f"the digs stop with {own['left_m3']:,.1f} m3 still in reach, most of it {cause}"
    if job.other_entry:
        easting, northing = layout.plot.to_site(job.other_entry)
        yield (
            "more can be dug from another entry: plan again on surface.tif with "
            f"--entry {easting:.2f},{northing:.2f}"
        )
    if (share := own["overcut_m3"] / reachable_m3) > MUCH_OVERCUT:
        yield f"the overcut is {share:.0%} of the cut in reach"
