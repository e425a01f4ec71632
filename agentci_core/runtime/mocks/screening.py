"""Reads which tools a model asks for before the agent does, and stops the agent if it could run one for real."""

from __future__ import annotations

import os

from .. import tracing
from ..traffic.exchange import SCREENS
from . import langchain, outputs, parent
from .calls import Mocks, running_tool
from .choice import mocks_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ..traffic.request import ModelRequest

# How far mocks reach a tool, as the process in which the model asked for it can tell.
NO_CODE, INTERCEPTED, UNKNOWN, HOSTED = "no code", "intercepted", "unknown", "hosted"

_CALL_TYPES = ("function_call", "custom_tool_call", "tool_use")
_CALL_KEYS = ("function", "custom", "function_call", "functionCall", "toolUse")
_PARTS = (
    *("choices", "candidates", "message", "delta", "content", "parts", "tool_calls", "response", "output", "item"),
    *("content_block", "contentBlockStart", "start", *_CALL_KEYS),
)
"""The keys that lead to a call. The others hold its arguments, or repeat the tools that the request offered."""


def install() -> None:
    SCREENS[:] = [_screen_for]


def tool_names(part: Any, key: str = "") -> Iterator[str]:
    """Yields the names of the tools that a reply, or an event of a stream, asks the agent to run."""
    if isinstance(part, list):
        for item in part:
            yield from tool_names(item, key)
    elif isinstance(part, dict):
        kind = part.get("type")
        if part.get("name") and (key in (*_CALL_KEYS, "tool_calls") or kind in _CALL_TYPES):
            yield str(part["name"])
        elif isinstance(kind, str) and kind.endswith("_call") and "call_id" in part and kind not in _CALL_TYPES:
            yield kind.removesuffix("_call")  # one of OpenAI's own tools that the agent runs, such as its shell
        else:
            for name in part.keys() & _PARTS:
                yield from tool_names(part[name], name)


def hosted_mcp_tools(body: dict[str, Any]) -> Iterator[str]:
    """Yields the MCP tools that a request lets the provider call by itself. A server that lists none stands for all."""
    for tool in body.get("tools") or ():
        if isinstance(tool, dict) and tool.get("type") == "mcp":
            allowed = tool.get("allowed_tools")
            names = allowed.get("tool_names") if isinstance(allowed, dict) else allowed
            yield from names or [str(tool.get("server_label"))]
    for server in body.get("mcp_servers") or ():
        yield from (server.get("tool_configuration") or {}).get("allowed_tools") or [str(server.get("name"))]


def _screen_for(trace: tracing.Trace | None, request: ModelRequest) -> Callable[[dict[str, Any]], None] | None:
    if not (parent.is_child_process() or ("mocks" in trace.extras if trace else Mocks.ever_on)):
        return None
    if not running_tool():  # a tool that has `real: true` may do anything
        for name in hosted_mcp_tools(request.body):
            _check(trace, name, HOSTED)
    is_for_output = outputs.is_request_for_output()

    def screen(event: dict[str, Any]) -> None:
        for name in tool_names(event):
            if is_for_output:
                outputs.NAMES.add(name)
            model_asked(trace, name)

    return screen


def model_asked(trace: tracing.Trace | None, name: str) -> None:
    """Stops the agent unless it is safe for it to see that a model asks for this tool."""
    if name in outputs.NAMES:
        _check(trace, name, NO_CODE)
    else:
        _check(trace, name, INTERCEPTED if langchain.intercepts(name) else UNKNOWN)


def _check(trace: tracing.Trace | None, name: str, reach: str) -> None:
    if parent.is_child_process():
        parent.ask(asked=name, reach=reach)
    else:
        check_request([trace] if trace else tracing.running(), name, reach)


def check_request(candidates: list[tracing.Trace], name: str, reach: str) -> None:
    """Stops the agent unless the tool is safe in each of the trials that the request may belong to."""
    if reach == NO_CODE:
        for trace in candidates:
            trace.add("no_code", names=[name])
    elif reach != INTERCEPTED:
        unsafe = [trace for trace in candidates if not _is_safe(trace, name, reach)]
        if unsafe or not candidates:
            namesakes = unsafe[0].tools.namesakes(name) if unsafe and unsafe[0].tools else []
            stop_trials(unsafe, _why_stopped(name, reach, namesakes))


def _is_safe(trace: tracing.Trace, name: str, reach: str) -> bool:
    if not (mocks := trace.extras.get("mocks")):
        return True
    own = [mocks.entries[index] for index in mocks_for(mocks.entries, name)]
    # The arguments may not have arrived yet, so `real` must hold for any.
    if all(mock.get("real") for mock in own) and any(not mock["arguments"] for mock in own):
        return True
    return reach != HOSTED and bool(trace.tools) and trace.tools.intercepts(trace, name, is_mocked=bool(own))


def _why_stopped(name: str, reach: str, namesakes: list[str]) -> str:
    if reach == HOSTED:
        return (
            f"The agent was stopped before it let its model's provider call the MCP tool or server {name}, where no "
            f"mock reaches. To allow that, add {{name: {name}, real: true}} to `tool_mocks`."
        )
    if namesakes:
        return (
            f"The model asked for {name}, and nothing shows that the agent runs {namesakes[0]} for it, so the agent "
            f"was stopped before it could run the real tool. Move all of the tool's code into one function named "
            f"{name}, and list its path in the config's `tools`. List {namesakes[0]} only if the agent does nothing "
            "else for this tool, since anything else would run for real."
        )
    return (
        f"The model asked for {name}, which has no mock that AgentCI can apply, so the agent was stopped before it "
        f"could run it. Make it a function named {name} and give it a mock. If it is harmless, or the agent only "
        f"passes the request on, add {{name: {name}, real: true}} to `tool_mocks`."
    )


def may_be_mocked(candidates: list[tracing.Trace]) -> bool:
    """Tells whether code that belongs to one of these trials, or with none to a past one, may be under mocks."""
    return any("mocks" in trace.extras for trace in candidates) if candidates else Mocks.ever_on


def stop_if_mocked(why: str) -> None:
    """Stops the agent if the running code may belong to a trial with mocks."""
    if parent.is_child_process():
        parent.ask(stop=why)
    elif running := tracing.running():
        stop_trials([trace] if (trace := tracing.current()) else running, why)


def stop_trials(candidates: list[tracing.Trace], why: str) -> None:
    """Fails those of the trials that have mocks, and ends the worker at once, since any exception could be caught."""
    if may_be_mocked(candidates):
        if not candidates:  # no trial is running, so the process is needed for the next one
            raise SystemExit(why)
        for trace in candidates:
            if "mocks" in trace.extras:
                trace.send({"kind": "stopped", "why": why})
        os._exit(1)
