"""One provider's pace: how many requests at once, and how many a second."""

import asyncio
from collections import deque

from agentci_core.llm.failures import Kind

_FIRST_WINDOW = 64
_WIDEST_WINDOW = 128
_QUICK_ANSWER_S = 15
_DEFAULT_PAUSE_S = 0.5
_CATCH_UP_S = 0.1
_IDLE_S = 1
_SHORT_STRETCH = 7


class Limiter:
    """Sends freely until the provider refuses; then pauses as told, and goes on at the rate that it was granted.

    The time from one pause to the next is a stretch. It starts just under the rate of the last one and speeds up,
    the more slowly the longer the stretches have been. So refusals grow rare under a steady limit, and a passing one
    is soon forgotten.
    """

    def __init__(self, cap: int | None, *, local: bool) -> None:
        self.last_answer: float | None = None
        self.given_up_for: set[Kind] = set()
        """The failures for which one of the provider's models was given up."""
        self._cap = cap or _WIDEST_WINDOW
        # A local server shares its cores among the requests, so a crowd would only delay the first answer.
        self._window = 1 if local else min(self._cap, _FIRST_WINDOW)
        self._in_flight = 0
        self._line = asyncio.Lock()
        self._freed = asyncio.Event()
        self._not_before = 0.0
        self._rate = 0.0
        self._usual_stretch = 0.0
        self._answers = self._refusals = 0
        self._granted: deque[float] = deque(maxlen=1000)
        self._kept_busy = False
        self._pause = 0.0

    async def acquire(self) -> float:
        """Waits for a request's turn, and returns the time. `release` must follow."""
        clock = asyncio.get_running_loop().time
        async with self._line:
            while (wait := self._not_before - clock()) > 0 or self._in_flight >= self._window:
                self._freed.clear()
                await (asyncio.sleep(wait) if wait > 0 else self._freed.wait())
            now = clock()
            if self._pause:
                self._begin_stretch()
            self._kept_busy &= now - self._not_before < _IDLE_S
            if self._rate:
                rate = self._rate * (0.95 + (self._answers / (3 * self._usual_stretch + 3)) ** 2)
                self._not_before = max(self._not_before, now - _CATCH_UP_S) + 1 / rate
            self._in_flight += 1
            self._granted.append(now)
            return now

    def release(self) -> None:
        self._in_flight -= 1
        self._freed.set()

    def answered(self, sent: float) -> None:
        self.last_answer = asyncio.get_running_loop().time()
        self._answers += 1
        if self.last_answer - sent < _QUICK_ANSWER_S:
            self._window = min(self._cap, self._window + 1)

    def refused(self, sent: float, retry_after: float | None) -> None:
        self._pause = max(0.01, _DEFAULT_PAUSE_S if retry_after is None else retry_after)
        self._not_before = max(self._not_before, asyncio.get_running_loop().time() + self._pause)
        self._refusals += 1
        if sent in self._granted:
            self._granted.remove(sent)

    def _begin_stretch(self) -> None:
        rates = [(count / (self._not_before - sent), count) for count, sent in enumerate(reversed(self._granted), 1)]
        if rates and self._refusals > 1:  # one alone is no sign of a limit
            # Where requests came slower than the pace, only the busiest end counts: idle time is no limit.
            rate, count = rates[-1] if self._kept_busy else max(rates)
            self._usual_stretch = 0.7 * self._usual_stretch + 0.3 * count if self._kept_busy else count / 2
            # Rare refusals may come at any pace, and slowing down for each would end in a standstill.
            rare = self._kept_busy and self._usual_stretch >= _SHORT_STRETCH
            slowest = 1 / (3 * self._pause + 1)
            self._rate = max(rate, slowest, self._rate if rare else 0)
        self._granted.clear()
        self._answers = 0
        self._kept_busy = self._rate > 0
        self._pause = 0.0
