"""Default training, what is added to its rewards, and the weights that it gave."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import earthdog
from earthdog.flock.baselines.scripted import Scripted
from earthdog.flock.shaping import shaping
from earthdog.kit import TakenStep
from earthdog.options.config import resolve_config
from earthdog.registry import find_kit
from earthdog.training.learners import name_of
from earthdog_api.episodes import Outcomes
from earthdog_api.observations import select


class Idle:
    act_batch = learn = state = restore = None

    def __init__(self, setup, discount=0.5):
        pass


def config(**given):
    return resolve_config(find_kit("flock").training_for(given.get("method")).config, given)


def test_the_defaults_suit_the_settings():
    assert config().varied
    for given in {"field": "paddock"}, {"dogs": 3}, {"offline": ["run"]}, {"varied": False}:
        assert not config(**given).varied
    usual = config(field="open")
    assert (usual.domain, usual.discount) == (["strombom-10", "strombom-20"], 0.995)
    assert config(field="open", domain="random", discount=0.9).domain == ["random"]
    own = config(field="open", method=name_of(Idle))
    assert (own.domain, own.discount) == (usual.domain, 0.5)
    for stored in config(), usual:
        assert config(**stored.model_dump(mode="json")).model_dump() == stored.model_dump()
    with pytest.raises(earthdog.UserError, match="stepwise"):
        config(stepwise=True, shaping=0)


def paid(field, last_sheep, dog, progress=None, split=False):
    """For a step that the task pays -0.01 for, from sheep at 40 m and 60 m north of the goal."""
    before, after = (
        {
            "sheep": np.array([[[0, 40, 0, 0, 0], [0, y, 0, 0, 0]]]),
            "dogs": np.array([[[0, at, 0, 0]]]),
            "field": np.array([field]),
        }
        for y, at in ((60, 20), (last_sheep, dog))
    )
    outcomes = Outcomes(
        np.array([-0.01]), np.array([split]), np.array([False]), {"penned": np.zeros(1)}
    )
    options = SimpleNamespace(stepwise=progress is not None)
    return (
        outcomes.rewards + shaping(TakenStep(before, after, outcomes, progress, options))
    ).item()


def test_what_a_learner_is_paid_is_what_the_manual_says():
    fenced, unfenced = [-40, 40, 80, 3, 5], [0] * 5
    assert paid(fenced, 56, 25) == pytest.approx(-0.01 + 0.02 * 4)
    assert paid(unfenced, 60, 20) == pytest.approx(0)
    assert paid(unfenced, 56, 25) == pytest.approx(0.03 * 2 + 0.005 * 7)
    assert paid(unfenced, 60, 20, split=True) == pytest.approx(-1)
    stages = [paid(fenced, 56, 25, progress) for progress in (0.3, 0.6, 0.7)]
    assert stages == pytest.approx([0.02 * 7, 0.02 * 2, paid(fenced, 56, 25)])


@pytest.fixture(scope="module")
def pretrained():
    return earthdog.load_policy("pretrained", "flock")


@pytest.mark.parametrize(
    ("domain", "settings", "episodes", "share"),
    [
        ("random", {}, 100, 0.95),
        ("random", {"field": "hill", "dogs": 3}, 20, 1.15),
        ("random", {"dogs": 5, "sheep": 10}, 20, 1.3),
        ("strombom-20", {"field": "open"}, 4, 1.15),
    ],
)
def test_pretrained_pens_the_flock_beside_the_rule(
    trials, pretrained, domain, settings, episodes, share
):
    specs = trials.draw(episodes, 1, domain, **settings)
    own, rule = (trials.endings(policy, specs) for policy in (pretrained, Scripted()))
    assert (own["penned"] == 1).all()
    assert own["seconds"].mean() < share * rule["seconds"].mean()


def test_pretrained_acts_in_a_mixed_batch_as_in_each_field(trials, pretrained, mixed):
    slots, _, seen = next(itertools.islice(trials.play(Scripted(), mixed), 3, None))
    alone = [pretrained.act(select(seen, row)) for row in range(len(slots))]
    assert pretrained.act_batch(slots, seen) == pytest.approx(np.array(alone), abs=1e-4)


def test_the_open_field_is_tested_in_its_own_domains(server, tmp_path):
    options = {"field": "open", "episodes": 1, "out": tmp_path, "server": server}
    scores = earthdog.evaluate("flock", "pretrained", **options)["domains"]
    assert list(scores) == ["strombom", "strombom-20", "strombom-10"]
    assert scores["strombom"]["penned"] == 1


def test_a_log_of_mixed_episodes_shows_the_field_sheep_and_dogs_of_each(cli):
    cli.json("train", "flock", "--out", "run", "--steps", 64, "--num-envs", 16)
    listed = cli.json("log", "list", "run", "--limit", 16)["episodes"]
    episode = earthdog.open_log(cli.folder / "run").episode(5)
    [seen] = (each.observations for each in earthdog.with_states([episode]))
    sizes = {name: seen[name].shape[1] for name in ("sheep", "dogs")}
    assert {row["field"] for row in listed} == {"paddock", "hill"}
    assert listed[5].items() >= sizes.items()
    shown = cli.json("log", "show", "run", "--episode", 5)["settings"]
    assert shown == {"field": listed[5]["field"], **sizes}
