"""Intercepts the tools in a Python process that the agent has started. Their calls go to the worker."""

from __future__ import annotations

import json
import os
import sys
from types import CodeType, FrameType

from .. import MOCKS_VARIABLE, hooks
from ..imports import when_imported
from ..loading import is_library
from . import children, langchain, outputs, parent, screening
from .finding import definitions_in, functions_using, location_of, nested_code
from .functions import make_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .finding import Location


def intercept_tools() -> None:
    """Installs the hooks that mocks need, and intercepts each tool as its module runs."""
    settings = json.loads(os.environ[MOCKS_VARIABLE])
    parent.WORKER.update(settings["worker"])
    names, places = set(settings["names"]), {tuple(place): name for place, name in settings["places"]}
    file_names = {os.path.basename(place[0]) for place in places}
    hooks.hook_traffic()
    screening.install(names)
    outputs.hook_frameworks()
    langchain.install()
    when_imported("subprocess", children.follow_subprocesses)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "exec" or type(module := arguments[0]) is not CodeType:
            return
        # The worker may not have imported this file, or not yet, so the project's own functions count by name too.
        is_own = not is_library(module.co_filename) or module.co_filename in ("<string>", "<stdin>")
        if is_own or os.path.basename(module.co_filename) in file_names:
            found = {location_of(code): code.co_name for code in nested_code(module)}
            tools = {
                at: places.get(at, name) for at, name in found.items() if at in places or (is_own and name in names)
            }
            if tools:
                _intercept_once_defined(module, tools)

    sys.addaudithook(audit)


def _intercept_once_defined(module: CodeType, tools: dict[Location, str]) -> None:
    """Steps through a module's top level until its tools exist. A script may call one on the very next line."""
    previous, lines_seen = sys.gettrace(), set()

    def step(frame: FrameType, event: str, _: object) -> Any:
        is_due = frame.f_lineno not in lines_seen and any(line < frame.f_lineno for _, line, _ in tools)
        lines_seen.add(frame.f_lineno)
        if is_due or event == "return":
            for definition in definitions_in(functions_using([frame.f_globals])):
                if name := tools.pop(definition.place, None):
                    make_tool(definition, name)
        if tools and event != "return":
            return step
        sys.settrace(previous)
        frame.f_trace = None
        return None

    sys.settrace(lambda frame, *_: step if frame.f_code is module else None)
