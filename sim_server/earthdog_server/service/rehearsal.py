"""Loading a task's simulator before a client asks for it."""

import contextlib
from collections.abc import Sequence

import numpy as np

from earthdog_api import fields
from earthdog_api.episodes import Spec
from earthdog_api.tasks import Task
from earthdog_server.service.shards import ShardedSimulator
from earthdog_server.service.workers import Worker

_STREAM = -1
"""No client's."""


def rehearse(task: Task, workers: Sequence[Worker]) -> None:
    """One step on each worker, which loads the task's kernels, or at first compiles them."""
    slots, form = np.arange(len(workers)), task.actions
    domain = {field.name: fields.bounds(field)[1] for field in task.parameters}
    agents = (task.count_agents(b""),) if form.per_agent else ()
    actions = np.zeros((len(slots), *agents, *form.shape), np.intp)
    simulator = ShardedSimulator(workers, _STREAM, len(slots), lambda: True)
    with contextlib.closing(simulator):
        simulator.open(task)
        simulator.reset(slots, [Spec(0, domain, b"", "")] * len(slots))
        simulator.step(slots, task.action_table(actions))
