"""The dig that gains the most for its time, as far as a map can tell.

Each swing is a ray of stations, which is traced once. Every run of its stations is then a dig.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import subkernel, threaded_kernel
from earthdog_api.earthworks.actions import DUMP_AT, STATIONS
from earthdog_api.earthworks.frame import FAR, NEAR, Pose
from earthdog_api.earthworks.grade import TOLERANCE_MM, has_fallen, is_cut, is_spike
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import Plane, allowed_drop, is_clear_of_truck, plane_mm
from earthdog_api.earthworks.sites import KEEP_OUT, Cells, lacks
from earthdog_api.earthworks.swath import Swath, aim_mm, limits_mm, trace

HALF_WINDOW = FAR + 6
"""A stand's window is the square of cells this far to each side of it."""
OTHERS, MINE = range(2)
"""Whose a cell of the window is. The bucket may cut others' cells, but gains nothing."""

SECTORS = 60
"""The half circle is searched in this many, and the best few are then refined."""
_REFINED, _HALVINGS = 2, 4
_DOWN, _RIGHT = np.array([(0, 4, 0, -4, 3, 3, -3, -3), (4, 0, -4, 0, 3, -3, 3, -3)])
"""A ring of cells around another."""
_MARGIN_MM = 60.0
"""What a dig keeps in hand above the lowest that is safe, for its grade error."""
PRICED = np.dtype(
    [("open", "?"), ("value", "f8"), ("share", "f8"), ("seconds", "f8"), ("edge_mm", "f8")]
)


class Rule(NamedTuple):
    """What the search values. Values are in buckets, and areas in bucket widths squared."""

    overcut: float = 2.7
    """The cost of soil from below the design, for its volume."""
    graded: float = 0.21
    """The value of bringing an area onto grade."""
    spike: float = 0.27
    """And of clearing an area of spikes."""
    edge: float = 3.1
    """The extra value of soil that has no other work beside it, and so would be left as a scrap."""
    far: float = 0.9
    """And of soil at full reach, so that the cut is worked towards the machine."""
    high: float = 0.85
    """And for each metre that it is above the design."""
    fallen: float = 2.1
    """The value of the toe of a fallen wall, which would slide into the cut."""
    dig_s: float = 14.0
    dump_s: float = 5.0
    """What each dig is charged besides its drag, and each dump. Dear digs leave fewer scraps."""
    thickest_m: float = 0.62
    """The deepest bite, however soft the soil."""
    boldness: float = 1.07
    """The bite, over the thickest slice that the arm has been found to manage."""
    memory: float = 0.46
    """How much of that finding is kept from dig to dig."""


class Stand(NamedTuple):
    """Where the machine is, and what it must keep safe."""

    pose: Pose
    tracks: Plane
    truck: Plane
    """Its height is NaN where there is no truck."""
    corner: tuple[int, int]
    """The first row and column of the window."""
    duty: NDArray[np.uint8]
    lowest_mm: NDArray[np.float64]
    """How low each cell of the window may be dug."""


class Bite(NamedTuple):
    depth_mm: float
    offset_mm: float
    limit_mm: float
    """The slice that takes all of the arm's force."""
    bucket: float
    share_per_mm: float
    """The share of the bucket that a millimetre of one cell fills."""


class Found(NamedTuple):
    rate: float
    value: float
    share: float
    swing_rad: float
    radius: float
    stations: int


@threaded_kernel
def best_dig(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    stand: Stand,
    bite: Bite,
    rule: Rule,
    least: float,
    phase: float,
) -> Found:
    """Of the digs worth at least `least`. `phase`, from 0 to 1, shifts the rays that are tried."""
    worth, spans = np.zeros(stand.duty.shape, np.float32), np.zeros((SECTORS, 2))
    appraise(cells, rig, stand, rule, worth, spans)
    ray, pitch = np.zeros(STATIONS, PRICED), math.pi / SECTORS
    best = [Found(0.0, 0.0, 0.0, 0.0, 0.0, 0)] * SECTORS
    for k in range(SECTORS):
        swing_rad = (k + phase) * pitch - math.pi / 2
        best[k] = _along(
            cells, swath, rig, stand, bite, rule, least, swing_rad, phase, worth, spans, ray
        )
    winner = best[0]
    for _ in range(_REFINED):
        first = 0
        for k in range(SECTORS):
            first = k if best[k].rate > best[first].rate else first
        found, best[first] = best[first], Found(0.0, 0.0, 0.0, 0.0, 0.0, 0)
        for halving in range(1, _HALVINGS + 1 if found.stations else 0):
            middle_rad = found.swing_rad
            for side in (-1, 1):
                swing_rad = min(
                    max(middle_rad + side * pitch / 2**halving, -math.pi / 2), math.pi / 2
                )
                near = _along(
                    cells, swath, rig, stand, bite, rule, least, swing_rad, phase, worth, spans, ray
                )
                found = near if near.rate > found.rate else found
        winner = found if found.rate >= winner.rate else winner
    return winner


@subkernel
def _is_work(cells: Cells, stand: Stand, i: int, j: int) -> bool:
    """Whether a cell of the window is this stand's, and is above the tolerance."""
    row, column, side = stand.corner[0] + i, stand.corner[1] + j, len(stand.duty)
    if not (
        0 <= i < side
        and 0 <= j < side
        and stand.duty[i, j] == MINE
        and lacks(cells, row, column, KEEP_OUT)
    ):
        return False
    return bool(cells[row, column].top_mm > cells[row, column].design_mm + TOLERANCE_MM)


@subkernel
def _is_sliding(cells: Cells, stand: Stand, i: int, j: int) -> bool:
    """Whether a cell is beside work, in a fall that is too wide to be the mark of a bucket."""
    row, column, is_beside = stand.corner[0] + i, stand.corner[1] + j, False
    if not (lacks(cells, row, column, KEEP_OUT) and has_fallen(cells[row, column])):
        return False
    for down, right in zip(_DOWN, _RIGHT):  # noqa: B905
        if lacks(cells, row + down, column + right, KEEP_OUT):
            near = cells[row + down, column + right]
            if not (is_cut(near) or has_fallen(near)):
                return False
        is_beside |= _is_work(cells, stand, i + down, j + right)
    return is_beside


@subkernel
def appraise(
    cells: Cells,
    rig: Rig,
    stand: Stand,
    rule: Rule,
    worth: NDArray[np.float32],
    spans: NDArray[np.float64],
) -> None:
    """Fills in what each cell's soil is worth, and the radii between which each sector has work."""
    cos, sin = math.cos(stand.pose.heading_rad), math.sin(stand.pose.heading_rad)
    for sector in range(SECTORS):
        spans[sector, 0] = FAR
    for i in range(len(worth)):
        for j in range(len(worth)):
            x, y = (
                stand.corner[1] + j + 0.5 - stand.tracks.x,
                stand.corner[0] + i + 0.5 - stand.tracks.y,
            )
            radius, ahead = math.sqrt(x * x + y * y), x * cos + y * sin
            if not (NEAR <= radius <= FAR + 1 and ahead > -rig.width / 2):
                continue
            is_work = _is_work(cells, stand, i, j)
            if not (is_work or _is_sliding(cells, stand, i, j)):
                continue
            cell, alone = cells[stand.corner[0] + i, stand.corner[1] + j], 0
            for down, right in zip(_DOWN, _RIGHT):  # noqa: B905
                alone += not _is_work(cells, stand, i + down, j + right)
            worth[i, j] = 1 + rule.edge * alone / len(_DOWN) + rule.far * (radius - NEAR) / STATIONS
            worth[i, j] += rule.high * (cell.top_mm - cell.design_mm) / (1000 * rig.scale)
            worth[i, j] = worth[i, j] if is_work else rule.fallen
            # Any ray within half a bucket of the cell passes over it.
            swing_rad, half_rad = math.atan2(y * cos - x * sin, ahead), rig.width / 2 / radius
            for sector in range(_sector(swing_rad - half_rad), _sector(swing_rad + half_rad) + 1):
                spans[sector, 0] = min(spans[sector, 0], radius)
                spans[sector, 1] = max(spans[sector, 1], radius)


@subkernel
def _sector(swing_rad: float) -> int:
    return min(max(int((swing_rad / math.pi + 0.5) * SECTORS), 0), SECTORS - 1)


@subkernel
def _along(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    stand: Stand,
    bite: Bite,
    rule: Rule,
    least: float,
    swing_rad: float,
    phase: float,
    worth: NDArray[np.float32],
    spans: NDArray[np.float64],
    ray: NDArray[Any],
) -> Found:
    """The best dig at one swing."""
    far, count = trace_ray(cells, swath, rig, stand, swing_rad, phase, spans)
    price_ray(cells, swath, rig, stand, bite, rule, swing_rad, far, count, worth, ray)
    return best_run(ray, count, bite, rule, least, swing_rad, far)


@subkernel
def trace_ray(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    stand: Stand,
    swing_rad: float,
    phase: float,
    spans: NDArray[np.float64],
) -> tuple[float, int]:
    """Over all the work at one swing. Returns the radius that it starts at, and its stations."""
    near, far = spans[_sector(swing_rad), 0], spans[_sector(swing_rad), 1]
    if not far:
        return 0.0, 0
    far = min(math.ceil(far) + phase, FAR)
    return far, trace(
        swath, cells, rig, stand.pose, swing_rad, far * rig.cell_m, (far - near + 2) * rig.cell_m
    )


@subkernel
def price_ray(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    stand: Stand,
    bite: Bite,
    rule: Rule,
    swing_rad: float,
    far: float,
    count: int,
    worth: NDArray[np.float32],
    ray: NDArray[Any],
) -> None:
    for station in range(count):
        radius, at = far - station - 0.5, swath.stations[station]
        lowest_mm, highest_mm = limits_mm(rig, stand.pose, radius)
        # An action rounds the radius, which may tip it into the next row of the table of reach.
        for nudge in (-0.01, 0.01):
            highest_mm = min(highest_mm, limits_mm(rig, stand.pose, radius + nudge)[1])
        edge_mm = aim_mm(
            swath, station, bite.depth_mm, max(at.floor_mm + bite.offset_mm, lowest_mm)
        )
        ray[station].open = (
            not at.closed and at.highest_mm <= highest_mm and lowest_mm <= highest_mm
        )
        ray[station].open &= _is_safe(
            rig, stand, swing_rad, radius, edge_mm, at.tilt, at.highest_mm
        )
        price(cells, swath, rig, stand, bite, rule, worth, station, edge_mm, ray[station])


@subkernel
def _is_safe(
    rig: Rig,
    stand: Stand,
    swing_rad: float,
    radius: float,
    edge_mm: float,
    tilt: float,
    top_mm: float,
) -> bool:
    """Whether a station keeps clear of the truck, and leaves it and the machine their footing."""
    bearing, cell_mm, truck = stand.pose.heading_rad + swing_rad, 1000 * rig.cell_m, stand.truck
    x, y = stand.tracks.x + radius * math.cos(bearing), stand.tracks.y + radius * math.sin(bearing)
    low_mm = (
        edge_mm - abs(tilt) * cell_mm * rig.width / 2 - _MARGIN_MM if edge_mm < top_mm else math.inf
    )
    if plane_mm(stand.tracks, x, y) - low_mm > cell_mm * allowed_drop(radius - 0.5):
        return False
    if math.isnan(truck.height_mm):
        return True
    dx, dy = truck.x - stand.tracks.x, truck.y - stand.tracks.y
    if not is_clear_of_truck(
        math.atan2(dy, dx) - bearing, math.hypot(dx, dy), radius - 0.6, radius + 0.6, rig.width
    ):
        return False
    distance = math.hypot(x - truck.x, y - truck.y) - rig.width / 2 - 0.5
    return plane_mm(truck, x, y) - low_mm <= cell_mm * allowed_drop(distance)


@subkernel
def price(
    cells: Cells,
    swath: Swath,
    rig: Rig,
    stand: Stand,
    bite: Bite,
    rule: Rule,
    worth: NDArray[np.float32],
    station: int,
    edge_mm: float,
    priced: Any,
) -> None:
    """Fills in the value of a station's slice, its share of the bucket, and its time."""
    count, cut_mm, valued_mm, area = swath.stations[station].cells, 0.0, 0.0, 0.0
    for k in range(count):
        covered = swath.covered[station, k]
        thick_mm = covered.top_mm - edge_mm
        i, j = covered.row - stand.corner[0], covered.column - stand.corner[1]
        if thick_mm <= 0 or not (0 <= i < len(worth) and 0 <= j < len(worth)):
            continue
        cell = cells[covered.row, covered.column]
        priced.open &= cell.top_mm - thick_mm >= stand.lowest_mm[i, j]
        left_mm = cell.top_mm - thick_mm - cell.design_mm
        if worth[i, j] and has_fallen(cell):
            cut_mm, valued_mm = cut_mm + thick_mm, valued_mm + worth[i, j] * thick_mm
            continue
        under_mm = min(thick_mm, max(-left_mm, 0.0))
        cut_mm += thick_mm
        valued_mm += worth[i, j] * (thick_mm - under_mm) - rule.overcut * under_mm
        if worth[i, j] and left_mm <= TOLERANCE_MM:
            area += rule.graded
            area += rule.spike * is_spike(cells, covered.row, covered.column, cell.top_mm)
        elif left_mm < -TOLERANCE_MM <= left_mm + thick_mm and is_cut(cell):
            area -= rule.graded
    priced.edge_mm, priced.share = edge_mm, cut_mm * bite.share_per_mm
    priced.value = valued_mm * bite.share_per_mm + area / rig.width**2
    priced.seconds = 0.1 * (1 + cut_mm / max(count, 1) / bite.limit_mm)


@subkernel
def best_run(
    ray: NDArray[Any],
    count: int,
    bite: Bite,
    rule: Rule,
    least: float,
    swing_rad: float,
    far: float,
) -> Found:
    """A dig that dumps pays for all the room that the bucket had; any other, for what it uses."""
    best, room = Found(0.0, 0.0, 0.0, 0.0, 0.0, 0), 1 - bite.bucket
    for start in range(count):
        value, share, seconds = 0.0, 0.0, rule.dig_s
        for end in range(start, count if ray[start].value > 0 else 0):
            if not ray[end].open:
                break
            kept = min((room - share) / max(ray[end].share, 1e-9), 1.0)
            value, share = value + kept * ray[end].value, share + ray[end].share
            seconds += ray[end].seconds
            rate = value / (
                seconds + rule.dump_s * (room if bite.bucket + share >= DUMP_AT else share)
            )
            if rate > best.rate and value >= least:
                # It may fill more slowly than expected, so it is free to go on while that pays.
                last = end
                while (
                    share >= room
                    and last + 1 < count
                    and ray[last + 1].open
                    and ray[last + 1].value > 0
                ):
                    last += 1
                best = Found(
                    rate, value, min(share, room), swing_rad, far - start, last + 1 - start
                )
            if share >= room:
                break
    return best
