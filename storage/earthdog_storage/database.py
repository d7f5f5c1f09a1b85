"""One writer's SQLite file: its schema, appending to it, and opening it to read."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from earthdog_api.errors import UserError
from earthdog_api.tasks import Task
from earthdog_api.v1 import events_pb2
from earthdog_storage.rows import Entry, Head, Row, digest, next_row

FORMAT = 2
PLAIN_FORMAT = 1
"""That of a file with no compact episode, which every release can read."""
APPLICATION_ID = int.from_bytes(b"EDOG")
INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)"
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {PLAIN_FORMAT};
CREATE TABLE head (
    position INTEGER NOT NULL,
    hash BLOB NOT NULL,
    episodes INTEGER NOT NULL,
    checksum BLOB NOT NULL
);
CREATE TABLE descriptors (file_descriptor_set BLOB NOT NULL);
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    episode INTEGER NOT NULL,
    previous BLOB NOT NULL,
    hash BLOB NOT NULL,
    payload BLOB NOT NULL
);
CREATE INDEX events_by_episode ON events (episode, kind);
CREATE TRIGGER no_update BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
"""

UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError, TypeError)
"""What reading a damaged file raises. Its text may not be UTF-8, nor its columns ours."""
LOCK_WAIT_S = 5.0
_OUT_OF_REACH = {
    sqlite3.SQLITE_BUSY: "close the other program that has it open",
    sqlite3.SQLITE_CANTOPEN: "check who may use it and its folder",
    sqlite3.SQLITE_READONLY: "check who may write it and its folder",
}


def remedy(error: sqlite3.OperationalError) -> str:
    """What a user can do about it. SQLite reports a quota or a size limit as any failed write."""
    return _OUT_OF_REACH.get(error.sqlite_errorcode & 0xFF, "make room on its disk")


def create(path: Path, task: Task) -> None:
    """Writes an empty log file, which describes its own messages."""
    files = _with_imports([events_pb2.DESCRIPTOR, task.states_type.DESCRIPTOR.file])
    descriptors = FileDescriptorSet()
    for file in dict.fromkeys(files):
        descriptors.file.add().ParseFromString(file.serialized_pb)
    described = descriptors.SerializeToString()
    head = Head(hash=digest(described))
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {SCHEMA}")
        connection.execute("INSERT INTO head VALUES (?, ?, ?, ?)", (*head, head.checksum))
        connection.execute("INSERT INTO descriptors VALUES (?)", [described])


class Appender:
    """The one connection that writes a file. Threads take turns to use it."""

    def __init__(self, path: Path, compact: bool) -> None:
        self._connection = sqlite3.connect(path, LOCK_WAIT_S, check_same_thread=False)
        # Entering and leaving WAL mode rewrites the header. By way of OFF that is one write, where
        # a rollback journal could be left by a kill, and read-only readers cannot clear one.
        if self._connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            self._connection.executescript("PRAGMA journal_mode = OFF; PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = FULL")
        if compact:
            self._connection.execute(f"PRAGMA user_version = {FORMAT}")
        self.head = read_head(self._connection)

    def append(self, entries: Iterable[Entry], episodes: int) -> None:
        """Commits events to the disk, all or none."""
        position, previous, _ = self.head
        rows: list[Row] = []
        for episode, event in entries:
            rows.append(next_row(position + 1, previous, episode, event))
            position, previous = rows[-1].position, rows[-1].hash
        head = Head(position, previous, episodes)
        with self._connection:
            self._connection.executemany(INSERT, rows)
            update = "UPDATE head SET position = ?, hash = ?, episodes = ?, checksum = ?"
            self._connection.execute(update, (*head, head.checksum))
        self.head = head

    def close(self) -> None:
        """Leaves one plain file, which can be copied alone and read from a read-only folder."""
        with contextlib.closing(self._connection) as connection:
            connection.execute("PRAGMA busy_timeout = 500")
            # A full disk or a reader in mid-query can prevent this. The -wal file then stays.
            for pragma in ("wal_checkpoint(TRUNCATE)", "journal_mode = OFF"):
                with contextlib.suppress(sqlite3.OperationalError):
                    connection.execute(f"PRAGMA {pragma}")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection. Keep it briefly, so that a writer can tidy its -wal file."""
    mode = "mode=ro"
    # SQLite opens a file in WAL mode only if it finds a -shm file, or can make one.
    if not os.access(path.parent, os.W_OK) and not Path(f"{path}-shm").exists():
        if Path(f"{path}-wal").exists():
            raise UserError(f"{path} lacks its -shm file: copy the run to a folder you can write")
        mode = "immutable=1"
    uri = f"{path.absolute().as_uri()}?{mode}"
    try:
        with contextlib.closing(sqlite3.connect(uri, LOCK_WAIT_S, uri=True)) as connection:
            connection.text_factory = bytes
            # Without this SQLite refuses the whole of a file that was cut short. It writes nothing.
            connection.execute("PRAGMA writable_schema = ON")
            yield connection
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF in _OUT_OF_REACH:
            raise UserError(f"cannot open {path} ({error}): {remedy(error)}") from None
        raise


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    [(application,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    if application != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not an earthdog log")
    if version > FORMAT:
        raise UserError(f"{path} has log format {version}, newer than {FORMAT}: upgrade earthdog")


def read_head(connection: sqlite3.Connection) -> Head:
    found = connection.execute("SELECT position, hash, episodes, checksum FROM head").fetchall()
    if [tuple(map(type, row)) for row in found] == [(int, bytes, int, bytes)]:
        *fields, checksum = found[0]
        if (head := Head(*fields)).checksum == checksum:
            return head
    raise sqlite3.DatabaseError("its head is changed or missing")


def _with_imports(files: Iterable[Any]) -> Iterator[FileDescriptor]:
    for file in files:
        yield from _with_imports(file.dependencies)
        yield file
