"""Caches models' replies on disk. The cache only saves money, so no failure of it fails a run."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentci_core.support.sqlite_cache import FAULTS, Database

MAX_BYTES = 256 * 2**20
_FORMAT = 1
_ROW_BYTES = 100
_TABLES = "CREATE TABLE IF NOT EXISTS replies (key BLOB UNIQUE, used REAL, checksum INTEGER, reply BLOB);"
_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_DROP_OLDEST = """
    DELETE FROM replies WHERE rowid IN (
        SELECT rowid FROM replies ORDER BY used LIMIT (SELECT count(*) / 10 + 1 FROM replies)
    )
"""


def key_of(*request: Any) -> bytes:
    """Hashes the parts of a request into a cache key."""
    # Keys are not sorted: the order of a schema's properties is the order in which a model writes them.
    return hashlib.sha256(json.dumps([_FORMAT, *request]).encode()).digest()


class Cache:
    """The cache as one run uses it.

    Nothing is evicted until `tidy`, or a large run would push out what it needs next.
    """

    def __init__(self, folder: Path, note: Callable[[str], None], max_bytes: int = MAX_BYTES) -> None:
        self._database = Database(folder / f"replies-{_FORMAT}.sqlite", _TABLES)
        self._note = note
        self._max_bytes = max_bytes
        self._read: set[int] = set()
        self._bytes_used = 0

    def get(self, key: bytes) -> Any:
        """Returns the stored value, or None if it is missing or damaged."""
        with suppress(*FAULTS, ValueError, RecursionError):
            query = "SELECT rowid, checksum, reply FROM replies WHERE key = ?"
            for row, checksum, reply in self._database.use(lambda file: file.execute(query, [key]).fetchall()):
                if isinstance(reply, bytes) and checksum == _checksum(key, reply):
                    self._bytes_used += 0 if row in self._read else len(reply) + _ROW_BYTES
                    self._read.add(row)
                    return json.loads(reply)
        return None

    def put(self, key: bytes, value: Any) -> None:
        """Stores a JSON value, or adds a note to the run if it cannot."""
        reply = json.dumps(value).encode()
        self._bytes_used += len(reply) + _ROW_BYTES
        if self._bytes_used > self._max_bytes:
            size = f"{self._max_bytes / 2**20:.0f} MiB"
            self._note(f"This run's replies outgrew the cache's {size}, so the next run pays for the rest again.")
            return
        row = (key, time.time(), _checksum(key, reply), reply)
        try:
            self._database.use(lambda file: file.execute("REPLACE INTO replies VALUES (?, ?, ?, ?)", row))
        except FAULTS as error:
            why = getattr(error, "strerror", error)
            self._note(f"The cache could not be written ({why}), so the next run pays for these calls again.")

    def tidy(self) -> None:
        """Marks what this run has read, and drops the least recently used replies until the rest fit."""
        if not self._bytes_used:
            return
        marks = [(time.time(), row) for row in sorted(self._read)]
        with suppress(*FAULTS):
            self._database.use(lambda file: file.executemany("UPDATE replies SET used = ? WHERE rowid = ?", marks))
            while self._database.use(self._drop_if_too_large):
                pass

    def close(self) -> None:
        self._database.close()

    def _drop_if_too_large(self, file: sqlite3.Connection) -> bool:
        [(size,)] = file.execute(_SIZE)
        return size > self._max_bytes and file.execute(_DROP_OLDEST).rowcount > 0


def _checksum(key: bytes, reply: bytes) -> int:
    """Computes a row's checksum. SQLite does not notice a changed byte in a value, which here could be a score."""
    return zlib.crc32(key + reply)
