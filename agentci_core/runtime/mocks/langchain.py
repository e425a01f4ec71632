"""Intercepts LangChain's tools. Only their body is replaced, so validation, callbacks and error handling still run."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from functools import cache, partial, wraps
from types import FunctionType
from weakref import WeakSet

from ..imports import when_imported
from ..loading import is_library
from .calls import InterceptedCall
from .functions import is_injected, make_body

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MODULE = "langchain_core.tools"
_started: ContextVar[tuple[Any, Any]] = ContextVar("agentci_langchain_tool", default=(None, None))
_guarded: set[type] = set()
_bodies: dict[str, WeakSet[FunctionType]] = {}
"""The name of each tool that has been made, with the functions behind it."""


class _LangChainCall(InterceptedCall):
    traced = False  # its callbacks report it
    takes_text = True

    def __init__(self, tool: Any, given: Any) -> None:
        if isinstance(given, dict):
            arguments = _model_arguments(tool, given)
        else:
            arguments = {next(iter(tool.args), "input"): given}
        super().__init__(tool.name, arguments)
        self.default_error = sys.modules[MODULE].ToolException
        self._has_artifact = getattr(tool, "response_format", None) == "content_and_artifact"

    def mocked(self, response: dict[str, Any]) -> Any:
        result = super().mocked(response)
        return (result, None) if self._has_artifact else result

    def recordable(self) -> Any:
        result = self.result[0] if self._has_artifact else self.result
        return result.content if type(result).__name__ == "ToolMessage" else result


def _model_arguments(tool: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what LangGraph injects, such as its state. A tool's `args` are those that a model is offered."""
    offered = tool.args
    takes_any = isinstance(tool.args_schema, dict)  # a JSON schema, as of an MCP tool, which LangChain does not apply
    return {key: value for key, value in given.items() if key in offered or (takes_any and not is_injected(value))}


def install() -> None:
    when_imported(MODULE, _guard_tools)


def intercepts(name: str) -> bool:
    """Tells whether a tool has this name. If so, its function is intercepted from now on too, as in `tool.func()`."""
    for function in list(_bodies.get(name, ())):
        make_body(function, name)
    return name in _bodies


def _note(tool: Any) -> None:
    """Remembers a new tool's name and functions, and intercepts its class."""
    bodies = [getattr(tool, key, None) for key in ("func", "coroutine")]
    if any(bodies) or not hasattr(tool, "func"):  # otherwise it is only a schema, and the agent runs what it likes
        functions = (body for body in bodies if type(body) is FunctionType)
        # A library's own function, such as `json.dumps`, has other callers.
        own = [each for each in functions if each.__closure__ or not is_library(each.__code__.co_filename)]
        _bodies.setdefault(tool.name, WeakSet()).update(own)
        _guard_class(type(tool))


@cache
def _guard_tools(module: Any) -> None:
    base = module.BaseTool
    construct, run, arun = base.__init__, base.run, base.arun

    @wraps(construct)
    def construct_and_note(tool: Any, /, *args: Any, **kwargs: Any) -> None:
        construct(tool, *args, **kwargs)
        if isinstance(getattr(tool, "name", None), str):
            _note(tool)

    @wraps(run)
    def start(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        token = _start(tool, tool_input)
        try:
            return run(tool, tool_input, *args, **kwargs)
        finally:
            _started.reset(token)

    @wraps(arun)
    async def start_async(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        token = _start(tool, tool_input)
        try:
            return await arun(tool, tool_input, *args, **kwargs)
        finally:
            _started.reset(token)

    base.__init__, base.run, base.arun = construct_and_note, start, start_async


def _start(tool: Any, given: Any) -> Any:
    _guard_class(type(tool))
    return _started.set((tool, given))


def _guard_class(tool_class: type) -> None:
    for kind in tool_class.__mro__:
        if kind not in _guarded:
            for name, guard in (("_run", _guard), ("_arun", _guard_async)):
                if name in vars(kind):
                    setattr(kind, name, wraps(vars(kind)[name])(guard(vars(kind)[name])))
            _guarded.add(kind)


def _call_of(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> InterceptedCall | None:
    if InterceptedCall.is_running([tool.name]):
        return None
    started, given = _started.get()
    return _LangChainCall(tool, given if started is tool else args[0] if args else kwargs)


def _guard(body: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        real, call = partial(body, tool, *args, **kwargs), _call_of(tool, args, kwargs)
        return call.run(real) if call else real()

    return guarded


def _guard_async(body: Callable[..., Any]) -> Callable[..., Any]:
    async def guarded(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        real, call = partial(body, tool, *args, **kwargs), _call_of(tool, args, kwargs)
        return await (call.run_async(real) if call else real())

    return guarded
