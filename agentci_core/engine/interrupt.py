"""Turns a signal into a cancellation, so that every worker is stopped, every file closed and the run reported."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from agentci_core.model.run import Run

T = TypeVar("T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_BLOCKED_S = 1  # GitHub's runner kills a cancelled step after 10 seconds


class Cancelled(asyncio.CancelledError):
    """Carries what a run had when it was cancelled."""

    def __init__(self, run: "Run") -> None:
        self.run = run


class Interrupted(KeyboardInterrupt):
    """Tells a shell that a signal stopped the job. `run` has the trials so far, if there were any."""

    def __init__(self, run: "Run | None") -> None:
        self.run = run


class _Canceller:
    """Cancels a task once. A second time would cut its clean-up short."""

    def __init__(self, task: "asyncio.Task[Any]") -> None:
        self._task = task
        self._asked = self._done = False

    def __call__(self, number: int, _: object) -> None:
        loop = self._task.get_loop()
        if self._done or self._task.done():
            return
        if not self._asked:
            self._asked = True
            loop.call_soon_threadsafe(self._cancel)
            again = threading.Timer(_BLOCKED_S, signal.pthread_kill, (threading.get_ident(), number))
            again.daemon = True
            again.start()
            loop.call_soon(again.cancel)
        elif asyncio.current_task(loop) is self._task:  # it is stuck in a call that blocks, such as a git fetch
            self._done = True
            raise asyncio.CancelledError

    def _cancel(self) -> None:
        if not self._done:
            self._done = True
            self._task.cancel()


def run_until_interrupted(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` in a new event loop, and raises Interrupted if a signal stops it.

    From then on the signals are ignored, so that the report can still be written.
    """
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}

    async def guarded() -> T | Interrupted:
        task = asyncio.current_task()
        assert task
        canceller = _Canceller(task)
        for number, handler in handlers.items():
            if handler is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, lambda: None)  # wakes it from any thread
                signal.signal(number, canceller)
        try:
            return await work
        except asyncio.CancelledError as cancelled:
            handlers.update(dict.fromkeys(_SIGNALS, signal.SIG_IGN))
            return Interrupted(cancelled.run if isinstance(cancelled, Cancelled) else None)
        finally:
            for number, handler in handlers.items():
                asyncio.get_running_loop().remove_signal_handler(number)
                signal.signal(number, handler)

    if isinstance(result := asyncio.run(guarded()), Interrupted):
        raise result
    return result
