"""Results from the folders that users name."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from earthdog.playing.curves import read_recording
from earthdog.registry import find_kit
from earthdog.results.result import Incomplete, Result
from earthdog.studies.measures import read_test, read_training
from earthdog.studies.runner import jobs_left
from earthdog_api.errors import UserError
from earthdog_storage.reader import open_log
from earthdog_storage.run import CONFIG, read_config, task_of


def read_results(source: Path, episodes: int, server: str | None) -> Iterator[Result | str]:
    """Each result, and a sentence for whatever is missing.

    `source` is a study, a run of `train` or `eval`, a recording, a result, or a folder of such.
    """
    if not source.exists():
        raise UserError(f"{source} does not exist: give a study, or a run of train or eval")
    command = read_config(source)["command"] if (source / CONFIG).exists() else None
    if source.is_file() or command not in (None, "study"):
        try:
            result = _read_run(source, episodes, server) if command else Result.load(source)
        except Incomplete as error:
            yield str(error)
        else:
            yield result.model_copy(update={"source": str(source)})
            yield from result.missing
        return
    files = [file for file in source.glob("[!.]*.json") if file.name != CONFIG]
    within = sorted([*files, *(file.parent for file in source.glob(f"*/{CONFIG}"))])
    if command and (left := jobs_left(source)):
        yield f"{source} has no result for {unquote(', '.join(left))}: run the study again"
    elif not within:
        raise UserError(f"{source} holds no results: give a study with a finished job, or a run")
    for each in within:
        yield from read_results(each, episodes, server)


def _read_run(run: Path, episodes: int, server: str | None) -> Result:
    config = read_config(run)
    if (command := config["command"]) not in ("train", "eval", "record"):
        raise UserError(f"{run} is from {command}: give a run of train or eval, or a recording")
    kit = find_kit(task_of(config).id)
    if command == "record":
        return read_recording(kit, open_log(run))
    return read_training(kit, run, episodes, server) if command == "train" else read_test(kit, run)
