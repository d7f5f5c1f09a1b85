"""`log import`: a folder of a real machine's digs and scans, as a recorded run."""

import contextlib
import math
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from earthdog.connection import reach
from earthdog.digging.guidance.arm import Server
from earthdog.digging.guidance.pose import Pose
from earthdog.digging.machines import MachineLike, load_machine
from earthdog.earthworks.real.dig_table import DigTable, Event, read_digs
from earthdog.earthworks.real.plots import survey_from
from earthdog.earthworks.real.recorder import Recorder
from earthdog.earthworks.surveyed.config import several
from earthdog.output.progress import progress_bar
from earthdog.survey.design import DesignLike, read_design
from earthdog.survey.formats.reading import ENDINGS, read_scan, read_surface
from earthdog.survey.lattice import Floats
from earthdog.survey.site import open_site
from earthdog.survey.surface import Surface
from earthdog.survey.units import Units, alike, metres_in, name_of
from earthdog_api.earthworks.rig import rig_of
from earthdog_api.errors import UserError
from earthdog_api.v1.excavation_pb2 import Machine
from earthdog_storage.outputs import check_free, writing
from earthdog_storage.run import PathLike

DIGS = "digs.csv"
_OUTLINES = ".geojson", ".json", ".dxf"
_KEEP_OUT = re.compile("keep[-_ ]?out", re.IGNORECASE)
_MOST_BUCKETS = 4


class Imported(TypedDict):
    out: str
    digs: int
    with_force: int
    """How many of the digs have any reading of force."""
    scans: int
    cut_m3: float
    hours: float
    """From the first row to the last."""
    machine: str
    units: str
    read: list[str]
    """The survey, the design and the outlines, so that one which was not found is missed."""
    warnings: list[str]


def import_log(
    folder: PathLike,
    out: PathLike,
    *,
    machine: MachineLike | None = None,
    design: DesignLike | None = None,
    survey: PathLike | None = None,
    boundary: PathLike | None = None,
    keep_out: PathLike | Sequence[PathLike] | None = None,
    spoil: Literal["trucks", "heap"] = "trucks",
    truck_m3: float | None = None,
    units: str | None = None,
    columns: str | None = None,
    server: Server = None,
) -> Imported:
    """Makes the run `out` of a real machine's digs and scans, whole or not at all.

    `folder` holds digs.csv, or is that file itself.

    A machine, design, survey or boundary that is not given is the folder's file of that name, if it
    has one, and the folder's keep-outs are added to any given. The options are those of `plan`.
    """
    file = _digs_file(Path(folder))
    check_free(Path(out))
    with reach(server) as connection, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table, within = read_digs(file), file.parent
        scans = {event.line: _scan_file(file, event) for event in table.events if event.scan}
        machine = machine or _beside(within, "machine", [".toml"])
        design = _beside(within, "design", ENDINGS) if design is None else design
        target = None if design is None else read_design(design, columns)
        survey = survey or _beside(within, "survey", ENDINGS)
        ground = read_surface(survey, columns) if survey else None
        boundary = boundary or _beside(within, "boundary", _OUTLINES)
        keep_outs = _keep_outs(within, several(keep_out))

        def scan_at(line: int) -> Surface:
            with _naming(file, line):
                return read_scan(scans[line], columns)

        sample = ground or next(map(scan_at, scans), None)
        site_units, sizes = _units(table, sample, target, units)
        poses = _poses(table.events, sizes, load_machine(machine or "13t"), site_units)
        notes = {"source": str(file), "started": table.started}
        if scans and not ground:
            ground, notes["ground"] = survey_from(map(scan_at, scans), poses), "scans"
        with (
            writing(Path(out)) as partial,
            Recorder(
                partial,
                design=target,
                survey=ground,
                boundary=boundary,
                keep_out=keep_outs,
                spoil=spoil,
                truck_m3=truck_m3,
                server=connection,
            ) as recorder,
            progress_bar("importing", len(poses)) as update,
        ):
            recorder.notes, cuts_m3 = notes, []
            for done, (event, pose) in enumerate(zip(table.events, poses, strict=True), 1):
                scan = scan_at(event.line) if event.scan else None
                with _naming(file, event.line):
                    cuts_m3 += _record(recorder, event, pose, sizes, scan)
                update(done, "")
            if ground:
                _check_cuts(file, cuts_m3, poses[0].figures)

    said = [str(each.message) for each in caught if each.category is UserWarning]
    said += [f"{file} has columns that are not read: {', '.join(table.ignored)}"] * bool(
        table.ignored
    )
    said += ["with no survey and no scan, volumes are for level ground"] * (not ground)
    digs = [event for event in table.events if len(event.path)]
    read = survey, design, boundary, *keep_outs
    return {
        "out": str(out),
        "digs": len(digs),
        "with_force": sum(bool((dig.force_kn > 0).any()) for dig in digs),
        "scans": len(scans),
        "cut_m3": sum(cuts_m3),
        "hours": (table.events[-1].ended_s - table.events[0].began_s) / 3600,
        "machine": str(machine) if machine else "13t (assumed: see --machine)",
        "units": str(site_units),
        "read": [str(each) for each in read if isinstance(each, str | os.PathLike)],
        "warnings": list(dict.fromkeys(said)),
    }


def _record(
    recorder: Recorder, event: Event, pose: Pose, sizes: Floats, scan: Surface | None
) -> list[float]:
    """Returns the m3 of its dig, if it is one."""
    if not len(event.path):
        recorder.scan(scan, pose, time=event.ended_s)
        return []
    recorder.stand(pose, time=event.began_s)
    cut_m3 = recorder.dig(
        event.path * sizes,
        pose,
        time=event.ended_s,
        force_kn=event.force_kn,
        scan=scan,
        dump=None if event.dump is None else event.dump * sizes,
        waiting_s=event.waiting_s,
    )
    return [cut_m3]


def _check_cuts(file: Path, cuts_m3: Sequence[float], machine: Machine) -> None:
    """For teeth whose heights are on another datum than the ground's."""
    fix = "check that the teeth's heights are on the ground's datum, and that its survey is recent"
    if (usual_m3 := np.median(cuts_m3)) > _MOST_BUCKETS * rig_of(machine).capacity_m3:
        raise UserError(f"most digs in {file} cut {usual_m3:.1f} m3 or more, in one bucket: {fix}")
    if not usual_m3:
        warnings.warn(f"most digs in {file} cut nothing: {fix}", stacklevel=1)


@contextlib.contextmanager
def _naming(file: Path, line: int) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}, the rows from line {line}: {error}") from None


def _digs_file(given: Path) -> Path:
    if given.is_file():
        return given
    if not given.is_dir():
        raise UserError(f"{given} does not exist: give a folder that holds {DIGS}")
    if not (found := _beside(given, "digs", [".csv", ".tsv", ".txt"])):
        raise UserError(f"{given} holds no {DIGS}: rename its table of digs, or give that file")
    return found


def _beside(folder: Path, name: str, endings: Sequence[str]) -> Path | None:
    found = [
        file
        for file in sorted(folder.iterdir())
        if file.stem.lower().replace("_", "-") == name and file.suffix.lower() in endings
    ]
    if found[1:]:
        raise UserError(f"{found[0]} and {found[1]} could each be the {name}: remove one")
    return found[0] if found else None


def _keep_outs(folder: Path, given: list[str]) -> list[str]:
    """With every file that is named as one, since one that was passed over would be dug through."""
    found = [file for file in sorted(folder.iterdir()) if _KEEP_OUT.match(file.name)]
    readable = {file.stem for file in found if file.suffix.lower() in _OUTLINES}
    found = [
        file for file in found if file.suffix.lower() in _OUTLINES or file.stem not in readable
    ]
    named = {Path(each.rpartition("#")[0] or each).resolve() for each in given}
    return given + [str(file) for file in found if file.resolve() not in named]


def _scan_file(file: Path, event: Event) -> Path:
    """One that is missing is found before any work is done."""
    path = file.parent / event.scan.replace("\\", "/")
    if not (path.is_file() or path.with_name(path.name.rpartition("#")[0] or path.name).is_file()):
        raise UserError(f"{file}, the rows from line {event.line}: there is no scan {path}")
    return path


def _units(
    table: DigTable, ground: Surface | None, design: Surface | float | None, units: str | None
) -> tuple[Units, Floats]:
    """The site's, and what the table's eastings, northings and heights are multiplied by."""
    plan_m, height_m = table.units_m
    units = units or (name_of(plan_m) if plan_m and not (ground and ground.plan_m) else None)
    if stated := ground or (design if isinstance(design, Surface) else None):
        found = open_site(stated, design or 0, units=units).units
    else:
        found = Units(metres_in(units or "m"), metres_in(units or "m"))
    own = plan_m or found.plan_m, plan_m or found.plan_m, height_m or plan_m or found.height_m
    pairs = zip(own, (found.plan_m, *found), strict=True)
    return found, np.array([1 if alike(a, b) else a / b for a, b in pairs])


def _poses(events: Sequence[Event], sizes: Floats, machine: Machine, units: Units) -> list[Pose]:
    """A machine with no heading is taken to face its next dig."""
    poses, facing_deg = [], 0.0
    for event in reversed(events):
        if len(event.path):
            east, north, _ = event.path.mean(axis=0) - event.machine
            facing_deg = math.degrees(math.atan2(east, north))
        heading_deg = facing_deg if math.isnan(event.heading_deg) else float(event.heading_deg)
        easting, northing, height = (event.machine * sizes).tolist()
        poses.append(Pose(easting, northing, height, heading_deg, machine, units))
    return poses[::-1]
