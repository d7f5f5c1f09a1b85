import gymnasium
import numpy as np
import pytest
import torch

import earthdog
from earthdog.digging.learning.snapshots import load_weights
from earthdog.excavation import evidence
from earthdog.excavation.config import Options, TrainConfig
from earthdog.excavation.views import VIEWS
from earthdog.training import run as training


def same_weights(first, second):
    one, other = load_weights(VIEWS.task, first).arrays, load_weights(VIEWS.task, second).arrays
    return all(np.array_equal(one[name], other[name]) for name in one | other)


def test_a_short_run_beats_scripted_on_hard_soil_that_it_is_not_told(cli, trained):
    learned, scripted = (
        cli.json(
            "eval", "excavation", "--policy", policy, "--episodes", 4, "--soil", "hard-crumbly"
        )
        for policy in (trained, "scripted")
    )
    learned, scripted = (result["domains"]["hard-crumbly"] for result in (learned, scripted))
    assert learned["cleared"] >= 0.9
    assert learned["digs_to_90"] < scripted["digs_to_90"]


def test_every_dig_is_logged_and_ten_snapshots_are_kept(trained):
    assert sum(episode.steps for episode in earthdog.open_log(trained).summaries()) == 6000
    digs = [load_weights(VIEWS.task, trained, number).state["digs"] for number in range(1, 11)]
    assert digs == pytest.approx(range(600, 6001, 600), abs=16)


@pytest.mark.parametrize("method", earthdog.METHODS)
def test_the_same_seed_gives_the_same_run_even_if_it_was_stopped(
    server, tmp_path, method, monkeypatch
):
    options = {"method": method, "steps": 555, "num_envs": 8, "batch_size": 16, "server": server}
    result = earthdog.train("excavation", tmp_path / "whole", **options)
    assert (result["steps"], result["episodes"]) == (
        555,
        len(earthdog.open_log(tmp_path / "whole")),
    )

    monkeypatch.setattr(training.TrainingRun, "checkpoint_due", property(stop_at_seven_tenths))
    with pytest.raises(KeyboardInterrupt):
        earthdog.train("excavation", tmp_path / "stopped", **options)
    monkeypatch.undo()
    assert not same_weights(tmp_path / "whole", tmp_path / "stopped")
    earthdog.train("excavation", tmp_path / "stopped", resume=True, server=server)
    assert same_weights(tmp_path / "whole", tmp_path / "stopped")


def stop_at_seven_tenths(run):
    run.stop()
    return (run.path / "checkpoints/snapshot-07.safetensors").exists()


def test_another_seed_gives_another_run(server, tmp_path):
    for seed in (0, 1):
        earthdog.train("excavation", tmp_path / str(seed), steps=300, seed=seed, server=server)
    assert not same_weights(tmp_path / "0", tmp_path / "1")


class Hardest:
    def sample(self, progress):
        assert len(progress.values([progress.uniform()] * 3)) == 3
        return {"cohesion_kpa": 105}


class Linear(torch.nn.Module):
    memory = 3

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(evidence.FEATURES, 9)

    def estimate(self, digs):
        return self.layer(torch.dropout(digs.mean(dim=1), 0.1, self.training))

    def loss(self, digs, z):
        return (self.estimate(digs) - z).square().sum(dim=1)


def test_a_users_own_sampler_and_estimator(server, tmp_path):
    untrained = Linear()
    options = {"steps": 300, "domain": {"swell": np.float64(1.44)}, "server": server}
    runs = tmp_path / "first", tmp_path / "again"
    for run in runs:
        earthdog.train("excavation", run, sampler=Hardest(), estimator=untrained, **options)
    assert same_weights(*runs)
    soils = [episode.domain for episode in earthdog.open_log(runs[0]).summaries()]
    assert {(soil["cohesion_kpa"], soil["swell"]) for soil in soils} == {(105, 1.44)}
    loaded = earthdog.load_policy(runs[0], estimator=Linear()).estimator
    assert not torch.equal(loaded.layer.weight, untrained.layer.weight)


def test_a_users_own_method_and_policy_by_name(cli):
    (cli.folder / "mine.py").write_text(
        "import dataclasses, earthdog\n"
        "method = dataclasses.replace(earthdog.METHODS['spade'], estimator=None)\n"
        "class Shallow:\n"
        "    def reset(self): print('this must not spoil the JSON')\n"
        "    def act(self, observation): return [0, 0, -1]\n"
    )
    result = cli.json(
        "train", "excavation", "--out", "run", "--method", "mine:method", "--steps", 300
    )
    assert result["steps"] == 300
    assert load_weights(VIEWS.task, cli.folder / "run").state["estimator"] is None
    scores = cli.json("eval", "excavation", "--policy", "mine:Shallow", "--episodes", 2)
    assert [row["digs"] < 5 for row in scores["domains"].values()] == [True] * 5


def dig(policy, server, soil, digs, see=lambda image: image, stray=1, report=True):
    with gymnasium.make("earthdog/Excavation-v0", server=server) as env:
        image, info = env.reset(seed=5, options={"domain": soil})
        policy.reset()
        executed = None
        for _ in range(digs):
            action = policy.act(see(image), executed=executed if report else None)
            executed = np.float32(action * stray)
            image, _, _, _, info = env.step(executed)
    return info


def test_pretrained_works_out_the_soil_from_the_digs_that_were_really_made(server):
    policy, stray = earthdog.load_policy("pretrained"), np.array([0.6, 0.6, 1])
    dig(policy, server, "hard-solid", 12, stray=stray, report=False)
    assert policy.estimate["collapse_probability"] > 0.3  # A cut elsewhere looks like a collapse.
    dig(policy, server, "hard-solid", 12, stray=stray)
    assert policy.estimate["cohesion_kpa"] > 80
    assert policy.estimate["collapse_probability"] < 0.3
    dig(policy, server, "soft-crumbly", 12, stray=stray)
    assert policy.estimate["collapse_probability"] > 0.7


def test_the_estimate_comes_from_the_ground_and_not_from_the_policys_own_choices(server, trained):
    for policy in (earthdog.load_policy(trained), earthdog.load_policy("pretrained")):
        cohesions = []
        for cohesion_kpa in (10, 100):
            dig(policy, server, {"cohesion_kpa": cohesion_kpa}, 35)
            cohesions.append(policy.estimate["cohesion_kpa"])
        assert cohesions[0] < 45 < 70 < cohesions[1]


def test_pretrained_works_out_the_cohesion_when_it_is_not_told(server):
    policy, errors_kpa = earthdog.load_policy("pretrained"), []
    for cohesion_kpa in (15, 35, 55, 75, 95):
        dig(policy, server, {"cohesion_kpa": cohesion_kpa}, 20)
        errors_kpa.append(abs(policy.estimate["cohesion_kpa"] - cohesion_kpa))
    assert np.mean(errors_kpa) < 15


def test_pretrained_bears_pixels_that_were_not_measured(server):
    rng, policy = np.random.default_rng(0), earthdog.load_policy("pretrained")

    def holed(image):
        return np.where(rng.random(image.shape) < 0.1, np.nan, image)

    whole, patchy = (
        dig(policy, server, "hard-solid", 30),
        dig(policy, server, "hard-solid", 30, holed),
    )
    assert patchy["cleared"] > 0.9 * whole["cleared"]
    with pytest.raises(earthdog.UserError, match="shape"):
        policy.act(np.zeros((84, 65)))


@pytest.mark.parametrize(
    ("options", "digs_per_update"),
    [
        ({}, 8),
        ({"steps": np.int64(100_000), "method": "Spade"}, 8),
        ({"digs_per_update": 2}, 2),
        ({"steps": 39_999}, 4),
        ({"varied": True}, 4),
        ({"method": "adversarial-iw"}, 4),
        ({"preset": "study"}, 4),
        ({"preset": "pretrained"}, 4),
        ({"preset": None}, 4),  # As release 0.1.0 stored it.
        (Options().training(), 4),
    ],
)
def test_only_a_long_run_of_spade_outside_a_study_is_quick(options, digs_per_update):
    assert TrainConfig(**options).digs_per_update == digs_per_update
