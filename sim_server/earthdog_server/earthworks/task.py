"""Earthworks-v0: a batch of jobs."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api import fields
from earthdog_api.changes import NO_CHANGE, encode_changes
from earthdog_api.earthworks import jobs
from earthdog_api.earthworks.actions import single
from earthdog_api.earthworks.frame import AXIS_COLUMN, AXIS_ROW, CELL_M, COLUMNS, KEEP_OUT_MM, ROWS
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.earthworks.safety import UNSAFE, footing
from earthdog_api.earthworks.settings import USUAL_TRUCK_M3, check_least
from earthdog_api.earthworks.swath import new_swath
from earthdog_api.earthworks.views import Views, new_views
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.machines import machine_of
from earthdog_api.tables import Table
from earthdog_api.tasks import Domain, find_task
from earthdog_api.v1 import earthworks_pb2 as pb
from earthdog_server.earthworks import records, stepping
from earthdog_server.earthworks.excavator import excavator_of
from earthdog_server.earthworks.ground import Ground, new_journal
from earthdog_server.earthworks.records import REPORT, STATE, Job, packed
from earthdog_server.earthworks.strata import SOIL, soil_of
from earthdog_server.machine.sensor import Sensor, is_perfect
from earthdog_server.simulator import BatchSimulator

MAX_BATCH_CELLS = 200_000_000
"""4 GB: the most that one process holds for one stream."""

_TASK = find_task("Earthworks-v0")
_JOB, _SOIL, _NOISE = range(3)
_SENSOR = Sensor((ROWS, COLUMNS), (AXIS_ROW, AXIS_COLUMN), CELL_M)


class Simulator(BatchSimulator):
    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self.jobs: dict[int, Job] = {}
        self._compiled: Any = None
        """The same jobs, as the kernels hold them."""
        self._settings: dict[int, pb.EarthworksSettings] = {}
        """Without their sites."""
        self._journal = new_journal(0)
        self._views, self._sent = new_views(slots), new_views(slots)
        self._noise: dict[int, np.random.Generator] = {}
        """The random stream of each slot whose sensor is not perfect."""
        self._last = np.zeros(slots, REPORT)
        self._poses_before = np.zeros((slots, 4), np.float32)

    def check_settings(self, settings: bytes) -> None:
        parsed = pb.EarthworksSettings.FromString(settings)
        check_least(parsed)
        cells, (x_m, y_m, _) = jobs.site_of(parsed, 0)
        if cells.size * self.size > MAX_BATCH_CELLS:
            fix = f"use at most {MAX_BATCH_CELLS // cells.size} environments for each worker"
            raise UserError(f"a site of {cells.size:,} cells is too large for this batch: {fix}")
        if refusal := footing(
            cells, single(x_m), single(y_m), rig_of(machine_of(parsed)).scale
        ).refusal:
            raise UserError(
                f"the machine cannot start there, {UNSAFE[refusal]}: choose another place"
            )

    def reset(self, slots: Slots, specs: Sequence[Spec]) -> Table:
        reports = np.zeros(len(slots), REPORT)
        for slot, spec, report in zip(slots.tolist(), specs, reports, strict=True):
            settings = pb.EarthworksSettings.FromString(spec.settings)
            job = self.jobs[slot] = self._new_job(slot, spec, settings)
            settings.ClearField("site")
            # A copy, since a message keeps the memory of the fields that are cleared from it.
            self._settings[slot] = copy.deepcopy(settings)
            stepping.start(job, report)
            if self._compiled is None:
                self._compiled = records.new_jobs(self.size, packed(job))
            records.put_job(self._compiled, slot, packed(job))
            self._noise.pop(slot, None)
            if not is_perfect(settings):
                self._noise[slot] = np.random.default_rng((_NOISE, spec.seed))
        for images in self._sent:
            images[slots] = 0
        self._last[slots], self._poses_before[slots] = reports, reports["pose"]
        return self._images(slots, np.ones(len(slots), np.bool_)) | _columns(reports, arrays=True)

    def step(self, slots: Slots, actions: Table) -> Outcomes:
        reports, vectors = np.zeros(len(slots), REPORT), _TASK.actions.array(actions)
        stepping.step(self._compiled, slots, vectors, reports, np.empty(0, SOIL))
        self._poses_before[slots], self._last[slots] = self._last["pose"][slots], reports
        images = self._images(slots, actions["kind"] == pb.ACTION_KIND_MOVE)
        return _outcomes(reports, images | _columns(reports, arrays=True))

    def probe(self, slots: Slots, domains: Sequence[Domain], actions: Table) -> Outcomes:
        vectors = _TASK.actions.array(actions)
        reports = np.zeros(len(vectors), REPORT)
        told = np.array([soil_of({**domain, "patchiness": 0}, 0) for domain in domains], SOIL)
        stepping.step(
            self._compiled, slots.repeat(len(vectors) // len(slots)), vectors, reports, told
        )
        return _outcomes(reports, _columns(reports, arrays=False))

    def render(self, slot: int, frames: int, width: int, height: int) -> NDArray[np.uint8]:
        from earthdog_server.earthworks.scene import film

        machine, last = machine_of(self._settings[slot]), self._last[slot]
        return film(machine, self.jobs[slot], self._poses_before[slot], last, frames, width, height)

    def _new_job(self, slot: int, spec: Spec, settings: pb.EarthworksSettings) -> Job:
        job_seed, soil_seed = (
            int(np.random.SeedSequence((purpose, spec.seed)).generate_state(1, np.uint64)[0])
            for purpose in (_JOB, _SOIL)
        )
        job_seed %= jobs.JOB_SEEDS
        machine, (cells, (x_m, y_m, heading_rad)) = (
            machine_of(settings),
            jobs.site_of(settings, job_seed),
        )
        if cells.size > len(self._journal.entries):
            self._journal = new_journal(cells.size)
        rig, swell_256ths = rig_of(machine), round(256 * spec.domain["swell"])
        ground = Ground(
            cells, self._journal, swell_256ths, 1000 * rig.cell_m, int(cells["top_mm"].max())
        )
        state = np.zeros(1, STATE)[0]
        if settings.spoil == pb.SPOIL_TRUCKS:
            state["truck_m3"] = settings.truck_m3 or USUAL_TRUCK_M3
        state["held"], state["until_parked"] = jobs.is_held(settings), settings.until_parked
        state["job_seed"], state["truck_at_m"] = job_seed / jobs.JOB_SEEDS, math.nan
        state["pose"] = np.array([x_m, y_m, 0, math.remainder(heading_rad, math.tau)], np.float32)
        soil = np.array([soil_of(spec.domain, soil_seed)], SOIL)[0]
        own = Views(*(images[slot] for images in self._views))
        sums_mm = np.empty(own.job_map_m.shape, np.int64)
        return Job(ground, rig, excavator_of(machine), soil, state, new_swath(rig), own, sums_mm)

    def _images(self, slots: Slots, moved: NDArray[np.bool_]) -> Table:
        images = self._views._asdict()
        if self._noise:
            images["above_design_m"] = np.empty_like(self._views.above_design_m)
            for slot in slots.tolist():
                images["above_design_m"][slot] = self._read(slot)
        # Only a move changes the design's image.
        designs = np.array([NO_CHANGE] * len(slots), object)
        designs[moved] = encode_changes(self._sent.design_m, images.pop("design_m"), slots[moved])
        changes = {
            name: encode_changes(getattr(self._sent, name), new, slots)
            for name, new in images.items()
        }
        return {"design_m": designs, **changes}

    def _read(self, slot: int) -> NDArray[np.int16]:
        (excess_mm, design_mm, *_), rng = self.jobs[slot].views, self._noise.get(slot)
        if not rng:
            return excess_mm
        is_open, scale = design_mm != KEEP_OUT_MM, self.jobs[slot].rig.scale
        # A keep-out hides nothing.
        design_mm = np.where(is_open, design_mm, -KEEP_OUT_MM).astype(np.int16)
        return _SENSOR.read(excess_mm, design_mm, is_open, scale, self._settings[slot], rng)


def _columns(reports: NDArray[Any], arrays: bool) -> Table:
    table = {}
    for field in records.COLUMNS:
        column = np.ascontiguousarray(reports[field.name])
        if not fields.is_array(field):
            table[field.name] = column
        elif arrays:
            table[field.name] = (
                column.reshape(len(column), -1).view(f"V{column[0].nbytes}")[:, 0].astype(object)
            )
    return table


def _outcomes(reports: NDArray[Any], states: Table) -> Outcomes:
    rewards, terminated, truncated = (
        reports[n].copy() for n in ("reward", "terminated", "truncated")
    )
    return Outcomes(rewards, terminated, truncated, states)
