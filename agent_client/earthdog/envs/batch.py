"""What the single and the vector environment share: a server, a log, and each slot's options."""

import contextlib
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from earthdog.connection import Connection, connect, named_server
from earthdog.envs.choices import Choices
from earthdog.envs.options import Options
from earthdog.envs.saved import Probed, SavedState, catch_up
from earthdog.options.config import resolve_config
from earthdog.options.domains import DomainLike, resolve_domain
from earthdog.playing import spaces
from earthdog.playing.config import PlayConfig
from earthdog.playing.environments import Environments
from earthdog_api.actions import ActionLike
from earthdog_api.episodes import Slots
from earthdog_api.errors import UserError, unknown
from earthdog_api.service import LIMITS
from earthdog_api.tables import Table
from earthdog_api.tasks import find_task
from earthdog_storage.run import PathLike, identity, join_run
from earthdog_storage.writer import LogWriter

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}
FRAME_WIDTH, FRAME_HEIGHT = 480, 360

_private: weakref.WeakValueDictionary[tuple[int, int], Connection] = weakref.WeakValueDictionary()
"""Private servers by process id and workers. Each ends when its last environment lets go."""


class NoEpisode(UserError, ResetNeeded):
    """An environment cannot step until it is reset."""


class Batch:
    """It connects at the first reset, so until then it is safe to fork."""

    def __init__(
        self,
        task: str,
        size: int,
        render_mode: str | None = None,
        *,
        domain: Choices = None,
        server: str | None = None,
        workers: int = 1,
        record: PathLike | None = None,
        label: str | None = None,
        training_seed: int | None = None,
        flat_actions: bool = False,
        encoded_settings: str = "",
        **settings: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render_mode", str(render_mode), ["rgb_array"])
        if not 1 <= size <= LIMITS.slots:
            raise UserError(f"num_envs is {size}: it must be from 1 to {LIMITS.slots}")
        self.task, self.slots = find_task(task), np.arange(size)
        self.options = Options(self.task, size, domain, settings, encoded_settings)
        self._server, self._workers = server, workers
        self._record = None if record is None else Path(record).absolute()
        self.fixed: dict[str, Any] = {"server": server, "workers": workers, "record": self._record}
        """The options that cannot change."""
        self.fixed["flat_actions"] = flat_actions
        naming: dict[str, Any] = {"label": label, "training_seed": training_seed}
        naming = resolve_config(PlayConfig, naming).model_dump(include=set(naming))
        self.fixed |= naming
        self._config = {**identity(self.task, "record"), "settings": settings, **naming}
        self.observation_space = spaces.observation_space(self.task, self.options.encoded[0])
        self.action_space = spaces.action_space(self.task, self.options.encoded[0], flat_actions)
        self._environments: Environments | None = None
        self._connection: Connection | None = None
        self._resources = contextlib.ExitStack()

    @property
    def environments(self) -> Environments:
        if not self._environments:
            raise ResetNeeded("call reset() first")
        return self._environments

    def connected(self) -> Environments:
        self._environments = self._environments or self._open()
        return self._environments

    def save_state(self, slot: int) -> SavedState:
        if not self.environments.running[slot]:
            raise NoEpisode("the episode has ended, or a step was cut short: call reset()")
        return SavedState(self.task, *self.environments.stream.so_far(slot))

    def restore(self, slots: Slots) -> Iterator[tuple[Slots, Table]]:
        """Brings those of these slots that `reset` was given a state for to that state."""
        waiting = self.options.restoring
        due = [slot for slot in slots.tolist() if slot in waiting]
        return catch_up(self.environments, {slot: waiting.pop(slot) for slot in due})

    def probe(self, slot: int, actions: ActionLike, domain: DomainLike | None) -> Probed:
        state = self.save_state(slot)
        table = self.task.action_table(actions)
        if domain is not None:
            values = resolve_domain(self.task, domain).sample(np.random.default_rng(0))
            outcomes = self.environments.stream.probe(np.array([slot]), [values], table)
        else:
            assert self._connection
            copies = np.arange(len(next(iter(table.values()))))
            with self._connection.open(self.task, len(copies)) as stream:
                spare = Environments(stream)
                spare.reset(copies, [state.spec] * len(copies))
                for _ in catch_up(spare, dict.fromkeys(copies.tolist(), state)):
                    pass
                outcomes = spare.begin_step(copies, table)()
        info = self.task.reported(outcomes.states)
        return Probed(outcomes.rewards, outcomes.terminated, outcomes.truncated, info)

    def render(self, slot: int) -> NDArray[np.uint8]:
        return self.environments.stream.render(slot, 1, FRAME_WIDTH, FRAME_HEIGHT).squeeze(0)

    def close(self) -> None:
        self._resources.close()
        self._environments = self._connection = None

    def _open(self) -> Environments:
        with contextlib.ExitStack() as resources:
            connection = _shared_connection(self._server, self._workers)
            stream = resources.enter_context(connection.open_detached(self.task, len(self.slots)))
            log = None
            if self._record is not None:
                join_run(self._record, self._config)
                log = LogWriter(self._record, self.task, "record", self._config, stream.versions)
                resources.enter_context(log)
            self._connection, self._resources = connection, resources.pop_all()
        return Environments(stream, log)


def _shared_connection(server: str | None, workers: int) -> Connection:
    """A private server costs 200 MB, so a process's environments share one."""
    if named_server(server):
        return connect(server)
    key = os.getpid(), workers
    connection = _private[key] = _private.get(key) or connect(workers=workers)
    return connection
