"""Turns a mock's result or error into the object that the real tool would have given."""

from __future__ import annotations

import builtins
import dataclasses
import os
import re
import typing
from typing import Any

from .finding import attribute, loaded


class MockedError(Exception):
    """Marks what a mock raises, so that a mocked timeout is not taken for the model provider's."""


class UnmockedCall(MockedError):
    """A tool was called under mocks, and no mock fits the call."""


def outcome(response: dict[str, Any], default_error: type[Exception]) -> Any:
    """Returns a mock's result, as its `result_type` if it has one, or raises its error."""
    if "error" in response:
        raise _error(response["error"], default_error)
    result = response["result"]
    if "result_type" not in response:
        return result
    if (kind := _class_at(response["result_type"])) is None:
        raise LookupError(f"The mock's result_type, {response['result_type']}, is not a class that can be imported.")
    return tuple(result) if kind is tuple else _rebuilt(kind, result)


def _error(text: str, default: type[Exception]) -> Exception:
    named = re.fullmatch(r"([\w.]+)(?:: (.*))?", text, re.DOTALL)
    kind = named and _class_at(named[1])
    if named and kind and issubclass(kind, Exception):
        text = named[2] or ""
    else:
        kind = default
    marked = type(kind.__name__, (kind, MockedError), {"__module__": kind.__module__})
    try:
        return marked(text)  # type: ignore[no-any-return]
    except Exception:  # it wants more than a message, such as a response
        error: Exception = marked.__new__(marked)  # type: ignore[call-overload]
        error.args, type(error).__str__ = (text,), lambda self: text  # type: ignore[method-assign]
        return error


def _class_at(path: str) -> type | None:
    module, _, name = path.rpartition(":" if ":" in path else ".")
    owners = loaded(module, os.getcwd()) if module and not module.startswith(".") else [builtins]
    return next((each for each in (attribute(owner, name) for owner in owners) if isinstance(each, type)), None)


def _rebuilt(kind: Any, value: Any) -> Any:
    """Builds an instance of `kind`, a class or an annotation, from JSON."""
    options = [kind, *typing.get_args(kind)]
    if isinstance(value, list):
        return [_rebuilt(options[-1], item) for item in value]
    for option in options:
        if hasattr(option, "model_validate") and value is not None:
            return option.model_validate(value)
        if hasattr(option, "_asdict") and isinstance(value, dict):
            return option(**value)
        if isinstance(option, type) and dataclasses.is_dataclass(option) and isinstance(value, dict):
            hints, fields = typing.get_type_hints(option), dataclasses.fields(option)
            return option(
                **{f.name: _rebuilt(hints[f.name], value[f.name]) for f in fields if f.init and f.name in value}
            )
    return value
