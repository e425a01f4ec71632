"""Reads the log in which the base's own processes say what they opened, ran and connected to.

`runtime/auditing.py` and `runtime/shim/auditing.cjs` write it. Each line is a JSON list:

    ["process", pid, Python's environment or null, the interpreter's own folder]
    ["read" | "update" | "write" | "append", path, its ctime in nanoseconds or null if it was not there, pid]
    ["temporary", path]
    ["run", arguments, working folder, the variables that decide which program runs and whether it loads the shim]
    ["listen", port or path]
    ["connect", host or null, port or path]
    ["model", the port to which a model request was sent]

An update creates the file if it is not there, and reads it otherwise.
"""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from agentci_core.agents.shim import with_preload, with_shim
from agentci_core.runtime import AUDIT_VARIABLE

_SAMPLE_EVERY_S = 0.5
_BESIDE_A_DATABASE = ("-journal", "-shm", "-wal")


class Launch(NamedTuple):
    """A program that the base started."""

    words: list[str]
    folder: str
    environ: Mapping[str, str]
    by_shell: bool = False


class AccessLog:
    """Collects the files, programs and connections that the base's processes have logged."""

    def __init__(self, file: Path) -> None:
        file.touch()
        self._file, self._position = file, 0
        self._processes: set[psutil.Process] = set()
        self._sampled_at = -_SAMPLE_EVERY_S
        self.reads: dict[Path, int | None] = {}
        """The files that were read and that the base had not written first, each with its latest ctime."""
        self.rereads: set[Path] = set()
        """The files that were read after the base had written them."""
        self.writes: dict[Path, int | None] = {}
        """The files that the base replaced, each with the ctime that it had before."""
        self._writers: set[tuple[Path, int]] = set()
        self.modified: set[Path] = set()
        """The files that were opened for any kind of writing."""
        self.inputs: set[Path] = set()
        """The files that a process read, or tried to, without having made them itself."""
        self.temporary: set[Path] = set()
        self.environments: set[Path] = set()
        self.interpreters: set[Path] = set()
        self.launches: list[Launch] = []
        self.listening: set[int | str] = set()
        self.connections: set[tuple[str | None, int | str]] = set()
        self.model_ports: set[int] = set()

    def environ(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables under which Python and Node.js processes write to this log."""
        return with_preload(with_shim(inherited), "auditing.cjs") | {AUDIT_VARIABLE: str(self._file)}

    def refresh_if_due(self) -> None:
        """Reads the log if it has not been read lately.

        It is called after each trial, since a process may not live until the end of the round.
        """
        if time.monotonic() - self._sampled_at >= _SAMPLE_EVERY_S:
            self.refresh()

    def refresh(self) -> None:
        self._read_new_lines()
        open_now = self._sample_processes()
        self._read_new_lines()  # first, since it may say that the base made one of those files
        for path in open_now - self.reads.keys():
            self._add_read(path, changed_at(path))
        self._sampled_at = time.monotonic()

    def _read_new_lines(self) -> None:
        with self._file.open("rb") as log:
            log.seek(self._position)
            for line in log:
                if not line.endswith(b"\n"):  # still being written
                    break
                self._position += len(line)
                self._add(json.loads(line))

    def _add(self, record: list[object]) -> None:
        match record:
            case ["process", int(pid), environment, str(interpreter)]:
                self.interpreters.add(Path(interpreter).resolve())
                if environment:
                    self.environments.add(Path(str(environment)).resolve())
                with suppress(psutil.Error):
                    self._processes.add(psutil.Process(pid))
            case [("read" | "update" | "write" | "append") as kind, str(path), int() | None as changed, int(pid)]:
                self._add_use(kind, Path(path), changed, pid)
            case ["temporary", str(path)]:
                self.temporary.add(Path(path))
            case ["run", list(words), str(folder), dict(environ)]:
                self.launches.append(Launch(words, folder, environ))
            case ["listen", int() | str() as place]:
                self.listening.add(place)
            case ["connect", str() | None as host, int() | str() as place]:
                self.connections.add((host, place))
            case ["model", int(port)]:
                self.model_ports.add(port)

    def _add_use(self, kind: str, path: Path, changed: int | None, pid: int) -> None:
        if kind == "write" or (kind != "read" and changed is None):
            self.writes.setdefault(path, changed)
            self._writers.add((path, pid))
        if kind != "read":
            self.modified.add(path)
        if kind in ("read", "update"):
            self._add_read(path, changed)
            if (path, pid) not in self._writers:
                self.inputs.add(path)

    def _add_read(self, path: Path, changed: int | None) -> None:
        if path in self.writes:
            self.rereads.add(path)
        elif changed is not None or path not in self.reads:
            self.reads[path] = changed

    def _sample_processes(self) -> set[Path]:
        """Adds the connections of the base's processes, and returns the files that they have open for reading.

        No hook sees what compiled code opens, as in Chroma, libpq or uvloop.
        """
        files = set()
        self._processes = {process for process in self._processes if process.is_running()}
        for process in self._processes:
            with suppress(psutil.Error):
                for file in process.open_files():
                    if getattr(file, "mode", "r") not in ("w", "a") and not file.path.endswith(_BESIDE_A_DATABASE):
                        files.add(Path(file.path))
                sockets = process.net_connections("tcp")
                served = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
                self.listening |= served
                self.connections |= {
                    (each.raddr.ip, each.raddr.port)
                    for each in sockets
                    if each.raddr and each.laddr.port not in self.listening
                }
        return files


def changed_at(path: Path) -> int | None:
    """Returns the file's ctime, which unpacking or copying cannot set back as it does the mtime."""
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116
    except (OSError, ValueError):
        return None
