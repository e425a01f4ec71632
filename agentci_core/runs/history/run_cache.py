"""Keeps the last few runs that were opened in memory. Of a run that is growing, only the new lines are read."""

import threading
from dataclasses import dataclass
from functools import lru_cache

from agentci_core.model.run import Run
from agentci_core.runs.history.source import Follower, RunSource, RunVersion

_CACHED_RUNS = 4


@dataclass(frozen=True)
class LoadedRun:
    run: Run
    finished: bool
    version: RunVersion

    @property
    def state(self) -> str:
        if self.finished:
            return "finished"
        return "running" if self.version.running else "stopped"


class RunCache:
    """A least-recently-used cache that is safe to share between threads."""

    def __init__(self) -> None:
        self._loader = lru_cache(_CACHED_RUNS)(_RunLoader)

    def get(self, source: RunSource, run_id: str, version: RunVersion) -> LoadedRun:
        """Returns the run, and reads it first unless this version is cached. Raises Unreadable."""
        return self._loader(source, run_id).load(version)


class _RunLoader:
    def __init__(self, source: RunSource, run_id: str) -> None:
        self._source, self._run_id = source, run_id
        self._lock = threading.Lock()
        self._follower: Follower | None = None
        self._loaded: LoadedRun | None = None

    def load(self, version: RunVersion) -> LoadedRun:
        with self._lock:
            if self._loaded is None or self._loaded.version != version:
                follower = self._follower or self._source.follow(self._run_id)
                self._follower = None  # A follower that has raised an error cannot be used again.
                self._loaded = LoadedRun(*follower(), version)
                self._follower = follower if version.running else None
            return self._loaded
