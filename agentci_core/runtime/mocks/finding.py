"""Finds the function that a name or an import path means, under whatever decorates it."""

from __future__ import annotations

import gc
import importlib
import inspect
import os
import sys
from functools import cache, lru_cache, reduce
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, ModuleType

from ..loading import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Location = tuple[str, int, str]
    """The file, the line and the name of a `def`. It is the same in every process."""

_WORKER = __name__.partition(".")[0]
INTERCEPTED: set[Location] = set()
"""The definitions whose calls reach the mocks in this process."""


class Definition:
    """One `def` or lambda in the source. A nested one makes a new function each time that its parent runs."""

    def __init__(self, place: Location, qualname: str) -> None:
        self.place, self.qualname = place, qualname
        self.functions: list[FunctionType] = []
        """Those that exist now."""
        self.parents: list[FunctionType] = []
        """The functions that make more of them."""

    def path(self, root: str) -> str:
        return f"{os.path.relpath(self.place[0], os.path.realpath(root))}:{self.qualname}"


def location_of(code: CodeType) -> Location:
    return _real_path(code.co_filename), code.co_firstlineno, code.co_name


def nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


def definitions_in(functions: Iterable[FunctionType]) -> list[Definition]:
    """Groups these functions by their `def`, and adds the definitions that are nested in them."""
    found: dict[Location, Definition] = {}

    def definition(code: CodeType, qualname: str) -> Definition:
        place = location_of(code)
        return found.setdefault(place, Definition(place, qualname.replace(".<locals>", "")))

    for function in functions:
        outer = definition(function.__code__, function.__qualname__)
        outer.functions.append(function)
        for code in nested_code(function.__code__):
            if code.co_flags & inspect.CO_NEWLOCALS and code.co_name.isidentifier():  # no class, no comprehension
                definition(code, f"{outer.qualname}.{code.co_name}").parents.append(function)
    return list(found.values())


def is_worker_module(name: str) -> bool:
    """Tells whether a module is AgentCI's own, and so no part of the project."""
    return name.partition(".")[0] in (_WORKER, "sitecustomize")


def own_modules() -> list[ModuleType]:
    """Returns the loaded modules that belong to the user's project."""
    return [
        module
        for name, module in list(sys.modules.items())
        if not is_library(_file_of(module) or "<") and not is_worker_module(name)
    ]


def own_definitions() -> list[Definition]:
    """Returns the functions that the project's loaded modules define."""
    return _definitions_now(len(sys.modules))


def forget_definitions() -> None:
    """Drops the cached definitions, for when a module may have run on since."""
    _definitions_now.cache_clear()


def on_later_imports(callback: Callable[[list[Definition]], None]) -> None:
    """Shows `callback` the definitions of each of the project's modules that is imported from now on."""
    execute = SourceFileLoader.exec_module

    def execute_and_show(loader: SourceFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        if not is_library(loader.path) and not is_worker_module(module.__name__):
            forget_definitions()
            callback(definitions_in(functions_using([vars(module)])))

    SourceFileLoader.exec_module = execute_and_show  # type: ignore[assignment]


def by_name(name: str) -> list[Definition]:
    """Returns the project's definitions of that name, or else the lambdas that a module or its dicts keep under it."""
    if named := [each for each in own_definitions() if each.place[2] == name]:
        return named
    spaces = [vars(module) for module in own_modules()]
    held = [each.get(name) for space in spaces for each in (space, *space.values()) if type(each) is dict]
    return definitions_of(each for each in held if type(each) is FunctionType and each.__code__.co_name == "<lambda>")


def by_path(path: str, root: str) -> list[Definition]:
    """Finds `module:function`, `file.py:function` or `module.function`, where a function may be `Class.method`."""
    if ":" in path:
        module, _, name = path.partition(":")
        return _within(module, name, root)
    parts = path.split(".")
    splits = ((".".join(parts[:cut]), ".".join(parts[cut:])) for cut in range(len(parts) - 1, 0, -1))
    return next(filter(None, (_within(module, name, root) for module, name in splits)), [])


def loaded(module: str, root: str) -> list[ModuleType]:
    """Returns each loaded copy of a module, importing it if there is none. It may be loaded as `__main__`, or twice."""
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


def functions_using(namespaces: list[dict[str, Any]]) -> list[FunctionType]:
    """Returns the functions of these modules. It asks the garbage collector, since a decorator may hide one."""
    ids = set(map(id, namespaces))
    holders = gc.get_referrers(*namespaces) if namespaces else []
    functions = (each for each in holders if type(each) is FunctionType and id(each.__globals__) in ids)
    return [each for each in functions if each.__code__.co_name != "<module>"]  # a running module is a function too


def _within(module: str, name: str, root: str) -> list[Definition]:
    modules = loaded(module, root)
    files = {_real_path(_file_of(each)) for each in modules}
    is_own = not any(map(is_library, files))
    definitions = own_definitions() if is_own else definitions_in(functions_using(list(map(vars, modules))))
    wanted = name.replace(".<locals>", ""), name.rpartition(".")[2]
    if found := [each for each in definitions if each.place[0] in files and (each.qualname, each.place[2]) == wanted]:
        return found
    # It is imported from elsewhere, or made by a factory, or the method of an object.
    values = [inspect.unwrap(attribute(each, name)) for each in modules]
    inner = [getattr(value, key, value) for value in values for key in ("__func__", "func", "coroutine")]
    return definitions_of(function for function in map(inspect.unwrap, inner) if isinstance(function, FunctionType))


def definitions_of(functions: Iterable[FunctionType]) -> list[Definition]:
    """Returns the definitions of exactly these functions, without those nested in them."""
    return [each for each in definitions_in(dict.fromkeys(functions)) if each.functions]


@lru_cache(maxsize=1)
def _definitions_now(modules_loaded: int) -> list[Definition]:
    return definitions_in(functions_using([vars(module) for module in own_modules()]))


@cache
def _real_path(file: str) -> str:
    return os.path.realpath(file)


def _file_of(module: Any) -> str:
    """Returns a module's file. It avoids `getattr`, which would make a lazy module load."""
    is_module = issubclass(type(module), ModuleType)
    return (object.__getattribute__(module, "__dict__").get("__file__") or "") if is_module else ""
