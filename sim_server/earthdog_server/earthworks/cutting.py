"""One drag of the bucket: the force that it takes, and the soil that it gathers."""

import math

from earthdog_api.compiled import subkernel
from earthdog_api.earthworks.actions import Dig
from earthdog_api.earthworks.bucket import ROOM, lumpiness
from earthdog_api.earthworks.frame import point_at
from earthdog_api.earthworks.swath import aim_mm, limits_mm
from earthdog_server.earthworks.excavator import cutting_s, pull_kn
from earthdog_server.earthworks.ground import add, bank_mm
from earthdog_server.earthworks.records import Job, Report, m3_per_mm, pose_of
from earthdog_server.earthworks.strata import linear_sum, patch_strength, stratum_at, sums
from earthdog_server.machine.urdf import GRAVITY

SLOWEST = 2.0
"""An overloaded bucket slows by the force that it lacks, down to this many times."""
RIDING_MM = 2.0
"""How closely the edge finds the slice that it can cut."""


@subkernel
def drag(job: Job, dig: Dig, stations: int, error_mm: float, report: Report) -> None:
    """Cuts along the traced swath until the bucket is full or can go no further."""
    pose, edge_mm = pose_of(job.state), math.nan
    for station in range(stations):
        at, radius = job.swath.stations[station], dig.radius_m / job.rig.cell_m - station - 0.5
        lowest_mm, highest_mm = limits_mm(job.rig, pose, radius)
        if at.highest_mm > highest_mm or job.state.bucket >= 1:
            break
        last_mm, floor_mm = edge_mm, max(at.floor_mm + 1000 * dig.offset_m + error_mm, lowest_mm)
        edge_mm = aim_mm(job.swath, station, 1000 * dig.depth_m, floor_mm)
        most_kn = max(pull_kn(job.excavator, radius, edge_mm - 1000 * pose.height_m), 1e-6)
        edge_mm, force_kn, slowing = _ride(job, station, edge_mm, most_kn)
        _gather(job, station, edge_mm, report)
        if station == 0:
            last_mm = max(at.highest_mm, edge_mm)
            _mark(job, dig, 0, station, last_mm, report)
        _mark(job, dig, station + 1, station, edge_mm, report)
        length_mm = math.sqrt(job.ground.cell_mm**2 + (edge_mm - last_mm) ** 2)
        report.seconds += slowing * cutting_s(job.excavator, length_mm, force_kn)
        report.force_kn[station], report.effort[station] = force_kn, force_kn / most_kn
        report.tilt[station], report.stations = at.tilt, station + 1
    last = report.stations - 1
    _mark(job, dig, last + 2, last, max(job.swath.stations[last].highest_mm, edge_mm), report)
    for point in range(last + 3, len(report.path_m)):
        for axis in range(3):
            report.path_m[point, axis] = report.path_m[last + 2, axis]


@subkernel
def resistance_kn(job: Job, station: int, edge_mm: float) -> float:
    """The horizontal force at a station: the wedge, the cutting edge, and the load's friction."""
    soil, count, first = job.soil, job.swath.stations[station].cells, job.swath.covered[station, 0]
    weight = strength = 0.0
    for k in range(count):
        covered = job.swath.covered[station, k]
        thick_mm = covered.top_mm - edge_mm
        if thick_mm > 0:
            cell = job.ground.cells[covered.row, covered.column]
            to_mm = cell.survey_mm - edge_mm - covered.rise_mm
            from_mm = float(cell.survey_mm - bank_mm(cell, job.ground.swell_256ths))
            if to_mm > from_mm:
                stratum = soil.strata[stratum_at(soil, to_mm)]
                weight += stratum.square_kpa_m * thick_mm**2
                strength += stratum.edge_kpa * min(to_mm - from_mm, job.excavator.edge_mm)
                strength += linear_sum(soil, from_mm, to_mm)
            else:
                weight += soil.loose_square_kpa_m * thick_mm**2
    strength *= patch_strength(soil, first.row, first.column)
    cutting_kn = (weight / 1e6 + strength / 1e3) / count * job.rig.width * job.rig.cell_m
    force_kn: float = cutting_kn + soil.sliding_kn_m3 * job.state.load_mm * m3_per_mm(job.rig)
    return force_kn


@subkernel
def _ride(job: Job, station: int, edge_mm: float, most_kn: float) -> tuple[float, float, float]:
    """The edge rides up if the arm is too weak. Returns its height, the force and the slowing."""
    force_kn = resistance_kn(job, station, edge_mm)
    if force_kn <= most_kn:
        return edge_mm, force_kn, 1.0
    free_mm = max(job.swath.stations[station].highest_mm, edge_mm)
    while free_mm - edge_mm > RIDING_MM:
        middle_mm = (edge_mm + free_mm) / 2
        if resistance_kn(job, station, middle_mm) > most_kn:
            edge_mm = middle_mm
        else:
            free_mm = middle_mm
    return free_mm, most_kn, min(force_kn / most_kn, SLOWEST)


@subkernel
def _above(job: Job, station: int, k: int, edge_mm: float) -> tuple[int, int, int]:
    """The bank and loose mm of a covered cell that are above the edge, and the bank's top."""
    covered, swell_256ths = job.swath.covered[station, k], job.ground.swell_256ths
    cell, here_mm = job.ground.cells[covered.row, covered.column], round(edge_mm + covered.rise_mm)
    top_mm = bank_mm(cell, swell_256ths)
    if here_mm >= cell.top_mm:
        return 0, 0, top_mm
    under_mm = (max(here_mm - top_mm, 0) * 256 + swell_256ths - 1) // swell_256ths
    return max(top_mm - here_mm, 0), max(cell.loose_mm - under_mm, 0), top_mm


@subkernel
def _gather(job: Job, station: int, edge_mm: float, report: Report) -> None:
    """Takes what is above the edge at a station. What does not fit spills back, loose."""
    soil, state = job.soil, job.state
    count, first = job.swath.stations[station].cells, job.swath.covered[station, 0]
    cut_mm = overcut_mm = 0
    cohesion = weight = 0.0
    for k in range(count):
        covered = job.swath.covered[station, k]
        cell = job.ground.cells[covered.row, covered.column]
        bank, loose, top_mm = _above(job, station, k, edge_mm)
        depth_mm = float(cell.survey_mm - top_mm)
        own_cohesion, own_weight, _ = sums(soil, depth_mm, depth_mm + bank)
        cohesion += own_cohesion
        weight += own_weight + loose * soil.strata[stratum_at(soil, depth_mm)].weight_kn_m3
        cut_mm += bank + loose
        overcut_mm += max(min(top_mm, cell.design_mm) - (top_mm - bank), 0)
    if not cut_mm:
        return
    cohesion_kpa = cohesion * patch_strength(soil, first.row, first.column) / cut_mm
    bulk = soil.swell * lumpiness(cohesion_kpa)
    share = cut_mm * m3_per_mm(job.rig) * bulk / (ROOM * job.rig.capacity_m3)
    kept, kept_mm = min((1 - state.bucket) / share, 1.0), 0
    for k in range(count):
        covered = job.swath.covered[station, k]
        bank, loose, _ = _above(job, station, k, edge_mm)
        if bank + loose:
            spilt_mm = int((bank + loose) * (1 - kept))
            add(job.ground, covered.row, covered.column, -bank, spilt_mm - loose)
            kept_mm += bank + loose - spilt_mm
    state.load_mm += kept_mm
    state.bucket = min(state.bucket + share, 1.0)
    kept_m3 = kept_mm * m3_per_mm(job.rig)
    before_m3 = report.removed_m3 + report.overcut_m3
    report.strength_kpa += (
        (cohesion_kpa - report.strength_kpa) * kept_m3 / max(before_m3 + kept_m3, 1e-12)
    )
    report.removed_m3 += kept_m3 * (1 - overcut_mm / cut_mm)
    report.overcut_m3 += kept_m3 * overcut_mm / cut_mm
    report.loose_m3 += kept_m3 * soil.swell
    report.tonnes += kept_m3 * weight / cut_mm / GRAVITY
    report.slice_m[station] = cut_mm / count / 1000


@subkernel
def _mark(job: Job, dig: Dig, point: int, station: int, height_mm: float, report: Report) -> None:
    """Notes a point of the path, at a station."""
    x_m, y_m = point_at(
        pose_of(job.state), dig.swing_rad, dig.radius_m - (station + 0.5) * job.rig.cell_m
    )
    report.path_m[point, 0], report.path_m[point, 1] = x_m, y_m
    report.path_m[point, 2] = height_mm / 1000
