"""Hands the trace to threads. Copying the whole context would change what the agent's own variables hold there."""

from __future__ import annotations

import functools

from .. import tracing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def follow_threads(threading: Any) -> None:
    original = threading.Thread.start

    @functools.wraps(original)
    def start(self: Any) -> Any:
        vars(self).setdefault(tracing.ORIGIN, tracing.origin())
        return original(self)

    threading.Thread.start = start


def follow_executors(executors: Any) -> None:
    original = executors.ThreadPoolExecutor.submit

    @functools.wraps(original)
    def submit(self: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return original(self, _run_for, tracing.origin(), function, args, kwargs)

    executors.ThreadPoolExecutor.submit = submit


def _run_for(trace: tracing.Trace | None, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    import threading

    setattr(threading.current_thread(), tracing.ORIGIN, None)  # it serves every trial, whichever one started it
    token = tracing.ACTIVE.set(trace)
    try:
        return function(*args, **kwargs)
    finally:
        tracing.ACTIVE.reset(token)
