"""A task's observation and action spaces, from the ranges in its proto."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from gymnasium import spaces

from earthdog_api import fields
from earthdog_api.tasks import Task


def observation_space(task: Task) -> spaces.Space[Any]:
    return _box(task.observed, task.observation_shape)


def action_space(task: Task) -> spaces.Space[Any]:
    if task.choices:
        return spaces.Discrete(task.choices)
    return _box(task.action_fields, task.action_shape)


def _box(columns: Sequence[FieldDescriptor], shape: tuple[int, ...]) -> spaces.Box:
    low, high = np.array([fields.bounds(field) for field in columns], np.float32).T
    return spaces.Box(np.full(shape, low), np.full(shape, high))
