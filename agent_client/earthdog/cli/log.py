"""`earthdog log`."""

import contextlib
import dataclasses
import itertools
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import cyclopts
from cyclopts import Parameter, validators

import earthdog
from earthdog.cli.flags import Flatten, Json, Server
from earthdog.cli.output import print_json, print_result, print_table, print_warnings
from earthdog.commands.export import Format, export_log, follow_on_tensorboard, step_rows
from earthdog.options.domains import resolve_domain
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Outcome, Purpose, Summary
from earthdog_storage.follow import follow_log
from earthdog_storage.reader import DamagedLogWarning, Filters, Log, open_log
from earthdog_storage.verify import verify_log

app = cyclopts.App(name="log")

PROBLEMS_SHOWN = 10
Run = Annotated[Path, Parameter(help="The run's folder.")]
Count = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=2**31))]


@Flatten
@dataclass(frozen=True, kw_only=True)
class Only:
    domain: Annotated[list[str] | None, Parameter(name=["--domain", "--soil"])] = None
    """Only episodes in this named domain (may repeat), or within one TOML file's ranges."""
    outcome: Outcome | None = None
    """Only episodes that ended this way."""
    min_return: float | None = None
    """Only episodes that earned at least this."""
    max_return: float | None = None
    """Only episodes that earned at most this."""
    purpose: Purpose | None = None
    """Only episodes that were run for this."""

    def filters(self, log: Log) -> Filters:
        filters = cast(Filters, vars(self).copy())
        if files := [name for name in self.domain or () if name.lower().endswith(".toml")]:
            if self.domain != files[:1]:
                raise UserError("filter by one domain file, or by names, but not by both")
            filters |= {"domain": None, "parameters": resolve_domain(log.task, files[0]).allowed}
        return filters


ALL = Only()


@contextlib.contextmanager
def own_damage_report() -> Iterator[None]:
    """Silences the library's warnings, for a command that ends with `report_damage`."""
    with warnings.catch_warnings(action="ignore", category=DamagedLogWarning):
        yield


def report_damage(problems: Sequence[str]) -> int:
    """Returns the exit status."""
    for problem in problems[:PROBLEMS_SHOWN]:
        print(f"earthdog: damaged: {problem}", file=sys.stderr)
    if problems[PROBLEMS_SHOWN:]:
        print(f"earthdog: and {len(problems) - PROBLEMS_SHOWN} more problems", file=sys.stderr)
    return int(bool(problems))


@app.command(name="list")
@own_damage_report()
def list_episodes(
    run: Run, /, *, only: Only = ALL, start: Count = 0, limit: Count = 100, json: Json = False
) -> int:
    """List episodes, with any settings in which they differ.

    Parameters
    ----------
    start
        The number of the first episode to look at.
    limit
        The most to list. 0 lists them all.
    """
    log = open_log(run)
    found = log.summaries(start, **only.filters(log))
    listed = list(itertools.islice(found, limit or None))
    varied = _varied_settings(log.task, {summary.settings for summary in listed})
    rows = [_row(summary) | varied[summary.settings] for summary in listed]
    if json:
        print_json({"task": log.task.id, "total": len(log), "episodes": rows})
    else:
        print_table(rows)
        more = f"; the next is --start {after.number}" if (after := next(found, None)) else ""
        print(f"listed {len(rows)} of {len(log)} episodes{more}", file=sys.stderr)
    return report_damage(log.damage)


@app.command
@own_damage_report()
def show(
    run: Run, /, *, episode: int | None = None, server: Server = None, json: Json = False
) -> int:
    """Show what a run is, or one episode step by step.

    Parameters
    ----------
    episode
        The episode's number.
    """
    log, steps = open_log(run), []
    if episode is None:
        versions = {name: value for used in log.versions() for name, value in used.items()}
        about = {"task": log.task.id, "episodes": len(log), "writers": len(log.files)}
        groups: dict[str, Any] = {"config": log.config, "versions": versions}
    else:
        from earthdog.replay import with_states  # Not at the top, since it loads gRPC.

        [shown] = with_states([log.episode(episode)], server)
        about = _row(shown) | {"seed": shown.spec.seed if shown.spec else None}
        settings = log.task.named_settings(shown.settings)
        groups, steps = {"parameters": shown.domain or {}, "settings": settings}, step_rows(shown)
    if json:
        print_json(about | groups | ({"rows": steps} if steps else {}))
    else:
        flat = {f"{group}.{k}": v for group, values in groups.items() for k, v in values.items()}
        # Three decimals would show a learning rate of 0.0003 as 0.
        flat |= {name: f"{value:g}" for name, value in flat.items() if isinstance(value, float)}
        print_result(about | flat, False)
        print_table(steps)
    return report_damage(log.damage)


@app.command
def tail(run: Run, /, *, only: Only = ALL, last: Count = 10, wait: Count = 60) -> None:
    """Print episodes as they end, until the run stops writing.

    Parameters
    ----------
    last
        How many episodes from the past to begin with.
    wait
        Give up after this many seconds with nothing written.
    """
    for summary in follow_log(run, last, wait, **only.filters(open_log(run))):
        line = (
            "episode {episode:<6} {domain:<14} {outcome:<11} {steps:>4} steps  return {return:.3f}"
        )
        print(line.format_map(_row(summary)), flush=True)


@app.command(name="import")
def import_digs(
    folder: Path,
    /,
    *,
    out: Path,
    machine: str | None = None,
    design: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    survey: str | None = None,
    boundary: str | None = None,
    keep_out: list[str] | None = None,
    spoil: Literal["trucks", "heap"] = "trucks",
    truck_m3: float | None = None,
    units: str | None = None,
    columns: str | None = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Make a run of a real machine's digs and scans.

    Parameters
    ----------
    folder
        It holds digs.csv, and the scans that this names. Or give that file itself.
    out
        A new folder for the run.
    machine
        13t, 5t or a TOML file. By default the folder's machine.toml, or else 13t.
    design
        A level, or a file. By default the folder's file called design, if it has one.
    survey
        The ground before the first dig. By default the folder's file called survey, or the scans.
    boundary
        An outline, within which the design is to be dug. By default the folder's boundary.
    keep_out
        An outline of ground that is to be left alone. May repeat. The folder's own count too.
    spoil
        Whether the soil was carted away, or heaped on the site.
    truck_m3
        What a truck holds, in loose m3. By default 10.
    units
        m, ft or us-ft, where a file does not state them.
    columns
        The order in a file of points with no header, such as PNEZD or XYZ.
    """
    result: dict[str, Any] = dict(
        earthdog.import_log(
            folder,
            out,
            machine=machine,
            design=design,
            survey=survey,
            boundary=boundary,
            keep_out=keep_out,
            spoil=spoil,
            truck_m3=truck_m3,
            units=units,
            columns=columns,
            server=server,
        )
    )
    said = result["warnings"] if json else result.pop("warnings")
    print_result(result, json)
    print_warnings(said)


@app.command
def verify(run: Run, /, *, json: Json = False) -> int:
    """Check that no event is changed, missing or out of order."""
    result = dataclasses.asdict(verify_log(run))
    problems = result["problems"] if json else result.pop("problems")
    print_result(result, json)
    return report_damage(problems)


@app.command
@own_damage_report()
def export(
    run: Run,
    /,
    *,
    out: Path,
    format: Format = "csv",
    follow: bool = False,
    wait: Count = 60,
    only: Only = ALL,
    server: Server = None,
    json: Json = False,
) -> int:
    """Write episodes in another format.

    Parameters
    ----------
    out
        A new file for a CSV format, or else a new folder.
    format
        csv has a row for each step, and episodes-csv one for each episode.
    follow
        With tensorboard, go on adding to the folder until the run stops writing.
    wait
        Stop following after this many seconds with nothing written.
    """
    if follow and format != "tensorboard":
        raise UserError("only TensorBoard can follow a run: add --format tensorboard")
    log = open_log(run)
    if follow:
        print_result(follow_on_tensorboard(run, out, wait, server, **only.filters(log)), json)
    else:
        print_result(export_log(log, out, format, server, **only.filters(log)), json)
    return report_damage(log.damage)


def _varied_settings(task: Task, settings: set[bytes]) -> dict[bytes, dict[str, Any]]:
    named = {each: task.named_settings(each) for each in settings}
    pairs = {pair for values in named.values() for pair in values.items()}
    counts = Counter(name for name, _ in pairs)
    return {
        each: {name: value for name, value in values.items() if counts[name] > 1}
        for each, values in named.items()
    }


def _row(summary: Summary) -> dict[str, Any]:
    return {
        "episode": summary.number,
        "purpose": summary.purpose,
        "domain": summary.label,
        "outcome": summary.outcome,
        "steps": summary.steps,
        "return": summary.total_reward,
    }
