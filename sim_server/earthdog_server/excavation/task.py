"""Excavation-v0: episodes, their rewards and their ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api import machines
from earthdog_api.changes import encode_changes
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.excavation.arcs import arcs_for
from earthdog_api.excavation.sector import AXIS_COLUMN, AXIS_ROW, CELL_M, COLUMNS, DIG_LIMIT, ROWS
from earthdog_api.machines import machine_of
from earthdog_api.tables import Table
from earthdog_api.tasks import Domain
from earthdog_api.v1.excavation_pb2 import ExcavationSettings
from earthdog_server.excavation import terrain
from earthdog_server.excavation.collapse import FACES
from earthdog_server.excavation.conditions import CONDITIONS, conditions
from earthdog_server.excavation.cutting import TABLE, Ground
from earthdog_server.excavation.digging import Sectors, dig, remaining_mm
from earthdog_server.machine.arm import arm_table
from earthdog_server.machine.sensor import Sensor, is_perfect
from earthdog_server.simulator import BatchSimulator

_TERRAIN, _COLLAPSE, _NOISE = range(3)
_SENSOR = Sensor((ROWS, COLUMNS), (AXIS_ROW, AXIS_COLUMN), CELL_M)


class Simulator(BatchSimulator):
    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        grid = slots, ROWS, COLUMNS
        self.sectors = Sectors(
            np.zeros(grid, np.int16),
            np.zeros(grid, np.int16),
            np.zeros(grid, np.uint8),
            np.zeros((slots, len(TABLE.radii_m()), len(TABLE.heights_m())), np.float32),
        )
        self._settings: dict[int, ExcavationSettings] = {}
        self._conditions = np.zeros(slots, CONDITIONS)
        self._failing = np.zeros((slots, DIG_LIMIT, FACES), np.bool_)
        self._digs = np.zeros(slots, np.intp)
        self._initial_mm = np.ones(slots, np.int64)
        self._noise: dict[int, np.random.Generator] = {}
        """The random stream of each slot whose sensor is not perfect."""
        self._sent_mm = np.zeros(grid, np.int16)
        self._before_mm = np.zeros(grid, np.int16)
        self._last_arcs = np.zeros((slots, 3))

    def check_settings(self, settings: bytes) -> None:
        parsed = ExcavationSettings.FromString(settings)
        if parsed.HasField("survey"):
            terrain.surveyed(parsed.survey)

    def reset(self, slots: Slots, specs: Sequence[Spec]) -> Table:
        for slot, spec in zip(slots.tolist(), specs, strict=True):
            settings = self._settings[slot] = ExcavationSettings.FromString(spec.settings)
            machine = machine_of(settings)
            ground = terrain.initial_ground(settings, _stream(spec, _TERRAIN))
            (
                self.sectors.excess_mm[slot],
                self.sectors.design_mm[slot],
                self.sectors.workable[slot],
            ) = ground
            self.sectors.forces_kn[slot] = arm_table(machine, TABLE).pull_kn
            self._conditions[slot] = conditions(machine, spec.domain)
            draws = _stream(spec, _COLLAPSE).random((DIG_LIMIT, FACES))
            self._failing[slot] = draws < spec.domain["collapse_probability"]
            self._noise.pop(slot, None)
            if not is_perfect(settings):
                self._noise[slot] = _stream(spec, _NOISE)
        self._digs[slots] = self._sent_mm[slots] = 0
        self._initial_mm[slots] = np.maximum(remaining_mm(self.sectors.excess_mm, slots), 1)
        return self._states(slots, np.zeros(len(slots)))

    def step(self, slots: Slots, actions: Table) -> Outcomes:
        arcs = self._last_arcs[slots] = _arcs(actions)
        self._before_mm[slots] = self.sectors.excess_mm[slots]
        own, digs = self._conditions[slots], self._digs[slots]
        removed_m3, overcut_m3 = dig(self.sectors, slots, arcs, own, self._failing[slots, digs])
        self._digs[slots] = digs + 1
        return _outcomes(removed_m3, own, digs + 1, self._states(slots, overcut_m3))

    def probe(self, slots: Slots, domains: Sequence[Domain], actions: Table) -> Outcomes:
        arcs = _arcs(actions)
        told = [
            conditions(machine_of(self._settings[slot]), domain)
            for slot, domain in zip(slots.tolist(), domains, strict=True)
        ]
        each = len(arcs) // len(slots)
        rows, own = slots.repeat(each), np.array(told, CONDITIONS).repeat(each)
        removed_m3, overcut_m3 = dig(self.sectors, rows, arcs, own, None)
        left_mm = remaining_mm(self.sectors.excess_mm, slots).repeat(each)
        states = self._volumes(rows, left_mm - removed_m3 / own["cell_m3_per_mm"], overcut_m3)
        return _outcomes(removed_m3, own, self._digs[rows] + 1, states)

    def render(self, slot: int, frames: int, width: int, height: int) -> NDArray[np.uint8]:
        from earthdog_server.excavation.scene import LastDig, film

        last = LastDig(self._before_mm[slot], self._last_arcs[slot], self._conditions[slot])
        machine = machine_of(self._settings[slot])
        return film(
            machine, self.ground(slot), last if self._digs[slot] else None, frames, width, height
        )

    def ground(self, slot: int) -> Ground:
        return Ground(
            self.sectors.excess_mm[slot], self.sectors.design_mm[slot], self.sectors.workable[slot]
        )

    def _states(self, slots: Slots, overcut_m3: NDArray[np.float64]) -> Table:
        images = self.sectors.excess_mm
        if self._noise:
            images = np.empty_like(images)
            for slot in slots.tolist():
                images[slot] = self._read(slot)
        volumes = self._volumes(slots, remaining_mm(self.sectors.excess_mm, slots), overcut_m3)
        return {"height_m": encode_changes(self._sent_mm, images, slots), **volumes}

    def _read(self, slot: int) -> NDArray[np.int16]:
        (excess_mm, design_mm, workable), rng = self.ground(slot), self._noise.get(slot)
        if not rng:
            return excess_mm
        settings = self._settings[slot]
        scale = machines.scale(machine_of(settings))
        return _SENSOR.read(excess_mm, design_mm, workable.view(np.bool_), scale, settings, rng)

    def _volumes(
        self, slots: Slots, left_mm: NDArray[Any], overcut_m3: NDArray[np.float64]
    ) -> Table:
        return {
            "cleared": (1 - left_mm / self._initial_mm[slots]).astype(np.float32),
            "remaining_m3": (left_mm * self._conditions["cell_m3_per_mm"][slots]).astype(
                np.float32
            ),
            "overcut_m3": overcut_m3.astype(np.float32),
        }


def _stream(spec: Spec, purpose: int) -> np.random.Generator:
    return np.random.default_rng((purpose, spec.seed))


def _arcs(actions: Table) -> NDArray[np.float64]:
    return arcs_for(np.column_stack([actions["swing"], actions["radius"], actions["depth"]]))


def _outcomes(
    removed_m3: NDArray[np.float64], own: NDArray[Any], digs: NDArray[np.intp], states: Table
) -> Outcomes:
    empty = removed_m3 < own["empty_m3"]
    return Outcomes(removed_m3, empty, ~empty & (digs >= DIG_LIMIT), states)
