"""The digging learners on this task: what they see, what they are paid, and what they become."""

import numpy as np
import pytest
import torch

import earthdog
from earthdog.digging.learning.snapshots import load_weights
from earthdog.earthworks.baselines.search import HALF_WINDOW
from earthdog.earthworks.learning import arcs
from earthdog.earthworks.learning.outlook import Outlook
from earthdog.earthworks.learning.views import VIEWS, as_tensor
from earthdog.training import run as training
from earthdog_api.earthworks.actions import dig_action

SMALL = {"steps": 300, "num_envs": 4, "batch_size": 16}


def make(job, digger, dig):
    """The step, which the digger is shown."""
    digger.last = dig
    step = job.act(dig_action(dig, job.scale))
    digger.see(job.seen)
    return step


def test_a_sketch_foretells_how_a_proposal_fills_the_bucket(drawn):
    job, errors = drawn("loam", seed=3), []
    digger = job.digger()
    for turn in range(20):
        outlook = Outlook(digger)
        action = outlook.sketches["proposals"][0, turn]
        action[3] = min(action[3], -0.75)  # Six stations, which seldom fill it.
        dig, _ = outlook.dig(action)
        command = dig_action(dig, job.scale)
        assert VIEWS.actions(command[None])[0].numpy() == pytest.approx(action, abs=1e-3)
        filled = (arcs.describe(outlook.sketches, action[None, None])[0, 0, 10] + 1.5) / 3
        per_m3, step = digger.share_of(1), make(job, digger, dig)
        errors.append(per_m3 * (step["removed_m3"] + step["overcut_m3"]) / filled - 1)
    assert np.median(np.abs(errors)) < 0.1


def test_a_dig_is_paid_for_the_work_that_it_does_and_for_its_time(drawn):
    def reward(seconds=0, **changes):
        job = drawn("loam", seed=3)
        outlook = Outlook(job.digger())
        dig = outlook.dig(outlook.sketches["proposals"][0, 0])[0]._replace(**changes)
        made = job.act(dig_action(dig, job.scale)) | job.seen
        return outlook.reward(dig, made | {"seconds": made["seconds"] + seconds}, 1)

    assert reward() == pytest.approx(0, abs=0.5)
    assert reward() > reward(seconds=10) + 0.3
    assert reward() > reward(length_m=0.1) + 0.3
    assert reward() > reward(swing_rad=-1.55) + 1


def test_an_actor_is_given_the_slope_of_the_features(drawn):
    sketches = as_tensor(Outlook(drawn(seed=3).digger()).sketches)
    actions = VIEWS.guesses(sketches)[:, None].requires_grad_()
    features = VIEWS.arc_view()(sketches, actions)
    assert torch.equal(features, VIEWS.arc_view()(sketches, actions.detach()))
    # This feature is the offset in centimetres, whose range is 4.5.
    (slopes,) = torch.autograd.grad(features[0, 0, 7], actions)
    assert slopes[0, 0].tolist() == pytest.approx([0, 0, 0, 0, 2.25], abs=1e-3)


@pytest.mark.parametrize("method", ["simple-pearl", "domain-randomization", "adversarial-iw"])
def test_the_papers_methods_train_and_then_dig(server, tmp_path, method):
    earthdog.train("earthworks", tmp_path / "run", method=method, server=server, **SMALL)
    options = {"domain": "loam", "episodes": 1, "server": server}
    scores = earthdog.evaluate("earthworks", tmp_path / "run", out=tmp_path / "test", **options)
    assert scores["domains"]["loam"]["on_grade"] > 0.5


def test_a_stopped_run_resumes_to_the_same_weights(server, tmp_path, monkeypatch):
    def late(run):
        run.stop()
        return (run.path / "checkpoints/snapshot-09.safetensors").exists()

    earthdog.train("earthworks", tmp_path / "whole", varied=True, server=server, **SMALL)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(training.TrainingRun, "checkpoint_due", property(late))
        earthdog.train("earthworks", tmp_path / "stopped", varied=True, server=server, **SMALL)
    earthdog.train("earthworks", tmp_path / "stopped", resume=True, server=server)
    one, other = (load_weights(VIEWS.task, tmp_path / name).arrays for name in ("whole", "stopped"))
    assert all(np.array_equal(one[name], other[name]) for name in one | other)


def test_training_is_refused_on_a_job_that_needs_moves(tmp_path):
    with pytest.raises(earthdog.UserError, match="learns on stand jobs"):
        earthdog.train("earthworks", tmp_path / "run", job="pit")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("settings", [{}, {"machine": "5t", "noise_m": 0.01, "dropout": 0.05}])
def test_pretrained_keeps_up_with_the_rule(server, tmp_path, settings):
    options = {"domain": "firm-clay", "episodes": 4, "server": server, **settings}
    learned, rule = (
        earthdog.evaluate("earthworks", name, out=tmp_path / name, **options)["domains"][
            "firm-clay"
        ]
        for name in ("pretrained", "scripted")
    )
    assert learned["finished"] == 1
    assert learned["hours"] < 1.03 * rule["hours"]


def test_pretrained_finishes_a_whole_job_with_the_planners_moves(server, tmp_path):
    options = {"job": "trench", "domain": "firm-clay", "episodes": 1, "server": server}
    scores = earthdog.evaluate("earthworks", "pretrained", out=tmp_path, **options)
    assert scores["domains"]["firm-clay"]["finished"] == 1


def test_pretrained_digs_only_what_it_is_assigned_and_dumps_where_it_is_told(surveyed):
    def pits(x, y):
        return np.where((abs(x - 17.5) < 1) & (abs(abs(y - 12) - 2.5) < 1), -0.5, np.nan)

    job, policy = surveyed(design=pits), earthdog.load_policy("pretrained", "earthworks")
    digger, mine = job.digger(), np.zeros(job.cells.shape, bool)
    mine[120:] = True
    digger.assign(dump=(-2.2, 5.5), mine=digger.site.window(HALF_WINDOW).of(mine))
    while dig := policy.digger.choose_all({0: digger})[0]:
        step = make(job, digger, dig)
        assert not step["refusal"]
        assert step["dump_m"] == pytest.approx(12 + 5.5 * np.array([np.cos(2.2), -np.sin(2.2)]))
    is_cut = job.cells["design_mm"] < 0
    assert (job.cells["top_mm"][is_cut & mine] < -450).mean() > 0.95
    assert not job.cells["top_mm"][~mine].any()


def test_pretrained_tells_soft_soil_from_hard_by_the_force(drawn):
    policy, found_kpa = earthdog.load_policy("pretrained", "earthworks"), []
    for cohesion_kpa in (10, 90):
        job = drawn({"cohesion_kpa": cohesion_kpa}, seed=3)
        policy.reset()
        for _ in range(25):
            job.act(policy.act(job.seen))
        found_kpa.append(policy.digger.estimate["cohesion_kpa"])
    assert found_kpa[0] < 30 < 60 < found_kpa[1]


def test_an_estimator_gauges_the_strength_of_what_was_cut_and_is_for_this_task_alone(
    server, tmp_path
):
    class Few:
        """Ten digs, and then it parks."""

        def reset(self):
            self.digs = 0

        def act(self, observation):
            self.digs += 1
            if self.digs > 10:
                return {"kind": 1}
            return {"swing": 0.1 * (self.digs % 3 - 1), "radius": 0.6, "depth": -0.6}

    run, fit = tmp_path / "digs", tmp_path / "fit"
    earthdog.collect("earthworks", Few(), episodes=100, out=run, server=server)
    scores = earthdog.train_estimator(run, fit, updates=1)
    assert scores["r2"]["strength"] > 0.9
    assert scores["coverage"]["strength"] >= 0.75
    shuffled = earthdog.train_estimator(run, tmp_path / "shuffled", updates=1, shuffle_labels=True)
    assert shuffled["r2"]["strength"] < 0.15
    own, shipped = (earthdog.predict_soil(run, each, 3)["strength"] for each in (fit, None))
    assert own["low"] < shipped["kpa"] < own["high"]
    with pytest.raises(earthdog.UserError, match="is for Earthworks-v0, not Excavation-v0"):
        earthdog.load_policy("pretrained", "excavation", estimator=fit)
