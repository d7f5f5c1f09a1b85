import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earthdog
from earthdog.options.domains import resolve_domain
from earthdog.playing.evaluation import resolve_domains
from earthdog.replay import spec_in
from earthdog_api import v1
from earthdog_api.episodes import Spec
from earthdog_api.herding.arena import FIELD_M
from earthdog_api.tasks import find_task
from earthdog_server.excavation.task import Simulator as Excavation
from earthdog_server.herding.task import Simulator as Herding

TASK, SOIL = find_task("excavation"), earthdog.describe("excavation")


@given(st.integers(0, 2**32))
def test_z_converts_both_ways(seed):
    domain = resolve_domain(TASK).sample(np.random.default_rng(seed))
    z = SOIL.to_z(domain)
    assert set(z[4:8]) <= {-1, 0, 1}
    assert SOIL.from_z(z) == pytest.approx(domain, abs=1e-4)


def test_the_hardest_test_soil_is_the_papers_corner():
    z = SOIL.to_z(resolve_domain(TASK, "Hard_Crumbly").sample(np.random.default_rng(0)))
    assert z.tolist() == pytest.approx([-1, 0, 1, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    "text",
    [
        "cohesion_kpa = [40, 60]\nswell = [1.2, 1.3]\n",
        "\ufeff# Site 4\r\n\r\nCohesion_kPa = [60.0, 40]\r\nSWELL = 1.25",
    ],
)
def test_a_file_gives_values_or_ranges_however_it_was_saved(tmp_path, text):
    (tmp_path / "clay.toml").write_bytes(text.encode())
    clay, rng = resolve_domain(TASK, tmp_path / "clay.toml"), np.random.default_rng(0)
    drawn = [clay.sample(rng) for _ in range(100)]
    cohesions = [domain["cohesion_kpa"] for domain in drawn]
    assert clay.name == "clay"
    assert 40 <= min(cohesions) < 43 < 57 < max(cohesions) <= 60
    assert {domain["swell"] for domain in drawn} == {1.25}
    assert len({domain["penetration_kpa"] for domain in drawn}) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# empty", "sets no parameter"),
        ("cohesion = 50", "did you mean 'cohesion_kpa'"),
        ("cohesion_kpa = 5e4", "cohesion_kpa is 50000: it must be from 0 to 1000 kPa"),
        ("cohesion_kpa = nan", "cohesion_kpa is nan"),
        ("cohesion_kpa = [50, nan]", "cohesion_kpa is nan"),
        ("cohesion_kpa = '50'", "give a number, a range"),
        ("cohesion_kpa = [10, 70, 50]", "put its likely value between"),
        ("cohesion_kpa = [10, '70', 90]", "give a number, a range"),
        ("cohesion_kpa = 50,5", "not valid TOML"),
        ("swell = [0.3, 1.25]", "swell is 0.3: it must be from 1 to 2"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, cause):
    (tmp_path / "clay.toml").write_text(text)
    with pytest.raises(earthdog.UserError, match=f"clay.toml.*{cause}"):
        resolve_domain(TASK, tmp_path / "clay.toml")


def test_a_missing_file_and_a_huge_one_are_refused(tmp_path):
    with pytest.raises(earthdog.UserError, match="cannot read"):
        resolve_domain(TASK, tmp_path / "clay.toml")
    (tmp_path / "clay.toml").write_text("".join(f"k{n} = 1\n" for n in range(100_000)))
    with pytest.raises(earthdog.UserError, match="1 MB"):
        resolve_domain(TASK, tmp_path / "clay.toml")


def test_several_mappings_may_hold_numpy_and_are_told_apart():
    soils = [{"cohesion_kpa": np.float32(50)}, {"cohesion_kpa": np.array([20, 30])}]
    found = {d.name: d.ranges["cohesion_kpa"] for d in resolve_domains(TASK, soils)}
    assert found == {"custom": (50, 50), "custom-2": (20, 30)}
    for wrong in ([], ["random", "Random"]):
        with pytest.raises(earthdog.UserError):
            resolve_domains(TASK, wrong)


def test_no_proto_lists_messages_in_an_option():
    """`@grpc/proto-loader` cannot parse `values: [{...}, {...}]`."""
    protos = list(Path(v1.__file__).parent.glob("*.proto"))
    assert protos
    assert not [path for path in protos if re.search(r":\s*\[\s*\{", path.read_text())]


def test_z_goes_on_linearly_past_the_declared_range():
    named = {p.name: p for p in SOIL.parameters}
    for name, value, z in [
        ("cohesion_kpa", 155, -2),
        ("cohesion_kpa", 0, 1.1),
        ("swell", 1.345, 0.5),
        ("swell", 1.63, 2),
        ("penetration_kpa", 50, -2.5),
    ]:
        assert named[name].to_z(value) == pytest.approx(z)
        assert named[name].from_z(z) == pytest.approx(value)
    assert named["cohesion_kpa"].from_z(5) == 0


def test_a_range_between_or_past_the_levels_is_drawn_whole():
    rng = np.random.default_rng(0)
    for low, high in [(1.3, 1.4), (1.0, 1.6)]:
        soils = resolve_domain(TASK, {"swell": [low, high]})
        drawn = [soils.sample(rng)["swell"] for _ in range(200)]
        assert (min(drawn), max(drawn)) == pytest.approx((low, high), abs=0.02)


@pytest.mark.parametrize(
    ("task", "domain"),
    [
        ("excavation", {"cohesion_kpa": 0, "friction_angle_deg": 34}),
        ("excavation", {"cohesion_kpa": 150, "swell": 1.3}),
        ("herding", {"sheep_speed_m_s": 0.35}),
    ],
)
def test_a_possible_value_past_the_declared_range_runs(server, tmp_path, task, domain):
    earthdog.collect(
        task, "scripted", out=tmp_path / "run", episodes=1, domain=domain, server=server
    )
    episode = earthdog.open_log(tmp_path / "run").episode(0)
    assert domain.items() <= episode.spec.domain.items()
    assert episode.rewards.sum() > 0
    if task == "excavation":
        moved = spec_in(episode, resolve_domain(TASK, {"collapse_degree": 0.1}))
        assert moved.domain == {**episode.spec.domain, "collapse_degree": 0.1}


def at_the_limits(task, simulator, steps):
    """Random actions in every corner of what the server accepts: the outcomes of each step."""
    found, ends = find_task(task), earthdog.describe(task).parameters
    corners = itertools.product(*([(p.name, p.least), (p.name, p.most)] for p in ends))
    specs = [Spec(seed, dict(corner), b"", "") for seed, corner in enumerate(corners)]
    running, rng = simulator(len(specs)), np.random.default_rng(0)
    slots = np.arange(len(specs))
    yield running.reset(slots, specs), None
    for _ in range(steps):
        shape = (len(slots), *found.actions.shape)
        actions = (
            rng.integers(8, size=shape) if found.actions.choices else rng.uniform(-1, 1, shape)
        )
        outcomes = running.step(slots, found.action_table(actions))
        yield outcomes.states, outcomes.rewards


def test_every_accepted_soil_gives_at_most_a_bucket_and_makes_no_soil():
    steps = at_the_limits("excavation", Excavation, 20)
    left_m3 = next(steps)[0]["remaining_m3"].astype(float)
    for states, removed_m3 in steps:
        assert ((removed_m3 >= 0) & (removed_m3 + states["overcut_m3"] < 0.54)).all()
        left_m3 -= removed_m3
        assert (states["remaining_m3"] <= left_m3 + 1e-4).all()


def test_every_accepted_field_keeps_both_robots_inside_it():
    for states, _ in at_the_limits("herding", Herding, 12):
        assert all(np.isfinite(column).all() for column in states.values())
        places = np.array([states[f"{who}_{axis}_m"] for who in ("dog", "sheep") for axis in "xy"])
        assert ((places > 0) & (places < FIELD_M)).all()
