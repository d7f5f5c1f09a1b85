"""Reading the rows of one writer's file, as many as can be read."""

import contextlib
import functools
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from earthdog_api.episodes import settings_hash
from earthdog_storage import database
from earthdog_storage.rows import HASH_BYTES, NO_EPISODE, Head, Kind, Row

PAGE_ROWS = 512


class LogFile:
    """A file as it stood when it was opened. `report` is told of any damage that is met."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path, self._source, self._report = path, path, report
        self.head = Head()
        self.superseded: list[range] = []
        self.sealed = False
        if not path.exists():
            self.report("the file is missing")
            return
        try:
            with database.reading(path) as connection:
                database.check_format(connection, path)
                self.head = database.read_head(connection)
        except database.UNREADABLE as error:
            self.report(f"the file cannot be read ({error})")
        last = self._select("position = ?", self.head.position)
        if self.head.position and [row.hash for row in last] != [self.head.hash]:
            self.report(f"its last event, {self.head.position}, is missing or changed")
        self.sealed = [row.kind for row in last] == [Kind.WRITER_CLOSED]
        self.superseded = [
            range(row.event().run_resumed.position + 1, row.position)
            for row in self.of_kind(Kind.RUN_RESUMED)
        ]

    def report(self, problem: str) -> None:
        self._report(f"{self.path}: {problem}")

    def stands(self, row: Row) -> bool:
        """Whether no resume has superseded the row."""
        return not any(row.position in span for span in self.superseded)

    @functools.cached_property
    def blobs(self) -> dict[bytes, bytes]:
        stored = (row.event().blob_stored.data for row in self.of_kind(Kind.BLOB_STORED))
        return {settings_hash(data): data for data in stored}

    def of_kind(self, kind: Kind) -> Iterator[Row]:
        """The whole rows of a kind that belongs to no episode."""
        after, where = 0, f"episode = ? AND kind = ? AND position > ? ORDER BY 1 LIMIT {PAGE_ROWS}"
        while rows := self._select(where, NO_EPISODE, kind, after):
            for row in rows:
                if row.whole:
                    yield row
                else:
                    self.report(f"event {row.position} is changed")
            after = max(after + 1, rows[-1].position)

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
        # No row is smaller than its hashes, which bounds the search if the head is wrong too.
        size = sum(file.stat().st_size for file in (self.path,) if file.exists())
        while after < self.head.position:
            rows: list[Row] = []
            with database.reading(self.path) as connection:
                while not rows and after < self.head.position:
                    rows = self._page(connection, after)
                    after = max([after + 1, *(row.position for row in rows[-1:])])
                    if not rows and after > size // HASH_BYTES:
                        return
            yield from rows

    def _page(self, connection: sqlite3.Connection, after: int) -> list[Row]:
        query = "SELECT * FROM events WHERE position > ? AND position <= ?"
        for size in (PAGE_ROWS, 1):
            with contextlib.suppress(*database.UNREADABLE, TypeError):
                span = after, min(after + size, self.head.position)
                return [Row(*columns) for columns in connection.execute(query, span)]
        return []

    def _select(self, where: str, *values: int) -> list[Row]:
        if not self.head.position:
            return []
        # The + keeps SQLite from choosing the primary key over the index.
        query = f"SELECT * FROM events WHERE +position <= {self.head.position} AND {where}"
        try:
            with database.reading(self._source) as connection:
                return [Row(*columns) for columns in connection.execute(query, values)]
        except (*database.UNREADABLE, TypeError) as error:
            if self._source != self.path:
                raise
            self.report(f"part of the file cannot be read ({error})")
            self._salvage()
            return self._select(where, *values)

    def _salvage(self) -> None:
        """Copies the whole rows to a temporary file with a sound index, to read that instead."""
        folder = tempfile.TemporaryDirectory(prefix="earthdog-")
        weakref.finalize(self, folder.cleanup)
        self._source = Path(folder.name, self.path.name)
        with contextlib.closing(sqlite3.connect(self._source)) as copy, copy:
            copy.executescript(database.SCHEMA)
            insert = database.INSERT.replace("INSERT", "INSERT OR IGNORE")
            copy.executemany(insert, (row for row in self.scan() if row.whole))
