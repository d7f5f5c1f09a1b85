"""What a report needs of an excavation policy: its test, and how its training went."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import earthdog
from earthdog.domains import describe
from earthdog.evaluation import score_run
from earthdog.excavation.scores import DOMAINS
from earthdog.excavation.settings import Settings
from earthdog.excavation.study import BASELINES, IN_SOIL, Options
from earthdog.studies.results import Result, as_columns, rounded
from earthdog.training import stored_options
from earthdog_api import workspace
from earthdog_storage.episodes import Episode
from earthdog_storage.reader import open_log

PICTURED_SOIL = "hard-crumbly"
CURVE_SHARE = 5
"""The learning curves use one in this many of the test episodes."""
SOILS_PER_TENTH = 30
"""At most this many training episodes' z are kept from each tenth of a run."""
_VARIANTS = ("reveal_domain", "estimator", "snapshot")
"""Options of `eval` that make another policy of the same run."""


def measure(policy: str, options: Options, test: Path, server: str | None) -> Result:
    trained = {} if policy in BASELINES else stored_options(policy)
    soils = trained.get("domain", ["random"])
    alone = len(soils) == 1 and isinstance(soils[0], str) and soils != ["random"]
    play = {
        "domain": soils if alone else DOMAINS,
        "server": server,
        "seed": options.test_seed,
        "device": options.device,
        **options.settings(),
    }
    earthdog.evaluate("excavation", policy, out=test, episodes=options.episodes, **play)
    result = read_test(test)
    if trained:
        from earthdog.excavation import insides

        run, episodes = Path(policy), list(open_log(test).episodes())
        result.method = trained["method"] + (f"{IN_SOIL}{soils[0]}" if alone else "")
        result.seed, result.config = trained["seed"], trained | insides.own_parts(run)
        snapshots = insides.snapshot_digs(run)
        result.details |= {
            "snapshot_digs": list(snapshots.values()),
            "curve": _curve(run, list(snapshots), result, play),
            "training_soils": _training_soils(run, trained["steps"], trained["num_envs"]),
        }
        if not alone:
            result.details |= insides.look(run, list(snapshots), episodes)
    return result


def read_test(run: Path) -> Result:
    """The result of a run of `eval`."""
    log = open_log(run)
    by_soil: dict[str, list[Episode]] = {}
    for episode in log.episodes():
        if episode.terminated or episode.truncated:
            by_soil.setdefault(episode.label, []).append(episode)
    settings = Settings(**{k: v for k, v in log.config.items() if k in Settings.model_fields})
    details: dict[str, Any] = {"habits": {soil: _habits(each) for soil, each in by_soil.items()}}
    if by_soil:
        pictured = by_soil.get(PICTURED_SOIL, next(iter(by_soil.values())))[0]
        before, after = rounded(pictured.observations[[0, -1], 0, ::2, ::2] * 100, 0)
        details["site"] = {"soil": pictured.label, "before_cm": before, "after_cm": after}
    unusual = [f"{name} {log.config[name]}" for name in _VARIANTS if log.config.get(name)]
    return Result(
        task="excavation",
        method=", ".join([log.config["policy"], *unusual]),
        seed=None,
        test={"seed": log.config["seed"], **settings.model_dump()},
        scores={soil: as_columns(rows) for soil, rows in score_run(run).items()},
        details=details,
    )


def curve_episodes(result: Result) -> int:
    """How many of each soil's test episodes the learning curve is from."""
    return -(-len(result.rows(next(iter(result.scores)))) // CURVE_SHARE)


def _habits(episodes: list[Episode]) -> dict[str, float]:
    """The mean commanded dig, at the scale of the 13 t machine."""
    actions = np.concatenate([episode.actions for episode in episodes])
    _, radius_m, depth_m = workspace.ARC_MIDDLE + actions.mean(axis=0) * workspace.ARC_SPREAD
    return {"radius_m": rounded(radius_m, 3), "depth_m": rounded(depth_m, 3)}


def _curve(run: Path, snapshots: list[int], final: Result, play: dict[str, Any]) -> dict[str, Any]:
    """By soil and score, the mean at each snapshot."""
    count, tests = curve_episodes(final), []
    for snapshot in snapshots[:-1]:
        with tempfile.TemporaryDirectory() as out:
            earthdog.evaluate("excavation", run, out=out, episodes=count, snapshot=snapshot, **play)
            tests.append(score_run(out))
    tests.append({soil: final.rows(soil)[:count] for soil in final.scores})
    return {
        soil: {
            name: rounded([np.mean([row[name] for row in test[soil]]) for test in tests], 3)
            for name in columns
        }
        for soil, columns in final.scores.items()
    }


def _training_soils(run: Path, steps: int, slots: int) -> dict[str, Any]:
    """The z of training episodes, and how many digs had been made when each began."""
    to_z, ages = describe("excavation").to_z, [0] * slots
    tenths: list[list[tuple[int, Any]]] = [[] for _ in range(10)]
    for episode in open_log(run).summaries(purpose="train"):
        digs = ages[episode.slot] * slots
        ages[episode.slot] += episode.steps
        if episode.domain and digs < steps:
            tenths[10 * digs // steps].append((digs, episode.domain))
    kept = [
        tenth[index]
        for tenth in tenths
        for index in np.linspace(0, len(tenth) - 1, min(len(tenth), SOILS_PER_TENTH), dtype=int)
    ]
    return {"digs": [d for d, _ in kept], "z": rounded([to_z(soil) for _, soil in kept], 2)}
