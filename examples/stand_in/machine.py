"""The machine and its ground."""

import math

import numpy as np

from earthdog.earthworks.real.strokes import Stroke, nearest_dig, polar, strip_of
from earthdog.options.domains import resolve_domain
from earthdog_api.earthworks import actions, sites
from earthdog_api.earthworks.frame import Pose
from earthdog_api.earthworks.jobs import site_of
from earthdog_api.episodes import Spec
from earthdog_api.observations import Observer, select
from earthdog_api.tasks import find_task
from earthdog_api.v1.earthworks_pb2 import SPOIL_TRUCKS, EarthworksSettings, Job
from earthdog_server.earthworks import records
from earthdog_server.earthworks.task import Simulator
from stand_in.instruments import Instruments

TASK, SLOT = find_task("Earthworks-v0"), np.zeros(1, np.intp)
# Each machine draws its own from these ranges, as multiples of the model's.
EDGE, JOINT_SPEEDS, DRAG_SPEED = (1.2, 1.8), (0.65, 1.05), (0.75, 1.05)
MISS_M, DEPTH_MISS_M, GRADE_MISS_M = 0.03, 0.02, 0.01
"""Standard deviations: in plan, of the bite, and of the floor beside the simulator's own 15 mm."""


class StandIn:
    """It writes the survey and the design of a drawn job into a new folder, and then its digs."""

    def __init__(self, folder, job="trench", soil="random", seed=0, scan_every=1):
        self._rng, shape = np.random.default_rng(seed), Job.Value(f"JOB_{job.upper()}")
        self.soil = resolve_domain(TASK, soil).sample(self._rng)
        site = site_of(EarthworksSettings(job=shape), int(self._rng.integers(1 << 24)))
        self.settings = EarthworksSettings(
            site=sites.encode(site), spoil=SPOIL_TRUCKS, held=job == "stand", until_parked=True
        )
        self._simulator, self._observer = Simulator(1), Observer(TASK, 1)
        spec = Spec(seed, self.soil, self.settings.SerializeToString())
        self._observer.start(SLOT, self._simulator.reset(SLOT, [spec]))
        self.inside = self._worn(self._simulator.jobs[0])
        records.put_job(self._simulator._compiled, 0, records.packed(self.inside))
        self.cells, self.digs, self.seconds, self.has_ended = (
            self.inside.ground.cells,
            0,
            0.0,
            False,
        )
        self._scan_every = scan_every
        self.instruments = Instruments(folder, self.cells, self._rng) if folder else None

    @property
    def seen(self):
        """What an operator in its cab sees."""
        return select(self._observer.observations(SLOT), 0)

    @property
    def stand(self):
        return Pose(*self.seen["pose"].tolist())

    def pose(self):
        """Its measured easting, northing, height and heading."""
        return self.instruments.pose(self.stand)

    def scan(self):
        """Writes a scan, and returns its path."""
        return self.instruments.scan(self.stand)

    def dig(self, arc):
        """Follows an arc. Returns the measured points of its teeth, their forces, and a scan."""
        rig, stand = self.inside.rig, self.stand
        path_m, dump_m = map(self.instruments.from_site, (arc.path[1:-1], arc.dump))
        swing_rad, radius_m = polar(stand, *path_m[0, :2])
        line = swing_rad, radius_m + rig.cell_m / 2
        strip = strip_of(self.cells, rig, stand, *line, len(path_m))
        # Its grade control stops it at the design, and it takes as even a bite as the arc's.
        stroke, dump = Stroke(*line, path_m[:, 2], None), polar(stand, *dump_m[:2])
        dig = nearest_dig(stroke, strip, self.cells, rig, dump)
        return self.act(actions.dig_action(dig, rig.scale))

    def drive(self, pose):
        x_m, y_m, _ = self.instruments.from_site([pose.easting, pose.northing, pose.height])
        heading_rad = math.radians(90 - pose.heading_deg)
        self.act(actions.move_action(self.stand, x_m, y_m, heading_rad, self.inside.rig.scale))

    def act(self, action):
        """Takes an action of Earthworks-v0, as nearly as it can."""
        if not action[0]:
            action = self._missed(action)
        began_s, outcomes = self.seconds, self._simulator.step(SLOT, TASK.action_table([action]))
        self._observer.see(SLOT, outcomes.states)
        self.made = {name: column[0] for name, column in TASK.reported(outcomes.states).items()}
        self.seconds, self.has_ended = began_s + float(self.made["seconds"]), outcomes.ended[0]
        self.digs += bool(self.made["stations"])
        if self.made["stations"] and self.instruments:
            scan = self.scan() if self.digs % self._scan_every == 0 else None
            made = self.made | self.seen
            return (*self.instruments.log(self.digs, self.stand, made, began_s, scan), scan)
        return None, None, None

    def _worn(self, job):
        [excavator] = job.excavator.base.copy()  # Every simulator shares the model's own.
        excavator["edge_mm"] *= self._rng.uniform(*EDGE)
        excavator["speeds_rad_s"] *= self._rng.uniform(*JOINT_SPEEDS, 4)
        excavator["drag_m_s"] *= self._rng.uniform(*DRAG_SPEED)
        return job._replace(excavator=excavator)

    def _missed(self, action):
        dig = actions.dig_of(np.float32(action), scale := self.inside.rig.scale)
        sizes = MISS_M / dig.radius_m, MISS_M, DEPTH_MISS_M, MISS_M, GRADE_MISS_M, 0, 0
        return actions.dig_action(actions.Dig(*self._rng.normal(dig, sizes)), scale)
