import cmath
from types import SimpleNamespace

import numpy as np
import pytest

import earthdog
from earthdog.playing.environments import Steps
from earthdog.playing.spaces import observation_space
from earthdog.registry import find_kit
from earthdog.training.networks import one_thread, seeded
from earthdog.training.ppo import Ppo
from earthdog_api.earthworks.actions import dig_of
from earthdog_api.earthworks.frame import AXIS_COLUMN, AXIS_ROW
from earthdog_api.episodes import Outcomes
from earthdog_api.excavation import sector
from earthdog_api.excavation.arcs import arcs_for
from earthdog_api.observations import each_part

SMALL = {"method": "ppo", "num_envs": 4, "horizon": 7, "batch_size": 14, "width": 16}


@pytest.mark.parametrize(
    ("task", "options", "test"),
    [
        ("excavation", {"sampler": "adversarial"}, {}),
        ("herding", {}, {}),
        ("flock", {"varied": True}, {"dogs": 2, "sheep": 5}),
        ("earthworks", {}, {}),
    ],
)
def test_it_trains_resumes_and_is_tested_on_every_task(resumes_exactly, task, options, test):
    episodes = resumes_exactly(task, steps=150, **SMALL, **options)
    assert earthdog.open_log("whole").config["horizon"] == 7
    earthdog.collect(task, "whole", out="test", episodes=1, **test)
    assert earthdog.open_log("test").episode(0).outcome in ("terminated", "truncated")
    if task == "flock":
        assert len({episode.actions.shape[1] for episode in episodes}) > 1


@pytest.fixture(autouse=True)
def _seeded_minibatches():
    np.random.seed(0)  # noqa: NPY002


def learner(choices, steps, **options):
    """For observations that are their own features."""
    features = SimpleNamespace(size=1, numbers=1, choices=choices, of=np.float32)
    features.actions = lambda observations, chosen: chosen
    rng = np.random.default_rng(0)
    setup = earthdog.Setup(None, True, 32, steps, "cpu", rng, features, None, None)
    with seeded(0):
        return Ppo(setup, width=16, batch_size=64, **options)


def step(ppo, seen, reward, terminated=True, truncated=False):
    slots = np.arange(32)
    chosen = ppo.act_batch(slots, seen)
    ends = np.full(32, terminated), np.full(32, truncated)
    taken = Steps(slots, chosen, Outcomes(reward(chosen), *ends, {}), seen)
    ppo.learn(earthdog.Transitions(**vars(taken), before=seen, rewards=taken.outcomes.rewards))
    return taken.outcomes.rewards.mean()


@pytest.mark.parametrize("choices", [0, 2])
def test_agents_that_share_a_reward_each_learn_their_own_part(choices):
    ppo, rng = learner(choices, 32 * 200, horizon=4, learning_rate=1e-2), np.random.default_rng(1)

    def play():
        seen = rng.integers(2, size=(32, 2, 1)).astype(float)
        seen[::2, 1] = np.nan
        return step(ppo, seen, lambda a: -np.nanmean(abs(a.reshape(seen.shape) - seen), (1, 2)))

    with one_thread(), seeded(0):
        rewards = [play() for _ in range(200)]
    assert np.mean(rewards[:4]) < -0.4
    assert np.mean(rewards[-20:]) > -0.2


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_it_bootstraps_at_a_time_limit_and_its_error_falls(terminated, value):
    ppo, seen = (
        learner(2, 32 * 300, horizon=2, discount=0.5, learning_rate=2e-2),
        np.ones((32, 1, 1)),
    )
    errors = []
    with one_thread(), seeded(0):
        for _ in range(150):
            ppo.begin(np.arange(32), [])
            step(ppo, seen, lambda chosen: np.ones(32), terminated, not terminated)
            errors.append(ppo.errors(np.arange(32)).mean())
    assert ppo.value(seen) == pytest.approx(value, abs=0.1)
    assert errors[-1] < 0.1 < errors[0]


def test_an_advantage_stops_at_the_end_of_its_episode():
    ppo, seen = learner(2, 1000, horizon=3, discount=0.5, gae_lambda=1), np.ones((32, 1, 1))
    for reward, ends in (1.0, False), (2.0, True), (4.0, True):
        step(ppo, seen, lambda _, reward=reward: np.full(32, reward), ends)
    returns = ppo.model.rollout_buffer.returns.reshape(3, 32)
    assert pytest.approx(np.tile([2, 2, 4], (32, 1)), abs=1e-5) == returns.T


def test_a_loss_that_is_no_number_stops_it_before_its_weights_are_spoilt():
    ppo = learner(0, 1000, horizon=1)
    with pytest.raises(earthdog.UserError, match="gradient is nan: lower the learning_rate"):
        step(ppo, np.ones((32, 1, 1)), lambda _: np.full(32, np.nan))
    assert all(weights.isfinite().all() for weights in ppo.policy.parameters())


def test_its_defaults_learn_to_dig():
    def digs_to_90(steps):
        earthdog.train("excavation", str(steps), method="ppo", steps=steps)
        test = earthdog.evaluate("excavation", str(steps), domain="soft-solid", episodes=3)
        return test["domains"]["soft-solid"]["digs_to_90"]

    assert digs_to_90(8000) < 0.8 * digs_to_90(1)


@pytest.mark.parametrize(
    ("task", "row", "column"), [("excavation", 30, 25), ("earthworks", 40, 35)]
)
def test_an_action_of_zeros_digs_at_the_only_heap(task, row, column):
    kit = find_kit(task)
    seen = each_part(lambda part: 0 * part[None], observation_space(kit.task, b"").sample())
    image = seen if task == "excavation" else seen["above_design_m"]
    image[0, 0, row - 3 : row + 4, column - 3 : column + 4] = 0.4
    features = kit.learning.features(kit.task, b"")
    assert features.of(seen).shape == (1, 1, features.size)
    (action,) = features.actions(seen, np.zeros((1, 1, features.numbers)))
    if task == "excavation":
        heap = sector.SWING_RAD[row, column], sector.RADIUS_M[row, column]
        aim = arcs_for(action)[:2]
    else:
        radius, swing_rad = cmath.polar(complex(AXIS_ROW - row, AXIS_COLUMN - column))
        heap, aim = (swing_rad, radius / 10), dig_of(action.astype(np.float32), 1)[:2]
    assert aim == pytest.approx(heap, rel=0.06)


def test_episodes_that_are_given_up_resume_exactly(resumes_exactly):
    options = {"field": "open", "sampler": "level-replay", "episode_steps": 9}
    episodes = resumes_exactly("flock", steps=150, **SMALL, **options)
    assert [episode.steps for episode in episodes[:16]] == [9] * 16
    assert {episode.outcome for episode in episodes} == {"interrupted"}
