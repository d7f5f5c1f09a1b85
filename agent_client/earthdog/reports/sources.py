"""Results from the folders that users name."""

from pathlib import Path

from earthdog.plugins import task_part
from earthdog.studies.results import Result
from earthdog_api.errors import UserError
from earthdog_api.tasks import find_task
from earthdog_storage.run import CONFIG, read_config


def read_results(source: Path, episodes: int, server: str | None) -> list[Result]:
    """`source` is a study, a run of `train` or `eval`, a result file, or a folder of such."""
    if not source.exists():
        raise UserError(f"{source} does not exist: give a study, or a run of train or eval")
    is_run = (source / CONFIG).exists() and read_config(source)["command"] != "study"
    if is_run or source.is_file():
        result = _read_run(source, episodes, server) if is_run else Result.load(source)
        return [result.model_copy(update={"source": str(source)})]
    files = [file for file in source.glob("[!.]*.json") if file.name != CONFIG]
    within = sorted([*files, *(file.parent for file in source.glob(f"*/{CONFIG}"))])
    if not within:
        raise UserError(f"{source} holds no results: give a study with a finished job, or a run")
    return [result for each in within for result in read_results(each, episodes, server)]


def _read_run(run: Path, episodes: int, server: str | None) -> Result:
    config = read_config(run)
    if config["command"] not in ("train", "eval"):
        raise UserError(f"{run} is from {config['command']}: give a run of train or eval")
    part = task_part(find_task(config["task"]), "report")
    trained = config["command"] == "train"
    result: Result = part.read_training(run, episodes, server) if trained else part.read_test(run)
    if not result.scores:
        raise UserError(f"{run} has no finished episode: run `earthdog eval` again")
    return result
