"""`view`: a run's episodes as one page."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from earthdog.registry import find_kit
from earthdog.replay import with_states
from earthdog.viewer.page import ends_of, render
from earthdog.viewer.scenes import Viewer
from earthdog.viewer.showings import Match, choose, showings
from earthdog_api.errors import UserError
from earthdog_storage.episodes import Episode, Summary
from earthdog_storage.outputs import check_free, write_bytes
from earthdog_storage.reader import Log, open_log
from earthdog_storage.run import PathLike

PAGE = "view.html"


class View(TypedDict):
    page: str
    episodes: int
    """How many the page holds."""
    notes: list[str]
    """What it says of all that it lacks."""


def view(
    run: PathLike,
    other: PathLike | None = None,
    *,
    episode: int | None = None,
    out: PathLike | None = None,
    server: str | None = None,
) -> View:
    """Writes a page that plays a run's episodes, or one of them, by default as `view.html` there.

    Each is shown beside the same episode of the `other` run. Only a compact log needs a server.
    """
    logs = [_open(each) for each in (run, other) if each is not None]
    log, path = logs[0], Path(run, PAGE) if out is None else Path(out)
    if logs[-1].task is not log.task:
        raise UserError(f"{run} is of {log.task.id} and {other} is not: give two runs of one task")
    check_free(path, "our output")
    matches = _matches(logs, list(log.summaries()) if episode is None else [log.episode(episode)])
    viewer_of = find_kit(log.task.id).viewer or Viewer
    viewers = dict(zip(_names(logs), map(viewer_of, logs), strict=True))
    episodes = with_states(_read(logs, choose(matches)), server)
    # Each turn of the zip takes one episode for each run.
    if not (shown := showings(viewers, zip(*[episodes] * len(logs), strict=True))):
        raise UserError(f"{run} has no episode to show: see `earthdog log verify`")
    notes = list(_notes(logs, len(shown), len(matches)))
    try:
        handout = next(iter(viewers.values())).handout() if other is None else None
    except UserError as error:
        handout, notes = None, [*notes, str(error)]
    page = render(
        "viewer/web/view.html",
        [path for each in logs for path in _named_paths(each)],
        task=log.task.id,
        runs={name: viewer.log.config for name, viewer in viewers.items()},
        handout=handout,
        showings=shown,
        notes=notes,
    )
    write_bytes(path, page, "our output")
    return {"page": str(path), "episodes": len(shown), "notes": notes}


def _open(run: PathLike) -> Log:
    log = open_log(run)
    if log.config["command"] == "study":
        example = next(Path(run).glob("runs/*/test"), Path(run, "runs/JOB/test"))
        raise UserError(f"{run} is a study: give one of its runs, such as {example}")
    return log


def _matches(logs: Sequence[Log], summaries: Sequence[Summary]) -> list[Match]:
    if len(logs) == 1:
        return [(summary,) for summary in summaries]
    theirs = {_key(each): each for each in logs[1].summaries() if each.spec}
    matches: list[Match] = [
        (each, theirs[_key(each)]) for each in summaries if _key(each) in theirs
    ]
    if not matches:
        raise UserError(
            f"{logs[1].path} lacks the episodes to show of {logs[0].path}: "
            "test both with one --seed, and the same domains and settings"
        )
    return matches


def _read(logs: Sequence[Log], matches: Sequence[Match]) -> Iterator[Episode]:
    """Those of each match in turn. Damage to an episode's steps shows only now."""
    for match in matches:
        with contextlib.suppress(UserError):
            yield from [log.episode(each.number) for log, each in zip(logs, match, strict=True)]


def _key(episode: Summary) -> object:
    return (spec := episode.spec) and (spec.seed, spec.settings, *sorted(spec.domain.items()))


def _names(logs: Sequence[Log]) -> list[str]:
    """As little of their paths as tells them apart, since a page is sent to others."""
    if len(ends := ends_of(paths := [log.path.resolve() for log in logs])) < len(logs):
        raise UserError(f"{logs[0].path} is given twice: give one run, or two that differ")
    return [ends[path] for path in paths]


def _named_paths(log: Log) -> list[str]:
    """Its policy, and a plan's files, which warnings name without any #LAYER."""
    named = [log.config.get(key) for key in ("survey", "design", "boundary")]
    named += log.config.get("keep_out") or []
    files = [each.rsplit("#", 1)[0] for each in named if isinstance(each, str)]
    return [log.config.get("policy") or "", *files]


def _notes(logs: Sequence[Log], shown: int, total: int) -> Iterator[str]:
    if shown < total:
        yield (
            f"This page holds {shown:,} of {total:,} episodes, spread over the run. "
            "For any other, run earthdog view with --episode."
        )
    if any(log.damage for log in logs):
        yield "The log is damaged, and the episodes that cannot be read are left out."
    elif not all(log.sealed for log in logs):
        yield "The run was still being written, or had been killed. This is as far as it had come."
