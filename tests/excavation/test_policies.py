"""Users' own policies, and ours outside `evaluate`."""

import threading

import numpy as np
import pytest

import earthdog


class Fixed:
    action = 0, 0, -1

    def reset(self):
        pass

    def act(self, observation):
        return self.action


@pytest.fixture
def evaluate(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = {"episodes": 2, "domain": "hard-solid", "server": server}
    return lambda policy, **options: earthdog.evaluate("excavation", policy, **usual | options)


def test_a_class_is_told_the_soil_only_if_it_is_revealed(evaluate):
    told = []

    class Listening(Fixed):
        def tell(self, domain):
            told.append(domain["cohesion_kpa"])

    assert earthdog.open_log(evaluate(Listening)["run"]).config["policy"] == "Listening"
    assert told == []
    evaluate(Listening, reveal_domain=True)
    assert told == [105, 105]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("action", [np.nan, 0, 0], "swing is nan"),
        ("action", (np.zeros(3), None), "one action as numbers"),
        ("lock", threading.Lock(), "--num-envs 1"),
    ],
)
def test_a_faulty_policy_is_named(evaluate, name, value, cause):
    policy = Fixed()
    setattr(policy, name, value)
    with pytest.raises(earthdog.UserError, match=cause):
        evaluate(policy)


@pytest.mark.parametrize("name", ["scripted", "pretrained"])
def test_a_loaded_policy_digs_as_it_does_in_a_test_on_a_small_machine(evaluate, name):
    episode = earthdog.open_log(evaluate(name, machine="5t", episodes=1)["run"]).episode(0)
    policy = earthdog.load_policy(name, machine="5t")
    policy.reset()
    actions = [policy.act(image[0], executed=None) for image in episode.observations[:-1]]
    assert np.allclose(actions, episode.actions, atol=1e-6)


def test_the_oracle_and_unknown_options_cannot_be_loaded():
    with pytest.raises(earthdog.UserError, match="probes the simulator"):
        earthdog.load_policy("oracle")
    with pytest.raises(earthdog.UserError, match="did you mean 'machine'"):
        earthdog.load_policy("scripted", machin="5t")
