"""Finds a reading of the clock among a module's values. It may be an id or a deadline, which workers must not share."""

from __future__ import annotations

import gc
import re
import sys
import time
from types import BuiltinFunctionType, FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator
    from typing import Any

_DAY_S = 86_400
_DEPTH = 5
_MOST_PARTS = 100
_MOST_VALUES = 10_000
_LONGEST_ID = 200


def holds_the_time(modules: Collection[dict[str, Any]]) -> bool:
    """`modules` are the variables of each. `datetime.now` cannot be watched, so this looks for what it leaves."""
    now = time.time()
    days = (time.strftime(r"%Y\D?%m\D?%d\D?\d\d", time.gmtime(now + shift)) for shift in (-_DAY_S, 0, _DAY_S))
    seconds, uuid7 = rf"{int(now) // 10_000}\d{{4}}", rf"^{int(now * 1000) >> 24:06x}\w\w-?\w{{4}}-?7"
    spelled = re.compile("|".join([seconds, uuid7, *days]))

    def is_now(value: Any) -> bool:
        if type(value) in (int, float):
            return any((now - _DAY_S) * unit < value < (now + _DAY_S) * unit for unit in (1, 1e3, 1e6, 1e9))
        text = (
            str(value) if _is_standard(value, "datetime", "datetime") or _is_standard(value, "uuid", "UUID") else value
        )
        return type(text) is str and len(text) <= _LONGEST_ID and bool(spelled.search(text))

    return any(map(is_now, _values_in(modules)))


def _is_standard(value: object, module: str, name: str) -> bool:
    return type(value) is getattr(sys.modules.get(module), name, None)


def _values_in(modules: Collection[dict[str, Any]]) -> Iterator[object]:
    """Asks the garbage collector, which runs none of the user's code."""
    own = {names.get("__name__") for names in modules}

    def is_data(value: Any) -> bool:
        if issubclass(type(value), type):
            return value.__module__ in own
        return not issubclass(type(value), (ModuleType, FunctionType, BuiltinFunctionType))

    level = [value for names in modules for name, value in names.items() if name != "__builtins__"]
    for _ in range(_DEPTH):
        yield from level
        parts = {id(part): part for value in filter(is_data, level) for part in gc.get_referents(value)[:_MOST_PARTS]}
        level = list(parts.values())[:_MOST_VALUES]
