import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earthdog.herding.config import TrainConfig
from earthdog.herding.learning.adaptive import APPROACH, CAPTURE, LINE_UP, AdaptiveLearners
from earthdog.herding.learning.dogs import TrainedDog
from earthdog.herding.learning.qlearning import QLearners
from earthdog.herding.learning.schedules import make_learners
from earthdog.herding.learning.views import MIRRORED_STATE, MemoryView, PaperView
from earthdog.herding.recipes import ADAPTIVE, DIRECT, STEPWISE
from earthdog.herding.scores import summarise
from earthdog.playing.environments import Steps
from earthdog_api.episodes import Outcomes

ONE = np.zeros(1, int)


def teach(learners, state, option, after, *, clock_s=0.0, seconds=1.0, **happened):
    flag = {k: np.array([happened.get(k, False)]) for k in ("a", "b", "captured", "truncated")}
    states = {"lined_up": flag["a"], "approached": flag["b"], "duration_s": np.array([seconds])}
    outcomes = Outcomes(flag["captured"] * 1.0, flag["captured"], flag["truncated"], states)
    steps = Steps(ONE, ONE + option, outcomes, np.zeros((1, 5), np.float32))
    learners.clock_s[:] = clock_s
    learners.learn_between(steps, ONE + state, ONE + after)


@pytest.mark.parametrize(
    ("end", "target"),
    [({}, 0.5 * 0.98**2), ({"truncated": True}, 0.5 * 0.98**2), ({"captured": True}, 1)],
)
def test_q_learning_discounts_by_duration_and_bootstraps_unless_captured(end, target):
    learners = QLearners(DIRECT, 1, 3600)
    learners.values[0, 9, 6] = 0.5
    teach(learners, 4, 2, 9, seconds=2.0, **end)
    assert learners.values[0, 4, 2] == pytest.approx(0.8 * 0.1 + 0.2 * target)


@pytest.mark.parametrize(("hour", "pay"), [(0, 0.001), (1.99, 0.001), (2, 0.05), (4, 1), (5.9, 1)])
def test_each_stepwise_reward_replaces_the_one_before(hour, pay):
    learners = QLearners(STEPWISE, 1, 6 * 3600)
    teach(learners, 4, 2, 9, clock_s=hour * 3600, a=True, b=True, captured=True)
    assert learners.values[0, 4, 2] == pytest.approx(STEPWISE.learning_rate * pay)


def test_the_stage_rewards_are_options_and_a_sampler_sees_the_error():
    learners = make_learners(TrainConfig(schedule="stepwise", trials=1, approach_reward=0.5))
    teach(learners, 4, 2, 9, clock_s=3 * 3600, a=True, b=True)
    assert (learners.last_errors, learners.values[0, 4, 2]) == ([0.5], 0.05)
    dogs = make_learners(TrainConfig(trials=3, line_up_reward=1, capture_reward=3))
    dogs.stage[:] = LINE_UP, APPROACH, CAPTURE
    assert dogs.pay(np.arange(3)).tolist() == [[1, 0, 0], [0, 0.12, 0], [0, 0.12, 3]]


def test_ties_are_broken_at_random_and_epsilon_explores():
    values, slots = np.zeros((PaperView.size, 8)), np.arange(4000)
    values[:, [2, 5]] = 1
    dog = TrainedDog(PaperView(), 0.2, 1, values)
    dog.begin(slots, slots.tolist())
    shares = np.bincount(dog.act_batch(slots, np.zeros((4000, 5), np.float32))) / 4000
    np.testing.assert_allclose(shares, 0.025 + 0.4 * values[0], atol=0.02)


sightings = st.one_of(
    st.just((0, 0)), st.tuples(st.integers(-20, 20).map(lambda n: n / 20), st.just(1))
)


@given(sightings, sightings, st.floats(1, 135), st.integers(0, 29), st.integers(0, 7))
def test_a_mirrored_world_gives_the_mirrored_state(sheep, cage, head, before, option):
    view, seen = MemoryView(), np.array([[*sheep, *cage, head]], np.float32)
    state = view.state(seen, ONE + before, ONE + option)
    mirrored = view.state(seen * [-1, 1, -1, 1, -1], MIRRORED_STATE[ONE + before], ONE + option)
    assert mirrored == MIRRORED_STATE[state]


def test_a_new_stage_replans_from_old_experience():
    learners = AdaptiveLearners(1)
    for _ in range(10):
        teach(learners, 12, 0, 12, a=True)
        teach(learners, 12, 2, 14)
        teach(learners, 14, 1, 14, captured=True)
    chosen = []
    for stage in (LINE_UP, CAPTURE):
        learners.stage[:] = stage
        learners.plan(ONE)
        chosen.append(learners.values[0, [12, MIRRORED_STATE[12]]].argmax(axis=1).tolist())
    assert chosen == [[0, 0], [2, 3]]


def live(learners, seconds, every=None, **reward):
    for second in range(seconds):
        teach(learners, 0, 0, 0, **(reward if every and second % every == 0 else {}))


def test_a_stage_lasts_while_nothing_is_earned_or_earnings_grow():
    learners = AdaptiveLearners(1)
    live(learners, 600)
    for every in (30, 10, 5):
        live(learners, 60, every, a=True)
    assert learners.stage == LINE_UP
    settled = learners.exploration(ONE)
    live(learners, 60, 5, a=True)
    assert learners.stage == APPROACH
    assert learners.exploration(ONE) > settled + 0.2


@pytest.mark.parametrize(("every", "stage"), [(100, CAPTURE), (400, LINE_UP)])
def test_a_stalled_dog_goes_back_to_the_first_stage(every, stage):
    learners = AdaptiveLearners(1)
    learners.stage[:] = CAPTURE
    live(learners, int(1.5 * ADAPTIVE.stall_s), every, captured=True)
    assert learners.stage == stage
    assert (learners.tries.sum() > 1000) == (stage == CAPTURE)


def test_failed_episodes_count_against_the_rate():
    rows = [
        {"captured": 1, "duration_s": 120, "in_cage_s": 0},
        {"captured": 0, "duration_s": 600, "in_cage_s": 72},
    ]
    summary = summarise(rows)
    assert (summary["captures_per_hour"], summary["in_cage_share"]) == pytest.approx((5, 0.1))
