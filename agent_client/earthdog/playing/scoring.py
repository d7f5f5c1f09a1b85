"""The scores in a run of `eval`."""

from collections.abc import Iterable, Mapping
from typing import Any

from earthdog.kit import Kit, Score
from earthdog.results.result import UNFINISHED, Incomplete, Result, as_columns
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Log

VARIANTS = ("reveal_domain", "estimator", "snapshot")
"""Options of `eval` that make another policy of the same run."""


def score_episodes(kit: Kit, episodes: Iterable[Episode]) -> dict[str, list[Score]]:
    """The scores of each finished episode, by the name of its domain."""
    rows: dict[str, list[Score]] = {}
    score = kit.require(kit.scores, "eval").score
    for episode in episodes:
        if episode.ran_to_end:
            rows.setdefault(episode.label, []).append(score(episode))
    return rows


def read_evaluation(
    kit: Kit, log: Log, settings: Mapping[str, Any], episodes: Iterable[Episode] | None = None
) -> Result:
    """Only a domain with all its episodes is scored: it is the long ones that a stop cuts off.

    A caller that has read the log's `episodes` gives them, so that it is read once.
    """
    config, rows = log.config, score_episodes(kit, log.episodes() if episodes is None else episodes)
    wanted, parts = config["episodes"], config.get("parts", {})
    counts = {domain: len(rows.get(domain, ())) for domain in config["domain"]}
    missing = []
    if short := [f"{n} of {wanted} episodes in {d}" for d, n in counts.items() if n < wanted]:
        missing.append(
            f"{log.path} {'is damaged' if log.damage else 'has not finished'}, and has only "
            f"{', '.join(short)}, which would give a biased score: run `earthdog eval` again"
        )
    if len(short) == len(counts):
        raise Incomplete(missing[0])
    domains = {name: value for name, value in parts.items() if name.startswith("domain.")}
    policy = {name: value for name, value in parts.items() if name not in domains}
    if UNFINISHED in policy:
        missing.append(f"{log.path} tested its policy before it had finished training")
    label, seed = config.get("label"), config.get("training_seed")
    if label or seed is not None:
        policy.pop("policy.hash", None)  # Each seed has other weights.
    unusual = [f"{name} {config[name]}" for name in VARIANTS if config.get(name)]
    return Result(
        task=log.task.name,
        task_id=log.task.id,
        method=", ".join([label or config["policy"], *unusual]),
        seed=seed,
        test={"seed": config["seed"], **settings, **domains},
        config=policy,
        scores={domain: as_columns(rows[domain]) for domain, n in counts.items() if n >= wanted},
        missing=missing,
    )
