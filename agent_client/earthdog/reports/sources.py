"""Results from the folders that users name."""

from pathlib import Path

from earthdog.plugins import task_part
from earthdog.studies.results import Result
from earthdog_api.errors import UserError
from earthdog_api.tasks import find_task
from earthdog_storage.run import CONFIG, read_config


def read_results(source: Path, episodes: int, server: str | None) -> list[Result]:
    """`source` is a study, a run of `train` or `eval`, a result file, or a folder of such."""
    if source.is_file():
        return [Result.load(source)]
    if not source.is_dir():
        raise UserError(f"{source} does not exist: give a study, or a run of train or eval")
    if (source / CONFIG).exists() and (config := read_config(source))["command"] != "study":
        part = task_part(find_task(config["task"]), "report")
        if config["command"] == "train":
            return [part.read_training(source, episodes, server)]
        if config["command"] != "eval":
            raise UserError(f"{source} is from {config['command']}: give a run of train or eval")
        if not (result := part.read_test(source)).scores:
            raise UserError(f"{source} has no finished episode: run `earthdog eval` again")
        return [result]
    files = [file for file in source.glob("[!.]*.json") if file.name != CONFIG]
    within = sorted([*files, *(file.parent for file in source.glob(f"*/{CONFIG}"))])
    if not within:
        raise UserError(f"{source} holds no results: give a study with a finished job, or a run")
    return [result for each in within for result in read_results(each, episodes, server)]
