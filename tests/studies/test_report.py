import contextlib
import csv
import html
import re
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import earthdog
from earthdog.results.groups import group, interval
from earthdog.results.result import Result
from earthdog_storage.reader import DamagedLogWarning

AWKWARD = r"=1+$\x$ <b>a_b</b> & 5% | #1"


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def reported(digging, tmp_path_factory):
    """A report from result files alone, in which the user's method has an awkward name."""
    folder = tmp_path_factory.mktemp("reported")
    for file in digging.glob("*.json"):
        shutil.copy(file, folder)
    result = Result.load(folder / "mine%3Amethod-3.json")
    result.method = AWKWARD
    (folder / "mine%3Amethod-3.json").unlink()
    result.save(folder / "mine%3Amethod-3.json")
    written = earthdog.report(folder, figures=folder / "figures")
    return {kind: Path(path) for kind, path in written.items()}


def test_the_page_names_the_papers_figures_in_its_captions(reported):
    page = reported["page"].read_text("utf-8")
    for title, number in (
        ("Volume and digs", "Table II"),
        ("The ground before and after", "Figure 4"),
        ("Learning in one soil", "Figure 5"),
        ("Learning in many soils", "Figure 6"),
        ("The estimator&#39;s error", "Figure 6(f)"),
        ("Where the critic would dig, by soil", "Figure 7"),
        ("The soils of training", "Figure 8"),
    ):
        assert f"Compare {number} of Osa" in page.split(f"<h2>{title}</h2>")[1].split("<h2>")[0]
    assert "not all from the same test" not in page
    assert reported["curves"].stat().st_size < 100_000
    assert Image.open(reported["curves"]).width > 1000


def test_the_csv_and_the_table_hold_the_logged_scores(reported, digging):
    rows = read_csv(reported["csv"])
    assert len(rows) == 5 * 5 + 1
    (row,) = (r for r in rows if (r["method"], r["domain"]) == ("scripted", "hard-solid"))
    (logged,) = earthdog.open_log(digging / "runs/scripted/test").summaries(domain="hard-solid")
    assert float(row["removed_m3"]) == pytest.approx(logged.total_reward, abs=1e-3)
    assert (
        f"scripted & {logged.total_reward:.1f} ({logged.steps}) &" in reported["latex"].read_text()
    )


def test_a_name_stays_text_in_every_format(reported):
    assert html.escape(AWKWARD) in reported["page"].read_text("utf-8")
    assert "<b>a_b" not in reported["page"].read_text("utf-8")
    assert read_csv(reported["csv"])[-1]["method"] == f"'{AWKWARD}"
    in_latex = r"=1+\$\textbackslash{}x\$ \textless{}b\textgreater{}a\_b"
    assert in_latex in reported["latex"].read_text("ascii")
    assert r"\& 5% \| #1 |" in reported["markdown"].read_text("utf-8")


def test_a_browser_leads_with_the_verdict_and_draws_every_chart(reported, digging, browse):
    page, unspaced = browse(reported["page"]), AWKWARD.replace(" ", "")
    assert re.match(r".+ came first, with .* digs to clear 90 %.*: that is", page.inner_text("h1"))
    assert page.locator("#verdict .js-plotly-plot").bounding_box()["y"] < 200
    names = page.locator("#verdict .ytick text").all_text_contents()
    assert any(name.replace(" ", "").startswith(unspaced) for name in names)
    assert page.locator(".chart").count() == sum(p.suffix == ".png" for p in reported.values()) == 7
    assert page.locator(".chart:not(:has(.js-plotly-plot))").count() == 0

    # A curve is its result's. It answers to the pointer, and its key hides it.
    curves = page.locator("section", has_text="Learning in many soils")
    plot = curves.locator(".js-plotly-plot").first
    [curve] = group([Result.load(digging / "mine%3Amethod-3.json")], ())[0].curves
    expected = {"x": curve["steps"], "y": curve["means"]["hard-solid"]["digs_to_90"]}
    assert plot.evaluate("plot => (({x, y}) => ({x, y}))(plot.data.at(-1))") == expected
    plot.locator(".point").nth(3).hover(force=True)
    assert plot.locator(".hovertext").text_content().replace(" ", "").startswith(unspaced)
    curves.get_by_label(AWKWARD).press("Space")
    assert plot.locator(".point").count() == 0

    rows = page.locator("table").first.locator("tr").all_inner_texts()
    cells = {name: cells for name, *cells in (row.split("\t") for row in rows)}
    assert AWKWARD in cells
    markdown = reported["markdown"].read_text("utf-8").split("### Digs to clear")[1]
    assert f"| scripted | {' | '.join(cells['scripted'])} |" in markdown
    for width in 1000, 360:
        page.set_viewport_size({"width": width, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_intervals_are_students():
    samples = [19.1, 22.4, 20.0, 17.5, 21.2]
    mean, half = interval(samples)
    expected = stats.t.interval(0.9, 4, np.mean(samples), stats.sem(samples))
    assert (mean - half, mean + half) == pytest.approx(expected)


def test_only_seeds_are_pooled():
    def result(seed, steps, score, source="a"):
        config, scores = {"seed": seed, "steps": steps}, {"d": {"s": [score]}}
        facts = {"task": "excavation", "method": "m", "test": {}, "source": source}
        return Result(seed=seed, config=config, scores=scores, **facts)

    def sizes(*results):
        return {each.label: len(each.results) for each in group(results, ())}

    assert sizes(result(0, 10, 1), result(1, 10, 2), result(0, 10, 1, "b")) == {"m": 2}
    assert sizes(result(0, 10, 1), result(1, 20, 2)) == {"m (steps 10)": 1, "m (steps 20)": 1}
    assert sizes(result(0, 10, 1), result(0, 10, 5, "b")) == {"m (from a)": 1, "m (from b)": 1}
    studies = [result(s, 10, n, f"{name}/{s}") for n, name in enumerate("ab") for s in (0, 1)]
    assert sizes(*studies) == {"m (from a)": 2, "m (from b)": 2}


def test_no_run_in_a_folder_is_left_out(server, tmp_path):
    for domain in "default", "random":
        out = tmp_path / domain
        earthdog.evaluate("herding", "scripted", domain=domain, episodes=2, out=out, server=server)
    rows = read_csv(earthdog.report(tmp_path)["csv"])
    assert [row["domain"] for row in rows] == ["default"] * 2 + ["random"] * 2


def test_it_takes_runs_of_train_and_eval(digging, server, tmp_path):
    noisy = earthdog.evaluate(
        "excavation", "random", episodes=2, noise_m=0.01, out=tmp_path / "noisy", server=server
    )["run"]
    trained = digging / "runs/qt-opt@soft-solid-3/train"
    written = earthdog.report(noisy, trained, episodes=1, server=server)
    assert Path(written["page"]) == tmp_path / "noisy/report.html"
    assert "not all from the same test" in Path(written["page"]).read_text("utf-8")
    *random, own = read_csv(written["csv"])
    studied = Result.load(digging / "qt-opt@soft-solid-3.json").scores["soft-solid"]
    assert (len(random), [float(own["removed_m3"])]) == (10, studied["removed_m3"])


def test_herding_has_its_table_and_figure(herding, cli, tmp_path):
    written = cli.json("report", herding, "--out", tmp_path)
    page = Path(written["page"]).read_text("utf-8")
    assert "The best dog of adaptive" in page
    assert "not all from the same test" not in page
    rates = Result.load(herding / "adaptive-0.json").scores["default"]["captures_per_hour"]
    assert f"| adaptive | 2 trials | {np.mean(rates):.1f} ±" in Path(written["markdown"]).read_text(
        "utf-8"
    )


def test_what_cannot_be_reported_on_is_refused(digging, herding, tmp_path):
    for sources, cause in [
        ([], "nothing to report"),
        ([tmp_path], "holds no results"),
        ([tmp_path / "absent"], "does not exist"),
        ([digging, herding], "one task at a time"),
        ([herding / "config.json"], "not a study's result"),
    ]:
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.report(*sources, out=tmp_path / "out")


def test_a_users_own_files_are_never_replaced(herding, tmp_path):
    run = shutil.copytree(herding / "runs/idle/test", tmp_path / "run")
    for own, out in (
        (run / "episodes.csv", None),
        (tmp_path / "paper/table.tex", tmp_path / "paper"),
    ):
        own.parent.mkdir(exist_ok=True)
        own.write_text("mine")
        with pytest.raises(earthdog.UserError, match=own.name):
            earthdog.report(run, out=out)
        assert own.read_text() == "mine"
        assert not own.with_name("report.html").exists()
        own.unlink()
        assert earthdog.report(run, out=out) == earthdog.report(run, out=out)
        own.write_text(own.read_text("utf-8") + "my note", "utf-8")
        with pytest.raises(earthdog.UserError, match=own.name):
            earthdog.report(run, out=out)


class Impatient:
    """Presses Ctrl-C once two captures have ended, which are the quickest episodes."""

    begun = 0

    def __init__(self):
        self.dog = earthdog.load_policy("scripted", "herding")

    def reset(self):
        Impatient.begun += 1
        if Impatient.begun > 9:
            raise KeyboardInterrupt
        self.dog.reset()

    def act(self, observation):
        return self.dog.act(observation)


def test_a_stopped_or_damaged_test_gets_no_score(herding, server, tmp_path):
    stopped = tmp_path / "stopped"
    with pytest.raises(KeyboardInterrupt):
        earthdog.evaluate("herding", Impatient, episodes=8, num_envs=8, out=stopped, server=server)
    assert list(earthdog.open_log(stopped).summaries(outcome="terminated"))
    with pytest.raises(earthdog.UserError, match=r"has not finished, .* of 8 episodes in default"):
        earthdog.report(stopped)

    damaged = shutil.copytree(herding / "runs/scripted/test", tmp_path / "damaged")
    with contextlib.closing(sqlite3.connect(next(damaged.glob("log/*.sqlite")))) as file, file:
        for (name,) in file.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            file.execute(f"DROP TRIGGER {name}")
        file.execute("DELETE FROM events WHERE episode = 1")
    with pytest.warns(DamagedLogWarning):
        written = earthdog.report(stopped, damaged)
    assert [(r["method"], r["domain"]) for r in read_csv(written["csv"])] == [
        ("scripted", "default")
    ]
    page = Path(written["page"]).read_text("utf-8")
    assert "stopped has not finished" in page
    assert "damaged is damaged, and has only 0 of 1 episodes in random" in page
    assert "missing" in Path(written["latex"]).read_text("utf-8")


def test_unfinished_training_is_called_so(digging, server, tmp_path):
    whole = digging / "runs/qt-opt@soft-solid-3/train"
    run = shutil.copytree(whole, tmp_path / "run")
    for file in run / "result.json", *sorted(run.glob("checkpoints/snapshot-*"))[2:]:
        file.unlink()
    test = {"episodes": 1, "server": server}
    with pytest.warns(UserWarning, match="has not finished training"):
        earthdog.evaluate("excavation", run, domain="soft-solid", out=tmp_path / "test", **test)
    written = earthdog.report(run, tmp_path / "test", digging / "qt-opt@soft-solid-3.json", **test)
    assert {row["method"] for row in read_csv(written["csv"])} == {
        "qt-opt@soft-solid",
        "qt-opt@soft-solid (unfinished at 64 of 320 digs)",
        f"{run} (unfinished)",
    }
    assert "is tested at 64 of 320 digs" in Path(written["page"]).read_text("utf-8")


def test_the_page_names_the_jobs_and_dogs_that_are_not_done(herding, tmp_path):
    study = shutil.copytree(herding, tmp_path / "study")
    run = study / "runs/adaptive-0/train"
    for file in study / "adaptive-0.json", run / "trials.json":
        file.unlink()
    page = Path(earthdog.report(study, run)["page"]).read_text("utf-8")
    assert "has no result for adaptive-0" in page
    assert "<h1>So far, " in page
    assert "train has not finished training" in page
