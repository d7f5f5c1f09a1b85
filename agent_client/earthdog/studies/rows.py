"""The rows of a study: each policy, and each method at each point of a sweep, as a job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earthdog.kit import Kit, Study
from earthdog.options.conditions import HOW_IT_RUNS, parts_of, pinned, require_same
from earthdog.options.config import resolve_config
from earthdog.playing.evaluation import parts_played
from earthdog.playing.lookup import is_policy, resolve_policy
from earthdog.results.result import Result
from earthdog.studies.jobs import Job
from earthdog.studies.sweeps import Sweep, grid
from earthdog_api.errors import UserError, unknown

Row = Mapping[str, Any]
"""As a study stores one: its `method`, whether it is `trained`, and what is `swept`."""

_CHANGED = "put that back, give the new one another name, or choose another --out"


def stored_rows(part: Study[Any], stored: Mapping[str, Any]) -> list[Row]:
    """Release 0.1.0 stored only the methods."""
    methods = [m for m in stored.get("methods", []) if m not in part.baselines]
    return list(stored.get("rows") or (_row(method, trained=True) for method in methods))


def with_baselines(part: Study[Any], rows: Sequence[Row]) -> list[Row]:
    baselines = [_row(name, trained=False) for name in part.baselines]
    return [*baselines, *(row for row in rows if row not in baselines)]


def _row(method: str, trained: bool, swept: Mapping[str, Any] | None = None) -> Row:
    return {"method": method, "trained": trained, "swept": dict(swept or {})}


@dataclass(frozen=True)
class Rows:
    """What all the jobs of the study in `out` share."""

    kit: Kit
    part: Study[Any]
    out: Path
    options: dict[str, Any]
    domains: Mapping[str, list[Any]]
    """`train_domain` and `test_domain`, pinned, where they were given."""
    server: str | None

    def usual_methods(self) -> list[str]:
        """A study that chooses its domains leaves out the methods that have their own."""
        methods = [each for name in self.part.methods for each in self._expand(name)]
        return [method for method in methods if not (self.domains and "@" in method)]

    def of(self, names: Sequence[str], sweep: Sweep, is_new: bool) -> list[Row]:
        """In a new sweep, a name that none of these methods has is a mistake."""
        rows, known = [], set[str]()
        for method in (each for name in names for each in self._expand(name)):
            if is_policy(self.kit, method):
                rows.append(_row(method, trained=False))
            else:
                kind = self.kit.training_for(self._training(method).get("method")).config
                known |= kind.model_fields.keys()
                rows += self._swept(method, grid(sweep, kind.model_fields))
        for name in sorted(sweep.keys() - known) if is_new else ():
            raise unknown("option to sweep", name, sorted(known))
        return rows

    def job(self, row: Row, seeds: Sequence[int], named: bool) -> Job:
        """With all that it depends on, which must be as in the row's results with these seeds.

        A file that the method's name holds is read again only if it was `named` in this call.
        """
        scores = self.kit.require(self.kit.scores, "study")
        usual = scores.usual_domains(self.options) if self.domains else ()
        job = Job(
            task=self.kit.task.id,
            method=row["method"],
            seed=None,
            swept=row["swept"],
            test_domains=self.domains.get("test_domain", list(usual)),
            options=self.options,
            server=self.server,
        )
        if not row["trained"]:
            if named and ":" in job.method:
                self._check_policy(job)
            return job
        files = (job.model_copy(update={"seed": seed}).result_file(self.out) for seed in seeds)
        earlier = [Result.load(file).config for file in files if file.exists()]
        given = self._at(job.method, job.swept)
        if earlier and not named:
            given |= {k: v for k, v in earlier[0].items() if k in given.keys() - HOW_IT_RUNS}
        kind = self.kit.training_for(given.get("method")).config
        config = pinned(self.kit.task, resolve_config(kind, given))
        training = config.model_dump(mode="json", exclude={"seed"})
        job = job.model_copy(update={"training": training, "parts": parts_of(config)})
        for conditions in earlier:
            require_same(f"{job.method} in {self.out}", *job.shared_with(conditions), _CHANGED)
        return job

    def _expand(self, name: str) -> list[str]:
        if is_policy(self.kit, name) or ("@" not in name and self.kit.learner(name)):
            return [name if ":" in name else name.lower()]
        if "@" in name and self.kit.learner(name.partition("@")[0]):
            raise UserError(f"{name} cannot name its own domain: use --train-domain")
        return self.part.expand(self.kit.task, name)

    def _training(self, method: str) -> dict[str, Any]:
        """The options of `train`, but for the seed."""
        given: dict[str, Any]
        options = self.part.options(**self.options)
        if "@" not in method and (learner := self.kit.learner(method)):
            shared = set(learner.config.model_fields)
            given = options.model_dump(include=shared, exclude_none=True) | {"method": method}
        else:
            given = self.part.training(method, options)
        if self.domains and "@" in method:
            raise UserError(f"{method} has a domain of its own: drop it, or the study's domains")
        if "train_domain" in self.domains:
            given["domain"] = self.domains["train_domain"]
        return given

    def _at(self, method: str, point: Mapping[str, Any]) -> dict[str, Any]:
        """The same at a point of a sweep. Logs take the place of the study's training domains."""
        given = self._training(method)
        if point.get("offline") and "train_domain" in self.domains:
            del given["domain"]
        return given | dict(point)

    def _swept(self, method: str, points: Sequence[Mapping[str, Any]]) -> Iterator[Row]:
        """Their values are checked, so that `1e-3` and `0.001` are one row."""
        kind = self.kit.training_for(self._training(method).get("method")).config
        for point in points:
            values = resolve_config(kind, self._at(method, point)).model_dump(mode="json")
            yield _row(method, True, {name: values[name] for name in point})

    def _check_policy(self, job: Job) -> None:
        now = parts_played(self.kit, job.method, resolve_policy(self.kit, job.method), domains=[])
        if (file := job.result_file(self.out)).exists():
            require_same(f"{job.method} in {self.out}", Result.load(file).config, now, _CHANGED)
