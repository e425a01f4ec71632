"""Marks the tools of the OpenAI Agents SDK that raise.

The SDK catches a tool's exception and sends the model a sentence in its place, which looks like any other result in
the traffic. So this wraps the function that writes that sentence.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import tracing
from ..loading import is_library
from . import guarded

_OPTION = "failure_error_function"


def hook(tool_module: Any) -> None:
    """Wraps the SDK's default error function, and any that the agent gives to `function_tool`."""
    if not is_library(tool_module.__file__):  # the project has its own package named `agents`
        return
    function_tool, default = tool_module.function_tool, tool_module.default_tool_error_function
    tool_module.default_tool_error_function = _reporting(default)
    # Older versions bind the default when `function_tool` is defined.
    is_bound = inspect.signature(function_tool).parameters[_OPTION].default is default

    @functools.wraps(function_tool)
    def hooked(*args: Any, **options: Any) -> Any:
        if callable(given := options.get(_OPTION, default if is_bound else None)):
            options[_OPTION] = _reporting(given)
        return function_tool(*args, **options)

    tool_module.function_tool = hooked


def _reporting(describe_error: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(describe_error)
    def report_and_describe(context: Any, error: Exception) -> Any:
        _report(context, error)
        return describe_error(context, error)

    return report_and_describe


@guarded("agents", "tool")
def _report(context: Any, error: Exception) -> None:
    if trace := tracing.current("tool"):
        trace.tool_answered("wire", context.tool_call_id, f"{type(error).__name__}: {error}", failed=True)
