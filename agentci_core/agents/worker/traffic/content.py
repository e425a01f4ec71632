"""Reads tool calls and tokens from one model call: OpenAI's chat, responses and embeddings, or Anthropic's messages."""

from __future__ import annotations

import json
import time
from typing import Any

from ..describing import decoded, text_of
from ..hooks import guarded
from ..traces import Trace
from .request import ModelRequest

_LAYER = "wire"
_BY_THE_AGENT = ("function_call", "custom_tool_call", "tool_use")
_BY_THE_PROVIDER = ("server_tool_use", "mcp_tool_use", "mcp_call")
_ENDS = ("response.completed", "response.incomplete")
_guarded = guarded("the model's SDK", "model", "tool")


class Content:
    def __init__(self, trace: Trace, request: ModelRequest, start: int) -> None:
        self._trace, self._streamed = trace, False
        self._pending: dict[Any, dict[str, Any]] = {}
        """Tool calls whose arguments are still arriving."""
        self._streamed_items = 0
        for history in (request.body.get("messages"), request.body.get("input")):
            if isinstance(history, list):
                self._read_results(history)
        self._step = trace.add(
            "model",
            layer=_LAYER,
            start=start,
            end=time.time_ns(),
            requested=request.model or None,
            offered=request.offers_tools,
        )

    @property
    def is_in_a_call(self) -> bool:
        return bool(self._pending)

    @_guarded
    def read(self, event: dict[str, Any], streamed: bool) -> None:
        self._streamed = streamed
        self._read(event)

    @_guarded
    def finish(self) -> None:
        self._flush()

    @_guarded
    def _read_results(self, history: list[Any]) -> None:
        for item in reversed(history):  # some servers use an id again, and then the last result is the one
            if not isinstance(item, dict):  # a text to embed
                return
            if item.get("role") in ("tool", "function"):
                self._answered(item.get("tool_call_id") or item.get("name"), item.get("content"))
            elif "call_id" in item and "output" in item:
                self._answered(item["call_id"], item["output"])
            elif isinstance(item.get("content"), list):
                for block in item["content"]:
                    if "tool_use_id" in block:
                        self._answered(block["tool_use_id"], block.get("content"), block.get("is_error"))

    def _answered(self, id: Any, content: Any, failed: Any = False) -> None:
        if self._trace.awaits(_LAYER, id):
            self._trace.tool_answered(_LAYER, id, decoded(text_of(content) or content), bool(failed))

    def _read(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._streamed_items += _is_call(event["item"])
            self._item(event["item"])
        elif kind == "response.output_item.added" and event["item"].get("type") in _BY_THE_AGENT:
            self._trace.tool_named(event["item"].get("name"))
        elif kind == "content_block_start" and "name" in event["content_block"]:
            self._pending[event["index"]] = event["content_block"]
            if event["content_block"].get("type") in _BY_THE_AGENT:
                self._trace.tool_named(event["content_block"]["name"])
        elif kind == "content_block_delta" and event["index"] in self._pending:
            block = self._pending[event["index"]]
            block["arguments"] = block.get("arguments", "") + event["delta"].get("partial_json", "")
        elif kind == "content_block_stop":
            self._flush()
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                self._choice(choice)
        whole = event.get("response") or event.get("message") or event
        # Some servers tell of a stream's calls only in its last event.
        last = whole if kind in _ENDS and not self._streamed_items else event
        for item in last.get("output") or last.get("content") or ():
            self._item(item)
        if isinstance(whole, dict) and whole.get("usage"):
            self._count(whole, is_final=kind != "message_start")

    def _choice(self, choice: dict[str, Any]) -> None:
        message = choice.get("delta") or choice.get("message") or {}
        parts = message.get("tool_calls") or []
        if old_style := message.get("function_call"):
            parts = [{"id": old_style.get("name"), "function": old_style}]
        for position, part in enumerate(parts):
            key = part.get("index", position) if self._streamed else position
            if part.get("id") and self._pending.get(key, part).get("id") != part["id"]:
                self._flush()  # some servers give every call the index 0
            call = self._pending.setdefault(key, {"type": "function_call", "id": part.get("id"), "arguments": ""})
            named = part.get("function") or part.get("custom") or {}
            call["name"] = call.get("name") or named.get("name")
            self._trace.tool_named(named.get("name"))
            more = named.get("arguments") or named.get("input") or ""
            call["arguments"] += more if isinstance(more, str) else json.dumps(more)
        if choice.get("finish_reason") or not self._streamed:
            self._flush()

    def _flush(self) -> None:
        calls, self._pending = self._pending, {}
        for call in calls.values():
            self._item(call)

    def _item(self, item: dict[str, Any]) -> None:
        if not _is_call(item):
            return
        kind = item["type"]
        name = str(item.get("name") or kind.removesuffix("_call"))
        arguments = decoded(item.get("arguments") or item.get("input") or item.get("action") or {})
        id, start = item.get("call_id") or item.get("id"), self._step["start"]
        if kind in _BY_THE_AGENT or "call_id" in item:
            self._trace.tool_asked(name, arguments, _LAYER, id, start=start)
        else:
            step = self._trace.tool_started(name, arguments, _LAYER, id=id, start=start)
            self._trace.tool_ended(step, decoded(item.get("output")))

    def _count(self, reply: dict[str, Any], is_final: bool) -> None:
        usage = reply["usage"]
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
        counts = {"model": reply["model"]} if reply.get("model") else {}
        if (tokens := usage.get("prompt_tokens", usage.get("input_tokens"))) is not None:
            # Anthropic counts cached tokens apart, and OpenAI as a part of the whole.
            counts["input"] = tokens + (0 if "prompt_tokens" in usage else read + written)
            counts.update(cached=read or details.get("cached_tokens") or 0, cache_written=written)
        if is_final:
            counts["output"] = usage.get("completion_tokens", usage.get("output_tokens", 0))
        self._trace.update(self._step, **counts)


def _is_call(item: dict[str, Any]) -> bool:
    kind: str = item.get("type", "")
    return kind in _BY_THE_AGENT or kind in _BY_THE_PROVIDER or kind.endswith("_call")
