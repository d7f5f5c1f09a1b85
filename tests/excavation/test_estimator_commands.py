import tomllib

import numpy as np
import pytest

import earthdog
from earthdog.digging.soil import fitting
from earthdog.digging.soil.data import LEAST_GROUNDS, load_dataset
from earthdog.digging.soil.fitted import DIGS_READ, Fitted
from earthdog.digging.soil.splits import split_by_ground
from earthdog.excavation.views import VIEWS


@pytest.fixture(scope="module")
def logs(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for seed in (0, 1):
        earthdog.collect(
            "excavation", "random", episodes=300, seed=seed, out=folder / str(seed), server=server
        )
    return folder / "0", folder / "1"


def test_an_estimator_from_two_runs_infers_soils_and_guides_a_policy(cli, logs, trained):
    server, cli.env["EARTHDOG_SERVER"] = cli.env["EARTHDOG_SERVER"], "no server is needed"
    fit = cli.json("estimator", "train", *logs, "--out", "fit", "--updates", 600)
    assert min(fit["r2"]["z0"], fit["r2"]["z2"]) > 0.6
    assert fit["coverage"]["z0"] == pytest.approx(0.9, abs=0.08)
    assert "unit_weight_kn_m3" in fit["unidentified"]
    assert "cohesion_kpa" not in fit["unidentified"]

    found = cli.json(
        "estimator", "predict", logs[0], "--estimator", "fit", "--episode", 2, "--out", "soil.toml"
    )
    written = tomllib.loads((cli.folder / "soil.toml").read_text())
    assert all(row["low"] <= written[name] <= row["high"] for name, row in found["soil"].items())

    cli.env["EARTHDOG_SERVER"] = server
    options = "--policy", trained, "--domain", "soil.toml", "--episodes", 2
    own, guided = (
        cli.json("eval", "excavation", *options, *more)["domains"]["soil"]
        for more in ((), ("--estimator", "fit"))
    )
    assert guided["cleared"] > 0.85
    assert guided != own


def test_shuffled_labels_cannot_be_predicted(logs, tmp_path):
    fit = earthdog.train_estimator(logs, tmp_path, shuffle_labels=True, updates=400)
    assert max(fit["r2"].values()) < 0.05


def test_the_papers_form_with_a_critics_weights(logs, trained, tmp_path):
    plain, weighted = (
        earthdog.train_estimator(
            logs[0], tmp_path / name, form="transition", updates=600, critic=critic
        )
        for name, critic in (("plain", None), ("weighted", trained))
    )
    assert weighted["r2"]["z2"] > 0.2
    assert weighted["r2"] != plain["r2"]


def test_a_method_that_ignores_the_soil_takes_no_estimator_and_lends_no_critic(
    logs, server, tmp_path
):
    earthdog.train("excavation", tmp_path / "blind", method="qt-opt", steps=1, server=server)
    with pytest.raises(earthdog.UserError, match="no critic that is told the soil"):
        earthdog.train_estimator(logs, tmp_path / "fit", critic=tmp_path / "blind")
    with pytest.raises(earthdog.UserError, match="uses no soil estimate"):
        earthdog.load_policy(tmp_path / "blind", estimator=tmp_path / "fit")


def test_one_soil_identifies_nothing_and_few_episodes_are_refused(server, tmp_path):
    for episodes in (99, 100):
        options = {"episodes": episodes, "domain": "hard-solid", "server": server}
        earthdog.collect("excavation", "random", out=tmp_path / str(episodes), **options)
    with pytest.raises(earthdog.UserError, match="99 distinct episodes"):
        earthdog.train_estimator(tmp_path / "99", tmp_path / "fit")
    fit = earthdog.train_estimator(tmp_path / "100", tmp_path / "fit", updates=1)
    assert set(fit["r2"].values()) == {None}
    assert len(fit["unidentified"]) == 9


def test_intervals_from_the_smallest_log_cover_fresh_episodes(server, tmp_path, monkeypatch):
    """In soils that `random` never draws, too."""
    soils = {"cohesion_kpa": [50, 250], "swell": [1.3, 1.4]}
    for seed, episodes in enumerate((LEAST_GROUNDS, 200)):
        options = {"episodes": episodes, "seed": seed, "domain": soils, "server": server}
        earthdog.collect("excavation", "random", out=tmp_path / str(seed), **options)
    earthdog.train_estimator(tmp_path / "0", tmp_path / "fit", updates=400)
    fitted, fresh = (
        Fitted.load(VIEWS, tmp_path / "fit"),
        load_dataset(VIEWS, [tmp_path / "1"], None),
    )
    for read in (3, DIGS_READ):
        digs = fresh.windows(fresh.places(np.arange(200), read), DIGS_READ)
        low, _, high = fitted.intervals(digs, read)
        covered = ((low <= fresh.z) & (fresh.z <= high)).mean(axis=0)
        assert covered[[0, 1, 2, 3, 6, 8]].mean() == pytest.approx(0.9, abs=0.06)
        assert covered.min() > 0.7
    found = earthdog.predict_soil(tmp_path / "1", tmp_path / "fit")["soil"]
    assert found["cohesion_kpa"]["high"] > 105
    assert 1.25 < found["swell"]["value"] < 1.44

    monkeypatch.setattr(fitting, "LEARNING_RATE", 1e30)
    with pytest.raises(earthdog.UserError, match=r"the estimator's loss is (nan|inf)"):
        earthdog.train_estimator(tmp_path / "0", tmp_path / "diverged")
    assert not (tmp_path / "diverged").exists()


def test_calibration_takes_one_episode_of_each_ground_that_nothing_else_saw(logs):
    data = load_dataset(VIEWS, [logs[0]] * 2, None)
    split = split_by_ground(data.seeds, np.random.default_rng(0))
    grounds = [set(data.seeds[episodes]) for episodes in split[:4]]
    assert sum(map(len, grounds)) == len(set.union(*grounds)) == 300
    assert len(split.calibrating) == len(grounds[2]) == 45
