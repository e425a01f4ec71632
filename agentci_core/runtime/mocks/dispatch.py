"""Looks for evidence of which function an agent runs when its model asks for a tool.

A function that merely has the tool's name proves nothing: the tool may be a branch of an `if`, or another function
that is registered under that name. Mocking the wrong function would let the real tool run.
"""

from __future__ import annotations

import dis
import gc
import inspect
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType

from ..loading import is_library
from .finding import is_worker_module, nested_code, own_definitions
from .patch_function import original_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator
    from types import CodeType
    from typing import Any

    from .finding import Definition

_BODY_FIELDS = ("function", "func", "fn", "handler", "callable", "coroutine", "on_invoke_tool", "run", "execute")
"""Where a tool object keeps its function. Other fields may hold callbacks, such as one that asks for approval."""
_MAX_WRAPPER_DEPTH = 6
_MAX_WRAPPER_OBJECTS = 2000


def registered_functions(names: Collection[str]) -> dict[str, list[FunctionType]]:
    """Finds the project's functions that are registered under each name: in a dict, or in an object with that `name`.

    It searches the heap, since a registry may be anywhere. A function that serves several of a dict's keys is left
    out, because its calls could be those of any of these tools.
    """
    found: dict[str, list[FunctionType]] = {name: [] for name in names}
    has_name: dict[type, bool] = {}
    for holder in gc.get_objects() if names else ():
        kind = type(holder)
        if kind is dict:
            if holder is found or _is_namespace(holder):
                continue
            name = holder.get("name")
            for key in found:
                if key in holder:
                    found[key] += _only_under(holder, key)
        else:
            if kind not in has_name:
                has_name[kind] = _may_have_name(kind)
            name = inspect.getattr_static(holder, "name", None) if has_name[kind] else None
        if type(name) is str and name in found:
            found[name] += _bodies(holder)
    return {name: list(dict.fromkeys(functions)) for name, functions in found.items()}


def is_dispatched_to(definition: Definition, registered: list[FunctionType]) -> bool:
    """Tells whether a request for the tool reaches this function, which has the tool's name."""
    name = definition.place[2]
    if any(_is_or_wraps(function, definition) for function in registered):
        return True
    is_method = "." in definition.qualname and not definition.parents
    if branches := branches_on(name):
        return not is_method and any(_mentions(code, name) for code in branches)
    if registered:
        return False
    holders = gc.get_referrers(*definition.functions)
    if is_method:  # a bound method that is kept has been handed to someone
        return any(type(holder) is MethodType for holder in holders)
    is_listed = any(type(holder) in (list, CellType) and holder is not definition.functions for holder in holders)
    return is_listed or bool(definition.parents) or any(_mentions(code, name) for code in _own_code())


def branches_on(name: str) -> list[CodeType]:
    """Returns the project's functions that compare something with this name, as in `if tool == "refund"`."""
    return [code for code in _own_code() if name in code.co_consts and _compares_with(code, name)]


def _own_code() -> Iterator[CodeType]:
    for definition in own_definitions():
        for function in definition.functions:
            code = original_code(function)
            yield code
            yield from nested_code(code)


def _compares_with(code: CodeType, name: str) -> bool:
    steps = list(dis.get_instructions(code))
    return any(one.argval == name and two.opname == "COMPARE_OP" for one, two in zip(steps, steps[1:]))


def _mentions(code: CodeType, name: str) -> bool:
    return name in code.co_names or name in code.co_freevars or name in code.co_varnames


def _is_or_wraps(function: FunctionType, definition: Definition) -> bool:
    """Checks for the function itself, a decorator's wrapper around it, or a lambda that calls it."""
    code = original_code(function)
    if code.co_name == definition.place[2] and (code.co_firstlineno == definition.place[1]):
        return True
    if code.co_name == "<lambda>" and _mentions(code, definition.place[2]):
        return True
    enclosed = gc.get_referents(*(function.__closure__ or ()))
    return any(each is inner for each in enclosed for inner in definition.functions)


def _is_namespace(fields: dict[Any, Any]) -> bool:
    """Checks for a module's or a class's own dict, where every function is under its own name."""
    return "__name__" in fields or "__module__" in fields


def _may_have_name(kind: type) -> bool:
    """Picks the classes whose instances are worth a look. A library's other objects show through their dicts."""
    if issubclass(kind, type):
        return False
    fields = inspect.getattr_static(kind, "__dataclass_fields__", ())
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return (type(fields) is dict and "name" in fields) or any(map(_is_own, members))


def _only_under(registry: dict[Any, Any], key: str) -> list[FunctionType]:
    functions = _bodies(registry.get(key))
    if not functions:
        return []
    others = {function for other, entry in list(registry.items()) if other != key for function in _bodies(entry)}
    return [function for function in functions if function not in others]


def _bodies(entry: Any) -> list[FunctionType]:
    """Returns the project's functions behind a registry's entry: a callable, a tuple with one, or a tool object."""
    kind = type(entry)
    if kind is tuple:
        return _unwrapped([each for each in entry if callable(each)])
    if kind is dict:
        return _unwrapped([entry.get(field) for field in _BODY_FIELDS])
    if kind in (FunctionType, MethodType, partial):
        return _unwrapped([entry])
    if issubclass(kind, (type, ModuleType)):
        return []
    fields = (*_BODY_FIELDS, "__wrapped__", "__call__")
    held = [inspect.getattr_static(entry, field, None) for field in fields]
    methods = [member for base in kind.__mro__ for member in vars(base).values()]
    own = _unwrapped([each for each in held if not any(each is method for method in methods)])
    if own or type(vars(kind).get("name")) is not str:  # a method serves every instance, whatever its name
        return own
    return _unwrapped([vars(kind).get(field) for field in fields])


def _unwrapped(callables: list[Any]) -> list[FunctionType]:
    """Looks through libraries' wrappers for the project's functions."""
    found: list[FunctionType] = []
    level = [each for each in callables if callable(each)]
    for _ in range(_MAX_WRAPPER_DEPTH):
        inner: list[Any] = []
        for each in level[:_MAX_WRAPPER_OBJECTS]:
            if type(each) is FunctionType and "__wrapped__" in vars(each):
                inner.append(vars(each)["__wrapped__"])
            elif _is_own(each):
                found.append(each)
            else:
                inner += _wrapped_by(each)
        level = inner
    return found


def _wrapped_by(wrapper: Any) -> list[Any]:
    kind = type(wrapper)
    if kind is MethodType:
        return [wrapper.__func__]
    if kind is partial:
        return [wrapper.func]
    if issubclass(kind, (type, ModuleType)):
        return []
    held = gc.get_referents(*(wrapper.__closure__ or ())) if kind is FunctionType else gc.get_referents(wrapper)
    return [each for each in held if callable(each) or (type(each) is dict and kind is not FunctionType)]


def _is_own(value: Any) -> bool:
    if type(value) is not FunctionType:
        return False
    return not is_library(value.__code__.co_filename) and not is_worker_module(value.__globals__.get("__name__", ""))
