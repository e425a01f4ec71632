"""Reads which tools a model asks for before the agent does, and stops the agent if it could run one for real."""

from __future__ import annotations

import os

from .. import tracing
from ..traffic.exchange import GUARDS, SCREENS
from . import before_trials, branches, hosted, langchain, outputs, parent
from .calls import Mocks, running_tool
from .choice import is_real, mocks_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from ..traffic.request import ModelRequest

# How far mocks reach a tool, as the process in which the model asked for it can tell.
NO_CODE, INTERCEPTED, UNKNOWN, HOSTED = "no code", "intercepted", "unknown", "hosted"
TOOLS: set[str] = set()
"""The names of the suite's tools."""

_CALL_TYPES = ("function_call", "custom_tool_call", "tool_use")
_CALL_KEYS = ("function", "custom", "function_call", "functionCall", "toolUse")
_PARTS = (
    *("choices", "candidates", "message", "delta", "content", "parts", "tool_calls", "response", "output", "item"),
    *("content_block", "contentBlockStart", "start", "returnControl", "invocationInputs", *_CALL_KEYS),
)
"""The keys that lead to a call. The others hold its arguments, or repeat the tools that the request offered."""


def install(names: Iterable[str]) -> None:
    GUARDS[:], SCREENS[:] = [_screen_request], [_screen_for]
    TOOLS.update(names)


def tool_names(part: Any, key: str = "") -> Iterator[str]:
    """Yields the names of the tools that a reply, or an event of a stream, asks the agent to run."""
    if isinstance(part, list):
        for item in part:
            yield from tool_names(item, key)
    elif isinstance(part, dict):
        kind = part.get("type")
        if part.get("name") and (key in (*_CALL_KEYS, "tool_calls") or kind in _CALL_TYPES):
            yield str(part["name"])
        elif "functionInvocationInput" in part:  # a Bedrock agent that returns control
            yield str(part["functionInvocationInput"].get("function"))
        elif isinstance(kind, str) and kind.endswith("_call") and "call_id" in part and kind not in _CALL_TYPES:
            yield kind.removesuffix("_call")  # one of OpenAI's own tools that the agent runs, such as its shell
        else:
            for name in part.keys() & _PARTS:
                yield from tool_names(part[name], name)


def _screen_request(method: str, url: str, body: object) -> None:
    """Stops the agent before it lets a provider run a tool. A tool that has `real: true` may do anything."""
    trace = tracing.current()
    if _is_under_mocks(trace) and not running_tool():
        for name in hosted.tools_of(method, url, body):
            _check(trace, name, HOSTED)


def _screen_for(trace: tracing.Trace | None, _: ModelRequest) -> Callable[[dict[str, Any]], None] | None:
    if not _is_under_mocks(trace):
        return None
    is_for_output = outputs.is_request_for_output()

    def screen(event: dict[str, Any]) -> None:
        for name in tool_names(event):
            if is_for_output:
                outputs.NAMES.add(name)
            model_asked(trace, name)

    return screen


def _is_under_mocks(trace: tracing.Trace | None) -> bool:
    return parent.is_child_process() or before_trials.is_now() or ("mocks" in trace.extras if trace else Mocks.ever_on)


def model_asked(trace: tracing.Trace | None, name: str) -> None:
    """Stops the agent unless it is safe for it to see that a model asks for this tool."""
    if name in outputs.NAMES:
        _check(trace, name, NO_CODE)
        return
    is_langchain_tool = langchain.intercepts(name)
    # Only a child process knows its own code. The worker reads its own once it has looked for the tool's function.
    work = branches.real_work(name, TOOLS, is_langchain_tool) if parent.is_child_process() else None
    _check(trace, name, INTERCEPTED if is_langchain_tool else UNKNOWN, work)


def _check(trace: tracing.Trace | None, name: str, reach: str, work: str | None = None) -> None:
    if parent.is_child_process():
        parent.ask(asked=name, reach=reach, work=work)
    else:
        check_request([trace] if trace else tracing.running(), name, reach, work)


def check_request(candidates: list[tracing.Trace], name: str, reach: str, work: str | None) -> None:
    """Stops the agent unless the tool is safe in each of the trials that the request may belong to.

    `work` is what a child process has found that the tool's branch would do for real.
    """
    if reach == NO_CODE:
        for trace in candidates:
            trace.add("no_code", names=[name])
        return
    before_trials.check(name)
    mocked = [each for each in candidates if "mocks" in each.extras and not is_real(each.extras["mocks"].entries, name)]
    if reach != INTERCEPTED:
        unsafe = [trace for trace in mocked if reach == HOSTED or not _is_intercepted(trace, name)]
        if unsafe or not candidates:
            namesakes = unsafe[0].tools.namesakes(name) if unsafe and unsafe[0].tools else []
            stop_trials(unsafe, _why_stopped(name, reach, namesakes))
    if mocked and (work := work or branches.real_work(name, TOOLS, reach == INTERCEPTED)):
        stop_trials(
            mocked,
            f"The model asked for {name}, and the agent's branch for it has {work}, which no mock replaces. The agent "
            f"was stopped before that could run. Move it into the function {name}. If it is harmless, put it in a "
            "function of its own, and give that `real: true`.",
        )


def _is_intercepted(trace: tracing.Trace, name: str) -> bool:
    is_mocked = bool(mocks_for(trace.extras["mocks"].entries, name))
    return bool(trace.tools) and trace.tools.intercepts(trace, name, is_mocked)


def _why_stopped(name: str, reach: str, namesakes: list[str]) -> str:
    if reach == HOSTED:
        return hosted.why_stopped(name)
    if namesakes:
        return (
            f"The model asked for {name}, and nothing shows that the agent runs {namesakes[0]} for it, so the agent "
            f"was stopped before it could run the real tool. Move all of the tool's code into one function named "
            f"{name}, and call that for the tool. If the agent looks it up by name, list its path in `tools`."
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
