"""Running a policy without training it, in episodes that its seed alone chooses."""

import itertools
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from earthdog.connection import Connection, reach
from earthdog.kit import Kit, Score
from earthdog.options.config import plain, resolve_config
from earthdog.options.domains import DomainRange, resolve_domains
from earthdog.options.fingerprints import digest, fingerprint
from earthdog.options.stored import is_unfinished
from earthdog.output.progress import progress_bar
from earthdog.playing.config import PlayConfig
from earthdog.playing.environments import Environments, Steps
from earthdog.playing.lookup import PolicyLike, find_policy, policy_name, resolve_policy
from earthdog.playing.rollout import Draws, draw_spec, rollout
from earthdog.playing.scoring import score_episodes
from earthdog.policy import BatchPolicy, Oracle
from earthdog.results.result import UNFINISHED
from earthdog_api.episodes import Spec
from earthdog_storage.reader import open_log
from earthdog_storage.run import PathLike, create_run, identity
from earthdog_storage.writer import LogWriter


class Collection(TypedDict):
    run: str
    episodes: int
    steps: int


class _Plan:
    """The episodes to play. `options` are `domain`, those of PlayConfig, and settings."""

    def __init__(self, kit: Kit, purpose: Draws, options: Mapping[str, Any]) -> None:
        given, self._purpose = dict(options), purpose
        self.testing = purpose is Draws.EVAL
        usual = kit.require(kit.scores, "eval").usual_domains(given) if self.testing else "random"
        domain = given.pop("domain", usual)
        own = {name: given.pop(name) for name in PlayConfig.model_fields if name in given}
        self.config = resolve_config(PlayConfig, own)
        self.given = kit.resolve_settings(given, ["domain", *PlayConfig.model_fields])
        self.settings = kit.encode_settings(self.given)
        self.domains = resolve_domains(kit.task, domain)
        self.total = self.config.episodes * (len(self.domains) if self.testing else 1)
        self.slots = min(self.config.num_envs, self.total)

    def steps(self, environments: Environments, player: BatchPolicy) -> Iterator[Steps]:
        if isinstance(player, Oracle):
            player.stream = environments.stream
        specs = map(self._spec, range(self.total))
        reveal = self.config.reveal_domain or isinstance(player, Oracle)
        return rollout(environments, player, lambda _: next(specs, None), reveal)

    def _spec(self, number: int) -> Spec:
        # In a test, the nth episode of every domain has the same seed, and so the same ground.
        nth, turn = divmod(number, len(self.domains))
        key = self._purpose, self.config.seed, nth if self.testing else number
        return draw_spec(self.domains[turn], self.settings, *key)


def play(
    kit: Kit,
    purpose: Draws,
    policy: PolicyLike,
    out: PathLike | None,
    options: Mapping[str, Any],
    server: str | Connection | None = None,
) -> Collection:
    """Logs a test or a collection. `options` are `domain`, those of PlayConfig, and settings."""
    task, plan = kit.task, _Plan(kit, purpose, options)
    command: Literal["eval", "collect"] = "eval" if plan.testing else "collect"
    steps = ended = 0
    # A private server starts while the policy loads.
    with reach(server, task) as connection:
        choices = plan.config.model_dump(include={"device", "estimator", "snapshot"})
        player, name = resolve_policy(kit, policy, **choices), policy_name(kit, policy)
        parts = parts_played(kit, policy, player, plan.domains, plan.config.snapshot)
        player.prepare(plan.settings)
        stored = {
            **identity(task, command),
            "policy": name,
            "domain": [d.name for d in plan.domains],
            **plain(plan.config.model_dump() | plan.given | {"parts": parts}),
        }
        with connection.open(task, plan.slots) as stream:
            run = Path(out) if out else _new_folder(f"{command}-{task.name}")
            create_run(run, stored)
            with (
                LogWriter(run, task, command, stored, stream.versions) as log,
                progress_bar(f"{command} {name}", plan.total) as update,
            ):
                for step in plan.steps(Environments(stream, log), player):
                    steps, ended = steps + len(step.slots), ended + int(step.outcomes.ended.sum())
                    update(ended, f"{steps:,} steps")
    return {"run": str(run), "episodes": ended, "steps": steps}


def score_snapshots(
    kit: Kit,
    run: Path,
    snapshots: Sequence[int],
    options: Mapping[str, Any],
    server: str | Connection | None,
) -> list[dict[str, list[Score]]]:
    """What `eval` would give each of a run's snapshots, on one server and from one log."""
    task, plan = kit.task, _Plan(kit, Draws.EVAL, options)
    with tempfile.TemporaryDirectory() as out:
        create_run(out, identity(task, "eval"))
        with (
            reach(server) as connection,
            connection.open(task, plan.slots) as stream,
            LogWriter(out, task, "eval", {}, stream.versions) as log,
        ):
            environments = Environments(stream, log)
            for snapshot in snapshots:
                player = resolve_policy(kit, run, plan.config.device, snapshot=snapshot)
                player.prepare(plan.settings)
                for _ in plan.steps(environments, player):
                    pass
        episodes = open_log(out).episodes()
        return [score_episodes(kit, itertools.islice(episodes, plan.total)) for _ in snapshots]


def parts_played(
    kit: Kit,
    policy: PolicyLike,
    player: BatchPolicy,
    domains: Sequence[DomainRange],
    snapshot: int | None = None,
) -> dict[str, Any]:
    """What a run stores of its domains and its policy, beyond their names."""
    return _domain_parts(domains) | _policy_parts(kit, policy, player, snapshot)


def _domain_parts(domains: Sequence[DomainRange]) -> dict[str, Any]:
    return {
        f"domain.{domain.name}.{name}": ends
        for domain in domains
        if domain.name not in domain.task.named_domains
        for name, ends in domain.ranges.items()
    } | {
        f"domain.{domain.name}.{name}_doubt": ends
        for domain in domains
        for name, ends in domain.doubts.items()
    }


def _policy_parts(
    kit: Kit, policy: PolicyLike, player: BatchPolicy, snapshot: int | None
) -> dict[str, Any]:
    """One hash of its weights, its estimator and a user's code. A rule of ours has none of them."""
    found = find_policy(kit, policy)
    if isinstance(policy, str) and type(found).__module__.startswith("earthdog."):
        return {}
    whole = player if isinstance(found, Path) else found
    parts: dict[str, Any] = {"policy.hash": digest(fingerprint({"": whole}, weights=True))}
    if isinstance(found, Path) and not snapshot and is_unfinished(found):
        parts[UNFINISHED] = True
        note = f"{found} has not finished training, so these are the weights of its last snapshot"
        warnings.warn(note, stacklevel=5)
    return parts


def _new_folder(prefix: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    made = tempfile.mkdtemp(prefix=time.strftime(f"{prefix}-%Y%m%d-%H%M%S-"), dir="runs")
    return Path("runs", Path(made).name)
