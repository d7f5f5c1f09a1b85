"""What a policy is: the protocol that users implement, and its batched form."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog_api import fields
from earthdog_api.episodes import Slots
from earthdog_api.errors import UserError
from earthdog_api.tasks import Domain, Task

if TYPE_CHECKING:
    from earthdog.connection import Stream

ONLY_SLOT: Slots = np.zeros(1, np.intp)


@runtime_checkable
class Policy(Protocol):
    """Acts in one episode at a time, from its observations alone.

    It may also have `tell(domain)`, which `--reveal-domain` calls after `reset`.
    """

    def reset(self) -> None:
        """Called before each episode."""

    def act(self, observation: NDArray[np.float32]) -> ArrayLike:
        """The next action."""


class BatchPolicy(ABC):
    """A `Policy` that can also act in many episodes at once, each in its own slot."""

    def prepare(self, settings: bytes) -> None:  # noqa: B027
        """Tells it the settings that its user chose, such as the machine."""

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:  # noqa: B027
        """Episodes start in these slots. The seeds are for the policy's own random draws."""

    def tell(self, slots: Slots, domains: Sequence[Domain]) -> None:  # noqa: B027
        """Reveals the true domains after `begin`: in training, and with `--reveal-domain`."""

    @abstractmethod
    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> ArrayLike:
        """An action for each slot."""

    def reset(self) -> None:
        self.begin(ONLY_SLOT, [0])

    def act(self, observation: ArrayLike, executed: ArrayLike | None = None) -> NDArray[Any]:
        """`executed`, the last action as it was really made, is for policies with a memory."""
        batch = np.asarray(observation, np.float32)[None]
        action: NDArray[Any] = np.asarray(self.act_batch(ONLY_SLOT, batch))[0]
        return action


class Oracle(BatchPolicy):
    """A yardstick rather than a policy under test: it is told the domain, and probes the server."""

    stream: "Stream"


class Copies(BatchPolicy):
    """Runs a user's `Policy` in a batch, with a copy of it in every slot but the first."""

    def __init__(self, policy: Policy) -> None:
        self._copies = {0: policy}

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        for slot in slots.tolist():
            if slot not in self._copies:
                self._copies[slot] = self._another()
            self._copies[slot].reset()

    def tell(self, slots: Slots, domains: Sequence[Domain]) -> None:
        for slot, domain in zip(slots.tolist(), domains, strict=True):
            if tell := getattr(self._copies[slot], "tell", None):
                tell(dict(domain))

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> ArrayLike:
        pairs = zip(slots.tolist(), observations, strict=True)
        actions = [self._copies[slot].act(seen) for slot, seen in pairs]
        try:
            return np.array(actions)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"act() must return one action as numbers: {error}") from None

    def _another(self) -> Policy:
        try:
            return copy.deepcopy(self._copies[0])
        except (TypeError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"cannot copy the policy ({cause}): use --num-envs 1") from None


class RandomPolicy(BatchPolicy):
    """Draws every action uniformly."""

    def __init__(self, task: Task) -> None:
        self._choices = task.choices
        self._low, self._high = np.transpose([fields.bounds(f) for f in task.action_fields])
        self._rngs: dict[int, np.random.Generator] = {}
        self.reset()

    def begin(self, slots: Slots, seeds: Sequence[int]) -> None:
        self._rngs.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    def act_batch(self, slots: Slots, observations: NDArray[np.float32]) -> ArrayLike:
        rngs = [self._rngs[slot] for slot in slots.tolist()]
        if self._choices:
            return [rng.integers(self._choices) for rng in rngs]
        shares = np.array([rng.random(len(self._low)) for rng in rngs])
        return np.asarray(self._low + shares * (self._high - self._low))
