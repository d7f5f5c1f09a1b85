"""Intervals, outside agents, sweeps and held-out domains."""

import dataclasses
import json
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

import earthdog
from earthdog.cli import main
from earthdog.playing.curves import TRAINING_EPISODES, read_recording
from earthdog.registry import KITS, find_kit
from earthdog.reports.comparisons import paired
from earthdog.results.bootstrap import bootstrap, paired_difference
from earthdog.results.groups import group
from earthdog.results.result import CURVE, Result
from earthdog.studies import runner


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch, server):
    """Jobs run in this process, which spares each of them the import of torch."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARTHDOG_SERVER", server)
    monkeypatch.setattr(
        runner, "run_locally", lambda jobs, study, workers: ((j, j.run(study)) for j in jobs)
    )


def table(written, title):
    text = Path(written["markdown"]).read_text("utf-8").split(f"### {title}\n")[1].split("###")[0]
    lines = [line.replace("\\", "")[2:-2].split(" | ") for line in re.findall(r"(?m)^\| .*", text)]
    return {name: dict(zip(lines[0][1:], cells, strict=True)) for name, *cells in lines[1:]}


def test_one_seeds_interval_is_scipys_and_seeds_widen_it():
    rng = np.random.default_rng(5)
    scores = rng.exponential(size=(1, 80))
    expected = stats.bootstrap(
        scores, np.mean, confidence_level=0.9, method="percentile", random_state=rng
    )
    assert bootstrap(scores)[1:] == pytest.approx(expected.confidence_interval, abs=0.02)
    _, low, high = bootstrap(scores + np.array([[0], [3], [6]]))
    assert high - low > 3
    assert np.isnan(bootstrap(scores[:, :1]).low)
    assert np.isnan(paired_difference(np.ones((2, 1)), scores).low)


def test_pairing_takes_out_what_the_episodes_share():
    scores = 100 * np.random.default_rng(0).random((1, 30))
    assert paired_difference(scores[:, :20] + 2, scores) == pytest.approx((2, 2, 2))


class Drifting:
    def __init__(self, east=0.0):
        self.east = east

    def reset(self):
        pass

    def act(self, observation):
        return [[self.east, -0.3]]


def test_tests_of_one_label_pool_and_are_set_against_a_row():
    small = {"episodes": 3, "domain": "default", "sheep": 3}
    seconds = [
        earthdog.evaluate("flock", policy, out=f"runs/{n}", **small, **naming)["domains"][
            "default"
        ]["seconds"]
        for n, (policy, naming) in enumerate(
            [
                ("scripted", {}),
                *((Drifting(n / 9), {"label": "mine", "training_seed": n}) for n in (1, 2)),
            ]
        )
    ]
    written = earthdog.report("runs", against="mine")
    mine = table(written, "Mean seconds")["mine"]
    assert (mine["seeds"], mine["default"].split()[0]) == ("2", f"{np.mean(seconds[1:]):.1f}")
    cell = table(written, "Difference in seconds from mine")["scripted"]["default"]
    mean, low, high = map(float, re.findall(r"[-+][\d.]+", cell))
    assert low < mean == pytest.approx(seconds[0] - np.mean(seconds[1:]), abs=0.06)
    assert mean < high < 0

    earthdog.evaluate("flock", "random", out="runs/other", seed=1, **small)
    assert (
        table(earthdog.report("runs"), "Difference in seconds from scripted")["random"]["default"]
        == "-"
    )
    with pytest.raises(earthdog.UserError, match="did you mean 'mine'"):
        earthdog.report("runs", against="mien")


def test_a_recording_gives_a_learning_curve():
    for seed in 0, 1:
        naming = {"record": f"runs/{seed}", "label": "mine", "training_seed": seed}
        envs = gymnasium.make_vec("earthdog/Excavation-v0", 4, autoreset_mode="SameStep", **naming)
        envs.reset(seed=seed)
        for step in range(60):
            envs.step([[0, 0, -1 if step < 30 else 0]] * 4)
        envs.close()
    log = earthdog.open_log("runs/0")
    curve = read_recording(find_kit("excavation"), log).details[CURVE]
    removed_m3 = np.array(curve["means"][TRAINING_EPISODES]["removed_m3"])
    early = np.array(curve["steps"]) <= 120
    assert 200 < curve["steps"][-1] <= 240
    assert removed_m3[early].max() < removed_m3[~early][1:].min()
    written = earthdog.report("runs", figures="figures")
    assert table(written, "The end of each recording")["mine"]["runs"] == "2"
    assert Path(written["recorded"]).exists()


def test_a_task_with_no_study_of_its_own_sweeps_and_holds_domains_out(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("resting.py").write_text(
        "class Still:\n def reset(s): pass\n def act(s, o): return [[0, 0]]"
    )
    earthdog.study(
        "flock",
        "study",
        methods=["ppo", "resting:Still"],
        seeds=[0],
        sweep=["learning-rate=1e-3,0.002", "num_envs=2", "horizon=2"],
        train_domain="seen",
        test_domain=["between", "beyond"],
        steps=40,
        episodes=1,
        sheep=3,
    )
    name = "ppo,horizon=2,learning_rate=0.001,num_envs=2-0"
    run = Path("study/runs", name)

    def shares(run):
        return {e.label: e.domain["stubborn_share"] for e in earthdog.open_log(run).summaries()}

    assert all(0 <= v <= 0.03 or 0.06 <= v <= 0.09 for v in shares(run / "train").values())
    assert 0.03 < shares(run / "test")["between"] < 0.06 < 0.14 < shares(run / "test")["beyond"]
    assert shares(run / "test") == shares("study/runs/resting%3AStill/test")
    assert Result.load(Path("study", f"{name}.json")).details[CURVE]["steps"] == list(
        range(4, 41, 4)
    )
    rows = table(earthdog.report("study"), "Mean seconds")
    assert set(rows) == {"random", "strombom", "scripted", "resting:Still"} | {
        f"ppo (learning_rate {rate})" for rate in (0.001, 0.002)
    }
    assert rows["resting:Still"] == {"seeds": "-", "between": "300.0", "beyond": "300.0"}

    assert earthdog.study("flock", "study") == {"study": "study", "jobs": 6, "ran": 0}
    again = {"learning_rate": [0.001], "num_envs": [2], "horizon": [2]}
    assert earthdog.study("flock", "study", sweep=again)["ran"] == 0
    assert len(json.loads(Path("study/config.json").read_text())["rows"]) == 3
    with pytest.raises(earthdog.UserError, match="test_domain = between and beyond, not random"):
        earthdog.study("flock", "study", test_domain="random")


def test_a_tasks_own_method_is_tested_beyond_its_training_beside_ppo():
    domains = {"train_domain": "soft-solid", "test_domain": "beyond"}
    earthdog.study(
        "excavation", "study", methods=["spade", "ppo"], seeds=[0], steps=100, episodes=1, **domains
    )
    assert {e.label for e in earthdog.open_log("study/runs/spade-0/train").summaries()} == {
        "soft-solid"
    }
    test = {"domain": {"cohesion_kpa": [75, 105]}, "episodes": 1, "snapshot": 4}
    [scores] = earthdog.evaluate("excavation", "study/runs/spade-0/train", **test)[
        "domains"
    ].values()
    means = Result.load(Path("study/spade-0.json")).details[CURVE]["means"]["beyond"]
    assert means["removed_m3"][3] == pytest.approx(scores["removed_m3"], abs=1e-3)
    rows = table(earthdog.report("study"), "Volume and digs")
    assert (list(rows)[-2:], list(rows["ppo"])) == (["spade", "ppo"], ["beyond"])


def test_an_outside_agent_trains_and_is_tested_in_a_studys_own_splits():
    small = {"episodes": 2, "sheep": 3}
    earthdog.study("flock", "study", methods=["scripted"], test_domain=["seen", "beyond"], **small)
    earthdog.evaluate(
        "flock", "scripted", out="mine", label="mine", domain=["seen", "beyond"], **small
    )
    row = table(earthdog.report("study", "mine"), "Difference in seconds from scripted")["mine"]
    assert [float(row[name].split()[0]) for name in ("seen-low", "seen-high", "beyond")] == [0] * 3

    with gymnasium.make("earthdog/Herding-v0", domain="between") as env:
        assert 0.144 < env.reset(seed=0)[1]["domain"]["sheep_speed_m_s"] < 0.168
        with pytest.raises(earthdog.UserError, match="give seen-low or seen-high"):
            env.reset(options={"domain": "seen"})
    earthdog.train("herding", "run", method="ppo", steps=16, domain="seen")
    assert {e.label for e in earthdog.open_log("run").summaries()} == {"seen-low", "seen-high"}


def test_a_far_off_row_does_not_round_the_close_ones_away():
    def row(name, hours):
        scores = {"loam": {"hours": [hours]}}
        return Result(task="earthworks", method=name, seed=None, test={}, config={}, scores=scores)

    rule, *others = group([row(str(n), 1 + h) for n, h in enumerate([0, 1e-4, 2e-4, 0.3])], ())
    assert float(paired(others, "hours", rule).rows[0]["loam"]) == 1e-4


def test_a_label_says_only_what_was_given_and_had_an_effect():
    usual = {"domain": ["random"], "offline": None, "steps": 9, "method.window": 5}
    changes = {"domain": ["loam"]}, {"steps": 18, "offline": ["logs"]}, {"method.window": None}
    results = [
        Result(task="excavation", method="m", seed=0, test={}, config=usual | each, scores={})
        for each in changes
    ]
    assert [each.label for each in group(results, ())] == [
        "m (domain loam, method.window 5, steps 9)",
        "m (method.window 5, offline logs, steps 18)",
        "m (domain random, method.window None, steps 9)",
    ]


def test_a_schedule_is_judged_by_a_test_where_the_study_chooses_its_domains():
    small = {"trials": 1, "sim_hours": 0.01, "episodes": 1}
    earthdog.study("herding", "study", methods=["direct"], test_domain="between", **small)
    speed = earthdog.open_log("study/runs/direct-0/test").episode(0).domain["sheep_speed_m_s"]
    assert 0.144 < speed < 0.168
    rows = table(earthdog.report("study"), "Captures an hour")
    assert rows["direct (domain between)"]["from"] == "1 episodes"


def test_a_kit_with_its_own_training_needs_no_study_or_report(monkeypatch):
    bare = dataclasses.replace(KITS["Herding-v0"], study=None, report=None, policies={})
    monkeypatch.setitem(KITS, "Herding-v0", bare)
    small = {"seeds": [0], "episodes": 1, "sweep": {"trials": [1], "sim_hours": [0.01]}}
    earthdog.study("herding", "study", methods=["trained"], **small)
    rows = table(earthdog.report("study"), "Mean duration_s")
    assert {name: row["seeds"] for name, row in rows.items()} == {"random": "-", "trained": "1"}


def test_the_command_line_sweeps_offline_runs_and_switches(monkeypatch):
    def no_jobs(jobs, study, workers):
        asked.extend(job.training for job in jobs if job.seed is not None)
        yield from ()

    def command(words):
        monkeypatch.setattr(sys, "argv", ["earthdog", *words.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code

    asked = []
    monkeypatch.setattr(runner, "run_locally", no_jobs)
    domains = "--train-domain seen --test-domain beyond"
    command(
        f"study earthworks --out a --methods spade --seeds 0 {domains} --sweep offline=seen,x/y"
    )
    command(f"study flock --out b --methods ppo --seeds 0 {domains} --dogs 2")
    assert [training["offline"] for training in asked] == [["seen"], ["x/y"], None]
    assert (len(asked[2]["domain"]), asked[2]["dogs"]) == (2, 2)
    command("collect excavation --policy random --episodes 1 --out log")
    command("train excavation --out run --steps 5 --split=false --offline log log")
    assert earthdog.load_policy("run").learner.blueprint.split is False
    command("log export run --format tensorboard --follow --out board")
    assert len(list(Path("board").iterdir())) == 1


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sweep": "learning_rat=1"}, "did you mean 'learning_rate'"),
        ({"sweep": "learning_rate"}, "write learning_rate=A,B"),
        ({"sweep": {"discount": [0.5, 2]}}, "discount is 2"),
        ({"sweep": "seed=1,2"}, "--seeds"),
        ({"test_domain": ["beyond", "beyond"]}, "two domains are called"),
        ({"methods": ["qt-opt"], "test_domain": "beyond"}, "has a domain of its own"),
        ({"methods": ["ppo@soft-solid"]}, "use --train-domain"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(given, cause, monkeypatch):
    monkeypatch.setattr(runner, "run_locally", None)
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.study("excavation", "study", **given)
    assert not Path("study").exists()
