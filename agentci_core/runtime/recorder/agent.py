"""Diverts the agent, so that each of its top-level calls is a take."""

from __future__ import annotations

import inspect
from functools import partial
from types import FunctionType, SimpleNamespace

from .. import tracing
from ..loading import is_library
from ..mocks.finding import attribute
from ..mocks.patch_function import Detour, divert
from ..mocks.toolbox import Toolbox
from ..signature_binding import is_runnable
from .recorded_call import Take

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_owners: list[Any] = []
"""Where the agent is a library's method, as a graph's is, the objects whose calls count."""


def record_agent(names: dict[str, Any], settings: dict[str, Any]) -> bool:
    """False until the module's `names` hold the agent."""
    if settings["function"].partition(".")[0] not in names:
        return False
    module = SimpleNamespace(**names)
    agent = attribute(module, settings["function"])
    settings = {**settings, "constructs": isinstance(attribute(module, settings["function"].rpartition(".")[0]), type)}
    owner = agent if is_runnable(agent) else getattr(agent, "__self__", agent)
    ways = [agent]
    if is_runnable(owner):
        ways = [owner.invoke, owner.ainvoke, owner.stream, owner.astream, *([] if agent is owner else ways)]
    functions = list(filter(None, map(_function_behind, ways)))
    if functions:
        _owners.append(owner)
        toolbox = Toolbox(settings["root"], agent)
        for function in functions:
            shared = not isinstance(owner, FunctionType) and is_library(function.__code__.co_filename)
            divert(function, partial(_Agent, settings=settings, toolbox=toolbox, shared=shared))
    return bool(functions)


def _function_behind(agent: Any) -> FunctionType | None:
    if not callable(agent) or isinstance(agent, (FunctionType, type)):
        return agent if isinstance(agent, FunctionType) else None
    inner = [getattr(agent, name, None) for name in ("__func__", "__wrapped__", "func")]
    method = type(agent).__call__
    return next(filter(None, map(_function_behind, inner)), method if isinstance(method, FunctionType) else None)


class _Agent(Detour):
    def __init__(self, function: FunctionType, settings: dict[str, Any], toolbox: Toolbox, shared: bool) -> None:
        super().__init__(function)
        self._new_take = partial(Take, function, settings, toolbox)
        self._shared = shared

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if tracing.bound() or (self._shared and not any(args and args[0] is owner for owner in _owners)):
            return self.original(*args, **kwargs)
        take = self._new_take(args, kwargs)
        with take.running():
            value = self.original(*args, **kwargs)
        return _awaited(take, value) if inspect.iscoroutine(value) else _returned(take, value)


async def _awaited(take: Take, coroutine: Any) -> Any:
    with take.running():
        value = await coroutine
    return _returned(take, value)


def _returned(take: Take, value: Any) -> Any:
    if inspect.isgenerator(value):
        return _streamed(take, value)
    if inspect.isasyncgen(value):
        return _streamed_async(take, value)
    take.finish(value)
    return value


def _streamed(take: Take, generator: Any) -> Any:
    chunks: list[Any] = []
    while True:
        with take.running():
            chunk = next(generator, take)
        if chunk is take:
            return take.finish(chunks, streamed=True)
        chunks.append(chunk)
        with take.paused():
            yield chunk


async def _streamed_async(take: Take, generator: Any) -> Any:
    chunks: list[Any] = []
    while True:
        with take.running():
            try:
                chunk = await generator.__anext__()
            except StopAsyncIteration:
                break
        chunks.append(chunk)
        with take.paused():
            yield chunk
    take.finish(chunks, streamed=True)
