import cmath
import hashlib
import itertools
import math
import platform

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earthdog.herding.baselines import Scripted
from earthdog.options.domains import resolve_domain
from earthdog.playing.rollout import draw_spec
from earthdog_api.herding.arena import FIELD_M, ROBOT, Arena, may_collide
from earthdog_api.observations import episode_observations
from earthdog_api.tasks import find_task
from earthdog_server.herding import world
from earthdog_server.herding.options import OPTIONS
from earthdog_server.herding.task import Simulator

TASK = find_task("herding")
CORNERS = [ROBOT, -ROBOT, ROBOT.conjugate(), -ROBOT.conjugate()]


def specs(count, domain="random"):
    return [draw_spec(resolve_domain(TASK, domain), b"", 7, n) for n in range(count)]


def play(specs, steps, watch=lambda episode: None):
    """Each episode's observations, under the scripted dog with every fourth option its own."""
    simulator, dog, slots = Simulator(len(specs)), Scripted(), np.arange(len(specs))
    states = simulator.reset(slots, specs)
    dog.begin(slots, [0] * len(specs))
    seen, played = episode_observations(TASK, states), [[] for _ in specs]
    for step in range(steps):
        options = dog.act_batch(slots, seen)
        if step % 4 == 3:
            options = [(specs[slot].seed + step // 4) % 8 for slot in slots]
        outcomes = simulator.step(slots, TASK.action_table(options))
        for row, slot in enumerate(slots):
            played[slot].append([column[row].item() for column in outcomes.states.values()])
            watch(simulator.episodes[slot])
        slots = slots[~outcomes.ended]
        seen = episode_observations(TASK, outcomes.states)[~outcomes.ended]
        if not len(slots):
            break
    return played


def test_an_episode_is_the_same_alone_and_interleaved(monkeypatch):
    contacts, step = [], world.ContactWorld.step
    monkeypatch.setattr(world.ContactWorld, "step", lambda *a: contacts.append(1) or step(*a))
    together = play(specs(24), 100)
    assert len(contacts) > 300
    assert together == [play([spec], 100)[0] for spec in specs(24)]


def test_robots_never_pass_through_walls():
    depths = []

    def watch(episode):
        arena = episode.arena
        for at, facing in ((0, 1), (3, 4)):
            path = [(frame[at], frame[facing]) for frame in episode.trail]
            for (before, _), (after, _) in itertools.pairwise(path):
                assert world.cast_ray(arena, before, after) == 1
            for corner in (centre + way * c for centre, way in path for c in CORNERS):
                x, y = corner.real, corner.imag
                depths.append(max(-x, -y, x - FIELD_M, y - FIELD_M))
                for centre, half in arena.cage_walls:
                    gap = corner - centre
                    depths.append(min(half.real - abs(gap.real), half.imag - abs(gap.imag)))

    play(specs(40), 150, watch)
    assert 0 < max(depths) < 0.015


def test_a_robot_that_drives_blindly_at_a_thin_wall_stops_there():
    contacts, dog = world.ContactWorld(Arena(0.25)), (1.2 + 0.3j, -1 + 0j)
    for _ in range(100):
        dog, _ = contacts.step([(*dog, 0.3 * dog[1], 0), (2 + 2j, 1 + 0j, 0j, 0)])
    assert dog[0].real == pytest.approx(0.84 + ROBOT.real, abs=0.005)


def test_one_robot_pushes_the_other():
    contacts, dog, sheep = world.ContactWorld(Arena(0.25)), 1.5 + 2j, 1.85 + 2j
    for _ in range(20):
        (dog, _), (sheep, _) = contacts.step([(dog, 1, 0.3 + 0j, 0), (sheep, 1, 0j, 0)])
    assert sheep.real > 2.05
    assert (sheep - dog).real == pytest.approx(2 * ROBOT.real, abs=0.005)


places = st.builds(complex, st.floats(0.01, 1.4), st.floats(0.01, 1.4)).flatmap(
    lambda near: st.sampled_from([near, complex(FIELD_M, FIELD_M) - near])
)
facings = st.floats(-math.pi, math.pi).map(lambda angle: cmath.rect(1, angle))


@settings(max_examples=300)
@given(places, facings, places, facings)
def test_bullet_finds_no_contact_where_the_bounds_rule_one_out(dog, dog_way, sheep, sheep_way):
    arena = Arena(0.25)
    near = arena.may_touch(dog, dog_way) or arena.may_touch(sheep, sheep_way)
    if not (near or may_collide(sheep - dog, dog_way, sheep_way)):
        moved = world.ContactWorld(arena).step([(dog, dog_way, 0j, 0), (sheep, sheep_way, 0j, 0)])
        np.testing.assert_allclose(moved, [(dog, dog_way), (sheep, sheep_way)], atol=1e-9)


def test_skipping_bullet_changes_no_episode(monkeypatch, staged):
    def drive():
        episode = staged((2.2 + 1.2j, 2), (1.7 + 1.8j, 0), wheel_slip=0.1)
        return [episode.run(OPTIONS[option]) for option in (5, 1, 1, 4, 3, 2)]

    quick = drive()
    monkeypatch.setattr(Arena, "may_touch", lambda *_: True)
    np.testing.assert_allclose(drive(), quick, atol=1e-6)


@settings(max_examples=300)
@given(places, places, st.floats(0.2, 0.32))
def test_the_bound_skips_no_ray_that_would_hit(start, end, opening):
    arena, end = Arena(opening), end - (0.2 + 0.2j)
    quick = world.cast_ray(arena, start, end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(world, "may_hit", lambda *_: True)
        assert world.cast_ray(arena, start, end) == pytest.approx(quick, abs=0.01)


@pytest.mark.parametrize("opening", [0.2, 0.32, 0.25])
def test_the_opening_has_the_width_asked_for(opening):
    arena = Arena(opening)
    inside, along = arena.gate - (0.001 + 0.001j), cmath.rect(1, 3 * math.pi / 4)
    gate = arena.gate + (0.001 + 0.001j)
    assert arena.in_cage(inside)
    assert not arena.in_cage(gate)
    for way in (along, -along):
        assert world.cast_ray(arena, gate, gate + way) == pytest.approx(opening / 2, abs=0.003)


def test_an_episode_is_truncated_at_ten_minutes():
    simulator, slots = Simulator(1), np.arange(1)
    simulator.reset(slots, specs(1, {"wander_speed_m_s": 0}))
    outcomes = [simulator.step(slots, TASK.action_table([0])) for _ in range(600)]
    assert [step.truncated[0] for step in outcomes] == [False] * 599 + [True]
    assert not any(step.terminated[0] or step.rewards[0] for step in outcomes)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="episodes repeat per platform")
def test_golden_episodes_pin_herding_v0():
    played = play(specs(3, "default") + specs(3), 80)
    rounded = np.round(np.concatenate(played), 3) + 0.0
    assert [len(steps) for steps in played] == [34, 18, 23, 34, 23, 17]
    assert hashlib.sha256(rounded.tobytes()).hexdigest()[:16] == "7df27a275e1f90de"


def test_a_film_shows_the_option_in_motion_and_changes_nothing():
    simulators, slots = [Simulator(1), Simulator(1)], np.arange(1)
    for simulator in simulators:
        simulator.reset(slots, specs(1))
    assert simulators[0].render(0, 1, 64, 48).shape == (1, 48, 64, 3)
    for _ in range(2):
        filmed, plain = (s.step(slots, TASK.action_table([4])) for s in simulators)
        frames = simulators[0].render(0, 3, 160, 120)
        np.testing.assert_equal(filmed.states, plain.states)
    assert (frames[0] != frames[2]).any()
    np.testing.assert_array_equal(simulators[1].render(0, 1, 160, 120)[0], frames[2])
