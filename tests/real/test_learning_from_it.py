"""The soil from a real machine's digs, the simulator beside them, and the rest of their job."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.connection import connect
from earthdog.earthworks.calibration.burial import below_tops
from earthdog.earthworks.logged import columns_of
from earthdog.earthworks.planning.setback import caution_for
from earthdog.earthworks.real.recordings import TASK
from earthdog.earthworks.soil.strength import strength_kpa, strengths_kpa
from earthdog.earthworks.surveyed.jobs import paced
from earthdog.options.domains import pin_domain, resolve_domain
from earthdog.survey.lattice import Lattice
from earthdog.survey.surface import Grid, Surface
from earthdog.training.run import TrainingRun
from earthdog_api.earthworks.jobs import JOB_SEEDS, site_of
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.earthworks.sites import cells_of
from earthdog_api.episodes import Spec
from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings

from .conftest import FLAT, POSE, drag, surface

SOIL = TASK.named_domains["soft-over-hard"] | {
    "patchiness": 0,
    "top_thickness_m": 0.25,
    "top_cohesion_kpa": 45,
}


@pytest.fixture(scope="module")
def twin(tmp_path_factory, server):
    """A simulated episode, and its digs as a machine that is half as fast would record them."""
    folder = tmp_path_factory.mktemp("twin")
    earthdog.collect(
        "earthworks", "scripted", domain=SOIL, episodes=1, out=folder / "made", server=server
    )
    episode = earthdog.open_log(folder / "made").episode(0)
    made = columns_of(episode)
    cells, _ = site_of(EarthworksSettings(), round(JOB_SEEDS * made["job_seed"][0]))
    lattice = Lattice(np.diag([0.1, 0.1, 1]), *cells.shape)
    survey, design = (
        Surface(Path(name), Grid(lattice, (cells[name] / 1000).__getitem__))
        for name in ("survey_mm", "design_mm")
    )
    pose = earthdog.Pose(*made["pose"][0, :3].tolist(), 90)
    with earthdog.Recorder(
        folder / "real", survey=survey, design=design, server=server
    ) as recorder:
        recorder.stand(pose, time=0)
        for step, time_s in enumerate(2 * made["seconds"].cumsum()[1:21], 1):
            count = made["stations"][step]
            recorder.dig(
                made["path_m"][step, : count + 2],
                pose,
                time=time_s,
                force_kn=np.pad(made["force_kn"][step, :count], 1),
                dump=made["dump_m"][step] if made["fill_factor"][step] else None,
            )
    return episode, folder / "real"


def test_strength_is_the_simulators_draft_for_each_m2_of_cut(server):
    soil = TASK.named_domains["loam"] | {"patchiness": 0}
    site = earthdog.Worksite(FLAT, 48, POSE, server=server)
    domain, slot = resolve_domain(TASK, soil).sample(np.random.default_rng(0)), np.zeros(1, np.intp)
    with connect(server) as connection, connection.open(TASK, 1) as stream:
        stream.reset(slot, [Spec(0, domain, site.settings.SerializeToString())])
        made = stream.step(slot, TASK.action_table([[0, 0, 0.6, 2 * 0.23 / 0.78 - 1, *[0] * 7]]))
    first_kn = np.frombuffer(made.states["force_kn"][0], np.float32)[0]
    assert first_kn / (0.9 * 0.25) == pytest.approx(strength_kpa(domain, 0.025), rel=0.01)


def test_the_soil_file_has_the_measured_strength_and_holds_the_true_soil(twin, tmp_path):
    episode, run = twin
    found = earthdog.predict_soil(run, out=tmp_path / "soil.toml")
    soil = resolve_domain(TASK, tmp_path / "soil.toml")
    likely = soil.sample(np.random.default_rng(0))
    assert likely == soil.sample(np.random.default_rng(1))
    assert len(found["by_depth"]) > 1
    for band in found["by_depth"]:
        middle_m = np.array([band["from_m"] + band["to_m"]]) / 2
        [true_kpa], [filed_kpa] = (
            strengths_kpa(s, 0.025, middle_m) for s in (episode.domain, likely)
        )
        assert band["low"] < true_kpa < band["high"] < 2.2 * band["low"]
        assert filed_kpa == pytest.approx(true_kpa, rel=0.25)
    for name, (low, high) in soil.possible.items():
        assert name.startswith("middle") or low <= episode.domain[name] <= high, name
    assert likely["swell"] == pytest.approx(episode.domain["swell"], abs=0.1)
    # However strong it felt, no wall is trusted on force alone.
    assert caution_for([soil], rig_of(DEFAULT_MACHINE)).standing_mm == 0
    assert resolve_domain(TASK, pin_domain(TASK, tmp_path / "soil.toml")) == soil


def test_replay_finds_the_pace_and_shows_a_wrong_soil(twin, server):
    _, run = twin
    right = earthdog.compare_recording(run, SOIL, server)
    ratios = [right[name]["ratio"] for name in ("volume_m3", "force_kn", "seconds")]
    assert ratios == pytest.approx([1, 1, 2], rel=0.06)
    assert len(right["digs"]) == 20
    assert earthdog.compare_recording(run, None, server)["pace"] == pytest.approx(2, rel=0.1)
    assert earthdog.compare_recording(run, "sand", server)["force_kn"]["ratio"] > 2
    with pytest.raises(earthdog.UserError, match="not from a real machine"):
        earthdog.compare_recording(run.with_name("made"))


def test_a_machine_that_digs_below_its_design_from_an_unsafe_stand_is_still_replayed(
    tmp_path, server
):
    brink = surface(lambda x, y: np.where(y < -2.6, -2, 0))
    with earthdog.Recorder(tmp_path / "run", survey=brink, server=server) as recorder:
        for n, depth_m in enumerate((0.2, 0.4, 0.6)):
            recorder.dig(drag(depth_m), POSE, time=15 * n, dump=POSE.to_site((0, -6, 0)))
    compared = earthdog.compare_recording(tmp_path / "run", "firm-clay", server)
    assert compared["volume_m3"]["simulated"] == pytest.approx(0.6 * 1.8, rel=0.05)
    assert (compared["volume_m3"]["digs"], compared["force_kn"]["ratio"]) == (3, None)
    with pytest.raises(earthdog.UserError, match="both a force and a cut: name the ground"):
        earthdog.compare_recording(tmp_path / "run", server=server)


def test_strata_stay_where_they_are_when_the_ground_above_is_gone():
    soil = resolve_domain(TASK, {"top_thickness_m": 0.5, "middle_thickness_m": 0.5})
    cells = cells_of(np.zeros((2, 2)), np.full((2, 2), -2.0))
    for tops_mm, thick_m in (0, (0.5, 0.5)), (-700, (0.001, 0.299)), ([0, -1000], (0.25, 0.25)):
        cells["top_mm"] = tops_mm
        ranges = below_tops(soil, cells).ranges
        found = [ranges[f"{name}_thickness_m"][0] for name in ("top", "middle")]
        assert found == pytest.approx(thick_m)


def test_a_slower_machine_waits_less_for_its_trucks():
    seconds, waiting_s = paced(np.array([10.0, 40, 12]), np.array([0.0, 30, 2]), 1.5)
    assert (seconds.tolist(), waiting_s.tolist()) == ([15, 40, 15], [0, 25, 0])


def test_the_example_walks_the_whole_loop(loop):
    """Its stand-in is slower than the model, and digs 0.6 m of loam over hard clay."""
    folder, printed = loop
    assert "guided 20 digs" in printed
    assert "imported 20 digs" in printed
    strengths = [int(kpa) for kpa in re.findall(r"m: (\d+) kPa", printed)]
    assert strengths[0] < 150 < 250 < strengths[-1]
    rest = json.loads((folder / "runs/tuesday/plan.json").read_text())
    whole_m3 = earthdog.volume(folder / "site/survey.tif", folder / "site/design.tif")["cut_m3"]
    dug = earthdog.open_log(folder / "runs/monday").episode(0).states["removed_m3"].sum()
    assert rest["cut_m3"] == pytest.approx(whole_m3 - dug, abs=0.2 * float(dug))
    assert rest["on_grade"] > 0.95
    simulated_s = earthdog.open_log(folder / "runs/tuesday").episode(0).states["seconds"].sum()
    assert 1.05 < 3600 * rest["hours"] / simulated_s < rest["pace"]
    # The likely soil would hold these walls, but its weak end would not.
    assert rest["unstable_walls"]
    assert not rest["collapsed_m3"]
    assert any("weak ends" in warning for warning in rest["warnings"])


def test_a_recorded_run_works_with_the_commands_that_read_logs(loop, cli):
    run = shutil.copytree(loop[0] / "runs/monday", cli.folder / "monday")
    shown = cli.run("log", "show", run, "--episode", 0, "--json").stdout
    assert "NaN" not in shown
    assert json.loads(shown)["seed"] is None
    assert "--pace" in cli.run("replay", run).stdout
    assert "no simulated episodes" in cli.refusal("replay", run, "--verify")
    assert "at a bite of 0.25 m" in cli.run("estimator", "predict", run).stdout

    assert earthdog.view(run)["episodes"] == 1
    files = earthdog.report(run)
    with Path(files["csv"]).open() as file:
        [row] = csv.DictReader(file)
    assert (row["run"], row["digs"]) == ("monday", "20")
    assert "20 digs moved" in (run / "report.html").read_text()
    with pytest.raises(earthdog.UserError, match="by themselves"):
        earthdog.report(run, loop[0] / "runs/tuesday")


def test_offline_training_learns_from_a_recording_and_resumes(twin, tmp_path, monkeypatch):
    options = {
        "offline": [twin[1]],
        "steps": 96,
        "num_envs": 2,
        "warm_up_digs": 16,
        "batch_size": 16,
    }
    earthdog.train("earthworks", tmp_path / "whole", **options)
    log = earthdog.open_log(tmp_path / "whole")
    assert {(each.spec, each.label) for each in log.summaries()} == {(None, "real-0")}

    checks = iter(range(1000))
    due = property(lambda run: next(checks) == 30 and not run.stop())
    monkeypatch.setattr(TrainingRun, "checkpoint_due", due)
    with pytest.raises(KeyboardInterrupt):
        earthdog.train("earthworks", tmp_path / "parts", **options)
    earthdog.train("earthworks", tmp_path / "parts", resume=True)
    whole, parts = (
        earthdog.load_policy(tmp_path / name).digger.learner.state_dict()
        for name in ("whole", "parts")
    )
    assert all((whole[name] == parts[name]).all() for name in whole)
