"""Reports the requests that are waiting for their next byte, since a process that times out is killed without warning.

Reporting before and after each read would double the cost of a stream. So a thread looks ten times a second.
"""

from __future__ import annotations

import _thread
import os
import time
from collections.abc import Callable

TICK_S = 0.1
_checks: set[Callable[[], None]] = set()
_running = _thread.allocate_lock()


def poll(check: Callable[[], None]) -> None:
    """Calls `check` ten times a second, until `forget`."""
    _checks.add(check)
    if _running.acquire(False):
        _thread.start_new_thread(_run, ())


def forget(check: Callable[[], None]) -> None:
    _checks.discard(check)


def _run() -> None:
    while True:
        try:
            while _checks:
                time.sleep(TICK_S)
                for check in list(_checks):
                    check()
        finally:
            _running.release()
        if not (_checks and _running.acquire(False)):  # one may have been added just before the release
            return


def _reset() -> None:
    global _running
    _running = _thread.allocate_lock()
    _checks.clear()


os.register_at_fork(after_in_child=_reset)
