"""Makes plain functions into tools whose calls are recorded, and can be mocked."""

from __future__ import annotations

import gc
from functools import lru_cache, partial, wraps
from types import CellType, FunctionType

from .. import tracing
from ..serialization import snapshot
from . import parent
from .calls import InterceptedCall, running_tool
from .choice import mocks_for
from .finding import INTERCEPTED, location_of
from .patch_function import Patch, patch_function, patch_in, patch_nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .finding import Definition

# What a framework hands to a tool beside the model's arguments.
_INJECTED = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"}
_Cache = type(lru_cache(len))


def is_injected(value: Any) -> bool:
    """Tells whether an argument comes from a framework, and not from the model."""
    return type(value).__name__ in _INJECTED


def is_mocked_or_recorded(trace: tracing.Trace | None) -> bool:
    """Tells whether that call of the agent is mocked or recorded, or might be."""
    return trace is None or "mocks" in trace.extras or "recording" in trace.extras or parent.is_child_process()


class _Tool(Patch):
    def __init__(self, function: FunctionType, name: str, declared: bool) -> None:
        super().__init__(function)
        self.names = [name]
        """The names of all the tools that have this function as their body."""
        self._name, self._declared, self._place = name, declared, location_of(function.__code__)
        parameters = self.signature.parameters.values()
        self._defaults = {each.name: snapshot(each.default) for each in parameters if each.default is not each.empty}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        real = partial(self.original, *args, **kwargs)
        if InterceptedCall.is_running(self.names) or not (self._declared or is_mocked_or_recorded(tracing.current())):
            return real()
        call = InterceptedCall(self._name_to_use(), self._arguments(args, kwargs), self._defaults, self._place)
        return call.run_async(real) if self.is_async else call.run(real)

    def _name_to_use(self) -> str:
        """Picks the name that the trial's mocks use, where the function is registered under another than its own."""
        trace = tracing.current()
        mocks = trace.extras["mocks"].entries if trace and "mocks" in trace.extras else []
        return next((name for name in self.names if mocks_for(mocks, name)), self._name)

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            given = dict(self.signature.bind(*args, **kwargs).arguments)
        except TypeError:  # the function itself words this better, and cannot run
            self.original(*args, **kwargs)
            raise
        for name, parameter in self.signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given.update(given.pop(name, {}))
        return {name: value for name, value in given.items() if name not in ("self", "cls") and not is_injected(value)}


class _Namesake(Patch):
    """Refuses the calls of a function that may or may not be a tool, while mocks are on."""

    def __init__(self, function: FunctionType, why: str) -> None:
        super().__init__(function)
        self._why = why

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        trace = tracing.current()
        if trace and "mocks" in trace.extras and not running_tool():
            raise trace.extras["mocks"].refuse(self._why)
        return self.original(*args, **kwargs)


def refuse_under_mocks(definition: Definition, why: str) -> None:
    """Keeps a function from running under mocks, where it is unknown whether it is a tool."""
    _patch_all(definition, partial(_Namesake, why=why))


def make_tool(definition: Definition, name: str, *, declared: bool = True) -> None:
    """Intercepts a definition's functions. Unless it is `declared`, that is only while mocks are on."""
    _patch_all(definition, partial(_Tool, name=name, declared=declared))


def _patch_all(definition: Definition, make: Callable[[FunctionType], Patch]) -> None:
    INTERCEPTED.add(definition.place)
    patched = [function for function in definition.functions if patch_function(function, make)]
    for holder in gc.get_referrers(*patched) if patched else ():
        if type(holder) is _Cache:
            _bypass(holder)
    for outer in definition.parents:
        outer.__code__ = patch_nested(outer.__code__, lambda code: location_of(code) == definition.place, make)


def make_body(function: FunctionType, name: str) -> None:
    """Intercepts the function behind a framework's tool, since an agent may call it directly."""
    INTERCEPTED.add(location_of(function.__code__))
    patch_function(function, partial(_Tool, name=name, declared=False))
    if isinstance(patch := patch_in(function.__code__), _Tool) and name not in patch.names:
        patch.names.append(name)


def _bypass(cache: Any) -> None:
    """Skips a `functools.cache` around a tool while mocks are on. It would hand one trial's mock to the next."""

    @wraps(cache, updated=())
    def cached_unless_mocked(*args: Any, **kwargs: Any) -> Any:
        return (held[0].__wrapped__ if is_mocked_or_recorded(tracing.current()) else held[0])(*args, **kwargs)

    held = (cache,)
    vars(cached_unless_mocked).update(cache_clear=cache.cache_clear, cache_info=cache.cache_info)
    cached_unless_mocked.__wrapped__ = cache.__wrapped__
    for holder in gc.get_referrers(cache):
        if type(holder) is CellType:
            holder.cell_contents = cached_unless_mocked
        elif type(holder) in (dict, list):
            for key, value in list(holder.items() if type(holder) is dict else enumerate(holder)):
                if value is held[0]:
                    holder[key] = cached_unless_mocked
