"""Lists and reads the run logs on this machine."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentci_core.runs.history.rows import Origin, Row
from agentci_core.runs.history.source import Follower, RunVersion, follow_log
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import EvaluationError

_LOG_NAME = re.compile(r"([\w.-]+)\.jsonl", re.ASCII)
_READ_BUFFER = 2**18
_FULL_SCAN_INTERVAL_S = 30
_MTIME_RESOLUTION_S = 2  # on the coarsest file systems


class LocalLogs:
    origin: Origin = "local"
    poll_interval_s = 0.0

    def __init__(self, root: Path) -> None:
        self.folder = root / ".agentci" / "runs"
        self._versions: dict[str, RunVersion] = {}
        self._listed_at = 0.0

    def path(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.jsonl"

    def scan(self) -> dict[str, RunVersion]:
        """Lists the logs. While the folder is unchanged, it checks only those that were running."""
        try:
            now = time.time()
            folder_changed = self.folder.stat().st_mtime > self._listed_at - _MTIME_RESOLUTION_S
            if folder_changed or now > self._listed_at + _FULL_SCAN_INTERVAL_S:
                to_check = [match[1] for match in map(_LOG_NAME.fullmatch, os.listdir(self.folder)) if match]  # noqa: PTH208
                found, self._listed_at = {}, now
            else:
                to_check = [run_id for run_id, version in self._versions.items() if version.running]
                found = {run_id: version for run_id, version in self._versions.items() if not version.running}
        except FileNotFoundError:
            to_check, found = [], {}
        except OSError as error:
            why = f"The runs cannot be listed: {error.strerror}."
            raise EvaluationError(why, file=self.folder, fix="Check its permissions.") from error
        for run_id in to_check:
            with suppress(OSError):  # The log was deleted meanwhile.
                if version := self._version(run_id):
                    found[run_id] = version
        self._versions = found
        return found

    def preliminary_row(self, run_id: str, version: RunVersion) -> Row:
        """Reads the header of a running log. Any other log is about to be indexed, so its row has only the id."""
        if not version.running:
            return Row(run_id=run_id, source=self.origin)
        header_only = follow_log(lambda _: islice(self._lines(run_id, 0), 1))()
        return Row.of(run_id, self.origin, header_only.run, finished=False, running=True)

    def follow(self, run_id: str) -> Follower:
        return follow_log(lambda offset: self._lines(run_id, offset))

    def _lines(self, run_id: str, offset: int) -> Iterator[bytes]:
        try:
            with self.path(run_id).open("rb", _READ_BUFFER) as file:
                file.seek(offset)
                yield from file
        except OSError as error:
            raise Unreadable(f"it cannot be opened ({error.strerror})") from error

    def _version(self, run_id: str) -> RunVersion | None:
        """Returns a log's version, or None if its header is not written yet."""
        path, known = self.path(run_id), self._versions.get(run_id)
        if known == RunVersion(_stamp(path)):
            return known
        # The writer locks the log before it writes the header, and holds the lock until it ends or dies.
        if not path.stat().st_size:
            return None
        running = _is_locked(path)
        if running and not known:
            with path.open("rb") as file:
                if not file.readline().endswith(b"\n"):
                    return None
        return RunVersion(_stamp(path), running)


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
