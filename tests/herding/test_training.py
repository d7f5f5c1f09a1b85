import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import earthdog
from earthdog.herding.learning.figures import captures_over_time, policy_map
from earthdog.herding.learning.trials import project_trials, read_trials
from earthdog.herding.scores import summarise
from earthdog.registry import find_kit
from earthdog.results.drawing import png_of
from earthdog.studies.measures import read_training
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.run import LATEST, TrainingRun
from earthdog.training.samplers import LevelReplay


def tables(run):
    return Checkpoint.load(run / LATEST).arrays


def rate(policy, server, out, episodes):
    result = earthdog.evaluate(
        "herding", policy, domain="default", episodes=episodes, server=server, out=out
    )
    return result["domains"]["default"]["captures_per_hour"]


@pytest.mark.parametrize(
    ("policy", "episodes", "low", "high"),
    [
        ("idle", 64, 0, 1),
        ("random", 48, 1, 4),
        ("scripted", 64, 50, 200),
        ("pretrained", 64, 50, 200),
    ],
)
def test_the_baselines_are_where_the_task_was_set(server, tmp_path, policy, episodes, low, high):
    assert low <= rate(policy, server, tmp_path, episodes) < high


def test_the_default_method_learns_and_leaves_its_figures(cli, server):
    result = cli.json("train", "herding", "--out", "run", "--trials", 4, "--sim-hours", 1)
    run = cli.folder / "run"
    trials = read_trials(run)
    assert trials == project_trials(run)
    assert result["schedule"] == "adaptive"
    assert result["captures_per_hour"] == [sum(trial["captures"]) for trial in trials]
    captures = len(list(earthdog.open_log(run).summaries(outcome="terminated")))
    assert captures == sum(result["captures_per_hour"]) > 4 * 20
    curve = captures_over_time({"adaptive": trials})
    rates = 6 * np.mean([trial["captures"] for trial in trials], axis=0)
    assert curve.panels[0].marks[0].y == pytest.approx(rates)
    for name, chart in ("captures", curve), ("policy_map", policy_map(earthdog.load_policy(run))):
        assert (run / f"{name}.png").read_bytes() == png_of(chart)
    assert rate(run, server, cli.folder / "eval", 32) > 30
    dog = earthdog.load_policy(run)
    dog.reset()
    assert dog.act(np.array([0, 1, 0, 1, 5], np.float32)) == 1


@pytest.mark.parametrize("schedule", ["direct", "stepwise", "adaptive"])
def test_a_trial_does_not_depend_on_the_others(server, tmp_path, schedule):
    options = {"schedule": schedule, "sim_hours": 0.2, "domain": "random", "server": server}
    for trials in (2, 5):
        earthdog.train("herding", tmp_path / str(trials), trials=trials, **options)
    few, many = tables(tmp_path / "2")["values"], tables(tmp_path / "5")["values"]
    np.testing.assert_array_equal(few, many[:2])
    assert (few[0] != few[1]).any()


def stopped_and_resumed(run, server, **options):
    """It stops after 150 steps."""
    steps = itertools.count()

    def late(training):
        training.stop()
        return next(steps) == 150

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TrainingRun, "checkpoint_due", property(late))
        with pytest.raises(KeyboardInterrupt):
            earthdog.train("herding", run, server=server, **options)
    earthdog.train("herding", run, resume=True, server=server)
    return tables(run)["values"]


def test_each_dog_replays_its_own_levels_and_resumes(server, tmp_path):
    # In this domain episodes are short, since the sheep wanders into the cage.
    domain = {"wander_speed_m_s": 1, "cage_opening_m": 1.1}
    options = {"sampler": "level-replay", "replay_share": 0.8, "domain": domain, "sim_hours": 0.15}
    earthdog.train("herding", tmp_path / "whole", trials=3, server=server, **options)
    seeds = [[], [], []]
    for episode in earthdog.open_log(tmp_path / "whole").summaries():
        seeds[episode.slot].append(episode.spec.seed)
    assert all(len(set(own)) < len(own) for own in seeds)
    assert not set(seeds[0]) & set(seeds[1])
    fewer = stopped_and_resumed(tmp_path / "stopped", server, trials=2, **options)
    np.testing.assert_array_equal(fewer, tables(tmp_path / "whole")["values"][:2])


def test_a_dog_learns_from_logs_and_is_judged_by_a_test(server, tmp_path):
    logs, run = tmp_path / "logs", tmp_path / "run"
    earthdog.collect("herding", "scripted", out=logs, episodes=16, server=server)
    options = {"schedule": "direct", "offline": logs, "trials": 2, "sim_hours": 0.3}
    options |= {"first_value": 0, "test_epsilon": 0.05}
    assert set(earthdog.train("herding", run, **options)) == {"run", "schedule"}
    resumed = stopped_and_resumed(tmp_path / "stopped", server, **options)
    np.testing.assert_array_equal(resumed, tables(run)["values"])
    assert earthdog.load_policy(run).epsilon == 0.05
    result = read_training(find_kit("herding"), run, 8, server)
    assert result.method == "direct"
    assert summarise(result.rows("default"))["captures_per_hour"] > 15


def test_a_killed_run_resumes_to_the_same_tables(server, tmp_path):
    options = {"trials": 3, "sim_hours": 0.6, "server": server}
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    expected = earthdog.train("herding", whole, **options)
    script = (
        "import earthdog, earthdog.training.run as t; t.CHECKPOINT_EVERY_S = 0.2\n"
        f"earthdog.train('herding', {str(killed)!r}, **{options!r})"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while not (killed / LATEST).exists() and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.1)
        os.kill(process.pid, signal.SIGKILL)
    assert tables(killed)["clock_s"].max() < 0.6 * 3600
    with pytest.raises(earthdog.UserError, match="--resume"):
        earthdog.load_policy(killed)

    resumed = earthdog.train("herding", killed, resume=True, server=server)
    assert resumed == expected | {"run": str(killed)}
    np.testing.assert_equal(tables(killed), tables(whole))
    metrics = [
        [(m.step, m.values) for m in earthdog.open_log(r).metrics()] for r in (whole, killed)
    ]
    assert metrics[0] == metrics[1] != []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"schedule": "abc"}, "stepwise"),
        ({"sim_hours": 0}, "sim_hours"),
        ({"trials": 5000}, "1024"),
        ({"domain": "randm"}, "random"),
        ({"domain": []}, "domain"),
        ({"offline": "logs"}, "choose the direct or stepwise schedule"),
        ({"offline": "logs", "schedule": "direct", "sampler": "adversarial"}, "leave out sampler"),
        ({"offline": "logs", "schedule": "direct", "sampler": LevelReplay()}, "leave out sampler"),
        ({"schedule": "direct", "approach_reward": 1}, "means nothing to the direct schedule"),
        ({"levels": 3}, "means nothing to this run's sampler"),
        ({"domain": {"wheel_slip": 2}}, "wheel_slip"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_made(tmp_path, options, cause):
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.train("herding", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
