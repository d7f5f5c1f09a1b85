import tomllib

import pytest

import earthdog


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
    for episodes in (5, 30):
        options = {"episodes": episodes, "domain": "hard-solid", "server": server}
        earthdog.collect("excavation", "random", out=tmp_path / str(episodes), **options)
    with pytest.raises(earthdog.UserError, match="5 distinct episodes"):
        earthdog.train_estimator(tmp_path / "5", tmp_path / "fit")
    fit = earthdog.train_estimator(tmp_path / "30", tmp_path / "fit", updates=1)
    assert set(fit["r2"].values()) == {None}
    assert len(fit["unidentified"]) == 9
