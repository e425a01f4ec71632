"""Replaces a function's code, so that every holder reaches the patch: an importer, a registry or a decorator."""

from __future__ import annotations

import inspect
from types import CellType, CodeType, FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A function keeps its kind. One line each where Python allows, so that a traceback shows the user's `def`.
_BODIES = {
    0: "def inner({parameters}): {doc}{cells}; return {call}",
    inspect.CO_COROUTINE: "async def inner({parameters}): {doc}{cells}; return await {call}",
    inspect.CO_GENERATOR: "def inner({parameters}): {doc}{cells}; return (yield from {call})",
    inspect.CO_ASYNC_GENERATOR: "async def inner({parameters}):\n  {doc}{cells}\n  async for _ in {call}: yield _",
}
_TARGET = "<what the stub calls>"


class Patch:
    """Takes the place of a function's code. `call` must return an awaitable if the function is async."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.is_async = bool(code.co_flags & inspect.CO_COROUTINE)
        self.signature = inspect.signature(function)
        self.original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        self.original.__kwdefaults__ = function.__kwdefaults__

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


class _ClosurePatch:
    """Takes the place of a nested definition's code. Each call rebuilds the function that was called."""

    def __init__(self, code: CodeType, make: Callable[[FunctionType], Patch]) -> None:
        self._code, self._make = code, make

    def call(self, scope: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`scope` is a lambda with the same globals and cells."""
        return self._make(FunctionType(self._code, scope.__globals__, None, None, scope.__closure__)).call(args, kwargs)


def patch_in(code: CodeType) -> object:
    """Returns the patch that this code calls, or None."""
    return next((each for each in code.co_consts if isinstance(each, (Patch, _ClosurePatch))), None)


def original_code(function: FunctionType) -> CodeType:
    """Returns the code that the function had before any patch."""
    patch = patch_in(function.__code__)
    return patch.original.__code__ if isinstance(patch, Patch) else function.__code__


def patch_function(function: FunctionType, make: Callable[[FunctionType], Patch]) -> bool:
    """Sends the function's calls to a patch. Returns False if it was patched already."""
    if patch_in(function.__code__):
        return False
    patch = make(function)
    function.__signature__ = patch.signature  # type: ignore[attr-defined]
    function.__code__ = _stub(function.__code__, patch, "*args, **kwargs", "args, kwargs")
    return True


def patch_nested(
    parent: CodeType, matches: Callable[[CodeType], bool], make: Callable[[FunctionType], Patch]
) -> CodeType:
    """Returns a copy of `parent`, whose matching nested definitions make functions that are patched from the start."""

    def replaced(code: CodeType) -> CodeType:
        if patch_in(code):
            return code
        return _closure_stub(code, make) if matches(code) else patch_nested(code, matches, make)

    return parent.replace(co_consts=tuple(replaced(c) if isinstance(c, CodeType) else c for c in parent.co_consts))


def _closure_stub(code: CodeType, make: Callable[[FunctionType], Patch]) -> CodeType:
    """Compiles a stub with the same parameters and docstring, from which frameworks make a tool's schema."""
    sample = FunctionType(code, {}, None, None, tuple(CellType() for _ in code.co_freevars))
    signature = inspect.signature(sample)
    args, kwargs = [], []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            kwargs.append(f"{name!r}: {name}")
        elif parameter.kind is parameter.VAR_KEYWORD:
            kwargs.append(f"**{name}")
        else:
            args.append(f"{parameter},")
    passed = f"lambda: [{_cells(code)}], ({' '.join(args)}), {{{', '.join(kwargs)}}}"
    return _stub(code, _ClosurePatch(code, make), str(signature)[1:-1], passed, sample.__doc__)


def _stub(code: CodeType, target: object, parameters: str, passed: str, doc: str | None = None) -> CodeType:
    """Compiles code that can take the place of `code`, and only calls `target`."""
    body = _BODIES[code.co_flags & sum(_BODIES)].format(
        parameters=parameters,
        doc=f"{doc!r}; " if doc else "",
        cells=f"False and [{_cells(code)}]",  # it must have as many free variables as the function has cells
        call=f"{_TARGET!r}.call({passed})",
    )
    inner = _code_within(_code_within(compile(f"def outer({_cells(code)}):\n {body}", code.co_filename, "exec")))
    kept = ("co_freevars", "co_name", "co_qualname", "co_firstlineno")
    return inner.replace(
        co_consts=tuple(target if constant == _TARGET else constant for constant in inner.co_consts),
        **{name: getattr(code, name) for name in kept if hasattr(code, name)},
    )


def _cells(code: CodeType) -> str:
    """Names the cells so that sorting, which the compiler does, keeps their order."""
    return ", ".join(f"_cell{index:03}" for index in range(len(code.co_freevars)))


def _code_within(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
