"""Captures LangChain's and LangGraph's calls, through a callback handler that LangChain itself adds to every run."""

from __future__ import annotations

import functools
import time
from contextvars import ContextVar
from typing import Any

from .. import tracing
from ..replies.usage import read_usage
from ..serialization import decoded, text_of
from . import guarded

_LAYER = "langchain"
_on_model = guarded("langchain_core", "model", "tool")
_on_tool = guarded("langchain_core", "tool")
_on_retriever = guarded("langchain_core", "retrieval")
_runs: dict[Any, tuple[tracing.Trace, dict[str, Any]]] = {}


def hook(context: Any) -> None:
    from importlib import import_module

    base = import_module("langchain_core.callbacks.base").BaseCallbackHandler
    # As the variable's default, the handler is there in every thread and task.
    handler = type("AgentCI", (_Handler, base), {})()
    context.register_configure_hook(ContextVar("agentci_handler", default=handler), True)


def hook_tools(tools: Any) -> None:
    """Notes the name of each tool that is made, since callbacks tell only of those that are called."""
    original = tools.BaseTool.__init__

    @functools.wraps(original)
    def construct(self: Any, /, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if isinstance(name := getattr(self, "name", None), str):
            tracing.HOOKED_TOOLS.add(name)

    tools.BaseTool.__init__ = construct


class _Handler:
    run_inline = True
    ignore_retry = ignore_custom_event = True

    def on_chain_start(self, *_: Any, parent_run_id: Any = None, **__: Any) -> None:
        if parent_run_id is None and (trace := tracing.current()):
            trace.add("hooked", names=[])  # the trial did run through LangChain, even if it calls no model

    @_on_model
    def on_chat_model_start(self, _: Any, prompts: Any, *, run_id: Any, **details: Any) -> None:
        trace, parameters = tracing.current("model"), details.get("invocation_params") or {}
        if offered := bool(parameters.get("tools") or parameters.get("functions")):
            tracing.current("tool")
        if not trace:
            return
        for message in reversed(prompts[0]):
            if trace.awaits(_LAYER, id := getattr(message, "tool_call_id", None)):
                trace.tool_answered(_LAYER, id, _content(message), message.status == "error")
        structured = (details.get("options") or {}).get("ls_structured_output_format")
        run = {"requested": (details.get("metadata") or {}).get("ls_model_name"), "is_output": bool(structured)}
        _runs[run_id] = trace, {**run, "start": time.time_ns(), "offered": offered and not structured}

    def on_llm_start(self, serialized: Any, prompts: Any, **details: Any) -> None:
        self.on_chat_model_start(serialized, [[]], **details)

    @_on_model
    def on_llm_end(self, result: Any, *, run_id: Any, **_: Any) -> None:
        if run_id not in _runs:
            return
        trace, run = _runs.pop(run_id)
        message = getattr(result.generations[0][0], "message", None) if result.generations[0] else None
        counts: dict[str, Any] = {}
        if usage := getattr(message, "usage_metadata", None):
            counts.update(read_usage(usage).as_step())
            about = getattr(message, "response_metadata", {})
            counts["model"] = about.get("model_name") or about.get("model")
        trace.add("model", layer=_LAYER, end=time.time_ns(), **run, **counts)
        for call in getattr(message, "tool_calls", ()):
            about = {"start": run["start"], "is_output": run["is_output"]}
            trace.tool_asked(call["name"], call["args"], _LAYER, call["id"], **about)

    @_on_tool
    def on_tool_start(self, tool: Any, text: str, *, run_id: Any, inputs: Any = None, **details: Any) -> None:
        if trace := tracing.current("tool"):
            arguments = text if inputs is None else inputs
            _runs[run_id] = trace, trace.tool_started(tool["name"], arguments, _LAYER, id=details.get("tool_call_id"))

    @_on_tool
    def on_tool_end(self, output: Any, *, run_id: Any, **_: Any) -> None:
        if run_id in _runs:
            trace, step = _runs.pop(run_id)
            is_message = hasattr(output, "tool_call_id")
            result = _content(output) if is_message else output
            trace.tool_ended(step, result, result if is_message and output.status == "error" else None)

    @_on_tool
    def on_tool_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
        if run_id in _runs:
            trace, step = _runs.pop(run_id)
            trace.tool_ended(step, error=error)

    @_on_retriever
    def on_retriever_start(self, *_: Any, run_id: Any, **__: Any) -> None:
        if trace := tracing.current("retrieval"):
            _runs[run_id] = trace, {}

    @_on_retriever
    def on_retriever_end(self, documents: Any, *, run_id: Any, **_: Any) -> None:
        if run_id in _runs:
            _runs.pop(run_id)[0].add("retrieval", passages=[document.page_content for document in documents])

    def on_llm_error(self, *_: Any, run_id: Any = None, **__: Any) -> None:
        _runs.pop(run_id, None)

    on_retriever_error = on_llm_error


def _content(message: Any) -> Any:
    return decoded(text_of(message.content) or message.content)
