"""The policy for a whole job: it plans the stands, drives between them, and lets a digger dig.

    site = Site(cells, entry or choose_entry(cells, rig, soils))
    settings = EarthworksSettings(site=encode(site), until_parked=True)
    check_entry(settings, soils)
    policy = with_moves(digger, soils)

It knows the survey, the design, what it observes and the soils that its user named, and no more.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.baselines.scripted import Scripted
from earthdog.earthworks.planning import causes, planner
from earthdog.earthworks.planning.proposals import vetted
from earthdog.earthworks.planning.routes import firm
from earthdog.earthworks.planning.setback import caution_for, refusal_at
from earthdog.earthworks.planning.shift import Shift
from earthdog.earthworks.site_map import Seen, SiteMap
from earthdog.options.domains import DomainRange
from earthdog.policy import BatchPolicy, Oracle
from earthdog_api.actions import ActionLike
from earthdog_api.earthworks.actions import Action, Dig
from earthdog_api.earthworks.jobs import site_of
from earthdog_api.earthworks.rig import Rig, rig_of
from earthdog_api.earthworks.safety import UNSAFE
from earthdog_api.earthworks.sites import Cells
from earthdog_api.episodes import Slots
from earthdog_api.errors import UserError
from earthdog_api.machines import machine_of
from earthdog_api.observations import Observation, select
from earthdog_api.tasks import Domain
from earthdog_api.v1 import earthworks_pb2 as pb

MAX_CUT_BUCKETS = 40_000
"""About 21,000 m3 for the 13 t machine."""


def check_cut(cut_m3: float, rig: Rig) -> None:
    if cut_m3 > (most_m3 := MAX_CUT_BUCKETS * rig.capacity_m3):
        raise UserError(
            f"the cut is {cut_m3:,.0f} m3, and this machine's plans hold at most "
            f"{most_m3:,.0f}: plan it in parts with --boundary"
        )


def check_entry(settings: pb.EarthworksSettings, soils: Sequence[DomainRange] = ()) -> None:
    """Refuses a first place that is unsafe in the weakest of the soils."""
    (cells, (x_m, y_m, _)), rig = site_of(settings, 0), rig_of(machine_of(settings))
    caution, place = caution_for(soils, rig), (x_m / rig.cell_m, y_m / rig.cell_m)
    if refusal := refusal_at(cells, *place, rig, caution):
        soil = "" if refusal_at(cells, *place, rig, firm(caution)) else " in the weakest soil"
        raise UserError(f"the machine cannot stand {UNSAFE[refusal]}{soil}: choose another place")


def choose_entry(
    cells: Cells, rig: Rig, soils: Sequence[DomainRange] = ()
) -> tuple[float, float, float]:
    """Where the machine comes in if its user does not say: its x and y in metres, and a heading."""
    if not (found := planner.choose_entry(cells, caution_for(soils, rig))):
        raise UserError(
            "the machine can stand nowhere on this site: it needs surveyed ground "
            f"{5.2 * rig.scale:.1f} m across that is even, and no steeper than 14 degrees"
        )
    (x, y), (rows, columns) = found, cells.shape
    return x * rig.cell_m, y * rig.cell_m, math.atan2(rows / 2 - y, columns / 2 - x)


class Foreman(BatchPolicy):
    """Make one with `with_moves`.

    It plans for the weakest of `soils`. With none it takes the soil to have no cohesion, until it
    has seen a wall stand. A held machine never moves, so only its spoil is planned. A drawn `stand`
    job is left to the digger alone.
    """

    def __init__(self, digger: BatchPolicy, soils: Sequence[DomainRange] = ()) -> None:
        self.digger, self._soils, self._settings = digger, soils, pb.EarthworksSettings()
        self._shifts: dict[int, Shift] = {}

    def prepare(self, settings: bytes) -> None:
        self._settings = pb.EarthworksSettings.FromString(settings)
        self.digger.prepare(settings)

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self.digger.begin(slots, seeds)
        for slot in slots.tolist():
            self._shifts.pop(slot, None)

    def tell_batch(self, slots: Slots, domains: Sequence[Domain]) -> None:
        self.digger.tell_batch(slots, domains)

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        if self._settings.job == pb.JOB_STAND and not self._settings.HasField("site"):
            return self.digger.act_batch(slots, observations)
        rows = enumerate(slots.tolist())
        return np.array([self._act(slot, select(observations, row)) for row, slot in rows])

    def progress(self, slot: int = 0) -> float:
        """About what share of the cut's volume has gone."""
        return self._shifts[slot].progress if slot in self._shifts else 0.0

    def left_by_cause(self, slot: int = 0) -> dict[str, float]:
        """The m3 above the design in the slot's last episode, by names of `Cause`, largest first.

        It is measured on the machine's map, where loose soil counts at its loose volume, and it
        includes cut that lies in keep-outs.
        """
        shift = self._shifts[slot]
        return causes.left_by_cause(shift.site, shift.labels, shift.unvisited)

    def is_out(self, slot: int = 0) -> bool:
        """Whether the machine is back at the entry. If not, no safe route was left to it."""
        return self._shifts[slot].is_out

    def other_entry(self, slot: int = 0) -> tuple[float, float] | None:
        """The x and y, in metres, of an entry that reaches soil which this one did not."""
        shift = self._shifts[slot]
        cell_m, found = shift.site.rig.cell_m, shift.other_entry()
        return found and (found[0] * cell_m, found[1] * cell_m)

    def site(self, slot: int = 0) -> SiteMap:
        """The machine's map in the slot's last episode."""
        return self._shifts[slot].site

    def _act(self, slot: int, seen: Seen) -> Action:
        if slot not in self._shifts:
            site = SiteMap(self._settings, seen)
            caution, choose = caution_for(self._soils, site.rig), functools.partial(self._dig, slot)
            self._shifts[slot] = Shift(Digger(site), caution, bool(self._soils), choose)
        return self._shifts[slot].act(seen)

    def _dig(self, slot: int, digger: Digger, seen: Seen) -> Dig | None:
        if isinstance(self.digger, Scripted):
            return self.digger.choose_all({slot: digger})[slot]
        return vetted(self.digger, slot, digger, seen)


class _OracleForeman(Foreman, Oracle):
    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        assert isinstance(self.digger, Oracle)
        self.digger.stream = self.stream
        super().begin(slots, seeds)


def with_moves(digger: BatchPolicy, soils: Sequence[DomainRange] = ()) -> Foreman:
    """Gives any Earthworks policy the planner's moves. The result is an `Oracle` if that is one."""
    if isinstance(digger, Foreman):
        digger = digger.digger
    return (_OracleForeman if isinstance(digger, Oracle) else Foreman)(digger, soils)
