"""What a report needs of a dog: its test, or the trials of its training."""

from pathlib import Path
from typing import Any

import numpy as np

from earthdog.herding.analysis.study import Options
from earthdog.herding.learning import trials
from earthdog.herding.learning.best_dog import POLICY, load_best_dog, unfinished
from earthdog.kit import Kit
from earthdog.options.conditions import as_typed
from earthdog.options.stored import stored_conditions
from earthdog.playing.scoring import read_evaluation
from earthdog.results.result import Incomplete, Result, as_columns
from earthdog.training.measures import Measures
from earthdog_storage.reader import open_log


def measure(
    kit: Kit, policy: str | Path, options: Options, test: Path, server: str | None
) -> Result:
    """As in the paper, a dog that learns is judged by the end of its training."""
    if isinstance(policy, Path) and not stored_conditions(policy).get("offline"):
        return read_trials(kit, policy)
    return Measures().measure(kit, policy, options, test, server)


def read_training(kit: Kit, run: Path, episodes: int, server: str | None) -> Result:
    """A dog that learned offline has made no captures of its own, so it is tested."""
    if not (config := stored_conditions(run)).get("offline"):
        return read_trials(kit, run)
    result = Measures().read_training(kit, run, episodes, server)
    return result.model_copy(update={"method": config["schedule"]})


def read_test(kit: Kit, run: Path) -> Result:
    """The result of a run of `eval`."""
    return read_evaluation(kit, open_log(run), {})


def read_trials(kit: Kit, run: Path) -> Result:
    """The result of a run of `train`, with a row for each trial. It needs no log."""
    config = stored_conditions(run)
    if not (run / trials.TRIALS).exists():
        raise Incomplete(unfinished(run))
    found = trials.read_trials(run)
    details: dict[str, Any] = {"trials": found}
    if (run / POLICY).exists():
        values = load_best_dog(kit.task, run).values
        best = values == values.max(axis=1, keepdims=True)
        # The best dog's option in each state, or -1 where several tie.
        details["options"] = np.where(best.sum(axis=1) == 1, best.argmax(axis=1), -1).tolist()
    rows = [
        {"captures_per_hour": trial["captures_per_hour"], "in_cage_share": trial["in_cage_share"]}
        for trial in found
    ]
    return Result(
        task=kit.task.name,
        task_id=kit.task.id,
        method=config["schedule"],
        seed=config["seed"],
        test={},
        config=config,
        scores={"+".join(map(str, as_typed(config["domain"]))): as_columns(rows)},
        details=details,
    )
