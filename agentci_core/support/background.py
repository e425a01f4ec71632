"""Runs a job on a thread of its own, so that it needs neither the caller's event loop nor the process's signals."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Background(Generic[T]):
    """Starts `work` at once. Whoever stops waiting for it cancels it, and first lets it clean up."""

    def __init__(self, work: "Callable[[Background[T]], T]") -> None:
        """`work` must run its coroutines with `run_loop`, which is where it can be cancelled."""
        self._future: Future[T] = Future()
        self._future.set_running_or_notify_cancel()
        self._lock = threading.Lock()
        self._is_cancelled = False
        self._task: asyncio.Task[Any] | None = None
        threading.Thread(target=self._run, args=(work,), name="agentci").start()

    def result(self) -> T:
        """Blocks until the work ends, or a KeyboardInterrupt comes."""
        try:
            return self._future.result()
        finally:
            self._cancel()
            wait([self._future])

    async def result_async(self) -> T:
        """Waits until the work ends, or this task is cancelled."""
        ended = asyncio.wrap_future(self._future)
        try:
            return await asyncio.shield(ended)
        finally:
            self._cancel()
            await asyncio.gather(ended, return_exceptions=True)

    def run_loop(self, work: Coroutine[Any, Any, R]) -> R:
        async def cancellable() -> R:
            with self._lock:
                if self._is_cancelled:
                    work.close()
                    raise asyncio.CancelledError
                self._task = asyncio.current_task()
            return await work

        return asyncio.run(cancellable())

    def _run(self, work: "Callable[[Background[T]], T]") -> None:
        try:
            self._future.set_result(work(self))
        except BaseException as error:
            self._future.set_exception(error)

    def _cancel(self) -> None:
        with self._lock, suppress(RuntimeError):  # its loop has closed, so it has ended
            self._is_cancelled = True
            if self._task:
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
