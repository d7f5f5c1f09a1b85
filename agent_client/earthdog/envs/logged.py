"""Logged episodes as a dataset stores them: their spaces, and options for `make` and `reset`."""

import base64
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from earthdog.playing.spaces import action_space, observation_space
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.observations import each_part
from earthdog_api.tasks import Task
from earthdog_storage.episodes import Summary

SEED = "episode_seed"
"""The option that marks the others as those of a logged episode."""


def reset_options(episode: Summary) -> dict[str, Any]:
    """What makes `reset` start this episode again."""
    options: dict[str, Any] = {"episode": episode.number, "outcome": episode.outcome}
    if spec := episode.spec:
        options |= {SEED: spec.seed, "domain": dict(spec.domain), "domain_name": spec.label}
        options["encoded_settings"] = _to_text(spec.settings)
    return options


def spec_of(task: Task, options: Mapping[str, Any]) -> Spec:
    """The inverse of `reset_options`."""
    try:
        domain = {field.name: float(options["domain"][field.name]) for field in task.parameters}
        settings = from_text(options["encoded_settings"])
        return Spec(int(options[SEED]), domain, settings, str(options["domain_name"]))
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{SEED} needs its episode's other options: give them as stored") from None


def make_options(task: Task, episodes: Iterable[Summary]) -> dict[str, Any]:
    """What makes an environment draw new episodes that are like these."""
    labels, settings = set(), set()
    ranges: dict[str, list[float]] = {}
    for spec in filter(None, (episode.spec for episode in episodes)):
        labels.add(spec.label)
        settings.add(spec.settings)
        for name, value in spec.domain.items():
            low, high = ranges.get(name, (value, value))
            ranges[name] = [min(low, value), max(high, value)]
    named = len(labels) == 1 and labels <= task.named_domains.keys()
    options: dict[str, Any] = {"domain": labels.pop() if named else ranges or None}
    if len(settings) == 1 and (shared := settings.pop()):
        options["encoded_settings"] = _to_text(shared)
    return options


def widest_spaces(task: Task, episodes: Iterable[Summary]) -> tuple[Space[Any], Space[Any]]:
    """Of observations and of actions, with room for each episode's arrays and agents."""
    settings = {episode.settings for episode in episodes} or {b""}

    def widest(space_of: Callable[[Task, bytes], Space[Any]]) -> Space[Any]:
        found = (space_of(task, each) for each in settings)
        whole = each_part(lambda *parts: max(parts, key=attrgetter("shape")), *found)
        return spaces.Dict(list(whole.items())) if isinstance(whole, dict) else whole

    return widest(observation_space), widest(action_space)


def padded(steps: Any, space: Space[Any]) -> Any:
    """An episode's observations or actions in the space's shapes. As in a batch, NaN fills them."""

    def pad(part: NDArray[Any], room: Space[Any]) -> NDArray[Any]:
        if not room.shape or part.shape[1:] == room.shape:
            return part
        filled = np.full((len(part), *room.shape), np.nan, part.dtype)
        filled[:, : part.shape[1]] = part
        return filled

    return each_part(pad, steps, space)


def from_text(settings: str) -> bytes:
    return base64.b64decode(settings, validate=True)


def _to_text(settings: bytes) -> str:
    return base64.b64encode(settings).decode()
