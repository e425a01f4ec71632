"""Groups and sorts values on disk, since an export may not fit in memory."""

import pickle
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any


class Spool:
    """Stores values under keys, in a file with no name. Nobody else can open it, and it ends with the process."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF;"
            "PRAGMA cache_size = -65536; CREATE TABLE items (key, value); CREATE INDEX keys ON items (key)"
        )

    def add(self, key: str | int, value: Any) -> int:
        """Stores a value, and returns its number."""
        return self._database.execute("INSERT INTO items VALUES (?, ?)", (key, pickle.dumps(value))).lastrowid or 0

    def groups(self) -> Iterator[tuple[str, list[Any]]]:
        """Yields each key with its values, in the order in which the keys first came."""
        query = "SELECT key, count(*), min(rowid) AS first FROM items GROUP BY key ORDER BY first"
        for key, count, first in self._database.execute(query):
            where, which = ("rowid = ?", first) if count == 1 else ("key = ? ORDER BY rowid", key)
            rows = self._database.execute(f"SELECT value FROM items WHERE {where}", (which,))
            yield key, [pickle.loads(value) for (value,) in rows]

    def by_key(self, is_wanted: Callable[[int], bool]) -> Iterator[Any]:
        """Yields the values whose numbers are wanted, sorted by key."""
        rows = self._database.execute("SELECT rowid, value FROM items ORDER BY key, rowid")
        return (pickle.loads(value) for number, value in rows if is_wanted(number))

    def close(self) -> None:
        self._database.close()
