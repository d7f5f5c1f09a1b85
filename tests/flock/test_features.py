import itertools
import math

import numpy as np
import pytest

from earthdog.flock.baselines.scripted import Scripted
from earthdog.flock.features import PARTS, SIZE, dog_features, to_actions
from earthdog_api.errors import UserError

# The dog looks south at two free sheep, and the goal is straight ahead, so its y is east.
# A third sheep is penned.
SCENE = {
    "sheep": [[1, 20, 0, -1, 0], [-1, 10, 0, 0, 0], [0, -2, 1, 0, 1]],
    "dogs": [[0, 25, 3, 0], [-20, 25, 0, 0], [5, 25, 0, 0]],
    "field": [-30, 20, 50, 3, 5],
}


@pytest.fixture(scope="module")
def batch(trials, mixed):
    return next(itertools.islice(trials.play(Scripted(), mixed), 3, None)).observations


def test_each_part_is_what_the_manual_says():
    def place(ahead_m, left_m):
        distance_m = math.hypot(ahead_m, left_m)
        return [ahead_m / distance_m, left_m / distance_m, math.log1p(distance_m / 10)]

    def near(distance_m):
        return 1 / (1 + distance_m / 5)

    shares, nearest = np.zeros((12, 4)), np.zeros(12)
    shares[0, 1] = shares[11, 3] = 0.5**0.5
    nearest[[0, 11]] = near(26**0.5), near(226**0.5)
    spread = math.log1p(26**0.5 / 10)
    free, weights = np.array([1 + 20j, -1 + 10j]), nearest[[0, 11]] ** 4
    tail_weights = np.array([1, 1 / (1 + 104 / 25) ** 2])

    def group(weights):
        """South is x and east is y, so a place in the field turns by a quarter."""
        centre = free @ weights / weights.sum()
        offset, way = 1j * (centre - 25j), -1j * centre / abs(centre)
        bearing = way / offset * abs(offset)
        moving = [weights[0] / weights.sum(), 0]
        return [
            *place(offset.real, offset.imag),
            *moving,
            way.real,
            way.imag,
            bearing.real,
            bearing.imag,
        ]

    tail_m = abs(free @ tail_weights / tail_weights.sum())
    expected = {
        "shares": shares.ravel(),
        "nearest": nearest,
        "running": [1 / 3, 0, 0, -1 / 3],
        "goal": place(25, 0),
        "centre": [math.log(2)],
        "centre_to_goal": place(15, 0),
        "rearmost": place(5, 1),
        "stray": place(5, 1),
        "flock_velocity": [0.5, 0],
        "near": group(weights),
        "tail": [*group(tail_weights), (tail_weights.sum() / 2) ** 0.5, math.log1p(tail_m / 10)],
        "own_velocity": [0, 1],
        "flock": [spread, spread, 0.5, 2 / 3, math.log(3) / 5],
        "north": [-1, 0],
        "fences": [near(30), near(20), near(25), near(25)],
        "other_dogs": [0, 1, near(5), 0, -1, near(20), *[0] * 6],
    }
    features = dog_features(SCENE)
    assert features.shape == (3, SIZE)
    assert expected.keys() == PARTS.keys()
    for name, values in expected.items():
        assert features[0, PARTS[name]] == pytest.approx(values, abs=1e-6), name


def test_moves_turn_from_the_dog_s_frame_to_the_field_s():
    for move, action in ([1, 0], [0, -1]), ([0, 0.5], [0.5, 0]), ([-3, 4], [0.8, 0.6]):
        assert to_actions(SCENE, [move] * 3)[0] == pytest.approx(action)


def test_a_scene_and_its_mirror_image_have_the_same_features_and_mirrored_moves(batch):
    seen = {name: part[1] for name, part in batch.items()}
    west, east, *rest = seen["field"]
    mirrored = {"sheep": seen["sheep"] * [-1, 1, -1, 1, 1], "dogs": seen["dogs"] * [-1, 1, -1, 1]}
    mirrored["field"] = [-east, -west, *rest]
    assert dog_features(mirrored)[:3] == pytest.approx(dog_features(seen)[:3], abs=1e-6)
    moves = np.full((5, 2), 0.5)
    assert to_actions(mirrored, moves) == pytest.approx(to_actions(seen, moves) * [-1, 1])


def test_each_dog_s_tail_is_among_the_sheep_that_are_its_own():
    sheep = [[-20, 30, 0, 0, 0], [20, 31, 0, 0, 0]]
    apart = {**SCENE, "sheep": sheep, "dogs": [[-20, 35, 0, 0], [20, 36, 0, 0]]}
    distances = dog_features(apart)[:, PARTS["tail"].start + 2]
    assert distances == pytest.approx([math.log(1.5)] * 2, abs=0.001)


def test_padding_changes_no_feature(batch):
    features = dog_features(batch)
    for row, together in enumerate(features):
        alone = {name: part[row] for name, part in batch.items()}
        for name in "sheep", "dogs":
            alone[name] = alone[name][~np.isnan(alone[name][:, 0])]
        dogs = len(alone["dogs"])
        assert np.array_equal(dog_features(alone), together[:dogs])
        assert np.abs(together[:dogs]).max() < 4
        assert np.isnan(together[dogs:]).all()


def test_the_order_of_the_animals_changes_no_feature(batch):
    seen = {name: part[1] for name, part in batch.items()}
    shuffled = {**seen, "sheep": seen["sheep"][99::-1], "dogs": seen["dogs"][2::-1]}
    assert dog_features(shuffled)[::-1] == pytest.approx(dog_features(seen)[:3], abs=1e-6)


def test_features_are_finite_when_every_sheep_is_penned():
    assert np.isfinite(dog_features({**SCENE, "sheep": SCENE["sheep"][2:]})).all()


@pytest.mark.parametrize(
    "wrong",
    [
        np.zeros(5),
        {"sheep": SCENE["sheep"]},
        {**SCENE, "sheep": np.zeros((3, 2))},
        {**SCENE, "dogs": np.zeros(4)},
        {**SCENE, "dogs": np.zeros((6, 4))},
        {**SCENE, "field": [SCENE["field"]] * 2},
    ],
)
def test_what_is_not_an_observation_is_refused(wrong):
    with pytest.raises(UserError, match="dogs"):
        dog_features(wrong)
