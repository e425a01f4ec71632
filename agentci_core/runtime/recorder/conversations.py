"""Finds out which calls of the agent are one conversation, in which it remembers the earlier ones."""

from __future__ import annotations

import inspect
import itertools
import os
import sys
import weakref
from collections import deque
from contextlib import suppress

from ..loading import is_library
from ..serialization import field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FunctionType
    from typing import Any

_DEPTH = 3
_numbers = itertools.count()
_instances: dict[int, tuple[object, str]] = {}
"""By an object's id, its state when a conversation began, and that conversation."""


def memory_of(function: FunctionType, args: Any, kwargs: dict[str, Any], one_instance_a_trial: bool) -> str | None:
    """Returns an id for the call's conversation, from its arguments or its object's state, or None."""
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    holders = [given, kwargs, field(given.get("config"), "configurable"), given.get("request")]
    ids = (field(holder, name) for holder in holders for name in ("conversation_id", "thread_id", "session_id"))
    memory = next((each for each in ids if each is not None), None)
    if memory is None and one_instance_a_trial and "self" in given:
        with suppress(TypeError):  # it has slots
            memory = _conversation_of(given["self"])
    return None if memory is None else f"{os.getpid()} {memory}"


def _conversation_of(instance: Any) -> str:
    """Returns an object's conversation. A new one begins whenever the object is back in its first state."""
    key, state = id(instance), _state(vars(instance), _DEPTH)
    if key not in _instances:
        weakref.finalize(instance, _instances.pop, key, None)
    if key not in _instances or _instances[key][0] == state:
        _instances[key] = state, f"object {next(_numbers)}"
    return _instances[key][1]


def _state(attributes: dict[str, Any], depth: int) -> object:
    return {name: _outline(value, depth - 1) for name, value in list(attributes.items())}


def _outline(value: Any, depth: int) -> object:
    """Summarises a value without running the user's code. It skips libraries' objects, which change in use."""
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict) and depth:
        return _state(value, depth)
    if isinstance(value, (list, tuple, set, dict, deque)):
        return len(value)
    is_own = not is_library(getattr(sys.modules.get(type(value).__module__), "__file__", None) or "<")
    return _state(getattr(value, "__dict__", {}), depth) if is_own and depth else value is None
