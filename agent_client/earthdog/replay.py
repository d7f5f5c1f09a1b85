"""Re-simulating logged episodes: to audit, restore or resume them, and to try other domains."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from earthdog.connection import Connection, connect, reach
from earthdog.options.domains import DomainLike, DomainRange, resolve_domain
from earthdog.output.progress import progress_bar
from earthdog.playing.environments import Environments, Steps
from earthdog.playing.rollout import rollout
from earthdog.policy import BatchPolicy
from earthdog_api.actions import ActionLike, stack_actions
from earthdog_api.episodes import Outcomes, Slots, Spec
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation
from earthdog_storage.compact import StateHashes
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log, open_log
from earthdog_storage.run import PathLike

NUM_ENVS = 64
RESTORED_EPISODES, RESTORED_STEPS = 256, 20_000
"""`with_states` simulates a batch once it has so many of either, which bounds its memory."""
MISMATCHES_LISTED = 20


class Audit(TypedDict):
    episodes: int
    steps: int
    mismatches: int
    """How many episodes did not repeat."""
    where: list[str]
    """The first difference in each of the first few of those."""
    other_versions: list[str]
    """The libraries that have changed since the log was written."""
    damage: list[str]


class Comparison(TypedDict):
    episodes: int
    domains: dict[str, dict[str, float]]
    """The mean of each figure, for `logged` and then for each domain."""
    damage: list[str]


def with_states(
    episodes: Iterable[Episode], server: str | Connection | None = None
) -> Iterator[Episode]:
    """The same episodes in the same order, each with its states and observations.

    Compact ones are simulated again, and refused unless that gives what the log has the hashes of.
    Only they need a server.
    """
    with contextlib.ExitStack() as stack:
        connection = None
        for batch in _compact_batches(episodes):
            if not batch[0].compact:
                yield from batch
                continue
            connection = connection or stack.enter_context(reach(server))
            with connection.open(batch[0].task, len(batch)) as stream:
                restored = _restore(Environments(stream), batch)
            yield from restored


def verify_replay(
    run: PathLike, episode: int | None = None, num_envs: int = NUM_ENVS, server: str | None = None
) -> Audit:
    """Re-simulates a run's episodes, or one, and compares them with the log bit for bit."""
    log = open_log(run)
    chosen, episodes, steps, mismatches, where = _simulated(log, episode), 0, 0, 0, []
    with connect(server) as connection:
        environments = Environments(connection.open(log.task, _slots(log, episode, num_envs)))
        for batch in _batches(chosen, num_envs, len(log)):
            for logged, again in zip(batch, resimulate(environments, batch), strict=True):
                episodes, steps = episodes + 1, steps + logged.steps
                if difference := first_difference(logged, again):
                    mismatches += 1
                    where.append(f"episode {logged.number}: {difference}")
                    del where[MISMATCHES_LISTED:]
    return {
        "episodes": episodes,
        "steps": steps,
        "mismatches": mismatches,
        "where": where,
        "other_versions": _changes(log.versions(), environments.stream.versions),
        "damage": log.damage,
    }


def compare_domains(
    run: PathLike,
    domains: Sequence[DomainLike],
    episode: int | None = None,
    num_envs: int = NUM_ENVS,
    server: str | None = None,
) -> Comparison:
    """Takes the logged actions again in other domains. Gives each one's means, after the log's."""
    log = open_log(run)
    others = [resolve_domain(log.task, domain) for domain in domains]
    names = ["logged", *(other.name for other in others)]
    if len(set(names)) < len(names):
        raise UserError(f"two domains among {', '.join(names)} have one name: give each once")
    chosen, episodes = _simulated(log, episode), 0
    sums: dict[str, dict[str, float]] = {name: {} for name in names}
    with connect(server) as connection:
        environments = Environments(connection.open(log.task, _slots(log, episode, num_envs)))
        for batch in _batches(chosen, num_envs, len(log)):
            episodes += len(batch)
            batch[:] = with_states(batch, connection)
            tried = [batch, *(resimulate(environments, batch, other) for other in others)]
            for total, results in zip(sums.values(), tried, strict=True):
                for logged, again in zip(batch, results, strict=True):
                    change = {"return_change": again.total_reward - logged.total_reward}
                    for key, value in (again.figures | change).items():
                        total[key] = total.get(key, 0) + value
    means = {name: {k: v / episodes for k, v in total.items()} for name, total in sums.items()}
    return {"episodes": episodes, "domains": means, "damage": log.damage}


def revive(environments: Environments, episodes: Sequence[Episode]) -> None:
    """Brings open episodes back to where they were, each in its own slot, to go on from there."""
    if not episodes:
        return
    slots = np.array([episode.slot for episode in episodes])
    for logged, again in zip(episodes, _resimulate(environments, slots, episodes), strict=True):
        if difference := first_difference(logged, again):
            raise UserError(
                f"cannot resume, as open episode {logged.number} does not repeat ({difference}): "
                "use a server with the versions that `earthdog log show` gives"
            )
    environments.running[slots] = True


def resimulate(
    environments: Environments, episodes: Sequence[Episode], domain: DomainRange | None = None
) -> list[Episode]:
    """What the episodes' actions do now. In another domain, an episode may end sooner."""
    moved = [dataclasses.replace(e, spec=spec_in(e, domain)) for e in episodes]
    return _resimulate(environments, np.arange(len(episodes)), moved)


def spec_in(episode: Episode, domain: DomainRange | None = None) -> Spec:
    """The episode's spec, moved to another domain if one is given.

    A file or a mapping changes only the parameters whose logged values it rules out.
    """
    if not (spec := episode.spec):
        raise UserError(f"episode {episode.number} came from a real machine: it has no seed")
    if not domain:
        return spec
    values = dict(domain.sample(np.random.default_rng(spec.seed)))
    if domain.name not in episode.task.named_domains:
        for name, (low, high) in domain.allowed.items():
            if low <= spec.domain[name] <= high:
                values[name] = spec.domain[name]
    return dataclasses.replace(spec, domain=values, label=domain.name)


def play(environments: Environments, slots: Slots, episodes: Sequence[Episode]) -> Iterator[Steps]:
    """Takes each episode's actions in its slot, which has just been reset."""
    lengths = np.array([episode.steps for episode in episodes])
    environments.interrupt(slots[lengths == 0])
    batches = rollout(environments, _Playback(slots, episodes), lambda slot: None)
    for taken, steps in enumerate(batches, 1):
        yield steps
        environments.interrupt(slots[lengths == taken])


def first_difference(logged: Episode, again: Episode) -> str | None:
    """Where two episodes first differ in any bit. Step 0 is the reset."""
    pairs, found = {"the reward": (logged.rewards, again.rewards, 1)}, []
    if not isinstance(logged.kept, StateHashes):
        pairs |= {name: (column, again.states[name], 0) for name, column in logged.kept.items()}
    elif span := logged.kept.first_changed(again.states):
        found.append((span[-1], "a state", " or before" if len(span) > 1 else ""))
    for name, (was, now, first_step) in pairs.items():
        common = min(len(was), len(now))
        rows = np.flatnonzero(_bits(was[:common]) != _bits(now[:common]))
        found += [(int(row) + first_step, name, "") for row in rows[:1]]
    if any(getattr(logged, a) != getattr(again, a) for a in ("steps", "terminated", "truncated")):
        found.append((again.steps, "the ending", ""))
    return "{1} differs at step {0}{2}".format(*min(found)) if found else None


class _Playback(BatchPolicy):
    def __init__(self, slots: Slots, episodes: Sequence[Episode]) -> None:
        self._actions = dict(zip(slots.tolist(), (iter(e.actions) for e in episodes), strict=True))

    def act_batch(self, slots: Slots, observations: Observation) -> ActionLike:
        return stack_actions([next(self._actions[slot]) for slot in slots.tolist()])


def _compact_batches(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    """Compact episodes that follow each other come together, and any other comes alone."""
    batch: list[Episode] = []
    steps = 0
    for episode in episodes:
        if batch and not (episode.compact and episode.task is batch[0].task):
            yield batch
            batch, steps = [], 0
        batch.append(episode)
        steps += episode.steps
        if not episode.compact or len(batch) == RESTORED_EPISODES or steps >= RESTORED_STEPS:
            yield batch
            batch, steps = [], 0
    if batch:
        yield batch


def _restore(environments: Environments, episodes: Sequence[Episode]) -> list[Episode]:
    restored = []
    for logged, again in zip(episodes, resimulate(environments, episodes), strict=True):
        if difference := first_difference(logged, again):
            assert isinstance(logged.kept, StateHashes)
            changes = "; ".join(_changes(logged.kept.versions, environments.stream.versions))
            cause = changes or "no version that the log records has changed"
            raise UserError(
                f"cannot restore the states of episode {logged.number}, as {difference} ({cause}): "
                "use a server with the platform and versions that wrote the log"
            )
        restored.append(dataclasses.replace(logged, kept=again.states))
    return restored


def _changes(logged: Iterable[Mapping[str, str]], now: Mapping[str, str]) -> list[str]:
    changed = {pair for versions in logged for pair in versions.items() - now.items()}
    return [f"{name} was {version}, and is {now.get(name)}" for name, version in sorted(changed)]


def _resimulate(
    environments: Environments, slots: Slots, episodes: Sequence[Episode]
) -> list[Episode]:
    first = environments.reset(slots, [spec_in(episode) for episode in episodes])
    # With the resets as rows too, each slot's rows are its T+1 states.
    unended = np.zeros(len(slots), np.bool_)
    owners, parts = [slots], [Outcomes(np.zeros(len(slots)), unended, unended, first)]
    for steps in play(environments, slots, episodes):
        owners.append(steps.slots)
        parts.append(steps.outcomes)
    owner, outcomes = np.concatenate(owners), Outcomes.concatenate(parts)
    pairs = zip(slots, episodes, strict=True)
    return [_with_outcomes(e, outcomes.take(np.flatnonzero(owner == slot))) for slot, e in pairs]


def _with_outcomes(episode: Episode, outcomes: Outcomes) -> Episode:
    rewards, terminated, truncated = outcomes.rewards[1:], outcomes.terminated, outcomes.truncated
    return dataclasses.replace(
        episode,
        outcome="terminated" if terminated[-1] else "truncated" if truncated[-1] else "interrupted",
        steps=len(rewards),
        total_reward=math.fsum(rewards),
        actions=episode.actions[: len(rewards)],
        rewards=rewards,
        kept=outcomes.states,
    )


def _slots(log: Log, episode: int | None, num_envs: int) -> int:
    """No more than there are episodes, since a server has room for only a few large sites."""
    return min(num_envs, (len(log) or 1) if episode is None else 1)


def _simulated(log: Log, episode: int | None) -> Iterable[Episode]:
    """One episode, or all but those from real machines."""
    if episode is not None:
        return [log.episode(episode)]
    if not any(summary.spec for summary in log.summaries()) and not log.damage:
        raise UserError(f"{log.path} has no simulated episodes to replay: see `earthdog log list`")
    return (each for each in log.episodes() if each.spec)


def _batches(episodes: Iterable[Episode], size: int, total: int) -> Iterator[list[Episode]]:
    remaining = iter(episodes)
    with progress_bar("replaying", total) as update:
        while batch := list(itertools.islice(remaining, size)):
            yield batch
            update(batch[-1].number + 1, "")


def _bits(column: NDArray[Any]) -> NDArray[Any]:
    return column if column.dtype == object else column.view(f"u{column.itemsize}")
