"""A real machine's site, as it stands now."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.arm import Server, pull_of
from earthdog.digging.guidance.pose import Pose, points_of
from earthdog.earthworks.planning.setback import caution_for, holding_up_keep_outs
from earthdog.earthworks.real.plots import Scan, plot_for, surface_of
from earthdog.earthworks.real.recordings import TASK
from earthdog.earthworks.real.sightings import Sighting, sight
from earthdog.earthworks.real.states import States
from earthdog.earthworks.real.strokes import Stroke, nearest_dig, polar, strip_of, stroke_of
from earthdog.earthworks.surveyed.config import WEAKEST_SOIL, PlanConfig, several
from earthdog.options.config import resolve_config
from earthdog.options.domains import DomainsLike, resolve_domains
from earthdog.survey.design import DesignLike
from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Surface
from earthdog_api.earthworks import frame, sites
from earthdog_api.earthworks.actions import (
    DUMP_AT,
    STATIONS,
    USUAL_DUMP_M,
    USUAL_DUMP_RAD,
    Action,
    dig_action,
    single,
)
from earthdog_api.earthworks.safety import Plane, plane_under
from earthdog_api.errors import UserError
from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_api.observations import Observer
from earthdog_storage.run import PathLike

SAME_STAND = 1.5
"""In cells. A pose that is this near to the last differs only by the error of its measurement."""
USUAL_SWELL = 1.25
"""The bucket's load is reckoned with this, from the ground that the teeth swept."""
OVERLOADED, UNMEASURED = 0.95, 0.99
"""A force of this share of the arm's pull is taken as all of it. With no reading, a policy is
shown this effort, at which it neither deepens its bite nor thins it."""
_WALL_MM = 200
_WILD_FORCE = 4
"""No reading is this many times the machine's digging force."""

Told = dict[str, Any]
"""The states of a step that the map does not show."""


class Worksite:
    """A real machine's job. It keeps a map, from the survey, the scans and the digs it is told of.

    `pose` is where the machine starts, and says which machine it is and the site's units. `soil`
    sets how near to an edge the machine digs, stands and drives: by default as in sand. A `held`
    machine never moves. The other options are those of `plan`.
    """

    def __init__(
        self,
        survey: Surface | PathLike,
        design: DesignLike | None,
        pose: Pose,
        *,
        boundary: PathLike | None = None,
        keep_out: PathLike | Sequence[PathLike] | None = None,
        soil: DomainsLike | None = None,
        spoil: Literal["trucks", "heap"] = "trucks",
        truck_m3: float | None = None,
        held: bool = False,
        columns: str | None = None,
        server: Server = None,
    ) -> None:
        options = {"spoil": spoil} | ({} if truck_m3 is None else {"truck_m3": truck_m3})
        self.settings = resolve_config(PlanConfig, options).settings()
        self.soils = resolve_domains(TASK, soil or WEAKEST_SOIL)
        self.plot = plot_for(survey, design, pose, boundary, several(keep_out), columns)
        self.machine, self.rig, self._columns = pose.figures, self.plot.rig, columns
        self.caution = caution_for(self.soils, self.rig)
        self.cells = self._aim().copy()
        self.stand = self.locate(pose)
        entry = self.stand.x_m, self.stand.y_m, self.stand.heading_rad
        self.settings.site.CopyFrom(sites.encode(sites.Site(self.cells, entry)))
        self.settings.held = held
        if self.machine != DEFAULT_MACHINE:
            self.settings.machine.CopyFrom(self.machine)
        self.states, self.observer = States(self.cells, self.rig), Observer(TASK, 1)
        self.bucket = 0.0
        """How full it is thought to be."""
        self.goal: frame.Pose | None = None
        """Where the machine was last told to drive."""
        self.refusal = 0
        """What a policy is told, if the last action that was given out is not made."""
        self._pull_kn = pull_of(self.machine, server)
        self._dump, self._knows_dumps = (USUAL_DUMP_RAD, USUAL_DUMP_M * self.rig.scale), False
        for said in self.plot.site.warnings, *(each.warnings for each in self.plot.keep_outs):
            for warning in said:
                warnings.warn(warning, stacklevel=2)

    def locate(self, pose: Pose) -> frame.Pose:
        x_m, y_m, height_m = self.to_plot(pose.origin)
        heading_rad = frame.wrapped(self.plot.heading_rad(pose.heading_deg))
        return frame.Pose(*(float(single(each)) for each in (x_m, y_m, height_m, heading_rad)))

    def to_plot(self, points: Floats) -> Floats:
        """From easting, northing and height to metres on the simulator's cells."""
        plan_m = self.plot.lattice.locate(points[..., :2]) * self.rig.cell_m
        return np.concatenate([plan_m, points[..., 2:] * self.plot.site.units.height_m], axis=-1)

    def has_moved(self, to: frame.Pose) -> bool:
        return math.dist(to[:3], self.stand[:3]) > SAME_STAND * self.rig.cell_m

    def ground_within(self, cells: float) -> Plane:
        """That under the tracks. A stand that is further above or below it is refused."""
        plane = plane_under(self.cells, *self.stand[:2], self.rig.scale)
        if abs(off_m := self.stand.height_m - plane.height_mm / 1000) > cells * self.rig.cell_m:
            raise UserError(
                f"the pose is {abs(off_m):.2f} m {'above' if off_m > 0 else 'below'} the ground: "
                "give the height of the bottom of the tracks, on the survey's datum"
            )
        return plane

    def sight(self, scan: Scan) -> Sighting:
        return sight(surface_of(scan, self._columns), self.plot, self.cells)

    def stroke(self, path: Arc | ArrayLike, force_kn: ArrayLike | None, at: frame.Pose) -> Stroke:
        """A measured dig, which is refused if no machine could have made it from there."""
        points = points_of(path.path if isinstance(path, Arc) else path, "the path")
        if len(points) < 2 or not np.isfinite(points).all():
            raise UserError("a dig needs two or more points, with finite coordinates")
        forces_kn = np.full(len(points), np.nan) if force_kn is None else np.array(force_kn, float)
        if forces_kn.shape != (len(points),):
            raise UserError(f"give a force for each of the {len(points)} points, or NaN for none")
        machine, path_m = self.machine, self.to_plot(points)
        if (wild := abs(forces_kn) > _WILD_FORCE * machine.bucket_force_kn).any():
            raise UserError(
                f"a force is {forces_kn[wild][0]:.6g} kN, on a machine that digs with "
                f"{machine.bucket_force_kn:g} kN: check its unit, and which machine this is"
            )
        foot_m = np.add(at[:3], (0, 0, machine.boom_foot_height_m))
        arm_m = machine.boom_m + machine.stick_m + machine.bucket_m
        if (away_m := np.linalg.norm(path_m - foot_m, axis=1).max()) > 1.1 * arm_m:
            raise UserError(
                f"the teeth are {away_m:,.1f} m from a machine whose arm is {arm_m:.1f} m long: "
                "check their coordinates and the machine's, and which machine this is"
            )
        return stroke_of(path_m, forces_kn, self.cells, self.rig, at)

    def dig(
        self, stroke: Stroke, after: Sighting | None, dump: Floats | None, bucket: float | None
    ) -> tuple[Action, Told]:
        """Takes what a level edge swept from the map. `dump` is an x and a y in metres."""
        cells, rig, stand = self.cells, self.rig, self.stand
        strip = strip_of(cells, rig, stand, *stroke[:2], len(stroke.edges_m))
        if dump is not None:
            self._dump, self._knows_dumps = polar(stand, *dump), True
        action = dig_action(nearest_dig(stroke, strip, cells, rig, self._dump), rig.scale)

        count, tops_mm = len(strip.used), strip.of(cells["top_mm"])
        edges_m, forces_kn = stroke.edges_m[:count], stroke.forces_kn[:count].clip(0)
        strip.lower(cells["top_mm"], 1000 * edges_m[:, None])
        if after:
            after.draw(cells)
        # A bucket that runs along a wall seems to shave it, but the scan shows that it stands.
        left_mm = strip.of(cells["top_mm"])
        is_cut = strip.used & (
            left_mm < np.maximum(tops_mm - _WALL_MM / 2, 1000 * edges_m[:, None] + _WALL_MM)
        )
        cut_mm, overcut_mm = (
            (above_mm - 1000 * edges_m[:, None]).clip(0) * is_cut
            for above_mm in (tops_mm, np.minimum(tops_mm, strip.of(cells["design_mm"])))
        )
        cut_m3, overcut_m3 = self.plot.volume_m3(cut_mm), self.plot.volume_m3(overcut_mm)

        radii_m = stroke.radius_m - rig.cell_m * (np.arange(count) + 0.5)
        efforts = forces_kn / self._pull_kn(radii_m, edges_m - stand.height_m)
        surfaces_m = np.where(strip.used, tops_mm / 1000, -np.inf).max(axis=1).clip(edges_m)
        # The path's first and last points are at the surface, and the last fills its rest.
        order = np.arange(-1, STATIONS + 1).clip(0, count - 1)
        heights_m = np.where(np.arange(STATIONS + 2) > count, surfaces_m[-1], edges_m[order])
        heights_m[0] = surfaces_m[0]
        places_m = [frame.point_at(stand, stroke.swing_rad, m) for m in radii_m[order].tolist()]
        return action, {
            "force_kn": np.nan_to_num(forces_kn),
            "effort": np.nan_to_num(np.where(efforts > OVERLOADED, 1, efforts), nan=UNMEASURED),
            "slice_m": strip.means(cut_mm) / 1000,
            "removed_m3": cut_m3 - overcut_m3,
            "overcut_m3": overcut_m3,
            "fill_factor": self._load(cut_m3, dump is not None, bucket),
            "stations": count,
            "path_m": np.column_stack([places_m, heights_m]),
            "dump_m": np.full(2, np.nan) if dump is None else dump,
        }

    def _aim(self) -> sites.Cells:
        """The cells with the design that a machine may be guided to."""
        return holding_up_keep_outs(self.plot.cells, self.caution)

    def _load(self, cut_m3: float, is_dumped: bool, bucket: float | None) -> float:
        """Returns the share of the bucket that was emptied."""
        share = self.bucket + USUAL_SWELL * cut_m3 / self.rig.capacity_m3
        # A machine that tells of its dumps keeps its load unless it says, or has far too much.
        is_full = share >= DUMP_AT * (2 if self._knows_dumps else 1)
        is_emptied = is_dumped or (is_full if bucket is None else bucket == 0)
        self.bucket = (0.0 if is_emptied else share) if bucket is None else bucket
        return share if is_emptied else 0.0


def check_bucket(bucket: float | None) -> None:
    if bucket is not None and not 0 <= bucket <= 1:
        raise UserError(f"bucket is {bucket}: give the share of it that is full, from 0 to 1")
