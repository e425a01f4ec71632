"""Lets a replay skip the recorded waits, while calls that overlap still overlap."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

_PATIENCE_S = 0.25
"""How long a reply is held for a call that overlapped it in the recording. After that, they count as serial."""


class VirtualClock:
    """Real time plus what has been skipped. It jumps to the end of the wait that ends first."""

    def __init__(self, *, real_time: bool) -> None:
        self.skipped_s = 0.0
        self._real_time = real_time
        self._ends: list[float] = []
        self._changed, self._changed_at = asyncio.Event(), monotonic()

    async def wait(self, seconds: float, expects_others: Callable[[], bool]) -> None:
        """Waits for `seconds` of this clock. It does not jump while other calls are expected to begin meanwhile."""
        self._ends.append(end := self._now() + seconds)
        self._announce()
        try:
            while (left := end - self._now()) > 0:
                if end == min(self._ends) and not self._real_time:
                    patience = self._changed_at + _PATIENCE_S - monotonic()
                    if patience <= 0 or not expects_others():
                        self.skipped_s += left
                        return
                    left = min(left, patience)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), left)
        finally:
            self._ends.remove(end)
            self._announce()

    def _now(self) -> float:
        return monotonic() + self.skipped_s

    def _announce(self) -> None:
        self._changed.set()
        self._changed, self._changed_at = asyncio.Event(), monotonic()
