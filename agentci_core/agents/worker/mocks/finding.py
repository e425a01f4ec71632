"""Finds the function that a name or an import path means, under whatever decorates it."""

from __future__ import annotations

import gc
import importlib
import inspect
import os
import sys
from functools import lru_cache, reduce
from types import FunctionType, ModuleType

from ..loading import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WORKER = __name__.partition(".")[0]


def own_modules() -> list[ModuleType]:
    return [
        module
        for name, module in list(sys.modules.items())
        if not is_library(_file_of(module) or "<") and name.partition(".")[0] not in (_WORKER, "sitecustomize")
    ]


def own_functions() -> list[FunctionType]:
    return _functions_now(len(sys.modules))


def lambdas_under(name: str) -> list[FunctionType]:
    """The project's lambdas that a variable or a dict's key gives this name."""
    lambdas = [each for each in own_functions() if each.__code__.co_name == "<lambda>"]
    held = [holder.get(name) for holder in gc.get_referrers(*lambdas) if type(holder) is dict] if lambdas else []
    return [each for each in lambdas if any(each is value for value in held)]


def by_path(path: str, root: str) -> list[FunctionType]:
    """`path` is `module:function`, `file.py:function` or `module.function`, where a function may be `Class.method`."""
    if ":" in path:
        module, _, name = path.partition(":")
        return _within(module, name, root)
    parts = path.split(".")
    splits = ((".".join(parts[:cut]), ".".join(parts[cut:])) for cut in range(len(parts) - 1, 0, -1))
    return next(filter(None, (_within(module, name, root) for module, name in splits)), [])


def loaded(module: str, root: str) -> list[ModuleType]:
    """It may be there under another name, such as `__main__`, or twice."""
    stem = module.removesuffix(".py") if module.endswith(".py") else module.replace(".", os.sep)
    files = {os.path.realpath(os.path.join(root, folder, f"{stem}.py")) for folder in ("", "src")}
    copies = [each for each in own_modules() if os.path.realpath(_file_of(each)) in files]
    if copies:
        return copies
    name = stem.replace(os.sep, ".").removeprefix("src." if module.endswith(".py") else "")
    try:
        return [importlib.import_module(name)]
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return []
        raise


def attribute(owner: Any, dotted: str) -> Any:
    return reduce(lambda each, part: getattr(each, part, None), dotted.split("."), owner)


def _within(module: str, name: str, root: str) -> list[FunctionType]:
    modules = loaded(module, root)
    found = [
        function
        for function in _functions_of(modules)
        if function.__qualname__ == name and function.__code__.co_name == name.rpartition(".")[2]
    ]
    if found:
        return found
    # It is imported from elsewhere, or made by a factory, or the method of an object.
    values = [inspect.unwrap(attribute(each, name)) for each in modules]
    inner = [getattr(value, key, value) for value in values for key in ("__func__", "func", "coroutine")]
    return [function for function in map(inspect.unwrap, inner) if isinstance(function, FunctionType)]


@lru_cache(maxsize=1)
def _functions_now(modules_loaded: int) -> list[FunctionType]:
    return _functions_of(own_modules())


def _functions_of(modules: list[ModuleType]) -> list[FunctionType]:
    """Asks the garbage collector, since a decorator may keep a function and leave anything under its name."""
    spaces = {id(vars(module)): vars(module) for module in modules}
    holders = gc.get_referrers(*spaces.values()) if spaces else []
    return [each for each in holders if type(each) is FunctionType and id(each.__globals__) in spaces]


def _file_of(module: Any) -> str:
    """Without `getattr`, which would wake a lazy module."""
    is_module = issubclass(type(module), ModuleType)
    return (object.__getattribute__(module, "__dict__").get("__file__") or "") if is_module else ""
