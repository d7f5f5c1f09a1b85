"""The one small file that a job leaves: all that a report needs of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from earthdog.options.config import explain
from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_storage.outputs import write_bytes
from earthdog_storage.run import task_of

Columns = dict[str, list[int | float]]
"""For each score, its value in each episode."""

CURVE = "learning_curve"
"""Is among the details of a policy that learned: see `curves.Curve`."""
UNFINISHED = "unfinished"
"""Is among the conditions of a policy that was tested before the end of its training."""


class Incomplete(UserError):
    """A run has too little for a score."""


class Cost(pydantic.BaseModel):
    """What training took. The CPU time includes a private server's."""

    cpu_s: float = 0
    wall_s: float = 0


class Result(pydantic.BaseModel):
    format: Literal[1] = 1
    task: str
    task_id: str | None = None
    """None in a result of the first release, which is of version 0."""
    method: str
    seed: int | None
    """The seed of training, or None for a policy that was not trained."""
    test: dict[str, Any]
    """What fixes the test episodes. Results compare only where this is the same."""
    config: dict[str, Any] = {}
    """The conditions of training, or for a policy that was only tested its hash."""
    cost: Cost | None = None
    scores: dict[str, Columns]
    """By domain."""
    details: dict[str, Any] = {}
    """What the task's figures are drawn from."""
    missing: list[str] = []
    """What it lacks, in sentences for the page."""
    source: str = pydantic.Field(default="", exclude=True)
    """Where a report found it."""

    @pydantic.field_validator("details")
    @classmethod
    def _with_curve(cls, details: dict[str, Any]) -> dict[str, Any]:
        """Release 0.1.0 stored a curve in two parts."""
        if details.keys() >= {"curve", "snapshot_digs"}:
            details[CURVE] = {"steps": details.pop("snapshot_digs"), "means": details.pop("curve")}
        return details

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except pydantic.ValidationError as error:
            cause = str(explain(error))[:100]
            raise UserError(
                f"{path} is not a study's result ({cause}): move it elsewhere"
            ) from None

    def save(self, path: Path) -> None:
        write_bytes(path, f"{self.model_dump_json()}\n".encode())

    @property
    def tested_on(self) -> Task:
        return task_of({"task": self.task, "task_id": self.task_id})

    def rows(self, domain: str) -> list[dict[str, float]]:
        columns = self.scores[domain]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_columns(rows: Sequence[Mapping[str, float]]) -> Columns:
    return {name: [round(row[name], 4) for row in rows] for name in rows[0]}


def rounded(values: ArrayLike, digits: int) -> Any:
    """As nested lists, which are short in JSON."""
    array = np.round(np.asarray(values, np.float64), digits)
    return (array if digits else array.astype(int)).tolist()
