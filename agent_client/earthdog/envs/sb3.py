"""A batch of environments for Stable-Baselines3, which does not take Gymnasium's VectorEnv."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from earthdog.envs.vector import Info, TaskVectorEnv
from earthdog_api.observations import Observation


class BatchedVecEnv(VecEnv):
    """Takes a task's name and the options of `make_vec`. Each step is one request."""

    def __init__(self, task: str, num_envs: int = 1, **options: Any) -> None:
        self.envs = TaskVectorEnv(
            task, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, flat_actions=True, **options
        )
        super().__init__(
            num_envs, self.envs.single_observation_space, self.envs.single_action_space
        )

    def reset(self) -> Observation:
        for slot, options in enumerate(self._options):
            self.envs.choose(options, np.array([slot]))
        observations, info = self.envs.reset(seed=self._seeds)
        self.reset_infos = _rows(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        last, last_info = info.pop("final_obs", None), info.pop("final_info", {})
        infos, last_infos, ended = _rows(info), _rows(last_info), terminated | truncated
        for slot in np.flatnonzero(ended):
            self.reset_infos[slot] = infos[slot]
            infos[slot] = {**last_infos[slot], "terminal_observation": last[slot]}
        for row, cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            row["TimeLimit.truncated"] = cut_short
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[NDArray[np.uint8]]:
        return list(self.envs.render() or ())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.envs.members[i], attr_name) for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for index in self._get_indices(indices):
            setattr(self.envs.members[index], attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        chosen = (self.envs.members[index] for index in self._get_indices(indices))
        return [member.call(method_name, *args, **kwargs) for member in chosen]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _rows(info: Info) -> list[Info]:
    """A batch's info as one for each environment."""
    columns = {
        name: _rows(value) if isinstance(value, dict) else value.tolist()
        for name, value in info.items()
        if not name.startswith("_")
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
