"""Retries and polls with pauses, on tenacity, and reads how long a server asks its client to wait.

The first attempt is made directly and tenacity is imported only for a second, so that a run that retries nothing does
not pay for the import. The caller decides what is safe to repeat: a POST that may have taken effect is not.
"""

import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_DELAY_IN_BODY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


def retry(
    work: Callable[[], T],
    *,
    pauses: Sequence[float],
    on_error: Callable[[Exception], bool] = lambda _: False,
    on_result: Callable[[T], bool] = lambda _: False,
    within_s: float = math.inf,
    sleep: Callable[[float], object] | None = None,
) -> T:
    """Calls `work`, and again after each of `pauses` while it raises what `on_error` or returns what `on_result` picks.

    An error's `retry_after` attribute, in seconds, lengthens the pause. No pause is begun that would end more than
    `within_s` after the start. On giving up, this returns the last result or raises the last error.
    """
    deadline = time.monotonic() + within_s

    def is_retried(outcome: Future[T]) -> bool:
        error = outcome.exception()
        return on_result(outcome.result()) if error is None else isinstance(error, Exception) and on_error(error)

    first: Future[T] = Future()
    try:
        first.set_result(work())
    except Exception as error:
        first.set_exception(error)
    if not (pauses and is_retried(first)):
        return first.result()

    from tenacity import RetryCallState, Retrying

    def last(state: RetryCallState) -> Future[T]:
        assert state.outcome is not None
        return state.outcome

    def pause(state: RetryCallState) -> float:
        planned = pauses[min(state.attempt_number, len(pauses)) - 1]
        return max(planned, getattr(last(state).exception(), "retry_after", None) or 0)

    def gives_up(state: RetryCallState) -> bool:
        return state.attempt_number > len(pauses) or time.monotonic() + state.upcoming_sleep > deadline

    attempts = iter([first.result])  # tenacity's first attempt gets the outcome of the one above
    retrying = Retrying(
        retry=lambda state: state.attempt_number == 1 or is_retried(last(state)),
        wait=pause,
        stop=gives_up,
        sleep=sleep or time.sleep,  # type: ignore[arg-type]
        retry_error_callback=lambda state: last(state).result(),
    )
    return retrying(lambda: next(attempts, work)())


async def retry_async(work: Callable[[], Awaitable[T]], pause_after: Callable[[Exception], float | None]) -> T:
    """Awaits `work`, and again after each error for which `pause_after` gives seconds to wait.

    Where it gives None, the error is raised. It sees each error once, so it may count them.
    """
    try:
        return await work()
    except Exception as error:
        if (pause := pause_after(error)) is None:
            raise

    from asyncio import sleep

    from tenacity import AsyncRetrying, retry_if_exception

    def is_retried(error: BaseException) -> bool:
        nonlocal pause
        pause = pause_after(error) if isinstance(error, Exception) else None
        return pause is not None

    async def attempt() -> T:  # tenacity awaits only what is declared `async`
        return await work()

    await sleep(pause)
    return await AsyncRetrying(retry=retry_if_exception(is_retried), wait=lambda _: pause or 0)(attempt)


def backoff(retries: int, first_s: float, longest_s: float) -> float:
    """Returns the pause after so many retries. It doubles up to `longest_s`, with jitter so that clients spread out."""
    return min(first_s * 2.0 ** min(retries, 64), longest_s) * random.uniform(0.5, 1)


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """Returns the seconds that a server asks to wait, or None. `headers` must answer to names in lower case."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    if value:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    found = _DELAY_IN_BODY.search(body)  # Gemini puts it in the body
    return float(found[1]) if found else None
