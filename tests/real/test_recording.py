"""In from the machine: the recorder, and `log import`."""

import dataclasses
import datetime
import re
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.earthworks.logged import columns_of
from earthdog.earthworks.real.dig_table import read_digs
from earthdog_storage.verify import verify_log

from .conftest import EAST, FLAT, LEVEL, NORTH, POSE, cloud, drag, outline

FOOT = 0.3048
TABLE = """\
dig,time,easting,northing,height,force_kn,dump,machine_easting,machine_northing,machine_height,scan
1,2027-01-31T23:59:40,500006.45,4100000,50,0,,500000,4100000,50,
1,2027-01-31T23:59:41,500006.45,4100000,49.8,30.5,,,,,
1,2027-01-31T23:59:43,500004.55,4100000,49.8,34.5,,,,,
1,2027-01-31T23:59:50,499997,4100005,52.7,,1,,,,
2,2027-01-31T23:59:55,500006.45,4100000,49.7,,,,,,
2,2027-02-01T00:00:05,500004.55,4100000,49.7,,,,,,
"""


def table(tmp_path, text):
    (path := tmp_path / "digs.csv").write_bytes(text.encode())
    return path


def test_a_recording_holds_what_was_measured_and_no_more(tmp_path, server):
    start = datetime.datetime(2027, 3, 1, 7, 30, tzinfo=datetime.UTC)
    there = dataclasses.replace(POSE, northing=NORTH + 3)
    jittered = dataclasses.replace(POSE, easting=EAST + 0.03, heading_deg=170)
    with earthdog.Recorder(tmp_path / "run", machine="13t", design=49.7, server=server) as recorder:
        at = [start + datetime.timedelta(seconds=s) for s in (0, 12, 26, 40, 1000)]
        recorder.scan(cloud(lambda x, y: 0), POSE, time=at[0])
        recorder.dig(drag(0.2), POSE, time=at[1], force_kn=[0, 30, 40, 0], dump=(EAST, NORTH + 6))
        recorder.dig(drag(0.4), jittered, time=at[2], waiting_s=5)
        for refused, cause in (
            ({"time": at[0]}, "before the last"),
            ({"force_kn": [1, 2]}, "each of the 4 points"),
            ({"force_kn": [0, 30_000, 0, 0]}, "check its unit"),
            ({"scan": cloud(lambda x, y: 3)}, r"3\.00 m above"),
            ({"bucket": 80}, "from 0 to 1"),
        ):
            with pytest.raises(earthdog.UserError, match=cause):
                recorder.dig(drag(0.6), POSE, **{"time": at[3]} | refused)
        recorder.stand(there, time=at[3])
        recorder.dig(drag(0.1, bearing_deg=180) + np.array([0, 3, 0]), there, time=at[4])

    assert verify_log(tmp_path / "run").state == "sealed"
    log = earthdog.open_log(tmp_path / "run")
    [episode] = log.episodes()
    states = {name: column[1:] for name, column in columns_of(episode).items()}
    assert (episode.spec, episode.domain, episode.label) == (None, None, "real")
    assert (log.config["started"], log.config["ground"]) == (str(start), "scans")
    assert episode.actions[:, 0].tolist() == [0, 0, 1, 1, 0]  # The second move faces the last dig.
    assert states["seconds"].tolist() == [12, 14, 14, 0, 960]
    assert states["waiting_s"].tolist() == [0, 5, 0, 0, 900]
    np.testing.assert_allclose(
        states["removed_m3"], np.array([0.2, 0.1, 0, 0, 0.1]) * 1.8, rtol=0.01
    )
    np.testing.assert_allclose(states["overcut_m3"], np.array([0, 0.1, 0, 0, 0]) * 1.8, rtol=0.01)
    np.testing.assert_allclose(states["force_kn"][0, :21], [*np.linspace(30, 40, 20), 0], rtol=1e-3)
    assert not states["force_kn"][1:].any()
    assert np.isnan([*states["tonnes"], *states["dump_m"][1]]).all()
    assert all(np.isfinite(part).all() for part in episode.observations.values())


def test_a_sparse_scan_is_joined_and_a_dig_off_the_survey_is_kept(tmp_path, server):
    x, y = np.mgrid[-9:9.1, -9:9.1].reshape(2, -1)
    rover = POSE.to_site(np.column_stack([x, y, (0.2 * (x - 7)).clip(0)]))
    edge = dataclasses.replace(POSE, easting=EAST + 12)
    with earthdog.Recorder(tmp_path / "run", survey=FLAT, server=server) as recorder:
        recorder.scan(rover, POSE, time=0)
        recorder.dig(drag(0, far_m=8.25, near_m=7.05), POSE, time=10)
        with pytest.warns(UserWarning, match="off the survey"):
            recorder.dig(drag(0.2) + np.array([12, 0, 0]), edge, time=30, force_kn=[9] * 4)
    states = columns_of(earthdog.open_log(tmp_path / "run").episode(0))
    assert states["removed_m3"][1] == pytest.approx(0.9 * 0.2 * 1.3**2 / 2, rel=0.02)
    assert states["force_kn"][-1, :20].tolist() == [9] * 20


def test_a_dig_before_the_first_scan_does_not_pass_for_strong_soil(tmp_path, server):
    """The scan has its floor 4 cm too high."""
    after = cloud(lambda x, y: -0.16 * ((abs(x - 5.5) < 1) & (abs(y) < 0.5)))
    with earthdog.Recorder(tmp_path / "run", server=server) as recorder:
        with pytest.warns(UserWarning, match="before the first scan"):
            assert not recorder.dig(drag(0.2), POSE, time=0, force_kn=[20] * 4, scan=after)
        assert recorder.dig(drag(0.4), POSE, time=15, force_kn=[20] * 4) > 0.35
    found = earthdog.predict_soil(tmp_path / "run")
    assert found["digs"] == 1
    assert found["strength"]["kpa"] == pytest.approx(20 / (0.9 * 0.24), rel=0.25)


def feet(text):
    def converted(row):
        cells = row.split(",")
        for k in (2, 3, 4, 7, 8, 9):
            cells[k] = cells[k] and f"{float(cells[k]) / FOOT:.4f}"
        return ",".join(cells)

    header, *rows = text.splitlines()
    return "\n".join([re.sub("(ing|height)", r"\1 (ft)", header), *map(converted, rows)])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeffSite 7\r\n\r\n" + text.replace("\n", "\r\n") + ",,,,,,,,,,\r\n",
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("machine_", "Machine ").upper(),
        lambda text: re.sub(r"2027-(..)-(..)T", r"\2/\1/2027 ", text),
        lambda text: re.sub(r"2027-(..)-(..)T", r"\1/\2/27 ", text),
        lambda text: re.sub(r"2027-..-..T", "", text),
        lambda text: text.replace("time", "date,time").replace("T", ","),
        lambda text: re.sub(r"(T..:..:..)", r"\1+01:00", text),
        lambda text: (
            text.replace("force_kn", "Force (N)")
            .replace(",30.5", ",30500")
            .replace(",34.5", ",34500")
        ),
        lambda text: text.replace("49.7,,", "49.7,-9999,").replace(",1,,,,", ",TRUE,,,,"),
        lambda text: text.replace("\n2,", f"\n{text.split()[0]}\n2,", 1),
    ],
)
def test_a_table_reads_as_people_save_it(saved, tmp_path):
    first, second = read_digs(table(tmp_path, saved(TABLE))).events
    times_s = np.array([first.ended_s, second.began_s, second.ended_s]) - first.began_s
    assert times_s.tolist() == [10, 15, 25]
    assert first.force_kn.tolist() == [0, 30.5, 34.5]
    assert first.path[-1].tolist() == [500_004.55, NORTH, 49.8]
    assert (first.dump.tolist(), second.dump) == ([499_997, NORTH + 5, 52.7], None)
    assert second.machine.tolist() == [EAST, NORTH, LEVEL]
    assert np.isnan(second.force_kn).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("49.8,34.5", "49.8,high", "line 4, force_kn: 'high' is not a number"),
        ("4100000,49.8,34.5", ",49.8,34.5", "line 4 has no northing"),
        ("23:59:43", "23:59:39", "line 4: the time goes back"),
        ("23:59:43", "25:61", "line 4: .* is not a time"),
        ("49.8,34.5", "49,8,34,5,1,2,3,4,5", "line 4 has 18 cells under 11"),
        ("49.7,,,,,,\n2,2027-02-01T00:00:05,500004.55,4100000,49.7,,,,,,", "49.7", "line 6 has 5"),
        ("2,2027-02", ",2027-02", "line 7 has a point but no dig"),
        ("2,2027-02", "3,2027-02", "line 6: a dig needs two"),
        (",500000,4100000,50,", ",,,,", "line 2 does not say where the machine is"),
        ("500004.55,4100000,49.7", "4100000,500004.55,49.7", "from line 6: the teeth are .* from"),
        ("30.5", "30500", "from line 2: a force is 30500 kN"),
        (",3", ",-3", "most forces .* are negative"),
        ("49.7,,,,,,\n2", "49.7,,,,,,lost.tif\n2", "from line 6: there is no scan"),
        (",,\n2", ",,a.las\n2", "from lines 2 and 6 both name a.las"),
        ("machine_height", "machine_level,machine_z", "two columns for machine_height"),
        (",time,", ",when,", "has no column time"),
        ("2027-01-31T", "01/02/2027 ", None),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(old, new, cause, tmp_path, server):
    text = TABLE.replace(old, new)
    if not cause:
        text, cause = text.replace("2027-02-01T", "02/02/2027 "), "its day or its month first"
    with pytest.raises(earthdog.UserError, match=cause):
        earthdog.import_log(table(tmp_path, text), tmp_path / "run", server=server)
    assert [each.name for each in tmp_path.iterdir()] == ["digs.csv"]


def test_a_spreadsheets_days_are_not_taken_as_seconds(tmp_path):
    days = iter([46418.99977, 46418.99978, 46418.9998, 46418.99988, 46421.3, 46421.30012])
    with pytest.raises(earthdog.UserError, match="give them to the second"):
        read_digs(table(tmp_path, re.sub("2027[^,]*", lambda _: str(next(days)), TABLE)))


def test_digs_in_feet_meet_a_survey_and_scans_in_other_formats(tmp_path, server):
    x, y = np.mgrid[-12:12.1:0.5, -12:12.1:0.5].reshape(2, -1)
    points = np.column_stack([EAST + x, NORTH + y, LEVEL + 0 * x])
    np.savetxt(
        tmp_path / "Survey.csv", points, "%.3f", ",", header="x (m),y (m),z (m)", comments=""
    )
    heights = cloud(lambda x, y: -0.2 * ((abs(x - 5.5) < 1) & (abs(y) < 0.5)) + 0.5 * (y > 7))
    np.savetxt(tmp_path / "after.xyz", heights / FOOT, "%.4f", " ", header="x_ft y_ft z_ft")
    text = feet(TABLE.replace(",1,,,,", ",1,,,,after.xyz").replace(",scan", ",scan,operator"))
    table(tmp_path, text.replace("\n", ",\n") + ",")
    result = earthdog.import_log(tmp_path, tmp_path / "run", design=49, server=server)
    assert [result[key] for key in ("digs", "with_force", "scans", "units")] == [2, 1, 1, "m"]
    assert "not read: operator" in result["warnings"][0]
    episode = earthdog.open_log(tmp_path / "run").episode(0)
    np.testing.assert_allclose(episode.states["removed_m3"], [0, 0.36, 0.18], rtol=0.06)
    assert episode.observations["above_design_m"][[0, -1]].max(axis=(1, 2, 3)).tolist() == [1, 1.5]


def level_survey(folder, height=LEVEL):
    corners = [(EAST + x, NORTH + y, height) for x in (-14, 14) for y in (-14, 14)]
    np.savetxt(folder / "survey.csv", corners, "%.2f", ",", header="x,y,z", comments="")


def test_heights_on_another_datum_than_the_survey_are_not_taken_as_digs(tmp_path, server):
    level_survey(tmp_path)
    for text, cause in (
        (
            TABLE.replace(",49.", ",79.").replace(",50,", ",80,"),
            "line 2: the pose is 30.00 m above",
        ),
        (TABLE.replace(",49.8", ",47.8").replace(",49.7", ",45.7"), "m3 or more, in one bucket"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            earthdog.import_log(table(tmp_path, text), tmp_path / "run", server=server)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["digs.csv", "survey.csv"]
    aloft = TABLE.replace(",49.", ",50.").replace("50,0,", "51,0,")
    result = earthdog.import_log(table(tmp_path, aloft), tmp_path / "run", server=server)
    assert "cut nothing" in result["warnings"][0]


def test_a_wait_may_come_before_a_move(tmp_path, server):
    header, *rows = TABLE.splitlines()
    late = [
        "2,2027-02-01T00:10:55,500006.45,4100001,49.7,,,500000,4100001,50,,620",
        "2,2027-02-01T00:11:05,500004.55,4100001,49.7,,,,,,,",
    ]
    text = "\n".join([f"{header},waiting_s", *(f"{row}," for row in rows[:4]), *late])
    earthdog.import_log(table(tmp_path, text), tmp_path / "run", server=server)
    states = earthdog.open_log(tmp_path / "run").episode(0).states
    assert (states["seconds"].sum(), states["waiting_s"].sum()) == (685, 615)


def test_a_later_plan_keeps_every_outline_of_the_folder(tmp_path, server):
    level_survey(tmp_path)
    outline(tmp_path / "boundary.geojson", 4, -2, 7, 2)
    outline(tmp_path / "KeepOuts.geojson", 4, 1, 7, 5)
    outline(tmp_path / "keep-out-gas.json", 4, -5, 7, -1.5)
    table(tmp_path, TABLE)
    (unread := tmp_path / "keep_out_water.kml").touch()
    with pytest.raises(earthdog.UserError, match=r"keep_out_water\.kml"):
        earthdog.import_log(tmp_path, tmp_path / "run", server=server)
    unread.unlink()
    result = earthdog.import_log(tmp_path, run := tmp_path / "run", server=server)
    assert len(result["read"]) == 4

    rest = earthdog.plan(run, LEVEL - 0.5, out=tmp_path / "rest", pace=1, server=server)
    assert rest["cut_m3"] == pytest.approx(3 * 4 * 0.5 - 0.3 * 1.8, abs=0.2)
    assert rest["left_by_cause"]["keep_out"] > 3.3
    assert any("batter" in warning for warning in rest["warnings"])


def test_a_run_with_no_ground_opens_but_tells_no_soil(tmp_path, server):
    result = earthdog.import_log(table(tmp_path, TABLE), run := tmp_path / "run", server=server)
    assert "level ground" in result["warnings"][0]
    assert earthdog.open_log(run).episode(0).states["seconds"].tolist() == [0, 10, 15]
    assert "are for level ground" in Path(earthdog.report(run)["page"]).read_text("utf-8")
    with pytest.raises(earthdog.UserError, match="needs no training"):
        earthdog.train_estimator(run, tmp_path / "fit")
    for use in earthdog.predict_soil, earthdog.compare_recording:
        with pytest.raises(earthdog.UserError, match="no survey and no scan"):
            use(run)
