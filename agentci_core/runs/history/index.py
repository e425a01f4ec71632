"""Remembers what was worked out from each run. It is a cache: any fault costs only time."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from agentci_core.runs.history.figures import Figure
from agentci_core.support.files import state_folder
from agentci_core.support.sqlite_cache import FAULTS, Database

T = TypeVar("T")
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS runs (run_id TEXT PRIMARY KEY, stamp TEXT, row TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS views (run_id TEXT PRIMARY KEY, stamp TEXT, view BLOB);
    CREATE TABLE IF NOT EXISTS figures (
        run_id, {", ".join(Figure._fields)}, PRIMARY KEY (run_id, scope, name)
    ) WITHOUT ROWID;
"""


class Index:
    """Safe to share between threads, and its file between processes."""

    def __init__(self, root: Path | None, store: str) -> None:
        """Without a `root` that can be written, it lives in memory."""
        self._lock = threading.Lock()
        self._database = Database(None, _TABLES)
        name = f"{version('agentci-core')} {store!r}"  # another version may work things out differently
        with suppress(OSError):
            if root:
                file = f"{hashlib.sha256(name.encode()).hexdigest()[:12]}.sqlite"
                self._database.path = state_folder(root) / "catalog" / file

    @property
    def generation(self) -> int:
        """Rises whenever what was put in may have been lost."""
        return self._database.faults

    def rows(self) -> dict[str, tuple[str, str]]:
        """Each run's stamp, and its row as JSON."""
        return {run_id: (stamp, row) for run_id, stamp, row in self.select("SELECT * FROM runs")}

    def select(self, query: str, *values: object) -> list[Any]:
        return self._use(lambda connection: connection.execute(query, values).fetchall())

    def put(self, run_id: str, stamp: str, row: str, figures: Iterable[Figure]) -> None:
        records = [(run_id, *figure) for figure in figures]

        def write(connection: sqlite3.Connection) -> None:
            connection.execute("REPLACE INTO runs VALUES (?, ?, ?)", (run_id, stamp, row))
            connection.execute("DELETE FROM figures WHERE run_id = ?", (run_id,))
            connection.executemany(f"REPLACE INTO figures VALUES (?{', ?' * len(Figure._fields)})", records)

        self._use(write)

    def view(self, run_id: str, stamp: str) -> bytes | None:
        found = self.select("SELECT view FROM views WHERE run_id = ? AND stamp = ?", run_id, stamp)
        return found[0][0] if found else None

    def put_view(self, run_id: str, stamp: str, view: bytes) -> None:
        if self._database.path:
            self.select("REPLACE INTO views VALUES (?, ?, ?)", run_id, stamp, view)

    def forget(self, run_ids: Sequence[str]) -> None:
        def delete(connection: sqlite3.Connection) -> None:
            for table in ("runs", "views", "figures"):
                connection.executemany(f"DELETE FROM {table} WHERE run_id = ?", zip(run_ids))

        if run_ids:
            self._use(delete)

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            with suppress(*FAULTS):
                return self._database.use(work)
            self._database.path = None  # the file is left, for memory
            return self._database.use(work)
