"""A report's files: the page, every episode as CSV, and the tables for papers and docs."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from earthdog.kit import Kit
from earthdog.options.conditions import as_typed, differences, in_words
from earthdog.output.progress import console
from earthdog.output.spreadsheets import write_csv
from earthdog.playing.scoring import VARIANTS
from earthdog.registry import find_kit
from earthdog.reports.contents import exhibits_of, grouped, verdict_of
from earthdog.reports.sources import read_results
from earthdog.results.exhibits import Exhibit, Plot, Table
from earthdog.results.groups import Group
from earthdog.results.result import Result
from earthdog.viewer.page import render
from earthdog_api.errors import UserError
from earthdog_storage.outputs import check_free, write_bytes, writing
from earthdog_storage.run import PathLike, is_real, read_config, task_of

FILES = {
    "page": "report.html",
    "csv": "episodes.csv",
    "latex": "table.tex",
    "markdown": "tables.md",
}


class ReportFiles(TypedDict):
    """Paths. With `figures`, each figure has a key too, whose name its task chooses."""

    page: str
    csv: str
    latex: str
    markdown: str


def report(
    *sources: PathLike,
    out: PathLike | None = None,
    figures: PathLike | None = None,
    against: str | None = None,
    episodes: int = 30,
    server: str | None = None,
) -> ReportFiles:
    """Reports on studies and runs, in the folder `out`: by default the first of them.

    `figures` is a folder for each figure as a PNG, and `against` the row that paired differences
    are from. A training run has no test of its own, so it is given `episodes` episodes a domain.
    """
    if not sources:
        raise UserError("there is nothing to report on: give a study or a run")
    paths = [Path(source) for source in sources]
    if real := [path for path in paths if is_real(path)]:
        from earthdog.reports.machines import machine_exhibits

        if real != paths:
            raise UserError(f"{real[0]} is a real machine's run: report on those by themselves")
        task, groups = task_of(read_config(real[0])).name, list[Group]()
        opening, exhibits, rows, missing = machine_exhibits(real)
        verdict: Plot | None = opening
    else:
        kit, groups, missing = _read(paths, episodes, server)
        verdict = verdict_of(kit, groups, against, is_whole=not missing)
        exhibits = list(exhibits_of(kit, groups, against))
        task, rows = kit.task.name, _episode_rows(groups)
    plots = [exhibit for exhibit in exhibits if isinstance(exhibit, Plot)]
    tables = [exhibit for exhibit in exhibits if isinstance(exhibit, Table)]
    page = _page(task, paths, groups, verdict, [*plots, *tables], missing)

    folder = Path(out) if out else paths[0] if paths[0].is_dir() else paths[0].parent
    written = {kind: folder / name for kind, name in FILES.items()}
    tables.sort(key=lambda table: not table.is_main)
    if missing:
        caption = f"{tables[0].caption} Some results are missing or unfinished: see report.html."
        tables[0] = dataclasses.replace(tables[0], caption=caption)
    contents = {
        "page": page,
        "latex": tables[0].latex().encode(),
        "markdown": "\n".join(table.markdown() for table in tables).encode(),
    }
    if figures:
        from earthdog.results.drawing import png_of

        for plot in filter(None, [verdict, *plots]):
            written[plot.name] = Path(figures, f"{task}-{plot.name}.png")
            contents[plot.name] = png_of(plot.chart)
    for path in written.values():  # All of them first, so that a refusal changes none.
        check_free(path, "our output")
    for kind, content in contents.items():
        write_bytes(written[kind], content, "our output")
    with writing(written["csv"], "our output") as partial:
        write_csv(rows, partial)
    for sentence in [*missing, *([verdict.title] if verdict else [])]:
        console.print(sentence)
    return cast(ReportFiles, {kind: str(path) for kind, path in written.items()})


def _read(
    paths: Sequence[Path], episodes: int, server: str | None
) -> tuple[Kit, list[Group], list[str]]:
    """With a sentence for each result that is missing."""
    found = [each for path in paths for each in read_results(path, episodes, server)]
    results = [each for each in found if isinstance(each, Result)]
    missing = [each for each in found if isinstance(each, str)]
    if not results:
        raise UserError(missing[0])
    if len(tasks := sorted({result.tested_on.id for result in results})) > 1:
        raise UserError(f"these are results of {' and '.join(tasks)}: report on one task at a time")
    kit = find_kit(tasks[0])
    return kit, grouped(kit, results), missing


def _page(
    task: str,
    sources: Sequence[Path],
    groups: Sequence[Group],
    verdict: Plot | None,
    exhibits: Sequence[Exhibit],
    missing: Sequence[str],
) -> bytes:
    results = [result for each in groups for result in each.results]
    tests = [result.test for result in results if result.test]
    return render(
        "reports/page.html",
        [*sources, *itertools.chain.from_iterable(map(_possible_paths, results))],
        task=task,
        groups=groups,
        verdict=verdict,
        exhibits=exhibits,
        missing=missing,
        same_test=not any(differences(*pair) for pair in itertools.combinations(tests, 2)),
        in_words=in_words,
    )


def _possible_paths(result: Result) -> Iterator[str]:
    """All the text of it that a page gives. A label may name the folder that it is from."""
    yield from (result.source, str(Path(result.source).parent))
    yield from re.split(f", (?:{'|'.join(VARIANTS)}) ", result.method)
    for option in map(as_typed, [*result.config.values(), *result.test.values()]):
        values = option if isinstance(option, list) else [option]
        yield from (value for value in values if isinstance(value, str))


def _episode_rows(groups: Sequence[Group]) -> list[dict[str, Any]]:
    rows = [
        {"method": each.label, "seed": result.seed, "domain": domain, "episode": n} | row
        for each in groups
        for result in each.results
        for domain in result.scores
        for n, row in enumerate(result.rows(domain))
    ]
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]
