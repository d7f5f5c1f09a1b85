"""A user's learner, samplers, and the options that every learner has."""

import json
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import earthdog
from earthdog.options.domains import resolve_domain
from earthdog.replay import verify_replay
from earthdog.training.checkpoint import Checkpoint
from earthdog.training.samplers import Finished, LevelReplay
from earthdog.training.snapshots import snapshot_path
from earthdog.training.states import pack, unpack
from earthdog_api.episodes import Spec
from earthdog_api.tasks import find_task
from earthdog_api.v1.excavation_pb2 import ExcavationSettings

ROOT = Path(__file__).parents[2]


def test_the_example_gets_a_log_resuming_and_a_report(dqn, resumes_exactly):
    assert len((ROOT / "examples/new_learner.py").read_text().splitlines()) < 100
    resumes_exactly("herding", learner=dqn, steps=200, num_envs=4, memory=64, discount="0.5")
    assert earthdog.open_log("whole").config["discount"] == 0.5
    written = earthdog.report("whole", episodes=1, figures="figures")
    assert Path(written["learning"]).exists()
    assert ":Dqn (domain random) | 1 episodes |" in Path(written["markdown"]).read_text("utf-8")


class Steady:
    """Its one weight is how many steps it has seen, over all its runs."""

    def __init__(self, setup, depth=-1.0):
        self.depth, self.seen = depth, np.zeros(1)

    def act_batch(self, slots, observations):
        return np.tile([0, 0, self.depth], (len(slots), 1))

    def learn(self, steps):
        self.seen += len(steps.slots)
        return {"seen": self.seen[0]}

    def errors(self, slots):
        return slots + 0.5

    def state(self):
        return {"weights": self.seen}

    def restore(self, state):
        self.seen = state["weights"]


def test_init_starts_from_a_runs_weights():
    earthdog.train("excavation", "first", learner=Steady, steps=30, num_envs=2)
    earthdog.train("excavation", "next", learner=Steady, steps=20, num_envs=2, init="first")
    assert earthdog.load_policy("next").learner.seen == 50
    assert list(earthdog.open_log("next").metrics())[-1].values["seen"] == 50
    with pytest.raises(earthdog.UserError, match="weights of first do not fit"):
        earthdog.train("excavation", "other", method="ppo", init="first")
    with pytest.raises(earthdog.UserError, match="no critic that is told the soil"):
        earthdog.train_estimator("first", "fit", critic="first")
    with pytest.raises(earthdog.UserError, match=r"use its own method, .*Steady"):
        earthdog.train("excavation", "other", init="first")


def test_a_run_goes_on_from_equal_weights_that_were_saved_again():
    earthdog.train("excavation", "first", learner=Steady, steps=2)
    done = earthdog.train("excavation", "next", learner=Steady, steps=2, init="first")
    for _ in range(4):  # The order of a file's header is left to chance.
        Checkpoint.load(file := snapshot_path(Path("first"), 10)).save(
            file, find_task("excavation")
        )
        assert earthdog.train("excavation", "next", resume=True) == done


def test_our_own_learners_take_init_and_hyperparameters(weights):
    earthdog.train("excavation", "first", steps=16, width=8, discount=0.3, seed=1)
    earthdog.train("excavation", "next", steps=16, width=8, init="first")
    np.testing.assert_equal(weights("next"), weights("first"))
    assert weights("next")["learner.critic.middle.weight"].shape == (2, 8, 8)
    assert earthdog.load_policy("first").learner.blueprint.gamma == 0.3
    with pytest.raises(earthdog.UserError, match="use the method and the sizes"):
        earthdog.train("excavation", "wider", init="first")

    dogs = {"schedule": "direct", "trials": 1, "sim_hours": 0.002}
    earthdog.train("herding", "dog", first_value=7, **dogs)
    earthdog.train("herding", "puppy", init="dog", **dogs)
    assert np.median(earthdog.load_policy("puppy").values) == 7


def test_an_estimators_sizes_and_the_search_of_a_test_are_kept_with_the_run(weights):
    sizes = {"estimator_width": 6, "estimator_memory": 3, "warm_up_digs": 1, "steps": 32}
    earthdog.train("excavation", "run", test_candidates=5, test_rounds=2, **sizes)
    assert weights("run")["estimator.each.2.weight"].shape == (6, 6)
    policy, asked = earthdog.load_policy("run"), []
    assert policy.estimator.memory == 3
    policy.learner.critic.register_forward_pre_hook(lambda _, given: asked.append(given[1].shape))
    policy.act(earthdog.open_log("run").episode(0).observations[0])
    assert asked == [(1, 5, 3)] * 2


@pytest.mark.parametrize(("shaping", "paid"), [(None, -0.5), (0, 0), (4, -2)])
def test_shaping_has_a_weight(shaping, paid):
    added = []

    class Idling(Steady):
        def act_batch(self, slots, observations):
            return [[1, *[0.1] * 10]]  # A move, which is refused.

        def learn(self, steps):
            added.extend(steps.rewards - steps.outcomes.rewards)

    earthdog.train("earthworks", "run", learner=Idling, steps=2, num_envs=1, shaping=shaping)
    assert added == pytest.approx([paid] * 2)


class Counting:
    """Chooses whole episodes, whose seeds count up in its memory."""

    def sample(self, progress):
        assert all(episode.error in (0.5, 1.5) for episode in progress.finished)
        count = progress.memory["count"] = progress.memory.get("count", 0) + 1
        return progress.episode({"swell": 1.44}, 100 * len(progress.finished) + count, noise_m=0.02)


def test_a_sampler_chooses_whole_episodes_and_its_memory_is_kept(resumes_exactly):
    episodes = resumes_exactly(
        "excavation", learner=Steady, sampler=Counting(), steps=60, num_envs=2
    )
    assert [e.spec.seed % 100 for e in episodes] == list(range(1, len(episodes) + 1))
    assert episodes[-1].spec.seed > 500
    assert {e.domain["swell"] for e in episodes} == {1.44}
    assert ExcavationSettings.FromString(episodes[-1].spec.settings).noise_m == 0.02


def test_level_replay_plays_episodes_again(resumes_exactly):
    small = {"steps": 500, "num_envs": 2, "batch_size": 8, "digs_per_update": 50}
    episodes = resumes_exactly("excavation", method="level-replay", replay_share=0.9, **small)
    assert len({e.spec.seed for e in episodes}) < len(episodes)


@pytest.mark.parametrize(("staleness", "shares"), [(0, [3 / 11, 6 / 11, 2 / 11]), (1, [1 / 3] * 3)])
def test_level_replay_goes_by_the_rank_of_error_and_forgets_the_least(staleness, shares):
    finished = [Finished(Spec(n, {}), 1, 0, error) for n, error in enumerate([5, 90, 2, 1])]
    domains, rng = resolve_domain(find_task("herding")), np.random.default_rng(0)
    progress = earthdog.Progress(0, 1, domains, rng, finished, None)
    sampler = LevelReplay(replay_share=1, temperature=1, staleness=staleness, levels=3)
    counts = Counter(sampler.sample(progress).seed for _ in range(2000))
    assert [counts[seed] / 2000 for seed in range(4)] == pytest.approx([*shares, 0], abs=0.03)


def test_the_adversarial_sampler_finds_the_worst_domains_of_a_learner_with_no_values():
    options = {"sampler": "adversarial", "uniform_share": 0, "warm_up_share": 0.5, "depth": 1}
    earthdog.train("excavation", "run", learner=Steady, steps=800, **options)
    episodes = list(earthdog.open_log("run").summaries())
    first, last = (
        np.mean([e.total_reward for e in part]) for part in (episodes[:40], episodes[-60:-20])
    )
    assert last < first


def test_offline_training_needs_no_server_and_resumes(resumes_exactly, monkeypatch, server):
    for policy in "scripted", "random":
        earthdog.collect("excavation", policy, out=f"{policy}-log", episodes=2)
    logs = ["scripted-log", "random-log"]
    monkeypatch.delenv("EARTHDOG_SERVER")
    monkeypatch.setattr("earthdog.connection.PrivateServer", None)
    small = {"steps": 500, "num_envs": 4, "batch_size": 8, "digs_per_update": 16}
    learned = resumes_exactly("excavation", offline=logs, **small)
    logged = {e.actions.tobytes() for run in logs for e in earthdog.open_log(run).episodes()}
    assert {e.actions.tobytes() for e in learned if e.outcome != "interrupted"} <= logged
    assert verify_replay("whole", server=server)["mismatches"] == 0


def test_offline_digging_passes_over_a_logs_moves(weights):
    class Fidgeting:
        def reset(self):
            self.steps = 0

        def act(self, observation):
            self.steps += 1
            return {"kind": 1, "forward": 0.1 * (self.steps < 3)}

    earthdog.collect("earthworks", Fidgeting, out="moves", episodes=1)
    earthdog.train("earthworks", "run", offline="moves", steps=20, num_envs=1, warm_up_digs=1)
    name = "learner.critic.out.weight"
    np.testing.assert_equal(weights("run", 1)[name], weights("run")[name])


class Hoarding(Steady):
    def state(self):
        return {"weights": {"network": torch.nn.Linear(1, 1)}}


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("flock", {"learning_rate": -1}, "learning_rate is -1"),
        ("flock", {"learnig_rate": 0.1}, "did you mean 'learning_rate'"),
        ("flock", {"method": "spade"}, "unknown method 'spade'"),
        ("flock", {"varied": True, "dogs": 2}, "drop it, or dogs"),
        ("flock", {"levels": 5}, "levels means nothing"),
        ("flock", {"offline": "."}, "only from its own actions"),
        ("flock", {"learner": dict}, "is no learner"),
        ("herding", {"method": "ppo", "varied": True}, "no varied settings"),
        ("herding", {"epsilon": 0.5}, "epsilon means nothing to the adaptive"),
        ("excavation", {"method": "ppo", "shaping": 2}, "nothing is added to this task's rewards"),
        ("excavation", {"method": "adversarial", "estimator_memory": 4}, "reads one dig"),
        ("excavation", {"discount": 1}, "discount is 1"),
        ("excavation", {"init": "absent"}, "absent is not a run"),
        ("excavation", {"offline": "absent"}, "absent is not a run"),
        ("excavation", {"offline": ".", "domain": "hard-solid"}, "leave out domain"),
        ("excavation", {"learner": Steady, "depth": "deep"}, "depth is 'deep'"),
        ("excavation", {"learner": Hoarding}, "cannot keep weights.network, a Linear"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(task, options, cause):
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.train(task, "run", **options)
    assert not Path("run").exists()


def test_a_state_comes_back_as_it_was():
    nest = {0: (1, [np.float32(0.1), None]), "#array": b"\0", 2: {"empty": np.zeros((0, 3))}}
    state = {
        "top": np.arange(3),
        "nest": nest,
        "t": torch.tensor(2.5),
        "spec": Spec(2**63, {"a": 1}),
    }
    pack(state).save("state", find_task("herding"))
    again = unpack(Checkpoint.load("state"))
    assert repr(sorted(again.items())) == repr(sorted(state.items()))


def test_the_command_line_has_each_methods_flags(cli):
    words = "train herding --out run --method ppo --steps 8 --num-envs 2 --gae-lambda 0.5"
    assert cli.json(*words.split()) == {"method": "ppo", "steps": 8, "episodes": 2}
    assert json.loads(Path("run/config.json").read_text())["gae_lambda"] == 0.5


def test_the_reference_page_is_true():
    page = runpy.run_path(str(ROOT / "scripts/hyperparameters.py"))["page"]()
    assert page == (ROOT / "docs/hyperparameters.md").read_text("utf-8"), "run that script again"
    assert "| `--gradient-norm` | none; 1 for `flock` |" in page
