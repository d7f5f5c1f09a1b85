"""Logs that keep hashes in the place of states, beside the same run with its states."""

import csv
import dataclasses

import minari
import numpy as np
import pytest

import earthdog
from earthdog.cli import log as commands
from earthdog.commands.export import export_log, follow_on_tensorboard
from earthdog.replay import compare_domains, verify_replay
from earthdog.training.run import TrainingRun
from earthdog.video import film
from earthdog_api.episodes import Outcomes
from earthdog_api.tasks import find_task
from earthdog_storage.run import create_run
from earthdog_storage.verify import verify_log
from earthdog_storage.writer import LogWriter

OPTIONS = {"steps": 640, "num_envs": 4, "sheep": 40, "dogs": 2}
TASK, SLOT = find_task("flock"), np.arange(1)


class Wanderer:
    """Its weight adds up every position that it has seen."""

    learns_offline = True

    def __init__(self, setup):
        self.setup, self.sum = setup, np.zeros(1)

    def act_batch(self, slots, observations):
        return self.setup.rng.uniform(-1, 1, (len(slots), *self.setup.action_space.shape))

    def learn(self, steps):
        self.sum += sum(
            np.sum(column) for column in steps.outcomes.states.values() if column.dtype != object
        )

    def recall(self, episodes):
        assert all(episode.states for episode in episodes)

    def state(self):
        return {"weights": self.sum}

    def restore(self, state):
        self.sum = state["weights"]


@pytest.fixture(autouse=True)
def _server(monkeypatch, server):
    monkeypatch.setenv("EARTHDOG_SERVER", server)


@pytest.fixture(scope="module")
def runs(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compact")
    options = OPTIONS | {"learner": Wanderer, "server": server}
    earthdog.train("flock", folder / "compact", **options)
    earthdog.train("flock", folder / "full", compact_log=False, **options)
    return folder / "compact", folder / "full"


def whole(run):
    episodes = earthdog.with_states(earthdog.open_log(run).episodes())
    return [(e.number, e.spec, e.outcome, e.actions, e.rewards, e.states) for e in episodes]


def test_replay_restores_the_states_bit_for_bit(runs, monkeypatch):
    compact, full = map(earthdog.open_log, runs)
    assert compact.episode(0).compact
    with pytest.raises(earthdog.UserError, match="with_states"):
        _ = compact.episode(0).observations
    np.testing.assert_equal(*map(whole, runs))
    sizes = [log.files[0].path.stat().st_size for log in (compact, full)]
    assert sizes[0] < sizes[1] / 2
    mixed = [compact.episode(3), full.episode(1), compact.episode(0), compact.episode(7)]
    for episode, number in zip(earthdog.with_states(mixed), (3, 1, 0, 7), strict=True):
        np.testing.assert_equal(episode.observations, full.episode(number).observations)
    monkeypatch.setenv("EARTHDOG_SERVER", "unix:no-server-is-here")
    assert len(whole(runs[1])) == len(full)


def test_images_come_back_too(tmp_path):
    for name, compact in ("compact", True), ("full", False):
        options = {"steps": 20, "num_envs": 2, "compact_log": compact}
        earthdog.train("excavation", tmp_path / name, learner=Wanderer, **options)
    np.testing.assert_equal(whole(tmp_path / "compact"), whole(tmp_path / "full"))


def test_every_reader_gives_what_it_does_for_the_full_log(runs, tmp_path, capsys):
    found = []
    for run in runs:
        out = tmp_path / run.name
        commands.show(run, episode=1)
        commands.list_episodes(run)
        results = [capsys.readouterr().out, verify_replay(run), compare_domains(run, ["default"])]
        results += [verify_log(run).state, verify_log(run).steps]
        for kind in "csv", "episodes-csv":
            export_log(run, out / kind, kind)
            results.append(list(csv.reader((out / kind).read_text().splitlines())))
        results += [export_log(run, out / k, k)["steps"] for k in ("minari", "tensorboard")]
        results.append(follow_on_tensorboard(run, out / "followed")["steps"])
        film(run, out / "film.gif", steps=1, frames=1, width=32, height=32)
        found.append([*results, (out / "film.gif").read_bytes()])
    assert found[0] == found[1]
    assert (found[0][1]["steps"], found[0][1]["mismatches"]) == (640, 0)


@pytest.fixture(scope="module")
def varied(server, tmp_path_factory):
    """Default training, in which each episode has its own numbers of sheep and dogs."""
    run = tmp_path_factory.mktemp("varied")
    earthdog.train("flock", run, steps=16, num_envs=8, learning_rate=3e-4, server=server)
    return run


@pytest.mark.filterwarnings("ignore:.*not within the observation space")
def test_a_dataset_of_flocks_of_many_sizes_has_the_shapes_of_its_spaces(varied, tmp_path):
    export_log(varied, tmp_path / "out", "minari")
    dataset = minari.MinariDataset(tmp_path / "out/data")
    episodes = list(earthdog.with_states(earthdog.open_log(varied).episodes()))
    assert len({episode.actions.shape for episode in episodes}) > 1
    spaces = {**dataset.observation_space, "actions": dataset.action_space}
    for stored, episode in zip(dataset, episodes, strict=True):
        parts = stored.observations | {"actions": stored.actions}
        for name, own in (episode.observations | {"actions": episode.actions}).items():
            assert parts[name].shape[1:] == spaces[name].shape
            np.testing.assert_equal(parts[name][:, : own.shape[1]], own)
            assert np.isnan(parts[name][:, own.shape[1] :]).all()
    fewest = int(np.argmin([episode.actions.shape[1] for episode in episodes]))
    [about] = dataset.storage.get_episode_metadata([fewest])
    with dataset.recover_environment() as env:
        dogs = len(env.reset(seed=about["seed"], options=about["options"])[0]["dogs"])
        assert env.step(dataset[fewest].actions[0, :dogs])[1] == episodes[fewest].rewards[0]


def test_a_run_s_small_options_are_shown_as_they_were_given(varied, capsys):
    commands.show(varied)
    assert "config.learning_rate: 0.0003\n" in capsys.readouterr().out


def stopped_halfway(run, monkeypatch, **options):
    turns = iter(range(1000))

    def due(training):
        training.stop()
        return next(turns) == 80

    with monkeypatch.context() as patch:
        patch.setattr(TrainingRun, "checkpoint_due", property(due))
        with pytest.raises(KeyboardInterrupt):
            earthdog.train("flock", run, learner=Wanderer, **OPTIONS, **options)


@pytest.mark.parametrize("before", [True, False])
def test_a_run_resumes_in_either_form(runs, tmp_path, monkeypatch, before):
    stopped_halfway(tmp_path, monkeypatch, compact_log=before)
    earthdog.train("flock", tmp_path, resume=True, compact_log=not before)
    forms = [episode.compact for episode in earthdog.open_log(tmp_path).episodes()]
    assert (forms[0], forms[-1]) == (before, not before)
    np.testing.assert_equal(whole(tmp_path), whole(runs[1]))


def test_offline_training_learns_the_same_from_either(runs, tmp_path, monkeypatch):
    compact, full = (tmp_path / run.name for run in runs)
    stopped_halfway(compact, monkeypatch, offline=[str(runs[0])])
    earthdog.train("flock", compact, resume=True)
    earthdog.train("flock", full, learner=Wanderer, offline=[str(runs[1])], **OPTIONS)
    assert earthdog.load_policy(compact).learner.sum == earthdog.load_policy(full).learner.sum != 0


def test_states_that_do_not_come_back_are_refused_with_the_versions(runs, tmp_path):
    """The log is of a simulator whose third step differed, in a column that earns no reward."""
    log = earthdog.open_log(runs[1])
    episode, versions = log.episode(0), log.versions()[0] | {"numpy": "0.1"}
    states = episode.states | {"radius_m": episode.states["radius_m"].copy()}
    states["radius_m"][3] += 0.001
    no = np.zeros(episode.steps + 1, np.bool_)
    outcomes = Outcomes(np.append(0, episode.rewards), no, no, states)
    create_run(tmp_path, {"task": "flock", "command": "train"})
    with LogWriter(tmp_path, TASK, "train", {}, versions, compact=True) as writer:
        for spec in dataclasses.replace(episode.spec, is_real=True), episode.spec:
            writer.start_episodes(SLOT, [spec], outcomes.take(SLOT).states)
            for step in range(6):
                actions = TASK.action_table(episode.actions[step : step + 1])
                writer.record_steps(SLOT, actions, outcomes.take(SLOT + step + 1))
                if step % 2:
                    writer.sync()
    assert not earthdog.open_log(tmp_path).episode(0).compact  # A real machine's.
    refusal = r"episode 1, as a state differs at step [34].*\(numpy was 0.1, and is \d"
    with pytest.raises(earthdog.UserError, match=refusal):
        whole(tmp_path)
    audit = verify_replay(tmp_path)
    assert (audit["mismatches"], len(audit["other_versions"])) == (1, 1)


def test_only_a_compact_file_is_closed_to_older_releases(runs):
    headers = [earthdog.open_log(run).files[0].path.read_bytes()[60:64] for run in runs]
    assert list(map(int.from_bytes, headers)) == [2, 1]
