"""`gymnasium.make("earthdog/...")`."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.envs import spaces
from earthdog.envs.batch import METADATA, Batch
from earthdog_api.tables import Table

Observation = NDArray[np.float32]


class TaskEnv(gymnasium.Env[Observation, ArrayLike]):
    """One environment of a task. docs/gymnasium.md lists the options."""

    metadata = METADATA

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self._batch = Batch(task, 1, render_mode, **options)
        self.render_mode = render_mode
        self.observation_space = spaces.observation_space(self._batch.task)
        self.action_space = spaces.action_space(self._batch.task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        batch = self._batch
        batch.apply_options(options or {}, batch.slots)
        super().reset(seed=seed)
        specs = batch.draw(batch.slots, [self.np_random])
        states = batch.connected().reset(batch.slots, specs)
        return batch.environments.observations(0), self._info(states)

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        environments = self._batch.environments
        outcomes = environments.begin_step(self._batch.slots, np.asarray(action)[None])()
        return (
            environments.observations(0),
            outcomes.rewards.item(),
            outcomes.terminated.item(),
            outcomes.truncated.item(),
            self._info(outcomes.states),
        )

    def render(self) -> Any:
        return self._batch.render(0) if self.render_mode else None

    def close(self) -> None:
        self._batch.close()

    def _info(self, states: Table) -> dict[str, Any]:
        spec = self._batch.environments.specs[0]
        reported = {name: column.item() for name, column in self._batch.reported(states).items()}
        return {**reported, "domain": dict(spec.domain), "domain_name": spec.label}
