"""`earthdog plan`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earthdog
from earthdog.cli.flags import ConfigFile, Flatten, Json, Server, given
from earthdog.cli.output import print_json, print_table, print_warnings, stdout_reserved
from earthdog.earthworks.surveyed.config import PlanConfig
from earthdog.output.progress import console

Place = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def plan(
    survey: str,
    /,
    *,
    out: Path,
    design: Place = None,
    scan: str | None = None,
    boundary: str | None = None,
    keep_out: list[str] | None = None,
    entry: Place = None,
    at: Place = None,
    domain: list[str] | None = None,
    policy: str | None = None,
    flags: Annotated[PlanConfig | None, Flatten] = None,
    config: ConfigFile = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Plan a job: its stands, digs, trucks and hours.

    Parameters
    ----------
    survey
        The ground: a GeoTIFF, a grid as text, LandXML, DXF, LAS, LAZ or CSV points.
        Or a real machine's run, to plan the rest of its job in the soil that it measured.
    design
        A level in the survey's units, or a file like the survey. A run has its own.
    scan
        For a real machine's run, a later scan to lay over its last map.
    out
        A new folder for the stands, the digs, the finished surface, the maps and the log.
    boundary
        A GeoJSON or DXF outline in the survey's coordinates. Only the cut within it is dug.
    keep_out
        The same, of ground that is not to be dug, driven on or dumped on. May repeat.
    entry
        EASTING,NORTHING: where the machine comes in and goes out. By default, near the cut.
    at
        EASTING,NORTHING,HEADING: dig from this stand alone. Degrees are clockwise from grid north.
    domain
        The soil, as a name or a TOML file. May repeat. By default firm-clay, loam and stiff-clay.
        Also --soil.
    policy
        What chooses the digs: scripted (the default), or any other policy for earthworks.
    """
    options = given(flags)
    options.update(boundary=boundary, keep_out=keep_out, entry=entry)
    options.update(policy=policy, domain=domain, config=config)
    with stdout_reserved():
        result = earthdog.plan(survey, design, at, out=out, scan=scan, server=server, **options)
    if json:
        print_json(result)
        console.print(result["units"])
    else:
        from earthdog.earthworks.surveyed.wording import soil_row, summary

        for name, text in [*summary(result), ("files", f"{out}, starting with view.html")]:
            print(f"{name and f'{name}:':>7} {text}")
        if len(result["soils"]) > 1:
            print()
            print_table([soil_row(name, own) for name, own in result["soils"].items()])
    if len(result["soils"]) > 1:
        console.print(f"the files are for {result['soil']} soil: choose another with --soil")
    print_warnings(result["warnings"])
