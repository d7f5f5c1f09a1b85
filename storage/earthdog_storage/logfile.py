"""Reading the rows of one writer's file, as many as can be read."""

import contextlib
import functools
import shutil
import sqlite3
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from earthdog_api.episodes import settings_hash
from earthdog_storage import database
from earthdog_storage.rows import NO_EPISODE, Head, Kind, Row

PAGE_ROWS = 512
LONGEST_GAP = 20_000
"""A scan gives up after this many lost events in a row."""


class LogFile:
    """A file as it stood when it was opened. `report` is told of any damage that is met."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path, self._source, self._report = path, path, report
        self.head = Head()
        self.superseded: list[range] = []
        self.sealed = self.damaged = False
        if not path.exists():
            self.report("the file is missing")
            return
        try:
            with database.reading(path) as connection:
                database.check_format(connection, path)
                self.head = database.read_head(connection)
        except database.UNREADABLE as error:
            self.report(f"part of the file cannot be read ({error})")
            self.head = Head(position=sys.maxsize)
            self.head = self._salvage()
        last = self._select("position = ?", self.head.position)
        if self.head.position and [row.hash for row in last] != [self.head.hash]:
            self.report(f"its last event, {self.head.position}, is missing or changed")
        self.sealed = [row.kind for row in last] == [Kind.WRITER_CLOSED]
        self.superseded = [
            range(row.event().run_resumed.position + 1, row.position)
            for row in self.of_kind(Kind.RUN_RESUMED)
        ]

    def rewind(self, head: Head) -> None:
        """Shows the file as it stood at an earlier head."""
        self.head, self.sealed = head, False
        self.superseded = [span for span in self.superseded if span.stop <= head.position]

    def report(self, problem: str) -> None:
        self.damaged = True
        self._report(f"{self.path}: {problem}")

    def stands(self, row: Row) -> bool:
        """Whether no resume has superseded the row."""
        return not any(row.position in span for span in self.superseded)

    @functools.cached_property
    def blobs(self) -> dict[bytes, bytes]:
        stored = (row.event().blob_stored.data for row in self.of_kind(Kind.BLOB_STORED))
        return {settings_hash(data): data for data in stored}

    @functools.cached_property
    def versions(self) -> list[dict[str, str]]:
        return [dict(r.event().writer_opened.versions) for r in self.of_kind(Kind.WRITER_OPENED)]

    def of_kind(self, kind: Kind) -> Iterator[Row]:
        """The whole rows of a kind that belongs to no episode."""
        after, where = 0, f"episode = ? AND kind = ? AND position > ? ORDER BY 1 LIMIT {PAGE_ROWS}"
        while rows := self._select(where, NO_EPISODE, kind, after):
            for row in rows:
                if row.whole:
                    yield row
                else:
                    self.report(f"event {row.position} is changed")
            if len(rows) < PAGE_ROWS or rows[-1].position <= after:
                return
            after = rows[-1].position

    def of_episodes(self, numbers: range, steps: bool) -> dict[int, list[Row]]:
        """The rows of each episode in order, with or without its steps."""
        found: dict[int, list[Row]] = {number: [] for number in numbers}
        where = "episode >= ? AND episode < ? AND kind != ? ORDER BY episode, kind, position"
        left_out = 0 if steps else Kind.STEPS_RECORDED
        for row in self._select(where, numbers.start, numbers.stop, left_out):
            if row.episode in found and self.stands(row):
                found[row.episode].append(row)
        return found

    def scan(self, after: int = 0) -> Iterator[Row]:
        """Every row that SQLite can find after a position, using no index."""
        found = after
        while after < min(self.head.position, found + LONGEST_GAP):
            rows = self._page(after, min(after + PAGE_ROWS, self.head.position))
            yield from rows
            after += PAGE_ROWS
            found = after if rows else found

    def _page(self, after: int, last: int) -> list[Row]:
        rows: list[Row] = []
        with contextlib.suppress(*database.UNREADABLE), database.reading(self.path) as connection:
            with contextlib.suppress(*database.UNREADABLE):
                query = "SELECT * FROM events WHERE position > ? AND position <= ?"
                page = [Row(*columns) for columns in connection.execute(query, (after, last))]
                if [row.position for row in page] == list(range(after + 1, last + 1)):
                    return page
            for position in range(after + 1, last + 1):
                with contextlib.suppress(*database.UNREADABLE):
                    one = connection.execute("SELECT * FROM events WHERE position = ?", [position])
                    rows += [Row(*columns) for columns in one]
        return rows

    def _select(self, where: str, *values: int) -> list[Row]:
        if not self.head.position:
            return []
        # The + keeps SQLite from choosing the primary key over the index.
        query = f"SELECT * FROM events WHERE +position <= {self.head.position} AND {where}"
        try:
            with database.reading(self._source) as connection:
                return [Row(*columns) for columns in connection.execute(query, values)]
        except database.UNREADABLE as error:
            if self._source != self.path:
                raise
            self.report(f"part of the file cannot be read ({error})")
            self._salvage()
            return self._select(where, *values)

    def _salvage(self) -> Head:
        """Copies the whole rows to a temporary file with a sound index, to read that instead."""
        folder = tempfile.mkdtemp(prefix="earthdog-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._source, head = Path(folder, self.path.name), Head()
        with contextlib.closing(sqlite3.connect(self._source)) as copy, copy:
            copy.executescript(database.SCHEMA)
            for row in self.scan():
                if row.whole:
                    copy.execute(database.INSERT, row)
                    started = row.kind == Kind.EPISODE_STARTED
                    head = Head(
                        row.position, row.hash, row.episode + 1 if started else head.episodes
                    )
        return head
