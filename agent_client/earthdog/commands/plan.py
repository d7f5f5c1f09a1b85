"""`plan`: from a survey and a design to the stands, digs, trucks and hours of the job."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earthdog.commands.view import view
from earthdog.connection import connect
from earthdog.earthworks.kit import EARTHWORKS
from earthdog.earthworks.surveyed.config import (
    SOILS,
    UNNAMED_SOIL,
    WEAKEST_SOIL,
    Place,
    PlanConfig,
    several,
    start_of,
)
from earthdog.excavation.kit import EXCAVATION
from earthdog.options.config import merge, plain, resolve_config
from earthdog.options.domains import DomainsLike, resolve_domains
from earthdog.playing.environments import Environments
from earthdog.playing.evaluation import parts_played
from earthdog.playing.lookup import OURS, PolicyLike, policy_name, resolve_policy, trained_for
from earthdog.playing.rollout import Draws, draw_spec
from earthdog.survey.design import DesignLike
from earthdog.survey.formats.reading import require_site_extra
from earthdog.survey.site import open_site
from earthdog.survey.surface import Surface
from earthdog_api.errors import UserError
from earthdog_storage.outputs import check_free, writing
from earthdog_storage.run import PathLike, create_run, identity

if TYPE_CHECKING:
    from earthdog.earthworks.surveyed.results import Plan

DIGGER = f"{OURS}scripted"


def plan(
    survey: Surface | PathLike,
    design: DesignLike | None = None,
    at: Place | None = None,
    *,
    out: PathLike,
    scan: PathLike | None = None,
    boundary: PathLike | None = None,
    keep_out: PathLike | Sequence[PathLike] | None = None,
    entry: Place | None = None,
    policy: PolicyLike | None = None,
    domain: DomainsLike | None = None,
    server: str | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> "Plan":
    """Plans the whole job into a new folder, or with `at` the part of it that one stand reaches.

    `at` is (easting, northing, heading), and `entry` is (easting, northing). `options` are the
    other flags of `earthdog plan`, such as `machine=` and `spoil=`.

    `survey` may be a real machine's run. What is left of its job is then planned, with its design,
    machine, soil and pace, from its last map with any later `scan` laid over that.
    """
    task, folder, given = EARTHWORKS.task, Path(out), merge(config, options)

    def setting(name: str, value: Any) -> Any:
        in_file = given.pop(name, None)
        return in_file if value is None else value

    start = start_of(setting("at", at), setting("entry", entry))
    boundary, keep_outs = setting("boundary", boundary), several(setting("keep_out", keep_out))
    digger = _for_earthworks(setting("policy", policy) or DIGGER)
    named = setting("domain", domain)
    check_free(folder)
    # A private server starts while the files are read.
    with connect(server, task=task) as connection:
        rest, within = None, boundary
        if not isinstance(survey, Surface) and Path(survey).is_dir():
            require_site_extra()
            from earthdog.earthworks.calibration.rest import rest_of

            rest = rest_of(survey, scan, named, given, connection)
            if design is None:
                design = rest.design
            else:
                within = boundary or rest.boundary
            survey, named, given = rest.survey, rest.soils, rest.options
        elif scan is not None:
            raise UserError("--scan is for a real machine's run: give a whole survey in its place")
        if design is None:
            raise UserError("there is no design to dig to: give a level or a file with --design")
        soils = resolve_domains(task, named or SOILS)
        safe_in = soils if named else resolve_domains(task, [*SOILS, WEAKEST_SOIL])
        chosen = resolve_config(PlanConfig, given).pinned()
        equipment = chosen.settings()

        site = open_site(survey, design, start and start[:2], chosen.units, chosen.columns)
        # Not at the top, so that a missing extra is named first.
        from earthdog.earthworks.planning.foreman import with_moves
        from earthdog.earthworks.surveyed import files, jobs, results, setting_out

        player = resolve_policy(EARTHWORKS, digger, chosen.device, estimator=chosen.estimator)
        closed = [*keep_outs, *(rest.keep_outs if rest else ())]
        layout = setting_out.set_out(site, within, closed, start, equipment, safe_in)
        settings = layout.settings.SerializeToString()
        specs = [draw_spec(soil, settings, Draws.EVAL, chosen.seed) for soil in soils]
        asked = {
            "survey": site.survey.path,
            "design": design.path if isinstance(design, Surface) else design,
            "boundary": boundary,
            "keep_out": keep_outs,
            "at": start if layout.settings.held else None,
            "entry": layout.plot.to_site(layout.entry[:2]),
            "cell_to_site": layout.plot.lattice.matrix[:2],
            "units_m": list(site.units),
            "policy": policy_name(EARTHWORKS, digger),
            "domain": [soil.name for soil in soils],
            "parts": parts_played(EARTHWORKS, digger, player, soils),
        }
        stored = identity(task, "plan") | plain(asked | chosen.model_dump())

        stream, foreman = connection.open(task, len(soils)), with_moves(player, safe_in)
        with writing(folder) as partial:
            create_run(partial, stored)
            with jobs.FirstSlotLog(partial, task, "plan", stored, stream.versions) as log:
                dug = jobs.dig(Environments(stream, log), foreman, specs, chosen.reveal_domain)
            connection.close()
            dug = [job.at_pace(chosen.pace) for job in dug]
            result = results.plan_of(str(out), layout, dug, soils, chosen.pace)
            result["warnings"] += rest.warnings if rest else []
            if not (named or layout.settings.held):
                result["warnings"].append(UNNAMED_SOIL)
            files.write_files(partial, layout, dug[0], result)
    view(folder)
    return result


def _for_earthworks(policy: PolicyLike) -> PolicyLike:
    if isinstance(policy, str | os.PathLike):
        is_excavations = trained_for(Path(policy)) is EXCAVATION.task
    else:
        is_excavations = type(policy).__module__.startswith("earthdog.excavation.")
    if is_excavations:
        raise UserError(
            f"{policy_name(EXCAVATION, policy)} is a policy for excavation, and plans are dug on "
            "earthworks: leave out --policy, or give a run of `earthdog train earthworks`"
        )
    return policy
