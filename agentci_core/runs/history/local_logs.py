"""The run logs on this machine."""

import fcntl
import os
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from agentci_core.model.run import Run, RunHeader
from agentci_core.runs.history.rows import Origin, Row
from agentci_core.runs.history.source import Content, Follower, Version, follow_log
from agentci_core.runs.reader import CLOSING, SCENARIOS, lines_about
from agentci_core.storage.documents import Unreadable, check_version, decode, validate
from agentci_core.support.errors import EvaluationError

_LOG_NAME = re.compile(r"([\w.-]+)\.jsonl", re.ASCII)
_BLOCK, _LARGE_BLOCK = 16_384, 2**18
_FULL_SCAN_S = 30
_COARSEST_CLOCK_S = 2


class LocalLogs:
    origin: Origin = "local"
    period_s = 0.0

    def __init__(self, root: Path) -> None:
        self.folder = root / ".agentci" / "runs"
        self._known: dict[str, Version] = {}
        self._listed_at = 0.0

    def path(self, run_id: str) -> str:
        return f"{self.folder}/{run_id}.jsonl"

    def scan(self) -> dict[str, Version]:
        """While the folder is unchanged, only running logs need a look."""
        try:
            now = time.time()
            if (
                self._listed_at - _COARSEST_CLOCK_S < self.folder.stat().st_mtime
                or now > self._listed_at + _FULL_SCAN_S
            ):
                names = [match[1] for match in map(_LOG_NAME.fullmatch, os.listdir(self.folder)) if match]  # noqa: PTH208
                found, self._listed_at = {}, now
            else:
                names = [run_id for run_id, version in self._known.items() if version.running]
                found = {run_id: version for run_id, version in self._known.items() if not version.running}
        except FileNotFoundError:
            names, found = [], {}
        except OSError as error:
            why = f"The runs cannot be listed: {error.strerror}."
            raise EvaluationError(why, file=self.folder, fix="Check its permissions.") from error
        for run_id in names:
            with suppress(OSError):  # deleted meanwhile
                if version := self._version(run_id):
                    found[run_id] = version
        self._known = found
        return found

    def glance(self, run_id: str, version: Version) -> Row:
        with self._opened(run_id) as file:
            first = _without_scenarios(file.readline(_BLOCK), file)
            check_version(first)
            header = validate(RunHeader, first.get("header"), 1)
            if finished := (last := _last_line(file)).startswith(CLOSING):
                end = _without_scenarios(last, file)["end"]
                header = validate(Run, {"scenarios": []} | end if isinstance(end, dict) else end)
        return Row.of(run_id, self.origin, header, finished=finished, running=version.running)

    def follow(self, run_id: str) -> Follower:
        def lines_from(offset: int) -> Iterator[bytes]:
            with self._opened(run_id, _LARGE_BLOCK) as file:
                file.seek(offset)
                yield from file

        return follow_log(lines_from)

    def without_trials(self, run_id: str) -> Content:
        """Less than half of the work of reading it all. Raises Unreadable."""
        with self._opened(run_id, _LARGE_BLOCK) as file:
            return follow_log(lambda _: filter(None, [file.readline(), _last_line(file)]))()

    def with_only(self, run_id: str, scenario_id: str) -> Content:
        """Raises Unreadable."""
        with self._opened(run_id, _LARGE_BLOCK) as file:
            return follow_log(lambda _: lines_about(scenario_id, file))()

    def _version(self, run_id: str) -> Version | None:
        """None for a log that has no header yet. Its writer locks it before that, and until it ends or dies."""
        path = self.path(run_id)
        if not (at_rest := _version_of(path)).size:
            return None
        if self._known.get(run_id) == at_rest:
            return at_rest
        return _version_of(path, running=_is_locked(path))

    @contextmanager
    def _opened(self, run_id: str, block: int = _BLOCK) -> Iterator[BinaryIO]:
        try:
            with open(self.path(run_id), "rb", block) as file:  # noqa: PTH123
                yield file
        except OSError as error:
            raise Unreadable(f"it cannot be opened ({error.strerror})") from error


def _version_of(path: str, *, running: bool = False) -> Version:
    status = os.stat(path)  # noqa: PTH116 - a Path costs more than the call
    return Version(f"{status.st_size}:{status.st_mtime_ns}", running, status.st_size)


def _is_locked(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _without_scenarios(line: bytes, rest: BinaryIO) -> Any:
    """The scenarios come last, and are nearly all of a header or a closing line."""
    start, found, _ = line.partition(SCENARIOS)
    with suppress(Unreadable):
        if found:
            return decode(start + b"}}")
    return decode((line if line.endswith(b"\n") else line + rest.readline()).removeprefix(BOM_UTF8))


def _last_line(file: BinaryIO) -> bytes:
    """Empty if it is torn, or the only one."""
    size, reach = file.seek(0, os.SEEK_END), _BLOCK
    while True:
        file.seek(max(0, size - reach))
        tail = file.read(reach)
        if not tail.endswith(b"\n"):
            return b""
        if (at := tail.rfind(b"\n", 0, -1)) >= 0 or reach >= size:
            return tail[at + 1 :] if at >= 0 else b""
        reach *= 8
