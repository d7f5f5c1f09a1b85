"""Puts an episode together from its events, refusing one with a part missing."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import any_pb2
from google.protobuf.message import Message

from earthdog_api import tables
from earthdog_api.episodes import Spec
from earthdog_api.tables import Table
from earthdog_api.tasks import Task
from earthdog_api.v1 import events_pb2 as pb
from earthdog_storage.compact import StateHashes
from earthdog_storage.episodes import Episode, Outcome, Summary
from earthdog_storage.rows import Kind, Row

_OUTCOMES: dict[int, Outcome] = {
    pb.ENDING_UNSPECIFIED: "open",
    pb.ENDING_TERMINATED: "terminated",
    pb.ENDING_TRUNCATED: "truncated",
    pb.ENDING_INTERRUPTED: "interrupted",
}


class BrokenEpisode(Exception):
    """Some of an episode's events are changed or missing."""


def decode_summary(
    task: Task, number: int, rows: Sequence[Row], blobs: Mapping[bytes, bytes]
) -> Summary:
    """From the first and last events of an episode that has ended."""
    started, _, ended = _events(rows)
    return Summary(**_summary_fields(task, number, started, ended, blobs))


def decode_episode(
    task: Task,
    number: int,
    rows: Sequence[Row],
    blobs: Mapping[bytes, bytes],
    versions: Sequence[Mapping[str, str]],
) -> Episode:
    started, parts, ended = _events(rows)
    rewards: list[float] = []
    spans = [(range(1), started.states_hash)]
    for part in parts:
        if part.first_step != len(rewards):
            raise BrokenEpisode
        rewards += part.outcomes.rewards
        spans.append((range(part.first_step + 1, len(rewards) + 1), part.states_hash))
    if not ended.ending:
        if parts and (parts[-1].outcomes.terminated[-1] or parts[-1].outcomes.truncated[-1]):
            raise BrokenEpisode
        ended = pb.EpisodeEnded(steps=len(rewards), total_reward=math.fsum(rewards))
    if ended.steps != len(rewards):
        raise BrokenEpisode
    actions = [part.actions for part in parts]
    states = [started.states, *(part.outcomes.states for part in parts)]
    return Episode(
        **_summary_fields(task, number, started, ended, blobs),
        task=task,
        actions=task.actions.array(_table(task.actions_type, actions) if parts else {}),
        rewards=np.array(rewards, np.float64),
        kept=StateHashes(spans, versions)
        if started.states_hash
        else _table(task.states_type, states),
    )


def _events(
    rows: Sequence[Row],
) -> tuple[pb.EpisodeStarted, list[pb.StepsRecorded], pb.EpisodeEnded]:
    kinds = [row.kind for row in rows]
    if kinds.count(Kind.EPISODE_STARTED) != 1 or not all(row.whole for row in rows):
        raise BrokenEpisode
    events = [row.event() for row in rows]
    parts = [event.steps_recorded for event in events if event.HasField("steps_recorded")]
    return events[0].episode_started, parts, events[-1].episode_ended


def _summary_fields(
    task: Task,
    number: int,
    started: pb.EpisodeStarted,
    ended: pb.EpisodeEnded,
    blobs: Mapping[bytes, bytes],
) -> dict[str, Any]:
    spec, simulated = started.spec, started.spec.HasField("seed")
    if spec.settings_sha256 and spec.settings_sha256 not in blobs:
        raise BrokenEpisode
    return {
        "number": number,
        "slot": started.slot,
        "purpose": started.purpose,
        "label": started.label,
        "spec": Spec.from_proto(task, spec, blobs, started.label) if simulated else None,
        "settings": blobs.get(spec.settings_sha256, b""),
        "outcome": _OUTCOMES[ended.ending],
        "steps": ended.steps,
        "total_reward": ended.total_reward,
    }


def _table(kind: type[Message], parts: Sequence[any_pb2.Any]) -> Table:
    # Protobuf parses messages laid end to end as one, with their repeated fields joined.
    joined = any_pb2.Any(type_url=parts[0].type_url, value=b"".join(p.value for p in parts))
    return tables.unpack_table(kind, joined)
