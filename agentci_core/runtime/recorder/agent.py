"""Patches the agent, so that each of its top-level calls is recorded."""

from __future__ import annotations

import inspect
from functools import partial
from types import FunctionType, SimpleNamespace

from .. import tracing
from ..loading import is_library
from ..mocks.finding import attribute
from ..mocks.patch_function import Patch, patch_function
from ..mocks.toolbox import Toolbox
from ..serialization import kinds_of
from ..signature_binding import is_runnable
from .recorded_call import CallRecorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_owners: list[Any] = []
"""Where the agent is a library's method, as a graph's is, the objects whose calls count."""


def record_agent(names: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Patches the agent if the module's `names` hold it yet, and returns whether they do."""
    if settings["function"].partition(".")[0] not in names:
        return False
    module = SimpleNamespace(**names)
    agent = attribute(module, settings["function"])
    agent = agent.run if "pydantic_ai.AbstractAgent" in kinds_of(agent) else agent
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
            patch_function(function, partial(_Agent, settings=settings, toolbox=toolbox, shared=shared))
    return bool(functions)


def _function_behind(agent: Any) -> FunctionType | None:
    if not callable(agent) or isinstance(agent, (FunctionType, type)):
        return agent if isinstance(agent, FunctionType) else None
    inner = [getattr(agent, name, None) for name in ("__func__", "__wrapped__", "func")]
    method = type(agent).__call__
    return next(filter(None, map(_function_behind, inner)), method if isinstance(method, FunctionType) else None)


class _Agent(Patch):
    def __init__(self, function: FunctionType, settings: dict[str, Any], toolbox: Toolbox, shared: bool) -> None:
        super().__init__(function)
        self._new_recorder = partial(CallRecorder, function, settings, toolbox)
        self._shared = shared

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if tracing.bound() or (self._shared and not any(args and args[0] is owner for owner in _owners)):
            return self.original(*args, **kwargs)
        recorder = self._new_recorder(args, kwargs)
        with recorder.running():
            value = self.original(*args, **kwargs)
        return _awaited(recorder, value) if inspect.iscoroutine(value) else _returned(recorder, value)


async def _awaited(recorder: CallRecorder, coroutine: Any) -> Any:
    with recorder.running():
        value = await coroutine
    return _returned(recorder, value)


def _returned(recorder: CallRecorder, value: Any) -> Any:
    if inspect.isgenerator(value):
        return _streamed(recorder, value)
    if inspect.isasyncgen(value):
        return _streamed_async(recorder, value)
    recorder.finish(value)
    return value


def _streamed(recorder: CallRecorder, generator: Any) -> Any:
    chunks: list[Any] = []
    while True:
        with recorder.running():
            chunk = next(generator, recorder)
        if chunk is recorder:
            return recorder.finish(chunks, streamed=True)
        chunks.append(chunk)
        with recorder.paused():
            yield chunk


async def _streamed_async(recorder: CallRecorder, generator: Any) -> Any:
    chunks: list[Any] = []
    while True:
        with recorder.running():
            try:
                chunk = await generator.__anext__()
            except StopAsyncIteration:
                break
        chunks.append(chunk)
        with recorder.paused():
            yield chunk
    recorder.finish(chunks, streamed=True)
