"""Two ways to see which files are opened: the kernel's on Linux, and elsewhere a Python worker's audit hook."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from agentci_core.agents.worker import AUDIT_VARIABLE
from agentci_core.engine.base_side.errors import BaseUnusable


class Watch(Protocol):
    environ: dict[str, str]
    """What the agent's environment needs for it."""

    def events(self) -> Iterator[tuple[Path, bool]]:
        """Each file used since the last time, and whether it was written. Raises BaseUnusable if some were missed."""

    def close(self) -> None: ...


class KernelWatch:
    """Sees every program, in any language."""

    def __init__(self, paths: Iterable[Path]) -> None:
        from inotify_simple import INotify, flags

        self.environ: dict[str, str] = {}
        self._flags = flags
        self._paths: dict[int, Path] = {}
        self._kernel = INotify()
        uses = flags.OPEN | flags.MODIFY | flags.MOVED_TO | flags.DELETE
        try:
            for path in paths:
                self._paths[self._kernel.add_watch(path, uses)] = path
        except OSError as error:
            self.close()
            raise BaseUnusable(
                f"{path} cannot be watched ({error.strerror}). Make it readable, or raise fs.inotify.max_user_watches."
            ) from error

    def events(self) -> Iterator[tuple[Path, bool]]:
        for event in self._kernel.read(timeout=0):
            if event.mask & self._flags.Q_OVERFLOW:
                raise BaseUnusable("Too many files were opened to follow. Raise fs.inotify.max_queued_events.")
            if not event.mask & (self._flags.ISDIR | self._flags.IGNORED):
                yield self._paths[event.wd] / event.name, not event.mask & self._flags.OPEN

    def close(self) -> None:
        self._kernel.close()


class AuditWatch:
    """Sees what Python code in a worker opens, and nothing else."""

    def __init__(self, log: Path) -> None:
        self.environ = {AUDIT_VARIABLE: str(log)}
        self._log = log.open("w+b")
        self._partial = b""

    def events(self) -> Iterator[tuple[Path, bool]]:
        *lines, self._partial = (self._partial + self._log.read()).split(b"\n")
        for path, written in map(json.loads, lines):
            if path is None:
                raise BaseUnusable(
                    "The base started another program, which can be watched only on Linux. Run it there."
                )
            yield Path(path), written

    def close(self) -> None:
        self._log.close()
