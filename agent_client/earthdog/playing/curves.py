"""Learning curves: from a run's snapshots, or from the episodes that an outside agent recorded."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earthdog.connection import Connection
from earthdog.kit import Kit, Score
from earthdog.playing.evaluation import score_snapshots
from earthdog.results.curves import Means, curve_episodes, means_along
from earthdog.results.result import CURVE, Incomplete, Result, as_columns
from earthdog_storage.logfile import LogFile
from earthdog_storage.reader import Log
from earthdog_storage.rows import Kind

TRAINING_EPISODES = "training episodes"
"""What stands for the domain in the result of a recording, which was given no test."""
POINTS = 20
TOGETHER_S = 60
"""Environments that first reset within this long of each other are taken to run side by side."""


def snapshot_curve(
    kit: Kit,
    run: Path,
    snapshots: Sequence[int],
    final: Result,
    options: Mapping[str, Any],
    server: str | Connection | None,
) -> Means:
    """`final` is the last snapshot's test, which had these options, but perhaps more domains."""
    count = curve_episodes(final)
    earlier = score_snapshots(kit, run, snapshots[:-1], {**options, "episodes": count}, server)
    domains = [domain for domain in final.scores if all(domain in each for each in earlier)]
    return means_along([*earlier, {domain: final.rows(domain)[:count] for domain in domains}])


def read_recording(kit: Kit, log: Log) -> Result:
    """The result of a `record=` run. Its scores are those of its curve's last point."""
    ends, total = _ends(log)
    score, spans = kit.require(kit.scores, "report").score, defaultdict[int, list[Score]](list)
    for episode in log.episodes():
        if episode.ran_to_end:
            spans[-(-POINTS * ends[episode.number] // total)].append(score(episode))
    if not spans:
        raise Incomplete(f"{log.path} has no finished episode: record more steps")
    points = [{TRAINING_EPISODES: spans[n]} for n in sorted(spans)]
    curve = {"steps": [n * total // POINTS for n in sorted(spans)], "means": means_along(points)}
    return Result(
        task=log.task.name,
        task_id=log.task.id,
        method=log.config.get("label") or log.path.name,
        seed=log.config.get("training_seed"),
        test={},
        config=log.config.get("settings", {}),
        scores={TRAINING_EPISODES: as_columns(points[-1][TRAINING_EPISODES])},
        details={CURVE: curve},
        missing=[f"{log.path} is damaged, so its curve lacks some episodes"] if log.damage else [],
    )


def _ends(log: Log) -> tuple[dict[int, int], int]:
    """How many steps all the environments had taken when each episode ended, and at last."""
    lanes: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    owners = [n for n, file in enumerate(log.files) for _ in range(file.head.episodes)]
    for episode in log.summaries():
        lanes[owners[episode.number], episode.slot].append((episode.number, episode.steps))
    opened = [0.0, *map(_opened_s, log.files)]
    sittings = list(itertools.accumulate(b - a > TOGETHER_S for a, b in itertools.pairwise(opened)))
    ends, before = {}, 0
    for _, keys in itertools.groupby(sorted(lanes), lambda key: sittings[key[0]]):
        together = [lanes[key] for key in keys]
        lengths = np.array([sum(steps for _, steps in lane) for lane in together])
        for lane in together:
            ages = itertools.accumulate(steps for _, steps in lane)
            for (number, _), age in zip(lane, ages, strict=True):
                ends[number] = before + int(lengths.clip(max=age).sum())
        before += int(lengths.sum())
    return ends, before


def _opened_s(file: LogFile) -> float:
    rows = file.of_kind(Kind.WRITER_OPENED)
    return next((row.event().writer_opened.unix_time_s for row in rows), 0.0)
