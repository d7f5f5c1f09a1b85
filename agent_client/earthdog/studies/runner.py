"""A study's folder: what it was asked for, and which jobs are left."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict
from urllib.parse import unquote

import pydantic

from earthdog.kit import Kit, Study
from earthdog.options.conditions import pinned, require_same
from earthdog.options.config import Config, Domains, Seed, merge, resolve_config
from earthdog.options.cores import CORES
from earthdog.options.domains import DomainsLike, pin_domain, resolve_domains
from earthdog.output.progress import console
from earthdog.registry import find_kit, kit_to_go_on
from earthdog.studies.default import study_of
from earthdog.studies.jobs import RUNS, Job
from earthdog.studies.local import OUTPUT, Endings, run_locally
from earthdog.studies.rows import Row, Rows, stored_rows, with_baselines
from earthdog.studies.sweeps import SweepLike, read_sweep
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.locks import locked
from earthdog_storage.outputs import write_json
from earthdog_storage.run import CONFIG, PathLike, identity, read_config, task_of

LOCK = Path(RUNS, "study.lock")
_GO_ON = "leave the option out to go on, or choose another --out"


class Choice(Config):
    """What a study of any task is told."""

    methods: tuple[str, ...] = ()
    seeds: tuple[Seed, ...] = ()
    workers: Annotated[int, pydantic.Field(ge=1, le=1024)] = CORES
    sweep: str | list[str] | dict[str, Any] | None = None
    train_domain: Domains = pydantic.Field([])
    test_domain: Domains = pydantic.Field([])


class StudyProgress(TypedDict):
    study: str
    jobs: int
    ran: int
    """How many of the jobs this call had to run."""


def study(
    task: str,
    out: PathLike,
    *,
    methods: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    sweep: SweepLike | None = None,
    train_domain: DomainsLike | None = None,
    test_domain: DomainsLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    server: str | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> StudyProgress:
    """Trains each method with each seed, and tests them and the baselines on the same episodes.

    Called again, it does only what is left, and what is not given is as before. `options` are
    the other flags of `earthdog study`, and override those in the TOML file `config`.
    """
    kit, out = kit_to_go_on(task, out), Path(out)
    found, part = kit.task, study_of(kit)
    named: dict[str, Any] = {"methods": methods, "seeds": seeds, "workers": workers, "sweep": sweep}
    named |= {"train_domain": train_domain, "test_domain": test_domain}
    given = merge(config, options, {name: v for name, v in named.items() if v is not None})
    choice = resolve_config(Choice, {name: given.pop(name) for name in named if name in given})
    stored = _stored(found, out)
    settled = _settle(found, part, out, stored.get("options", {}), given)
    maker = Rows(kit, part, out, settled, _settle_domains(kit, out, stored, choice), server)
    swept = read_sweep(choice.sweep) if choice.sweep else stored.get("sweep", {})
    rows = earlier = stored_rows(part, stored)
    if choice.methods or choice.sweep or not stored:
        rows = maker.of(
            choice.methods or stored.get("methods") or maker.usual_methods(),
            swept,
            bool(choice.sweep),
        )
    seeds = _once_each(choice.seeds or stored.get("seeds") or part.seeds)

    rows = with_baselines(part, _once_each(rows))
    ready = [maker.job(row, stored.get("seeds", []), bool(choice.methods)) for row in rows]
    jobs = _seeded(ready, rows, seeds)
    with contextlib.ExitStack() as stack:
        if ray:
            from earthdog.studies import cluster

            stack.enter_context(cluster.joined(ray))
        stack.enter_context(locked(out / LOCK, f"{out} is being studied now"))
        kept = identity(found, "study") | {"options": settled, "sweep": swept, **maker.domains}
        kept["rows"] = own = _once_each([*earlier, *rows[len(part.baselines) :]])
        kept["methods"] = _once_each([row["method"] for row in own])
        kept["seeds"] = _once_each([*stored.get("seeds", []), *seeds])
        write_json(out / CONFIG, kept, "our state")
        left = [job for job in jobs if not job.result_file(out).exists()]
        console.print(f"{len(left)} of {len(jobs)} jobs to run")
        endings = cluster.run(left, out) if ray else run_locally(left, out, choice.workers)
        _follow(endings, len(left), out)
    return {"study": str(out), "jobs": len(jobs), "ran": len(left)}


def jobs_left(out: Path) -> list[str]:
    """The names of a study's jobs that have no result."""
    stored = read_config(out)
    task = task_of(stored).id
    part = study_of(find_kit(task))
    rows = with_baselines(part, stored_rows(part, stored))
    ready = [Job(task=task, method=row["method"], seed=None, swept=row["swept"]) for row in rows]
    jobs = _seeded(ready, rows, stored["seeds"])
    return [job.name for job in jobs if not job.result_file(out).exists()]


def _seeded(jobs: Sequence[Job], rows: Sequence[Row], seeds: Sequence[int]) -> list[Job]:
    """Seed by seed, so that a study which is cut short is still a comparison."""
    return [
        job.model_copy(update={"seed": seed})
        for seed in (None, *seeds)
        for job, row in zip(jobs, rows, strict=True)
        if row["trained"] == (seed is not None)
    ]


def _stored(task: Task, out: Path) -> dict[str, Any]:
    if not (out / CONFIG).exists():
        if out.is_file() or any(e not in (out / RUNS, out / LOCK) for e in out.rglob("*")):
            raise UserError(f"{out} holds other files: give a new or empty folder for the study")
        return {}
    stored = read_config(out)
    if (stored["command"], task_of(stored)) != ("study", task):
        raise UserError(
            f"{out} is from `{stored['command']} {task_of(stored).id}`: choose another --out"
        )
    return stored


def _settle(
    task: Task, part: Study[Any], out: Path, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Every option's value, which a study keeps from its first call on."""
    config = pinned(task, resolve_config(part.options, stored, given))
    settled: dict[str, Any] = config.model_dump(mode="json")
    require_same(out, stored, {name: settled[name] for name in stored}, _GO_ON)
    return settled


def _settle_domains(
    kit: Kit, out: Path, stored: Mapping[str, Any], choice: Choice
) -> dict[str, list[Any]]:
    """Those that it trains and tests in, which it keeps as it does its options."""
    names = "train_domain", "test_domain"
    kept = {name: stored[name] for name in names if name in stored}
    asked = {}
    for name in (name for name in names if getattr(choice, name)):
        resolve_domains(kit.task, given := getattr(choice, name))
        asked[name] = [pin_domain(kit.task, domain) for domain in given]
    if stored:
        require_same(out, kept, kept | asked, _GO_ON)
    return kept or asked


def _follow(endings: Endings, total: int, out: Path) -> None:
    failures = []
    try:
        with contextlib.closing(endings):
            for count, (job, failure) in enumerate(endings, 1):
                console.print(f"[{count}/{total}] {unquote(job.name)}: {failure or 'done'}")
                if failure:
                    failures.append(f"{job.name} ({failure}): see {job.folder(out) / OUTPUT}")
    except KeyboardInterrupt:
        raise KeyboardInterrupt("stopped: the same command goes on from here") from None
    if failures:
        raise UserError(
            f"{len(failures)} of {total} jobs failed, first {failures[0]}, then run the study again"
        )


def _once_each(values: Sequence[Any]) -> list[Any]:
    return [value for n, value in enumerate(values) if value not in values[:n]]
