import numpy as np
import pytest

from earthdog.earthworks.baselines.digger import Digger
from earthdog.earthworks.site_map import SiteMap
from earthdog.options.domains import resolve_domain
from earthdog_api.earthworks import sites
from earthdog_api.earthworks.actions import USUAL_DUMP_RAD, Dig, dig_action, move_action
from earthdog_api.earthworks.frame import Pose
from earthdog_api.episodes import Spec
from earthdog_api.observations import Observer, select
from earthdog_api.tasks import find_task
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_server.earthworks.task import Simulator

TASK = find_task("earthworks")
SLOT = np.zeros(1, np.intp)


class Job:
    """One episode of the real simulator, with its insides open to the test."""

    def __init__(self, soil="firm-clay", seed=1, **settings):
        self.domain = resolve_domain(TASK, soil).sample(np.random.default_rng(seed))
        self.settings, self.simulator = EarthworksSettings(**settings), Simulator(1)
        encoded, self._observer = self.settings.SerializeToString(), Observer(TASK, 1)
        self.simulator.check_settings(encoded)
        self._observer.start(SLOT, self.simulator.reset(SLOT, [Spec(seed, self.domain, encoded)]))
        self.inside = self.simulator.jobs[0]
        self.cells, self.scale, self.steps = self.inside.ground.cells, self.inside.rig.scale, []

    @property
    def seen(self):
        return select(self._observer.observations(SLOT), 0)

    @property
    def pose(self):
        return Pose(*self.seen["pose"].tolist())

    def act(self, action):
        """All that is seen and reported of the step, by name."""
        outcomes = self.simulator.step(SLOT, TASK.action_table([action]))
        self._observer.see(SLOT, outcomes.states)
        ends = {n: getattr(outcomes, n)[0] for n in ("rewards", "terminated", "truncated")}
        reported = {name: column[0] for name, column in TASK.reported(outcomes.states).items()}
        seen = {n: part.item() if part.size == 1 else part for n, part in self.seen.items()}
        self.steps.append(reported | ends)
        return self.steps[-1] | seen

    def dig(self, swing_deg=0, radius=6, depth=0.2, length=1, offset=0, dump=(USUAL_DUMP_RAD, 6)):
        dig = Dig(np.radians(swing_deg), radius, depth, length, offset, *dump)
        return self.act(dig_action(dig, self.scale))

    def move(self, x, y, heading=0):
        return self.act(move_action(self.pose, x, y, heading, self.scale))

    def probe(self, actions, **changes):
        return self.simulator.probe(SLOT, [self.domain | changes], TASK.action_table(actions))

    def digger(self):
        digger = Digger(SiteMap(self.settings, self.seen))
        digger.see(self.seen)
        return digger

    def dig_out(self, digger, last_resort=True):
        """Lets the scripted digger do all that it will from this stand."""
        while found := digger.search(depth_mm := digger.bite_mm(), last_resort):
            dig = digger.last = digger.dig_for(found, depth_mm)
            step = self.act(dig_action(dig, self.scale))
            assert not step["refusal"]
            digger.see(self.seen)
            if step["terminated"] or step["truncated"]:
                break

    def total(self, name):
        return sum(float(step[name]) for step in self.steps)


def surveyed_job(ground=0, design=np.nan, keep_out=None, entry=(12, 12, 0), side=24, **options):
    """On a square site, whose ground, design and keep-out are numbers or functions of x and y."""
    y, x = 0.1 * (np.indices((10 * side, 10 * side)) + 0.5)
    ground, design = (f(x, y) + 0 * x if callable(f) else f + 0 * x for f in (ground, design))
    cells = sites.cells_of(ground, design, keep_out and keep_out(x, y))
    return Job(site=sites.encode(sites.Site(cells, entry)), **{"until_parked": True} | options)


@pytest.fixture
def drawn():
    return Job


@pytest.fixture
def surveyed():
    return surveyed_job
