"""Logging a real machine's digs as they happen."""

import dataclasses
import datetime
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.arm import Server
from earthdog.digging.guidance.pose import Pose
from earthdog.digging.machines import MachineLike, load_machine
from earthdog.earthworks.real.plots import Scan, surface_of, survey_from
from earthdog.earthworks.real.recordings import TASK, Ground, describe_plot
from earthdog.earthworks.real.worksite import Told, Worksite, check_bucket
from earthdog.options.config import plain
from earthdog.policy import ONLY_SLOT
from earthdog.survey.design import DesignLike, read_design
from earthdog.survey.formats.reading import read_surface
from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Surface
from earthdog_api.earthworks import frame
from earthdog_api.earthworks.actions import Action, move_action, single
from earthdog_api.earthworks.rewards import reward_for
from earthdog_api.earthworks.sites import Cells
from earthdog_api.episodes import Outcomes, Spec
from earthdog_api.errors import UserError
from earthdog_storage.outputs import check_free
from earthdog_storage.run import RECORDED, PathLike, create_run, identity
from earthdog_storage.writer import LogWriter

Time = datetime.datetime | float | None
"""A moment, or seconds on any one clock. By default it is now."""

LONGEST_STEP_S = 60.0
"""Unless it is told, it takes the time of a dig or a move beyond this to be waiting."""
_BEHIND_RAD = math.radians(95)
_ON_SURVEY = 5
"""In cells. A first pose that is further than this from the ground is on another datum."""


class _AsDrawn(Worksite):
    """A record keeps the design as it was drawn, so that a later plan chooses its own batters."""

    def _aim(self) -> Cells:
        return self.plot.cells


class Recorder:
    """Logs a real machine's digs to a new run, made at the first call. A refusal changes nothing.

    `survey` is the ground before the first dig, and without one the first call's scan serves.
    `machine` is by default that of the first pose. The other options are those of `plan`.
    """

    def __init__(
        self,
        out: PathLike,
        *,
        machine: MachineLike | None = None,
        design: DesignLike | None = None,
        survey: Surface | PathLike | None = None,
        boundary: PathLike | None = None,
        keep_out: PathLike | Sequence[PathLike] | None = None,
        spoil: Literal["trucks", "heap"] = "trucks",
        truck_m3: float | None = None,
        columns: str | None = None,
        server: Server = None,
    ) -> None:
        self._out, self._columns = Path(out).absolute(), columns
        check_free(self._out)
        self._machine = None if machine is None else load_machine(machine)
        self._design = None if design is None else read_design(design, columns)
        self._survey = (
            survey if isinstance(survey, Surface | None) else read_surface(survey, columns)
        )
        self._options: dict[str, Any] = {"boundary": boundary, "keep_out": keep_out, "spoil": spoil}
        self._options |= {"truck_m3": truck_m3, "server": server}
        self.notes: dict[str, Any] = {}
        """What else the run's config.json is to hold."""
        self._site: Worksite | None = None
        self._log: LogWriter | None = None
        self._clock_s = self._dug_s = -math.inf
        self._has_scanned = False
        self._waited_s = 0.0
        """What the moves since the last dig were logged as having waited."""

    def scan(self, points: Scan | None, pose: Pose, *, time: Time = None) -> None:
        """Logs the ground between digs, from where the machine now stands."""
        now_s, surface = self._seconds(time), self._read(points)
        site = self._site or self._lay_out(pose, surface)
        sighting, stand = site.sight(surface) if surface else None, self._stand(site, pose)
        if sighting:
            sighting.draw(site.cells)
        self._has_scanned |= bool(sighting)
        if not self._log:
            self._start(site, time, now_s)
        elif sighting or stand != site.stand:
            self._move(site, stand, now_s if stand != site.stand else self._clock_s)

    def stand(self, pose: Pose, *, time: Time = None) -> None:
        """Logs the machine's arrival, so that the time of a move is not counted in a dig's."""
        self.scan(None, pose, time=time)

    def dig(
        self,
        path: Arc | ArrayLike,
        pose: Pose,
        *,
        time: Time = None,
        force_kn: ArrayLike | None = None,
        scan: Scan | None = None,
        dump: ArrayLike | None = None,
        bucket: float | None = None,
        waiting_s: float | None = None,
    ) -> float:
        """Logs a dig, once it and any dump have ended, and returns the m3 that it cut.

        `path` has the points that the middle of the cutting edge went through, and `force_kn` the
        horizontal force at each. `scan` is the ground afterwards. `dump` is the easting and the
        northing at which the bucket was emptied, and `bucket` how full it now is. `waiting_s` is
        how much of the time since the last dig was not work.
        """
        now_s, surface = self._seconds(time), self._read(scan)
        site = self._site or self._lay_out(pose, surface)
        stand = self._stand(site, pose)
        stroke = site.stroke(path, force_kn, stand)
        sighting = site.sight(surface) if surface else None
        dump_m = None if dump is None else _place_m(dump, site)
        check_bucket(bucket)
        if waiting_s is not None and not 0 <= waiting_s <= now_s - self._dug_s:
            raise UserError(f"waiting_s is {waiting_s:g}: give at most the time since the last dig")

        if not self._log:
            self._start(site, time, now_s)
        # An action swings a quarter turn at most, so the tracks are taken to have faced the dig.
        if abs(stroke.swing_rad) > _BEHIND_RAD:
            facing_rad = float(single(frame.wrapped(stand.heading_rad + stroke.swing_rad)))
            stand, stroke = stand._replace(heading_rad=facing_rad), stroke._replace(swing_rad=0.0)
        if stand != site.stand:
            self._move(site, stand, self._clock_s)
        action, told = site.dig(stroke, sighting, dump_m, bucket)
        # The map shows such a dig's own floor, and a slice of that would be mere noise.
        if self.notes.get("ground", self._ground) == "scans" and not self._has_scanned:
            told |= {"slice_m": [], "removed_m3": 0, "overcut_m3": 0}
            message = "digs before the first scan have no volume, and show no soil: give a survey"
            warnings.warn(message, stacklevel=2)
        self._has_scanned |= bool(sighting)
        self._step(site, action, told, now_s, waiting_s)
        self._dug_s, self._waited_s = now_s, 0.0
        x, y = (told["path_m"][0, :2] // site.rig.cell_m).astype(int)
        if not (min(x, y) >= 0 and site.plot.surveyed[y : y + 1, x : x + 1].any()):
            message = "some digs are off the survey, so their volumes are unknown: give a wider one"
            warnings.warn(message, stacklevel=2)
        return float(told["removed_m3"] + told["overcut_m3"])

    def close(self) -> None:
        if self._log:
            self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _seconds(self, time: Time) -> float:
        when = datetime.datetime.now(datetime.UTC) if time is None else time
        seconds = when.timestamp() if isinstance(when, datetime.datetime) else float(when)
        if not self._clock_s <= seconds < math.inf:
            raise UserError(f"the time {when} is before the last: give them in order, on one clock")
        return seconds

    def _read(self, scan: Scan | None) -> Surface | None:
        return None if scan is None else surface_of(scan, self._columns)

    def _stand(self, site: Worksite, pose: Pose) -> frame.Pose:
        """A new heading alone is no move, since many machines report that of the cab."""
        return now if site.has_moved(now := site.locate(pose)) else site.stand

    def _lay_out(self, pose: Pose, scan: Surface | None) -> Worksite:
        pose = dataclasses.replace(pose, machine=self._machine or pose.machine)
        self._ground: Ground = "survey" if self._survey else "scans" if scan else "assumed"
        survey = self._survey or survey_from([scan] if scan else [], [pose])
        site = _AsDrawn(survey, self._design, pose, **self._options)
        site.ground_within(_ON_SURVEY)
        return site

    def _start(self, site: Worksite, time: Time, now_s: float) -> None:
        design = self._design
        about = {
            "survey": site.plot.site.survey.path,
            "design": design.path if isinstance(design, Surface) else design,
            "ground": self._ground,
            "started": datetime.datetime.now(datetime.UTC) if time is None else time,
        }
        config = identity(TASK, RECORDED) | plain(about | describe_plot(site.plot) | self.notes)
        create_run(self._out, config)
        self._log, self._site = LogWriter(self._out, TASK, "record", config, {}), site
        self._states, self._clock_s = site.states.row(site.stand, {}), now_s
        spec = Spec(0, {}, site.settings.SerializeToString(), "real", is_real=True)
        self._log.start_episodes(ONLY_SLOT, [spec], self._states)

    def _move(self, site: Worksite, stand: frame.Pose, now_s: float) -> None:
        action = move_action(site.stand, stand.x_m, stand.y_m, stand.heading_rad, site.rig.scale)
        site.stand = stand
        self._step(site, action, {}, now_s, None)

    def _step(
        self, site: Worksite, action: Action, told: Told, now_s: float, waiting_s: float | None
    ) -> None:
        assert self._log
        seconds, before = now_s - self._clock_s, self._states
        waiting_s = seconds - LONGEST_STEP_S if waiting_s is None else waiting_s - self._waited_s
        waiting_s = min(max(waiting_s, 0), seconds)
        self._waited_s += waiting_s
        told = told | {"seconds": seconds, "waiting_s": waiting_s, "bucket": min(site.bucket, 1)}
        after = site.states.row(site.stand, told)
        gain_m3 = (before["remaining_m3"] - after["remaining_m3"] - after["overcut_m3"]).item()
        ends = before["finished"].item(), after["finished"].item()
        reward = reward_for(gain_m3 / site.rig.capacity_m3, seconds - waiting_s, *ends)
        unended = np.zeros(1, np.bool_)
        outcomes = Outcomes(np.array([reward]), unended, unended, after)
        self._log.record_steps(ONLY_SLOT, TASK.action_table([action]), outcomes)
        self._states, self._clock_s = after, now_s


def _place_m(dump: ArrayLike, site: Worksite) -> Floats:
    place = np.asarray(dump, np.float64)
    if place.shape not in ((2,), (3,)) or not np.isfinite(place).all():
        raise UserError(f"dump is {place.tolist()}: give the easting and the northing, or None")
    return site.to_plot(place[:2])
