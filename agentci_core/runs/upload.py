"""Copies a run's log to the store, masked, while it grows. A thread does it, so that no trial waits for the network."""

import asyncio
import threading
import time
from pathlib import Path
from typing import BinaryIO, Self

from agentci_core.redaction import excerpt
from agentci_core.redaction.stored import redact_stored
from agentci_core.runs.remote import RemoteRuns
from agentci_core.support.errors import AgentCIError

PART_BYTES = 4_000_000
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1, 15
_STOPPED_PATIENCE_S = 2
_LATE = "The store did not answer in time."


class Upload:
    def __init__(self, runs: RemoteRuns, log: Path, *, patience_s: float = 20) -> None:
        """Prepares the copy. At the end it waits for as long as a part gets through every `patience_s`."""
        self._runs, self._log, self._patience_s = runs, log, patience_s
        self._ended = threading.Event()
        # Opened once, and now: a file that is opened while the base commit runs is blamed on the base.
        self._thread = threading.Thread(target=self._copy, args=(log.open("rb"),), daemon=True)
        self._offset = 0
        """How much the store has. Its copy is masked, so it is not as long as what was read for it."""
        self._read = 0
        self._part = b""
        """Sent again unchanged after a failure, since the store may have it after all."""
        self._failure: str | None = _LATE

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Gives a run that was stopped a moment to send the trials that it has."""
        if not self._ended.is_set():
            self._ended.set()
            self._thread.join(_STOPPED_PATIENCE_S)

    async def finish(self) -> list[str]:
        """Waits for the rest of the closed log to be sent. Returns a note if the store did not get all of it."""
        self._ended.set()
        offset, since = self._offset, time.monotonic()
        while self._thread.is_alive() and time.monotonic() - since < self._patience_s:
            await asyncio.sleep(0.01)
            if self._offset != offset:
                offset, since = self._offset, time.monotonic()
        if self._failure is None:
            return []
        kept = "Only the start of this run is" if self._offset else "This run is not"
        return [f"{kept} kept in the store, which does not affect the verdict. {self._failure}"]

    def _copy(self, file: BinaryIO) -> None:
        started, last = time.monotonic(), False
        with file:
            while not last:
                last = self._ended.is_set()
                try:
                    self._send_from(file, to_the_end=last)
                    self._failure = None if last else _LATE
                except Exception as error:  # whatever goes wrong here, the run goes on
                    self._failure = excerpt(str(error) if isinstance(error, AgentCIError) else repr(error), 800)
                # A long run sends less often, so that it ends in hundreds of parts and not thousands.
                self._ended.wait(min(_SHORTEST_PAUSE_S + (time.monotonic() - started) / 30, _LONGEST_PAUSE_S))

    def _send_from(self, file: BinaryIO, *, to_the_end: bool) -> None:
        while True:
            if not self._part:
                file.seek(self._read)
                lines = file.read(PART_BYTES) + file.readline()
                lines = lines[: lines.rfind(b"\n") + 1]
                self._read, self._part = self._read + len(lines), redact_stored(lines)
            if not (size := len(self._part)):
                return
            self._runs.append(self._log.stem, self._offset, self._part)
            self._offset, self._part = self._offset + size, b""
            if size < PART_BYTES and not to_the_end:
                return
