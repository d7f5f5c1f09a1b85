"""Checking every event of a log."""

import sqlite3
import warnings
from dataclasses import dataclass
from typing import Literal

from earthdog_storage import database
from earthdog_storage.logfile import LogFile
from earthdog_storage.reader import DamagedLogWarning, open_log
from earthdog_storage.rows import digest
from earthdog_storage.run import PathLike


@dataclass(frozen=True)
class Verdict:
    ok: bool
    state: Literal["sealed", "unsealed", "damaged"]
    """Closed and whole, whole as far as it goes, or neither."""
    episodes: int
    """Those that can be read."""
    steps: int
    events: int
    problems: list[str]


def verify_log(run: PathLike) -> Verdict:
    """Follows each file's chain of hashes, then reads every episode."""
    with warnings.catch_warnings(action="ignore", category=DamagedLogWarning):
        log = open_log(run)
        events = sum(map(_follow_chain, log.files))
        episodes = steps = 0
        for episode in log.episodes():
            episodes, steps = episodes + 1, steps + episode.steps
    if log.damage:
        return Verdict(False, "damaged", episodes, steps, events, log.damage)
    return Verdict(True, "sealed" if log.sealed else "unsealed", episodes, steps, events, [])


def _follow_chain(file: LogFile) -> int:
    """Returns the number of whole events."""
    whole, position = 0, 0
    previous = _check_structure(file) if file.head.position else None
    for row in file.scan():
        if row.position != position + 1:
            _report_missing(file, position + 1, row.position - 1)
            previous = None
        position = row.position
        if not row.whole:
            file.report(f"event {position} is changed or out of place")
            previous = None
            continue
        if previous not in (None, row.previous):
            file.report(f"event {position} does not follow from the one before it")
        whole, previous = whole + 1, row.hash
    if position < file.head.position:
        _report_missing(file, position + 1, file.head.position)
    return whole


def _check_structure(file: LogFile) -> bytes | None:
    """Has SQLite check its pages and index. Returns the hash that the chain starts from."""
    try:
        with database.reading(file.path) as connection:
            [(finding,), *_] = connection.execute("PRAGMA integrity_check(1)")
            if finding != b"ok":
                raise sqlite3.DatabaseError(finding.decode(errors="replace").splitlines()[-1])
            found = connection.execute("SELECT file_descriptor_set FROM descriptors")
            return digest(b"".join(described for (described,) in found))
    except database.UNREADABLE as error:
        file.report(f"part of the file cannot be read ({error})")
        return None


def _report_missing(file: LogFile, first: int, last: int) -> None:
    file.report(
        f"event {first} is missing" if first == last else f"events {first} to {last} are missing"
    )
