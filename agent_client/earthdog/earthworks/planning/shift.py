"""One episode, from the entry and back: plan, drive, dig, and plan again if the ground differs."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator

import numpy as np

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.planning.causes import Cause
from earthdog.earthworks.planning.duty import Duty
from earthdog.earthworks.planning.planner import FINE_SIDE, Known, Plan, choose_entry, plan
from earthdog.earthworks.planning.routes import Navigator, Point, firm
from earthdog.earthworks.planning.setback import Caution, Floats
from earthdog.earthworks.planning.spoil import Heaps, Spoil, Trucks
from earthdog.earthworks.planning.surroundings import look_around
from earthdog.earthworks.site_map import Seen
from earthdog_api.earthworks.actions import Action, Dig, dig_action, move_action, park_action
from earthdog_api.earthworks.jobs import is_held
from earthdog_api.earthworks.limits import IDLE_LIMIT, step_limit
from earthdog_api.earthworks.sites import KEEP_OUT
from earthdog_api.v1.earthworks_pb2 import ACTION_REFUSAL_NO_PLACE_FOR_TRUCK, SPOIL_TRUCKS

Choose = Callable[[Digger, Seen], Dig | None]

_FRUITLESS_PLANS = 5
"""It stops after this many plans in a row that dug less than a bucket."""
_DETOURS, _STEPS_TO_LEAVE = 8, 60
_PROOF = 0.7
"""An unknown soil's walls are trusted once a face has stood at this share of the cut's depth."""
_UNFINISHED_BUCKETS = 4
"""It plans again if a stand runs out of room for its spoil with this much left to dig."""
_STALL_DIGS, _STALL_FILL = 30, 0.05
"""It leaves a stand when so many digs in a row have filled less of the bucket, on average."""
_SLIDING_STALL_DIGS = 6
"""Where a stand reaches only a strip, soil runs in as fast as it is pared, and the next is near."""
_POOR, _THINNER = 0.4, (1, 0.5, 0.2)
"""On a slope, when its digs fill so little of the bucket, it tries these shares of its bite."""
_LEAST = 0.02
"""A dig must be worth this many buckets."""
_NO_HINT = np.empty((0, 2))


class Shift:
    def __init__(self, digger: Digger, caution: Caution, is_told: bool, choose: Choose) -> None:
        """Unless it `is_told` its soil, it comes to trust the walls if it sees them stand."""
        self._digger, self._choose, self.site = digger, choose, digger.site
        self._caution, self._may_trust, self._rule = caution, not is_told, digger.rule
        self._navigator, (cells, rig) = Navigator(self.site), (self.site.cells, self.site.rig)
        self._entry, self._trucks = self._navigator.here, self.site.settings.spoil == SPOIL_TRUCKS
        depth_mm = (cells["survey_mm"] - cells["design_mm"]) * (cells["flags"] & KEEP_OUT == 0)
        self._cut, self._depth_mm = np.nonzero(depth_mm), float(depth_mm.max())
        self._whole_mm, self._dug_mm = int(depth_mm.sum(dtype=np.int64)), 0.0
        buckets = self._whole_mm * rig.cell_m**2 / 1000 / rig.capacity_m3
        self._steps_left, self._idle = step_limit(buckets, len(self._cut[0])), 0
        self._given_up, self._shunned = np.zeros(cells.shape, np.bool_), list[Point]()
        self.labels = np.zeros(cells.shape, np.uint8)
        """The Cause that would explain soil in each cell."""
        self.unvisited = Cause.out_of_reach if is_held(self.site.settings) else Cause.scraps
        """And that for a cell with none."""
        self._yields: deque[float] = deque(maxlen=_STALL_DIGS)
        self._overloads: deque[bool] = deque(maxlen=_STALL_DIGS // 4)
        """The buckets that this stand's last digs filled, and whether they took all its force."""
        self.plans, self._lacked_room = 0, False
        self._actions = self._work()

    def act(self, seen: Seen) -> Action:
        self._seen, self._was_refused = seen, bool(seen["refusal"].item())
        self._steps_left -= 1
        self._digger.see(seen)
        look_around(self.site, seen)
        return next(self._actions, park_action())

    @property
    def progress(self) -> float:
        return min(self._dug_mm / max(self._whole_mm, 1), 1.0)

    @property
    def is_out(self) -> bool:
        return math.dist(self._navigator.here, self._entry) < 1

    def other_entry(self) -> Point | None:
        """One from which a plan digs more of what is left, if there is any."""
        for besides in (None, self._entry):
            entry = choose_entry(self.site.cells, self._caution, besides)
            made = entry and plan(self.site, Known(self._caution, entry, self._given_up))
            if made and self._buckets(made.volume) > 1:
                return entry
        return None

    @property
    def _is_late(self) -> bool:
        return self._steps_left < _STEPS_TO_LEAVE

    @property
    def _must_stop(self) -> bool:
        return self._is_late or self._idle >= IDLE_LIMIT // 2

    def _work(self) -> Iterator[Action]:
        if is_held(self.site.settings):
            yield from self._dig_stand(None, 0)
            return
        fruitless, hint, was_followed = 0, _NO_HINT, True
        while fruitless < _FRUITLESS_PLANS and not self._must_stop:
            made, dug_mm = self._plan(), self._dug_mm
            if not made.visits:
                was_followed = True
                break
            was_followed = yield from self._follow(made)
            hint = made.visits[-1].way[1:, :2] if was_followed else _NO_HINT
            fruitless = fruitless + 1 if self._buckets(self._dug_mm - dug_mm) < 1 else 0
        if self._must_stop:
            self.unvisited = Cause.too_hard if self._is_too_hard() else Cause.too_slow
        elif not was_followed:
            self.unvisited = Cause.no_route
        if not self.is_out and not (yield from self._drive(self._entry, None, hint, self._caution)):
            yield from self._drive(self._entry, None, hint, firm(self._caution))

    def _plan(self) -> Plan:
        made = plan(self.site, Known(self._caution, self._entry, self._given_up, self._shunned))
        nodes, labels = made.grid.nodes(*self._cut[::-1]), self.labels[self._cut]
        # Soil is left for the first reason, though digging around it may since have added others.
        is_kept = (labels > 0) & (made.owners[nodes] == len(made.visits))
        self.labels[self._cut] = np.where(is_kept, labels, made.causes[nodes])
        self.plans += 1
        return made

    def _follow(self, made: Plan) -> Generator[Action, None, bool]:
        """Returns whether the plan held to its end."""
        hint = _NO_HINT
        for number, visit in enumerate(made.visits):
            stand = visit.way[0, 0], visit.way[0, 1]
            if not (yield from self._drive(stand, visit.heading_rad, hint, self._caution)):
                self._shunned.append(stand)
                return False
            duty, hint = (yield from self._dig_stand(made, number)), visit.way[1:, :2]
            # The next stands would dig away the ground from which the rest could be reached.
            if self._lacked_room and self._buckets(duty.work_mm().sum()) > _UNFINISHED_BUCKETS:
                self._shunned.append(stand)
                return False
            if self._rethinks_soil(duty) or duty.has_given_way() or self._must_stop:
                return False
        return True

    def _rethinks_soil(self, duty: Duty) -> bool:
        """After a fall no wall is trusted again, whatever soil was named."""
        before = self._caution
        if duty.has_slid():
            self._caution, self._may_trust = before._replace(standing_mm=0.0), False
        elif self._may_trust and duty.tallest_face_mm() > max(
            _PROOF * self._depth_mm, 8 * before.cell_mm
        ):
            self._caution = before._replace(standing_mm=self._depth_mm + 5 * before.cell_mm)
        return self._caution != before

    def _drive(
        self, goal: Point, heading_rad: float | None, hint: Floats, caution: Caution
    ) -> Generator[Action, None, bool]:
        """Returns whether it got there. Each move is checked again after the one before."""
        navigator = self._navigator
        if not navigator.is_safe(navigator.here, caution) and (end := navigator.escape(caution)):
            yield from self._move(end, None)
        for _ in range(_DETOURS):
            ends = navigator.moves(goal, hint, caution) or []
            for k, end in enumerate(ends):
                if k and not navigator.can_drive(navigator.here, end, caution):
                    break
                if not (yield from self._move(end, heading_rad if end is ends[-1] else None)):
                    break
            else:
                return bool(ends) and navigator.is_safe(navigator.here, caution)
            hint = _NO_HINT
        return False

    def _move(self, end: Point, heading_rad: float | None) -> Generator[Action, None, bool]:
        pose, rig, (x, y) = self.site.pose, self.site.rig, self._navigator.here
        if heading_rad is None:
            # It drives forwards or backwards, whichever needs the smaller turn.
            line_rad = math.atan2(end[1] - y, end[0] - x)
            heading_rad = pose.heading_rad + math.remainder(line_rad - pose.heading_rad, math.pi)
        yield move_action(pose, end[0] * rig.cell_m, end[1] * rig.cell_m, heading_rad, rig.scale)
        if self._was_refused:
            self._navigator.was_refused(end)
            self._idle += 1
        return not self._was_refused

    def _dig_stand(self, made: Plan | None, number: int) -> Generator[Action, None, Duty]:
        duty, digger = Duty(self.site, self._caution, made, number), self._digger
        spoil = Trucks(duty) if self._trucks else Heaps(duty, made, number)
        self._yields.clear()
        self._overloads.clear()
        digger.rule, has_slopes, self._poor = self._rule, duty.has_slopes, 0
        slides = self._caution.standing_mm < self._depth_mm
        is_paring = slides and made is not None and made.grid.side == FINE_SIDE
        patience = _SLIDING_STALL_DIGS if is_paring else _STALL_DIGS
        while (dump := spoil.place()) and self._may_dig(patience):
            digger.dump = float(dump.swing_rad), float(dump.radius_m)
            if duty.drops_slides() or dump.lowest_mm is not digger.stand.lowest_mm:
                digger.assign(digger.dump, duty.mine, dump.lowest_mm, _LEAST)
            if dig := self._next_dig(has_slopes):
                yield dig_action(dig, self.site.rig.scale)
                self._tally()
                if self._was_refused:
                    self._heed_refusal(dig, duty, spoil)
                elif is_paring and self._idle:
                    # At the very limit of reach, the bucket may stop short of what the map shows.
                    self._let_be(dig, duty)
            elif not spoil.makes_way():
                break
        spoil.leave()
        self._lacked_room = not dump
        cause = Cause.too_hard if self._is_too_hard() else Cause.scraps
        cause = Cause.too_slow if self._is_late and cause == Cause.scraps else cause
        duty.label(self.labels, cause if dump else Cause.no_room_for_spoil)
        if cause == Cause.too_hard or (dump and self.plans > 1):
            duty.give_up(self._given_up)
        return duty

    def _heed_refusal(self, dig: Dig, duty: Duty, spoil: Spoil) -> None:
        """A refusal does not always say whether the dig or its place to dump was at fault."""
        of_truck = self._seen["refusal"].item() == ACTION_REFUSAL_NO_PLACE_FOR_TRUCK
        if not of_truck:
            self._let_be(dig, duty)
        if of_truck or not self._trucks:
            spoil.was_refused()

    def _let_be(self, dig: Dig, duty: Duty) -> None:
        """Keeps this stand's later digs from where that one began."""
        swing_rad, radius = duty.polar(duty.x, duty.y)
        aside = radius * (swing_rad - dig.swing_rad)
        along = radius - dig.radius_m / self.site.rig.cell_m
        self._digger.stand.lowest_mm[np.hypot(aside, along) < 2] = np.inf

    def _tally(self) -> None:
        cut = 1000 * float(self._seen["slice_m"].sum()) * self.site.rig.width
        self._dug_mm, self._idle = self._dug_mm + cut, 0 if cut else self._idle + 1
        if not self._was_refused:
            self._yields.append(self._buckets(cut))
            self._overloads.append(bool(self._seen["effort"].max() > 0.999))
            self._poor = self._poor + 1 if self._yields[-1] < _POOR else 0

    def _next_dig(self, has_slopes: bool) -> Dig | None:
        digger = self._digger
        if has_slopes and self._poor % 4 == 2:
            self._choose_bite()
        if not (dig := self._choose(digger, self._seen)) and has_slopes:
            self._choose_bite()
            dig = self._choose(digger, self._seen)
        return dig

    def _choose_bite(self) -> None:
        """A slope that must stay can only be pared."""
        digger, rates = self._digger, {}
        for share in _THINNER:
            digger.rule = self._rule._replace(thickest_m=share * self._rule.thickest_m)
            found = digger.search(digger.bite_mm(), last_resort=False)
            rates[digger.rule] = found.rate if found else 0
        digger.rule = max(rates, key=lambda rule: rates[rule])

    def _may_dig(self, patience: int) -> bool:
        recent = list(self._yields)[-patience:]
        is_stalled = len(recent) == patience and sum(recent) < _STALL_FILL * patience
        is_safe = self._navigator.is_safe(self._navigator.here, firm(self._caution))
        return is_safe and not is_stalled and not self._must_stop

    def _is_too_hard(self) -> bool:
        recent = list(self._yields)[-len(self._overloads) :]
        return bool(self._overloads) and all(self._overloads) and sum(recent) < 0.15 * len(recent)

    def _buckets(self, cell_mm: float) -> float:
        return self._digger.share_of(cell_mm * self.site.rig.cell_m**2 / 1000)
