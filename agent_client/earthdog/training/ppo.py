"""Stable-Baselines3's PPO (Schulman et al., 2017) as a `Learner`, on any task's features.

The networks, the advantages and the updates are theirs. The rollouts are gathered here, since a
run must resume from any step, and a slot may have any number of agents. Those share the networks.
They share the slot's reward too, so its value is the mean of theirs, and each is credited with its
advantage.
"""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor

from earthdog.features import Features
from earthdog.training.learner import WEIGHTS, Setup, State, Transitions
from earthdog.training.networks import check_gradients
from earthdog.training.options import PpoOptions
from earthdog_api.actions import ActionLike
from earthdog_api.episodes import Slots
from earthdog_api.observations import Observation, select

Floats = NDArray[np.floating]
Present = NDArray[np.bool_]
"""(slots, agents): which agents there are."""

_MOST_DEVIATIONS = 5
_METRICS = {
    "actor_loss": "policy_gradient_loss",
    "critic_loss": "value_loss",
    "kl": "approx_kl",
    "clipped_share": "clip_fraction",
}


class _Agent(gymnasium.Env[Any, Any]):
    """It tells the model one agent's spaces, and is never stepped."""

    def __init__(self, features: Features) -> None:
        box = gymnasium.spaces.Box
        self.observation_space = box(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, (features.size,))
        self.action_space = (
            gymnasium.spaces.Discrete(features.choices)
            if features.choices
            else box(-1, 1, (features.numbers,))
        )


class Ppo:
    def __init__(self, setup: Setup, **hyperparameters: Any) -> None:
        self.setup, self.options = setup, PpoOptions(**hyperparameters)
        self.learned_steps = 0
        self.model = self._build()
        self.policy = self.model.policy
        self.scale = RunningMeanStd(shape=(setup.features.size,))
        """Of the features, up to the last update."""
        self.rollout: list[dict[str, NDArray[Any]]] = []
        self.tally = np.zeros((3, setup.slots))
        """Of each slot's episode: its steps, its TD errors' sum, and its last reward less value."""
        self._rngs: dict[int, np.random.Generator] = {}
        self._set_spread()

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self.tally[:, slots] = 0
        if not self.setup.training:
            self._rngs.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    @torch.no_grad()
    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        present, rows = self._agents(observations)
        if self.setup.training:
            chosen, values, logs = (each.cpu().numpy() for each in self.policy(self._input(rows)))
            step = {"rows": rows, "chosen": chosen, "logs": logs, "agents": present.sum(axis=1)}
            self.rollout.append(step | {"values": _slot_means(present, values)})
        else:
            chosen = self._in_test(slots[present.nonzero()[0]], rows)
        padded = np.zeros((*present.shape, *chosen.shape[1:]), chosen.dtype)
        padded[present] = chosen
        return self.setup.features.actions(observations, padded)

    def learn(self, steps: Transitions) -> dict[str, float]:
        options, step = self.options, self.rollout[-1]
        rewards = options.reward_scale * steps.rewards
        if (cut_short := steps.truncated & ~steps.terminated).any():
            rewards[cut_short] += options.discount * self.value(
                select(steps.observations, cut_short)
            )
        step |= {"rewards": rewards, "ended": steps.outcomes.ended}
        self._count_errors(steps.slots, step)
        # Only a run's last step can lack some slots.
        if len(self.rollout) < options.horizon or len(steps.slots) < self.setup.slots:
            return {}
        return self._update(self.value(steps.observations))

    @torch.no_grad()
    def value(self, observations: Observation) -> Floats:
        """Of each slot."""
        present, rows = self._agents(observations)
        return _slot_means(present, self.policy.predict_values(self._input(rows)).cpu().numpy())

    def errors(self, slots: Slots) -> Floats:
        """The mean size of each episode's one-step TD errors."""
        return np.asarray(self.tally[1, slots] / self.tally[0, slots])

    def state(self) -> State:
        weights = {"policy": self.policy.state_dict(), "scale": dict(vars(self.scale))}
        own = {"rollout": self.rollout, "learned_steps": self.learned_steps, "tally": self.tally}
        return {WEIGHTS: weights, "adam": self.policy.optimizer.state_dict(), **own}

    def restore(self, state: State) -> None:
        self.policy.load_state_dict(state[WEIGHTS]["policy"])
        vars(self.scale).update(state[WEIGHTS]["scale"])
        self.policy.optimizer.load_state_dict(state["adam"])
        self.rollout, self.tally = state["rollout"], state["tally"]
        self.learned_steps = state["learned_steps"]
        self._set_spread()

    def _build(self) -> PPO:
        options = self.options
        model = PPO(
            "MlpPolicy",
            _Agent(self.setup.features),
            learning_rate=lambda _: options.learning_rate * self._share_left,
            n_steps=options.batch_size,
            batch_size=options.batch_size,
            n_epochs=options.epochs,
            clip_range=options.clip,
            ent_coef=options.entropy,
            vf_coef=options.critic_weight,
            max_grad_norm=options.gradient_norm or math.inf,
            policy_kwargs={
                "net_arch": [options.width] * options.layers,
                "activation_fn": {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[options.activation],
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
            device=self.setup.device,
        )
        model.set_logger(Logger(folder=None, output_formats=[]))
        model.policy.optimizer.register_step_pre_hook(
            lambda optimiser, *_: check_gradients(
                optimiser.param_groups[0]["params"], "learner", "lower the learning_rate"
            )
        )
        return model

    @property
    def _share_left(self) -> float:
        return 1 - self.learned_steps / self.setup.steps

    def _set_spread(self) -> None:
        """It follows a schedule, since a learned one narrows too slowly for a run of minutes."""
        if not self.setup.features.choices:
            first, last = self.options.first_spread, self.options.last_spread
            spread = last + (first - last) * self._share_left
            self.policy.log_std.requires_grad_(False).fill_(math.log(spread))

    def _agents(self, observations: Observation) -> tuple[Present, Floats]:
        """Which there are, and a row of features for each."""
        features = self.setup.features.of(observations)
        present = ~np.isnan(features[..., 0])
        return present, features[present]

    def _scaled(self, rows: Floats) -> Floats:
        mean, spread = np.array([self.scale.mean, np.sqrt(self.scale.var + 0.01)], np.float32)
        return np.asarray((rows - mean) / spread).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _input(self, rows: Floats) -> Tensor:
        return torch.as_tensor(self._scaled(rows), device=self.model.device)

    def _in_test(self, slots: Slots, rows: Floats) -> NDArray[Any]:
        """The mean action, or a choice that is drawn with its episode's own seed."""
        chances: Any = self.policy.get_distribution(self._input(rows)).distribution
        if not (choices := self.setup.features.choices):
            return np.asarray(chances.mean.cpu().numpy())
        luck = [self._rngs[slot].gumbel(size=choices) for slot in slots.tolist()]
        return np.asarray((chances.logits.cpu().numpy() + luck).argmax(axis=1))

    def _count_errors(self, slots: Slots, step: dict[str, NDArray[Any]]) -> None:
        """A step's error is known once the next has been valued, or the episode has ended."""
        ages, errors, waiting = self.tally
        errors[slots] += (ages[slots] > 0) * abs(
            waiting[slots] + self.options.discount * step["values"]
        )
        waiting[slots] = step["rewards"] - step["values"]
        errors[slots] += step["ended"] * abs(waiting[slots])
        ages[slots] += 1

    def _update(self, last_values: Floats) -> dict[str, float]:
        model, slots = self.model, self._advantages(last_values)
        rows, chosen, logs, agents = (
            np.concatenate([step[name] for step in self.rollout])
            for name in ("rows", "chosen", "logs", "agents")
        )
        model.rollout_buffer = batch = self._buffer(1, len(rows))
        batch.observations[0], batch.log_probs[0] = self._scaled(rows), logs
        batch.actions[0], batch.full = chosen.reshape(len(rows), -1), True
        for name in "values", "advantages", "returns":
            getattr(batch, name)[0] = getattr(slots, name).repeat(agents)
        # Even minibatches, since a last one of a few rows would take as long a step as the others.
        model.batch_size = math.ceil(len(rows) / max(len(rows) // self.options.batch_size, 1))
        model.train()
        self.scale.update(rows)
        self.rollout, self.learned_steps = [], self.learned_steps + len(agents)
        self._set_spread()
        noted = model.logger.name_to_value
        return {ours: noted[f"train/{theirs}"] for ours, theirs in _METRICS.items()}

    def _advantages(self, last_values: Floats) -> RolloutBuffer:
        rewards, values, ended = (
            np.array([step[name] for step in self.rollout])
            for name in ("rewards", "values", "ended")
        )
        slots = self._buffer(*rewards.shape)
        slots.rewards[:], slots.values[:], slots.episode_starts[1:] = rewards, values, ended[:-1]
        slots.compute_returns_and_advantage(torch.from_numpy(last_values), ended[-1])
        return slots

    def _buffer(self, steps: int, width: int) -> RolloutBuffer:
        model, options = self.model, self.options
        spaces = model.observation_space, model.action_space
        return RolloutBuffer(
            steps, *spaces, model.device, options.gae_lambda, options.discount, n_envs=width
        )


def _slot_means(present: Present, values: Floats) -> Floats:
    return np.asarray(np.bincount(present.nonzero()[0], values[:, 0]) / present.sum(axis=1))
