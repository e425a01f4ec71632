"""Shows a run's progress on standard error: one live line on a terminal, or a few plain lines in a log."""

import os
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from agentci_core.model.trial import Trial
from agentci_core.support.text import inert, one_line
from agentci_core.support.units import count, duration

HEARTBEAT_S = 20.0
# A run that ends sooner draws nothing, and so saves the time of importing rich.
_DRAW_AFTER_S = 0.4
_FRAME_S = 0.1


class Progress(Protocol):
    """Receives the progress of a run."""

    def expect(self, trials: int, purpose: str) -> None:
        """Adds trials to the expected total. `purpose` says what they are for."""

    def finished(self, trial: Trial) -> None: ...

    def say(self, text: str) -> None: ...


class NoProgress:
    """Shows nothing."""

    def expect(self, trials: int, purpose: str) -> None: ...

    def finished(self, trial: Trial) -> None: ...

    def say(self, text: str) -> None: ...


class _LogProgress:
    """Prints a line when a phase starts, and a heartbeat at intervals."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._purpose = "Starting"
        self._announced: set[str] = set()
        self._expected = self._done = self._failed = self._unscored = 0

    def expect(self, trials: int, purpose: str) -> None:
        self._expected += trials
        self._purpose = one_line(purpose[:1].upper() + purpose[1:], 80)
        self._announce(trials)

    def finished(self, trial: Trial) -> None:
        self._done += 1
        self._failed += trial.passed is False
        self._unscored += trial.passed is None

    def say(self, text: str) -> None:
        try:
            sys.stderr.write(inert(text) + "\n")
            sys.stderr.flush()
        except OSError:  # The pipe was closed, which must not end the run or change its exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    def display(self, done: threading.Event) -> None:
        while not done.wait(HEARTBEAT_S):
            self.say(f"{self._purpose}: {self._state()}")

    def _announce(self, trials: int) -> None:
        if self._purpose not in self._announced:
            self._announced.add(self._purpose)
            self.say(f"{self._purpose}: {count(trials, 'trial')}")

    def _state(self) -> str:
        parts = [f"{self._done:,} of {count(self._expected, 'trial')} done"]
        parts += [f"{n:,} {what}" for n, what in ((self._failed, "failed"), (self._unscored, "not evaluated")) if n]
        return ", ".join([*parts, duration(time.monotonic() - self._started)])


class _TerminalProgress(_LogProgress):
    """Draws a progress bar, which is removed at the end."""

    def display(self, done: threading.Event) -> None:
        if done.wait(_DRAW_AFTER_S):
            return
        from rich.console import Console
        from rich.progress import BarColumn, SpinnerColumn, TextColumn
        from rich.progress import Progress as Bar

        text = TextColumn("{task.description}", markup=False)
        columns = (SpinnerColumn(), BarColumn(bar_width=16), text)
        # While it is drawn, rich puts whatever is written to standard error above it.
        console = Console(stderr=True)
        with Bar(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
            task = bar.add_task("")
            while not done.wait(_FRAME_S):
                state = f"{self._purpose}: {self._state()}"
                bar.update(task, description=state, completed=self._done, total=self._expected or None, refresh=True)

    def _announce(self, trials: int) -> None:
        """Prints nothing, since the progress bar shows the phase."""


@asynccontextmanager
async def open_progress() -> AsyncIterator[Progress]:
    """Shows progress while the context is open."""
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    progress = _TerminalProgress() if live else _LogProgress()
    done = threading.Event()
    # It runs in a thread, so that progress is still shown if the event loop hangs.
    display_thread = threading.Thread(target=progress.display, args=(done,), daemon=True)
    display_thread.start()
    try:
        yield progress
    finally:
        done.set()
        display_thread.join()
