"""`collect` logs a policy's episodes, and `evaluate` scores them too."""

from collections.abc import Mapping
from typing import Any, TypedDict

from earthdog.kit import Score
from earthdog.options.config import merge
from earthdog.options.domains import DomainsLike
from earthdog.playing.evaluation import Collection, play
from earthdog.playing.lookup import PolicyLike
from earthdog.playing.rollout import Draws
from earthdog.playing.scoring import score_episodes
from earthdog.registry import find_kit
from earthdog_storage.reader import open_log
from earthdog_storage.run import PathLike


class Evaluation(TypedDict):
    run: str
    domains: dict[str, Score]
    """The task's scores, by the name of each domain."""


def collect(
    task: str,
    policy: PolicyLike,
    *,
    out: PathLike,
    domain: DomainsLike | None = None,
    server: str | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> Collection:
    """Logs episodes, in random domains unless told. Several domains take turns.

    `options` are the other flags of `earthdog collect`, such as `episodes=` and `machine=`.
    """
    return play(find_kit(task), Draws.COLLECT, policy, out, _given(config, options, domain), server)


def evaluate(
    task: str,
    policy: PolicyLike,
    *,
    out: PathLike | None = None,
    domain: DomainsLike | None = None,
    server: str | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> Evaluation:
    """Scores a policy in each domain. Its episodes are logged, by default to a new run in runs/.

    `options` are the other flags of `earthdog eval`, such as `episodes=` and `machine=`.
    """
    kit = find_kit(task)
    run = play(kit, Draws.EVAL, policy, out, _given(config, options, domain), server)["run"]
    summarise = kit.require(kit.scores, "eval").summarise
    scores = score_episodes(kit, open_log(run).episodes())
    return {"run": run, "domains": {name: summarise(rows) for name, rows in scores.items()}}


def _given(
    config: PathLike | None, options: Mapping[str, Any], domain: DomainsLike | None
) -> dict[str, Any]:
    return merge(config, options, {} if domain is None else {"domain": domain})
