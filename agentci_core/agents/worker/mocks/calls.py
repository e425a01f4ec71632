"""One call of a tool: answered by a mock, refused, or let through."""

from __future__ import annotations

import copy
import time
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from .. import traces
from ..describing import snapshot
from .choice import choose, mocks_for, why_unmocked
from .forks import tell_parent
from .responses import UnmockedCall, outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .choice import Mock

_running: ContextVar[str | None] = ContextVar("agentci_tool", default=None)


class _Stopped(BaseException):
    """No Exception, so that neither an SDK's retries nor the agent's own handlers take it."""


class Mocks:
    """The mocks of one call of the agent."""

    ever_on = False

    def __init__(self, mocks: list[Mock], expected: Sequence[str] = ()) -> None:
        self.failure: UnmockedCall | None = None
        """It is kept, since the agent may swallow it."""
        self._mocks, self._expected = mocks, expected
        self._steps = [iter(mock.get("responses", ())) for mock in mocks]
        Mocks.ever_on = True

    def stop_unless_allowed(self, name: str) -> None:
        """For a tool that no mock can stand in for. One that the scenario expects may be the agent's very answer."""
        if name not in self._expected and not mocks_for(self._mocks, name):
            self.failure = self.failure or UnmockedCall(
                f"The model asked for {name}, which has no mock and is no function of that name, so the agent was "
                "stopped before it could run it. Make it a function and mock it, or give it `real: true`."
            )
            raise _Stopped

    def response(self, name: str, arguments: Any) -> dict[str, Any] | None:
        """None lets the tool run."""
        if (index := choose(self._mocks, name, arguments)) is None:
            error = UnmockedCall(why_unmocked(self._mocks, name, arguments))
            self.failure = self.failure or error
            raise error
        mock = self._mocks[index]
        return None if mock.get("real") else copy.deepcopy(next(self._steps[index], mock["responses"][-1]))


class ToolCall:
    default_error: type[Exception] = RuntimeError
    traced = True
    takes_text = False
    """Whether any result would only be shown to the model as text."""

    def __init__(self, name: str, arguments: dict[str, Any], defaults: dict[str, Any] | None = None) -> None:
        self.name, self.arguments = name, {key: snapshot(value) for key, value in arguments.items()}
        self.result: Any = None
        self._with_defaults = {**(defaults or {}), **self.arguments}

    @staticmethod
    def is_running(name: str) -> bool:
        """A tool that wraps a function of its own name is one call."""
        return _running.get() == name

    def run(self, real: Callable[[], Any]) -> Any:
        with self._watched() as response:
            if response and "delay_ms" in response:
                time.sleep(response["delay_ms"] / 1000)
            self.result = self.mocked(response) if response else real()
        return self.result

    async def run_async(self, real: Callable[[], Any]) -> Any:
        with self._watched() as response:
            if response and "delay_ms" in response:
                import asyncio

                await asyncio.sleep(response["delay_ms"] / 1000)
            self.result = self.mocked(response) if response else await real()
        return self.result

    def mocked(self, response: dict[str, Any]) -> Any:
        return outcome(response, self.default_error)

    def recordable(self) -> Any:
        """What a mock would have to give for `mocked` to return this call's result."""
        return self.result

    @contextmanager
    def _watched(self) -> Iterator[dict[str, Any] | None]:
        tell_parent()
        trace = traces.current()
        if trace is None and Mocks.ever_on:
            raise UnmockedCall(f"{self.name} was called by a thread or task of no running trial. Set `isolate: true`.")
        extras = trace.extras if trace else {}
        with ExitStack() as stack:
            stack.callback(_running.reset, _running.set(self.name))
            if trace and self.traced:
                stack.enter_context(self._traced(trace))
            if "tape" in extras:
                stack.enter_context(extras["tape"].recording(self))
            yield extras["mocks"].response(self.name, self._with_defaults) if "mocks" in extras else None

    @contextmanager
    def _traced(self, trace: traces.Trace) -> Iterator[None]:
        step = trace.tool_started(self.name, self.arguments, layer="function")
        try:
            yield
        except BaseException as error:
            trace.tool_ended(step, error=error)
            raise
        trace.tool_ended(step, self.result)
