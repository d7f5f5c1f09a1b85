"""Each task as its proto declares it."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

from earthdog_api import fields, tables, v1
from earthdog_api.errors import UserError, unknown
from earthdog_api.tables import Table
from earthdog_api.v1 import schema_pb2

Domain = Mapping[str, float]
"""One value for each of a task's hidden parameters, in physical units."""


class Task:
    """A task's messages, and their form as the arrays that agents use.

    An action is a float32 vector of the Actions columns or, where the only column is an enum, an
    integer. An observation is the observed image in its unit, with shape (1, rows, columns), or
    else a float32 vector of the observed columns.
    """

    def __init__(self, name: str, module: ModuleType) -> None:
        declared = module.DESCRIPTOR.GetOptions().Extensions[schema_pb2.task]
        self.name = name
        self.id: str = declared.id
        self.default_domain: str = declared.default_domain
        self.named_domains: dict[str, Domain] = {d.name: dict(d.values) for d in declared.domains}

        self.actions_type: type[Message] = getattr(module, f"{name.title()}Actions")
        self.states_type: type[Message] = getattr(module, f"{name.title()}States")
        self.domain_type: type[Message] = getattr(module, f"{name.title()}Domain")
        self.settings_type: type[Message] = getattr(module, f"{name.title()}Settings")

        self.action_fields: list[FieldDescriptor] = list(self.actions_type.DESCRIPTOR.fields)
        self.parameters: list[FieldDescriptor] = list(self.domain_type.DESCRIPTOR.fields)
        self.observed: list[FieldDescriptor] = [
            field for field in self.states_type.DESCRIPTOR.fields if fields.options(field).observed
        ]
        seen, choice = fields.options(self.observed[0]), self.action_fields[0].enum_type
        self.image = seen.image if seen.HasField("image") else None
        self.choices: int = len(choice.values) if choice else 0
        """How many discrete actions there are, or 0 where actions are continuous."""
        self.action_shape: tuple[int, ...] = () if choice else (len(self.action_fields),)
        self.observation_shape: tuple[int, ...] = (
            (1, self.image.rows, self.image.columns) if self.image else (len(self.observed),)
        )

    def action_table(self, actions: ArrayLike) -> Table:
        """A batch of actions as columns, refusing any that the task cannot take."""
        array = np.asarray(actions)
        if array.shape[1:] != self.action_shape or array.ndim == 0:
            raise UserError(f"an action must have shape {self.action_shape}, not {array.shape[1:]}")
        if array.dtype.kind not in ("iu" if self.choices else "iuf"):
            wanted = "an integer" if self.choices else "numbers"
            raise UserError(f"an action must be {wanted}, not {array.dtype}")
        columns = array.reshape(len(array), len(self.action_fields)).T
        for field, column in zip(self.action_fields, columns.tolist(), strict=True):
            fields.check_values(field, column)
        kinds = tables.dtypes(self.actions_type)
        return {name: c.astype(kinds[name]) for name, c in zip(kinds, columns, strict=True)}

    def action_array(self, table: Table) -> NDArray[Any]:
        columns = [table[field.name] for field in self.action_fields]
        return columns[0].astype(np.int64) if self.choices else np.stack(columns, axis=1)

    def observation_vectors(self, states: Table) -> NDArray[np.float32]:
        """The observations of a task that has no image."""
        return np.stack([states[field.name] for field in self.observed], axis=1, dtype=np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return find_task, (self.name,)


@functools.cache
def all_tasks() -> dict[str, Task]:
    """Every task that has a proto, by name."""
    tasks = {}
    for found in pkgutil.iter_modules(v1.__path__):
        name = found.name.removesuffix("_pb2")
        if name != found.name:
            module = importlib.import_module(f"{v1.__name__}.{found.name}")
            if module.DESCRIPTOR.GetOptions().HasExtension(schema_pb2.task):
                tasks[name] = Task(name, module)
    return tasks


def find_task(name: str) -> Task:
    """The task with this name ("excavation") or id ("Excavation-v0")."""
    for task in all_tasks().values():
        if name.lower() in (task.name, task.id.lower()):
            return task
    raise unknown("task", name, all_tasks())
