"""Every task, as its proto declares it."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from earthdog_api import fields
from earthdog_api.actions import ActionForm, ActionLike, Agents
from earthdog_api.arrays import decode_arrays
from earthdog_api.errors import unknown
from earthdog_api.tables import Table
from earthdog_api.v1 import earthworks_pb2, excavation_pb2, flock_pb2, herding_pb2, schema_pb2

Domain = Mapping[str, float]
"""One value for each of a task's hidden parameters, in physical units."""


class Task:
    """One version of a task: its messages, and what they declare."""

    def __init__(self, proto: ModuleType, held_out: str | None = None) -> None:
        declared = proto.DESCRIPTOR.GetOptions().Extensions[schema_pb2.task]
        self.id: str = declared.id
        self.name, _, version = self.id.lower().rpartition("-v")
        self.version = int(version)
        self.default_domain: str = declared.default_domain
        self.named_domains: dict[str, Domain] = {d.name: dict(d.values) for d in declared.domains}
        self.agents: str = declared.agents
        """The setting that counts a slot's agents, where there may be several."""

        self.actions_type = _message(proto, "Actions")
        self.states_type = _message(proto, "States")
        self.domain_type = _message(proto, "Domain")
        self.settings_type = _message(proto, "Settings")
        self.actions = ActionForm(self.actions_type)
        self.parameters = fields.of(self.domain_type)
        self.held_out = held_out
        """The parameter whose range `seen`, `between` and `beyond` split. By default the first."""

        states = fields.of(self.states_type)
        self.observed = [field for field in states if fields.options(field).observed]
        self.images = list(filter(fields.is_image, self.observed))
        self.observes_numbers = not (self.images or any(map(fields.is_array, self.observed)))
        self._reported = [f for f in states if f not in self.observed and not fields.is_image(f)]

    def action_table(self, actions: ActionLike, agents: Agents | None = None) -> Table:
        """A batch of actions as the columns that a stream takes."""
        return self.actions.table(actions, agents)

    def only_action(self, actions: ActionLike) -> NDArray[Any]:
        """The numbers of the action in a batch of one, checked as a stream would check them."""
        return np.asarray(self.actions.array(self.action_table(actions))[0])

    def named_settings(self, settings: bytes) -> dict[str, Any]:
        """Those of some serialised settings that are one number or one word."""
        message = self.settings_type.FromString(settings)
        found = {}
        for field in fields.of(self.settings_type):
            if not field.message_type:
                value = getattr(message, field.name)
                found[field.name] = (
                    fields.word(field.enum_type, value) if field.enum_type else value
                )
        return found | self.counts(settings)

    def count(self, setting: str, settings: bytes) -> int:
        """The length that serialised settings give to an axis of arrays."""
        given = getattr(self.settings_type.FromString(settings), setting)
        field = self.settings_type.DESCRIPTOR.fields_by_name[setting]
        return int(given or fields.options(field).default_count)

    def count_agents(self, settings: bytes) -> int:
        return self.count(self.agents, settings) if self.agents else 1

    def counts(self, settings: bytes) -> dict[str, int]:
        """Every setting that an array's shape depends on."""
        columns = *fields.of(self.actions_type), *fields.of(self.states_type)
        names = {fields.options(field).array.count for field in columns} - {""}
        return {name: self.count(name, settings) for name in names}

    def reported(self, states: Table) -> Table:
        """The columns that a policy does not see, with their arrays decoded."""
        return {
            f.name: decode_arrays(f, states[f.name]) if fields.is_array(f) else states[f.name]
            for f in self._reported
            if f.name in states
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return find_task, (self.id,)


def _message(proto: ModuleType, ending: str) -> type[Message]:
    [name] = (name for name in proto.DESCRIPTOR.message_types_by_name if name.endswith(ending))
    message: type[Message] = getattr(proto, name)
    return message


TASKS = {
    task.id: task
    for task in (
        Task(earthworks_pb2),
        Task(excavation_pb2),
        Task(herding_pb2),
        Task(flock_pb2, held_out="stubborn_share"),
    )
}


def find_task(name: str) -> Task:
    """The task with this id ("Excavation-v0"), or the newest with this name ("excavation")."""
    found = [task for task in TASKS.values() if name.lower() in (task.name, task.id.lower())]
    if not found:
        raise unknown("task", name, dict.fromkeys(task.name for task in TASKS.values()))
    return max(found, key=lambda task: task.version)
