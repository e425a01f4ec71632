"""Keeps a cache in an SQLite file. Its content can be computed again, so a damaged file is simply replaced."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

FAULTS = (sqlite3.Error, OSError, UnicodeDecodeError)  # the last, when SQLite's message quotes a damaged schema
_PATIENCE_S = 10.0
# Faults of the surroundings, which say nothing against the file.
_OUTSIDE = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY),
)


class Database:
    """A connection that reopens itself after a fault. Processes may share the file, but threads must take turns."""

    def __init__(self, path: Path | None, tables: str) -> None:
        """Opens nothing until it is used. Without a `path`, it lives in memory."""
        self.path = path
        self.faults = 0
        self._tables = tables
        self._connection: sqlite3.Connection | None = None
        self._patience_s = _PATIENCE_S

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Runs `work` in one transaction, and retries once on a new connection or file. Raises one of `FAULTS`."""
        with suppress(*FAULTS):
            return self._transact(work)
        return self._transact(work)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._connection or self._connect() as connection:
                return work(connection)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self.close()
            self.faults += 1
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                self._patience_s = 0  # a suspended process may keep its lock for ever
            elif self.path and code not in _OUTSIDE:
                self.path.unlink(missing_ok=True)
            raise

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path or ":memory:", timeout=self._patience_s, check_same_thread=False)
        self._connection = connection
        # Safe against kill -9, though not a power cut. No WAL, which cannot be read on a full or read-only disk.
        connection.execute("PRAGMA synchronous = OFF")
        if not connection.execute("SELECT * FROM sqlite_master").fetchall():
            connection.executescript(f"PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE; {self._tables} COMMIT;")
        return connection
