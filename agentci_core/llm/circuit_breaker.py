"""Tracks one model's health: backs off while it fails, and gives it up within the limits of `retry_policy`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from agentci_core.llm.errors import ModelError
from agentci_core.llm.failures import Failure, Kind
from agentci_core.llm.rate_limiter import RateLimiter
from agentci_core.llm.retry_policy import FIRST_BACKOFF_S, LONGEST_BACKOFF_S, default_timeout, retry_limits

T = TypeVar("T")


class CircuitBreaker:
    """Sends one model's requests. While it fails, they go one at a time at growing intervals, however many wait."""

    def __init__(self, name: str, limiter: RateLimiter, timeout: float | None) -> None:
        self._name = name
        self._limiter = limiter
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._queue = asyncio.Lock()
        self._healthy = asyncio.Event()
        self._healthy.set()
        self.has_answered = False
        self._failing_since = self._next_try = self._backoff = self._idle_since = 0.0
        self._active = 0
        self._given_up: str | None = None
        self._scopes: set[asyncio.Timeout] = set()

    async def attempt(self, send: Callable[[], Awaitable[T]]) -> T:
        """Sends one request in its turn. Raises Failure, or ModelError once the model is given up."""
        if not self._active:  # time in which nobody asked is not time in which it failed
            self._failing_since += self._loop.time() - self._idle_since
        self._active += 1
        try:
            return await self._attempt(send)
        finally:
            self._active -= 1
            self._idle_since = self._loop.time()

    async def _attempt(self, send: Callable[[], Awaitable[T]]) -> T:
        async with self._queue, self._until_given_up():
            await self._back_off()
            sent = await self._limiter.acquire()
        try:
            result = await self._send_with_timeout(send, sent)
        except Failure as failure:
            self._record_failure(failure, sent)
            raise
        finally:
            self._limiter.release()
        self._limiter.answered(sent)
        self.has_answered = True
        self._healthy.set()
        return result

    def _provider_is_down(self, kind: Kind) -> bool:
        """Tells whether the provider never answered, and one of its models was given up for this kind of failure."""
        return kind in self._limiter.given_up_for and self._limiter.last_answer is None

    @asynccontextmanager
    async def _until_given_up(self) -> AsyncIterator[None]:
        """Ends the block with ModelError as soon as the model is given up."""
        if not self._given_up:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as scope:
                    self._scopes.add(scope)
                    try:
                        yield
                        return
                    finally:
                        self._scopes.discard(scope)
        raise ModelError(f"{self._name} {self._given_up}")

    async def _back_off(self) -> None:
        """Waits for the next attempt while the model is failing, or until another request succeeds."""
        if self._healthy.is_set():
            return
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._next_try):
                await self._healthy.wait()
        self._backoff = min(2 * self._backoff, LONGEST_BACKOFF_S)
        self._next_try = self._loop.time() + self._backoff

    async def _send_with_timeout(self, send: Callable[[], Awaitable[T]], sent: float) -> T:
        """Sends the request with a timeout.

        Each answer from the provider restarts it, since the request may be queued.
        """
        silence = self._timeout or default_timeout(provider_is_down=self._provider_is_down(Kind.SILENT))
        timer: asyncio.TimerHandle

        def extend_or_expire(due: float) -> None:
            nonlocal timer
            later = (self._limiter.last_answer or sent) + silence
            if later > due:
                timer = self._loop.call_at(later, extend_or_expire, later)
            else:
                scope.reschedule(0)

        timer = self._loop.call_at(sent + silence, extend_or_expire, sent + silence)
        try:
            async with asyncio.timeout(None) as scope, self._until_given_up():
                return await send()
        except TimeoutError:
            why = f"did not answer in {silence:g} s. If it is that slow, raise the model's `timeout`."
            raise Failure(Kind.SILENT, why) from None
        finally:
            timer.cancel()

    def _record_failure(self, failure: Failure, sent: float) -> None:
        """Starts or continues the backoff. Raises ModelError if the model is now given up."""
        if failure.kind in (Kind.REJECTED, Kind.TOO_LARGE):
            return
        if failure.kind is Kind.FATAL:
            raise self._give_up(str(failure))
        now = self._loop.time()
        if self._healthy.is_set():
            self._healthy.clear()
            self._failing_since, self._backoff = now, FIRST_BACKOFF_S
        self._next_try = now + self._backoff
        waited = now - self._failing_since

        is_down = self._provider_is_down(failure.kind)
        limits = retry_limits(failure.kind, has_answered=self.has_answered, provider_is_down=is_down)
        too_long = waited + (failure.retry_after or 0) > limits.waiting_s
        if waited >= limits.failing_s or too_long:
            self._limiter.given_up_for.add(failure.kind)
            tried = f" Tried for {waited:.0f} s." if waited >= 1 else ""
            asked = f" It asks to wait {failure.retry_after:.0f} s." if too_long and failure.retry_after else ""
            raise self._give_up(f"{failure}{tried}{asked}")
        if failure.kind is Kind.LIMITED or failure.retry_after is not None:
            self._limiter.refused(sent, failure.retry_after)

    def _give_up(self, why: str) -> ModelError:
        self._given_up = self._given_up or why
        while self._scopes:
            self._scopes.pop().reschedule(0)
        return ModelError(f"{self._name} {self._given_up}")
