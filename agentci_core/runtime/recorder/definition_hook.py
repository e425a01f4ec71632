"""Notices the moment at which the agent is defined. A script may call it on the very next line."""

from __future__ import annotations

import json
import os
import sys
from types import CodeType, FrameType

from .. import hooks
from ..loading import is_library
from ..mocks import outputs
from . import SETTINGS_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    """Installs the capture hooks, and waits for the agent's module to run."""
    settings = json.loads(os.environ[SETTINGS_VARIABLE])
    settings["environ"] = dict(os.environ)
    hooks.install(libraries=settings["capture"])
    outputs.hook_frameworks()  # now, since handoffs are made before the agent is there

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and type(code := arguments[0]) is CodeType and _may_be(settings["entry"], code.co_filename):
            _follow(code, settings)

    sys.addaudithook(audit)


def _may_be(entry: str, file: str) -> bool:
    if os.path.isabs(entry):
        return os.path.basename(file) == os.path.basename(entry) and os.path.realpath(file) == os.path.realpath(entry)
    stem = os.sep + entry.replace(".", os.sep)
    return os.path.abspath(file).endswith((f"{stem}.py", f"{stem}{os.sep}__init__.py"))


def _follow(code: CodeType, settings: dict[str, Any]) -> None:
    """Steps through the module's top level until the agent is there. No import hook sees `__main__`."""
    from .agent import record_agent

    previous = sys.gettrace()

    def step(frame: FrameType, event: str, _: object) -> Any:
        if record_agent(frame.f_globals, settings) or event == "return":
            sys.settrace(previous)
            frame.f_trace = None
            return None
        return step

    def enter(frame: FrameType, *_: object) -> Any:
        if frame.f_code is not code:
            return None
        is_namesake = not os.path.isabs(settings["entry"]) and frame.f_globals.get("__name__") != settings["entry"]
        if is_namesake and is_library(code.co_filename):
            sys.settrace(previous)
            return None
        return step

    sys.settrace(enter)
