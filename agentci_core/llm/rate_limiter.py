"""Limits the requests to one provider: how many are in flight, and how many are sent a second."""

import asyncio
from collections import deque

from agentci_core.llm.failures import Kind

_FIRST_WINDOW = 64
_WIDEST_WINDOW = 128
_QUICK_ANSWER_S = 15
_DEFAULT_PAUSE_S = 0.5
_CATCH_UP_S = 0.1
_IDLE_S = 1
_SHORT_BURST = 7


class RateLimiter:
    """Admits requests in order. Its window of requests in flight grows by one with each quick answer, up to `cap`."""

    def __init__(self, cap: int | None, *, local: bool) -> None:
        self.last_answer: float | None = None
        """When any of the provider's models last answered."""
        self.given_up_for: set[Kind] = set()
        """The failures for which one of the provider's models was given up."""
        self._cap = cap or _WIDEST_WINDOW
        # A local server shares its cores among the requests, so many at once would only delay the first answer.
        self._window = 1 if local else min(self._cap, _FIRST_WINDOW)
        self._in_flight = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._pace = _Pace()

    async def acquire(self) -> float:
        """Waits for a request's turn, and returns the time. `release` must follow."""
        clock = asyncio.get_running_loop().time
        async with self._queue:
            while (wait := self._pace.not_before - clock()) > 0 or self._in_flight >= self._window:
                self._freed.clear()
                await (asyncio.sleep(wait) if wait > 0 else self._freed.wait())
            self._pace.sent(now := clock())
            self._in_flight += 1
            return now

    def release(self) -> None:
        self._in_flight -= 1
        self._freed.set()

    def answered(self, sent: float) -> None:
        """Records that the request that `acquire` admitted at `sent` was answered."""
        self.last_answer = asyncio.get_running_loop().time()
        self._pace.answered()
        if self.last_answer - sent < _QUICK_ANSWER_S:
            self._window = min(self._cap, self._window + 1)

    def refused(self, sent: float, retry_after: float | None) -> None:
        """Pauses all requests, because the one that `acquire` admitted at `sent` was rate-limited."""
        pause = max(0.01, _DEFAULT_PAUSE_S if retry_after is None else retry_after)
        self._pace.refused(sent, asyncio.get_running_loop().time(), pause)


class _Pace:
    """Estimates a provider's rate limit from its refusals, and says when the next request may go.

    There is no limit until the provider refuses. The requests from one pause to the next are a burst. Each burst starts
    just under the rate of the last and speeds up, the more slowly the longer the bursts have been. So refusals grow
    rare under a steady limit, and a passing one is soon forgotten. Shrinking the window instead draws several times as
    many refusals, which some providers count against the limit.
    """

    def __init__(self) -> None:
        self.not_before = 0.0
        self._rate = 0.0
        """Requests a second at the start of this burst, or 0 for no limit."""
        self._usual_burst = 0.0
        """A moving average of the number of requests in a burst."""
        self._accepted: deque[float] = deque(maxlen=1000)
        """When each request of this burst was sent, unless it was refused."""
        self._answers = 0
        self._refusals = 0
        self._is_saturated = False
        """Whether requests have been waiting all through this burst, so that its rate is the provider's."""
        self._pause = 0.0

    def sent(self, now: float) -> None:
        if self._pause:
            self._start_burst()
        self._is_saturated &= now - self.not_before < _IDLE_S
        if self._rate:
            speed_up = (self._answers / (3 * self._usual_burst + 3)) ** 2
            interval = 1 / (self._rate * (0.95 + speed_up))
            self.not_before = max(self.not_before, now - _CATCH_UP_S) + interval
        self._accepted.append(now)

    def answered(self) -> None:
        self._answers += 1

    def refused(self, sent: float, now: float, pause: float) -> None:
        self._pause = pause
        self.not_before = max(self.not_before, now + pause)
        self._refusals += 1
        if sent in self._accepted:
            self._accepted.remove(sent)

    def _start_burst(self) -> None:
        if self._accepted and self._refusals > 1:  # one alone is no sign of a limit
            self._estimate_rate()
        self._accepted.clear()
        self._answers = 0
        self._is_saturated = self._rate > 0
        self._pause = 0.0

    def _estimate_rate(self) -> None:
        """Sets the rate from the burst that has just ended, with its pause."""
        latest_first = enumerate(reversed(self._accepted), 1)
        rates = [(count / (self.not_before - sent), count) for count, sent in latest_first]
        if self._is_saturated:
            rate, count = rates[-1]
            self._usual_burst = 0.7 * self._usual_burst + 0.3 * count
            if self._usual_burst >= _SHORT_BURST:
                # Rare refusals may come at any rate, and slowing down for each would end in a standstill.
                rate = max(rate, self._rate)
        else:
            rate, count = max(rates)  # only the busiest end counts, since idle time shows no limit
            self._usual_burst = count / 2
        self._rate = max(rate, 1 / (3 * self._pause + 1))
