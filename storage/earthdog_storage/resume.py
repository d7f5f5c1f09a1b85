"""Finding the place in a log from which training goes on."""

from pathlib import Path

from earthdog_api.errors import UserError
from earthdog_storage.reader import open_log
from earthdog_storage.rows import Head
from earthdog_storage.run import log_files
from earthdog_storage.verify import verify_log


def resume_point(run: Path, checkpoint: Head) -> tuple[Path, Head] | None:
    """The `resume` of a LogWriter, given the head that a checkpoint names. None starts a file."""
    if problems := verify_log(run).problems:
        raise UserError(f"cannot resume from a damaged log: {problems[0]}; restore it from a copy")
    path = next((file for file in log_files(run) if "-train-" in file.name), None)
    if checkpoint.position:
        file = next((file for file in open_log(run).files if file.path == path), None)
        row = next(file.scan(checkpoint.position - 1), None) if file else None
        if not (file and row and row.hash == checkpoint.hash and file.stands(row)):
            raise UserError(
                f"the log of {run} does not hold the event that its checkpoint names: "
                "copy the whole run again, with any -wal file"
            )
    return (path, checkpoint) if path else None
