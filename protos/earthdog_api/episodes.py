"""The messages of episode.proto as Python values."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from google.protobuf import any_pb2
from numpy.typing import NDArray

from earthdog_api import tables
from earthdog_api.errors import UserError
from earthdog_api.tables import Rows, Table
from earthdog_api.tasks import Domain, Task
from earthdog_api.v1 import episode_pb2

Slots = NDArray[np.intp]
"""Distinct places in a batch of environments."""


def settings_hash(settings: bytes) -> bytes:
    return hashlib.sha256(settings).digest() if settings else b""


def pack_domain(task: Task, domain: Domain) -> any_pb2.Any:
    return tables.pack(task.domain_type(**domain))


def unpack_domain(task: Task, packed: any_pb2.Any) -> Domain:
    message = tables.unpack(task.domain_type, packed)
    return {field.name: getattr(message, field.name) for field in task.parameters}


@dataclass(frozen=True)
class Spec:
    """With its actions, this fixes an episode."""

    seed: int
    domain: Domain
    settings: bytes = b""
    """The task's Settings message, serialised."""
    label: str = ""
    """What the user called the domain. It goes in the log, and has no effect on the episode."""
    is_real: bool = False
    """Whether it came from a real machine. Its seed and domain are then guesses, and not logged."""

    def to_proto(self, task: Task) -> episode_pb2.EpisodeSpec:
        if self.is_real:
            return episode_pb2.EpisodeSpec(settings_sha256=settings_hash(self.settings))
        return episode_pb2.EpisodeSpec(
            seed=self.seed,
            domain=pack_domain(task, self.domain),
            settings_sha256=settings_hash(self.settings),
        )

    @classmethod
    def from_proto(
        cls,
        task: Task,
        spec: episode_pb2.EpisodeSpec,
        settings: Mapping[bytes, bytes],
        label: str = "",
    ) -> Self:
        """`settings` holds serialised Settings messages by their hashes."""
        if spec.settings_sha256 and spec.settings_sha256 not in settings:
            raise UserError("settings_sha256 matches none of the settings given")
        domain = unpack_domain(task, spec.domain)
        return cls(spec.seed, domain, settings.get(spec.settings_sha256, b""), label)


@dataclass(frozen=True)
class Outcomes:
    """What came of some actions, one row for each."""

    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    states: Table

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated

    def take(self, rows: Rows) -> "Outcomes":
        states = tables.take(self.states, rows)
        return Outcomes(self.rewards[rows], self.terminated[rows], self.truncated[rows], states)

    @classmethod
    def concatenate(cls, parts: Sequence["Outcomes"]) -> Self:
        return cls(
            np.concatenate([part.rewards for part in parts]),
            np.concatenate([part.terminated for part in parts]),
            np.concatenate([part.truncated for part in parts]),
            tables.concatenate([part.states for part in parts]),
        )

    def to_proto(self, task: Task, with_states: bool = True) -> episode_pb2.Outcomes:
        return episode_pb2.Outcomes(
            rewards=self.rewards.tolist(),
            terminated=self.terminated.tolist(),
            truncated=self.truncated.tolist(),
            states=tables.pack_table(task.states_type, self.states) if with_states else None,
        )

    @classmethod
    def from_proto(cls, task: Task, outcomes: episode_pb2.Outcomes) -> Self:
        count = len(outcomes.rewards)
        return cls(
            np.fromiter(outcomes.rewards, np.float64, count),
            np.fromiter(outcomes.terminated, np.bool_, count),
            np.fromiter(outcomes.truncated, np.bool_, count),
            tables.unpack_table(task.states_type, outcomes.states),
        )
