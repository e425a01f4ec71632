"""Limits the whole time of a blocking request. A socket's own timeout starts again with every byte that arrives."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_SLOWEST_BYTES_A_SECOND = 20_000


def with_deadline(work: Callable[[], T], seconds: float, size: int = 0) -> T:
    """Runs `work` in a thread, and abandons it with TimeoutError after `seconds` plus the time for `size` bytes."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    limit = min(seconds + size / _SLOWEST_BYTES_A_SECOND, threading.TIMEOUT_MAX)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(limit)
    if not outcome.done():
        raise TimeoutError(f"no whole answer came in {limit:.0f} s")
    return outcome.result()
