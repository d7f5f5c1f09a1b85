"""Actions as agents give them, and as the columns of a task's Actions message.

An action is a float32 vector with a number for each column, where that of an enum is the number of
its choice, to the nearest. It may also be given as a mapping from the columns' names, in which
those left out are 0. An enum alone is an integer. Several agents have a row of the vector each.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

from earthdog_api import fields, tables
from earthdog_api.arrays import VALUE, decode_arrays, encode_padded
from earthdog_api.errors import UserError, unknown
from earthdog_api.tables import Table

ActionLike = ArrayLike | Mapping[str, ArrayLike]
"""Several are one, with an axis in front."""
Agents = NDArray[np.intp]
"""How many agents each row of a table is for."""


class ActionForm:
    def __init__(self, message: type[Message]) -> None:
        self.fields = fields.of(message)
        self.names = [field.name for field in self.fields]
        enums = [field.enum_type for field in self.fields if field.enum_type]
        self.choices = len(enums[0].values) if enums and len(self.fields) == 1 else 0
        """How many actions there are where an action is an enum alone, or else 0."""
        self.is_mixed = bool(enums) and not self.choices
        self.per_agent = fields.is_array(self.fields[0])
        self.shape: tuple[int, ...] = () if self.choices else (len(self.fields),)
        """That of one agent's action."""
        self._dtypes = tables.dtypes(message)

    def table(self, actions: ActionLike, agents: Agents | None = None) -> Table:
        """A batch of actions as columns, refusing any that the task cannot take."""
        array = self._from_names(actions) if isinstance(actions, Mapping) else np.asarray(actions)
        shape = self.shape
        if self.per_agent:
            shape = (*(array.shape[1:2] if agents is None else [int(agents.max())]), *shape)
        if array.shape[1:] != shape or array.ndim == 0:
            raise UserError(f"an action must have shape {shape}, not {array.shape[1:]}")
        if array.dtype.kind not in ("iu" if self.choices else "iuf"):
            wanted = "an integer" if self.choices else "numbers"
            raise UserError(f"an action must be {wanted}, not {array.dtype}")
        if self.per_agent:
            return self._agents_table(array, agents)
        table: Table = {}
        columns = array.reshape(len(array), len(self.fields)).T
        for field, column in zip(self.fields, columns, strict=True):
            fields.check_values(field, column.tolist())
            nearest = column.round() if field.enum_type else column
            table[field.name] = nearest.astype(self._dtypes[field.name])
        return table

    def check(self, table: Table, agents: Agents) -> None:
        """Refuses columns that are not one action for each row of `agents`."""
        for field in self.fields:
            values = table[field.name].tolist() if field.name in table else []
            if len(values) != len(agents):
                count = f"{len(values)} entries: it must have {len(agents)}"
                raise UserError(f"actions.{field.name} has {count}")
            if self.per_agent:
                if list(map(len, values)) != (agents * VALUE.itemsize).tolist():
                    raise UserError(f"actions.{field.name} must have a float32 for each agent")
                values = np.frombuffer(b"".join(values), VALUE).tolist()
            fields.check_values(field, values)

    def array(self, table: Table) -> NDArray[Any]:
        """The actions in a table, which may be empty."""
        columns = [table.get(name, np.zeros(0, kind)) for name, kind in self._dtypes.items()]
        if self.choices:
            return columns[0].astype(np.int64)
        if self.per_agent:
            columns = list(map(decode_arrays, self.fields, columns))
        return np.stack(columns, axis=-1, dtype=np.float32)

    def _agents_table(self, array: NDArray[Any], agents: Agents | None) -> Table:
        """Whatever lies beyond a row's own agents is padding, and is left out."""
        agents = np.full(len(array), array.shape[1]) if agents is None else agents
        if len(array) != len(agents):
            raise UserError(f"got {len(array)} actions for {len(agents)} environments")
        counts = agents.tolist()
        table = {name: encode_padded(array[..., k], counts) for k, name in enumerate(self.names)}
        self.check(table, agents)
        return table

    def _from_names(self, actions: Mapping[str, ArrayLike]) -> NDArray[Any]:
        for name in actions.keys() - self.names:
            raise unknown("part of an action", name, self.names)
        given = {name: np.asarray(values) for name, values in actions.items()}
        if self.per_agent:  # `stack_actions` squeezes a lone agent's axis away.
            given = {name: v[:, None] if v.ndim == 1 else v for name, v in given.items()}
        else:  # A number may have shape (1,), as in the Gymnasium space.
            given = {name: values.ravel() for name, values in given.items()}
        if len(shapes := {values.shape for values in given.values()}) != 1:
            raise UserError(f"an action must have one number for each of {', '.join(self.names)}")
        nothing = np.zeros(shapes.pop(), np.int32)
        array = np.stack([given.get(name, nothing) for name in self.names], axis=-1)
        return array[..., 0] if self.choices else array


def stack_actions(actions: Sequence[Any]) -> ActionLike:
    """Single actions as a batch. Where they are for unequal numbers of agents, it is padded."""
    if all(isinstance(action, Mapping) for action in actions):
        zeros = {n: np.zeros_like(np.ravel(v)) for a in actions for n, v in a.items()}
        return {n: np.array([np.ravel(a.get(n, z)) for a in actions]) for n, z in zeros.items()}
    if np.ndim(actions[0]) == 2 and len(set(map(len, actions))) > 1:
        counts, rows = np.array([len(action) for action in actions]), np.concatenate(actions)
        padded = np.zeros((len(actions), counts.max(), rows.shape[1]), rows.dtype)
        padded[np.arange(counts.max()) < counts[:, None]] = rows
        return padded
    return np.array(actions)
