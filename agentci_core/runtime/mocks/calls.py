"""Handles one call of a tool: a mock answers it, or it is refused, or it runs."""

from __future__ import annotations

import copy
import time
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from .. import tracing
from ..serialization import snapshot
from . import before_trials, parent
from .choice import choose, why_unmocked
from .responses import UnmockedCall, outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

    from .choice import Mock
    from .finding import Location

CALLED: set[str] = set()
"""The tools that have been called in this process or its children, in any trial."""
_running: ContextVar[str | None] = ContextVar("agentci_tool", default=None)


class Mocks:
    """The mocks of one call of the agent."""

    ever_on = False

    def __init__(self, mocks: list[Mock]) -> None:
        self.failure: UnmockedCall | None = None
        """The first refusal. It is kept here because the agent may catch the exception."""
        self.entries = mocks
        self.called: set[str] = set()
        """The tools whose calls have reached these mocks."""
        self.awaited: set[str] = set()
        """The tools that a model asked for, and whose function was only inferred. Their calls should arrive too."""
        self._steps = [iter(mock.get("responses", ())) for mock in mocks]
        Mocks.ever_on = True

    def refuse(self, why: str) -> UnmockedCall:
        """Fails the trial, and returns the exception to raise."""
        error = UnmockedCall(why)
        self.failure = self.failure or error
        return error

    def response(self, name: str, arguments: Any) -> dict[str, Any] | None:
        """Returns the next response for this call, or None if the tool may run."""
        self.called.add(name)
        if (index := choose(self.entries, name, arguments)) is None:
            raise self.refuse(why_unmocked(self.entries, name, arguments))
        mock = self.entries[index]
        return None if mock.get("real") else copy.deepcopy(next(self._steps[index], mock["responses"][-1]))


def running_tool() -> str | None:
    """Returns the name of the tool that the running code is inside, or None."""
    return _running.get()


class InterceptedCall:
    """One call of a tool. `run` gives the mock's response, or calls the real tool if that is allowed."""

    default_error: type[Exception] = RuntimeError
    traced = True
    takes_text = False
    """Whether any result would only be shown to the model as text."""

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        defaults: dict[str, Any] | None = None,
        place: Location | None = None,
    ) -> None:
        """`place` is where the called function is defined."""
        self.name, self.arguments = name, {key: snapshot(value) for key, value in arguments.items()}
        self.result: Any = None
        self._defaults, self._place = defaults or {}, place

    @staticmethod
    def is_running(names: Collection[str]) -> bool:
        """Tells whether this tool is running already. A tool that wraps a function of its own name is one call."""
        return _running.get() in names

    def run(self, real: Callable[[], Any]) -> Any:
        with self._recorded() as response:
            if response and "delay_ms" in response:
                time.sleep(response["delay_ms"] / 1000)
            self.result = self.mocked(response) if response else real()
        return self.result

    async def run_async(self, real: Callable[[], Any]) -> Any:
        with self._recorded() as response:
            if response and "delay_ms" in response:
                import asyncio

                await asyncio.sleep(response["delay_ms"] / 1000)
            self.result = self.mocked(response) if response else await real()
        return self.result

    def mocked(self, response: dict[str, Any]) -> Any:
        return outcome(response, self.default_error)

    def recordable(self) -> Any:
        """Returns what a mock would have to give for `mocked` to return this call's result."""
        return self.result

    @contextmanager
    def _recorded(self) -> Iterator[dict[str, Any] | None]:
        """Records the call, and yields the mock's response. None lets the tool run."""
        with ExitStack() as stack:
            stack.callback(_running.reset, _running.set(self.name))
            if parent.is_child_process():
                about = {"name": self.name, "arguments": self.arguments, "defaults": self._defaults}
                yield stack.enter_context(parent.tool_call({**about, "place": self._place}, lambda: self.result))
                return
            before_trials.check(self.name)
            trace = tracing.current()
            if trace is None and Mocks.ever_on:
                why = f"{self.name} was called by a thread or task of no running trial. Set `isolate: true`."
                raise UnmockedCall(why)
            CALLED.add(self.name)
            extras = trace.extras if trace else {}
            if trace and self.traced:
                stack.enter_context(self._traced(trace))
            if "recording" in extras:
                stack.enter_context(extras["recording"].recording(self))
            mocks = extras.get("mocks")
            yield mocks.response(self.name, {**self._defaults, **self.arguments}) if mocks else None

    @contextmanager
    def _traced(self, trace: tracing.Trace) -> Iterator[None]:
        step = trace.tool_started(self.name, self.arguments, layer="function")
        try:
            yield
        except BaseException as error:
            trace.tool_ended(step, error=error)
            raise
        trace.tool_ended(step, self.result)
