import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import earthdog
from earthdog.digging.analysis.study import METHODS
from earthdog.registry import find_kit
from earthdog.results.result import Result


def test_the_default_is_the_papers_comparison_and_ours():
    kit = find_kit("excavation")
    names = [each for method in METHODS for each in kit.study.expand(kit.task, method)]
    assert len(names) == 10
    assert {"adversarial-iw", "spade", "qt-opt@hard-crumbly"} <= set(names)


def test_a_result_is_what_eval_gives(digging, server, tmp_path):
    result = Result.load(digging / "mine%3Amethod-3.json")
    run = digging / "runs/mine%3Amethod-3/train"
    for snapshot in 2, 10:
        again = earthdog.evaluate(
            "excavation",
            run,
            episodes=1,
            snapshot=snapshot,
            out=tmp_path / str(snapshot),
            server=server,
        )
        for soil, summary in again["domains"].items():
            curve = result.details["learning_curve"]["means"][soil]["removed_m3"]
            assert curve[snapshot - 1] == pytest.approx(summary["removed_m3"], abs=1e-3)
    assert result.scores["random"]["digs"] == [again["domains"]["random"]["digs"]]
    assert (result.config["steps"], result.seed) == (320, 3)
    assert result.cost.cpu_s > 0
    assert np.shape(result.details["estimator_error"]) == (10, 9)
    assert {z[0] for z in result.details["training_soils"]["z"]} == {-1}


def test_every_job_meets_the_same_episodes(digging):
    def seeds(run):
        return [
            episode.spec.seed for episode in earthdog.open_log(run).summaries(domain="soft-solid")
        ]

    tests = [seeds(run) for run in digging.glob("runs/*/test")]
    assert len(tests) == 6
    assert all(each == tests[0] and each for each in tests)
    assert max(file.stat().st_size for file in digging.glob("*.json")) < 40_000


def test_it_runs_only_what_is_left_and_takes_more_seeds(herding, cli, tmp_path):
    study = shutil.copytree(herding, tmp_path / "study", ignore=shutil.ignore_patterns("runs"))
    assert cli.json("study", "herding", "--out", study) == {
        "study": str(study),
        "jobs": 4,
        "ran": 0,
    }
    assert cli.json("study", "herding", "--out", study, "--seeds", 0, 1)["ran"] == 1
    assert Result.load(study / "adaptive-1.json").config["trials"] == 2
    assert "trials = 2, not 3" in cli.refusal("study", "herding", "--out", study, "--trials", 3)


def test_herding_is_compared_in_both_domains(herding, server, tmp_path):
    study = shutil.copytree(herding, tmp_path / "study", ignore=shutil.ignore_patterns("runs"))
    methods = ["adaptive@default", "Adaptive@random"]
    assert earthdog.study("herding", study, methods=methods, server=server)["ran"] == 1
    result = Result.load(study / "adaptive@random-0.json")
    assert (result.config["domain"], list(result.scores)) == (["random"], ["random"])
    assert list(Result.load(study / "scripted.json").scores) == ["default", "random"]
    with pytest.raises(earthdog.UserError, match="did you mean 'random'"):
        earthdog.study("herding", study, methods=["direct@randm"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_goes_on_from_its_checkpoint(herding, cli, tmp_path, how):
    study = tmp_path / "study"
    study.mkdir()
    for name in "idle", "random", "scripted":
        shutil.copy(herding / f"{name}.json", study)
    shutil.copy(herding / "config.json", study)
    run, command = study / "runs/adaptive-0/train", [sys.executable, "-m", "earthdog", "study"]
    with subprocess.Popen(
        [*command, "herding", "--out", study],
        env=cli.env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (run / "log").exists():
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.send_signal(how)
    while any(worker.is_running() and worker.status() != "zombie" for worker in workers):
        time.sleep(0.05)
    assert not (study / "adaptive-0.json").exists()

    assert cli.json("study", "herding", "--out", study)["ran"] == 1
    resumed, whole = (Result.load(folder / "adaptive-0.json") for folder in (study, herding))
    assert (resumed.scores, resumed.details) == (whole.scores, whole.details)


def test_a_failed_job_is_named_and_spares_the_others(herding, server, tmp_path):
    study = shutil.copytree(herding, tmp_path / "study")
    for name in "scripted.json", "adaptive-0.json", "runs/adaptive-0/train/config.json":
        (study / name).unlink()
    with pytest.raises(
        earthdog.UserError, match=r"1 of 2 jobs failed, first adaptive-0 .*other files"
    ):
        earthdog.study("herding", study, server=server)
    assert (study / "scripted.json").read_bytes() == (herding / "scripted.json").read_bytes()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"methods": ["adversarail"]}, "did you mean 'adversarial'"),
        ({"methods": ["qt-opt@jelly"]}, "unknown domain"),
        ({"methods": ["scripted@hard-solid"]}, "takes no soil"),
        ({"seeds": [-1]}, "seeds is -1"),
        ({"workers": 0}, "workers is 0"),
        ({"step": 500}, "did you mean 'steps'"),
        ({"machine": "14t"}, "14t"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(tmp_path, given, cause):
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.study("excavation", tmp_path / "study", **given)
    assert not (tmp_path / "study").exists()


def test_it_deletes_nothing_that_a_user_put_there(herding, server, tmp_path):
    study = shutil.copytree(herding, tmp_path / "study")
    (study / "idle.json").unlink()
    (study / "runs/idle/test/notes.txt").write_text("mine")
    assert earthdog.study("herding", study, server=server)["ran"] == 1
    assert (study / "runs/idle/test-earlier-1/notes.txt").read_text() == "mine"
    shutil.copytree(study / "runs", tmp_path / "project/runs")
    with pytest.raises(earthdog.UserError, match="holds other files"):
        earthdog.study("herding", tmp_path / "project")


def test_it_keeps_out_of_other_folders(herding, tmp_path):
    (tmp_path / "thesis.json").write_text(json.dumps({}))
    with pytest.raises(earthdog.UserError, match="holds other files"):
        earthdog.study("herding", tmp_path)
    with pytest.raises(earthdog.UserError, match="is from `study Herding-v0`"):
        earthdog.study("excavation", herding)
