"""Reads the attributes of one GenAI span, in today's conventions and in the older ones that are still emitted."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import Any

from ..replies.usage import Tokens, read_usage
from ..serialization import decoded
from ..tracing import Trace
from .stores import passage

_LAYER = "span"
_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "model"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
}
_USAGE = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    "completion_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
    "reasoning_tokens": ("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
    "cached_tokens": ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    "cache_write_tokens": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
    ),
}


def kinds_of(attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """An agent's span has none: it sums up its model calls, which would count twice."""
    operation = attributes.get("gen_ai.operation.name")
    if operation is None:
        if "gen_ai.tool.name" in attributes:
            return ("tool",)
        return ("model",) if "gen_ai.request.model" in attributes else ()
    return (_KINDS[operation],) if operation in _KINDS else ()


def read_span(
    trace: Trace, attributes: Mapping[str, Any], start: int, error: str | None, below: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Adds the span's steps unless one in `below` is the same call, and returns its own."""
    kinds = kinds_of(attributes)

    def first(*names: str) -> Any:
        return next((attributes[name] for name in names if attributes.get(name) is not None), None)

    if "tool" in kinds:
        name, id = attributes["gen_ai.tool.name"], attributes.get("gen_ai.tool.call.id")
        arguments = decoded(first("gen_ai.tool.call.arguments", "tool_arguments"))
        if not any(step.get("name") == name and step["arguments"] == arguments for step in below):
            step = trace.tool_started(name, arguments, _LAYER, id=id, start=start)
            trace.tool_ended(step, decoded(first("gen_ai.tool.call.result", "tool_response")), error)
            return [step]
    elif "retrieval" in kinds:
        documents = decoded(attributes.get("gen_ai.retrieval.documents"))
        if isinstance(documents, (list, tuple)):
            texts = [each if isinstance(each, str) else passage(each) for each in documents]
            trace.add("retrieval", passages=list(filter(None, texts)))
    elif "model" in kinds and not error and not any(step["kind"] == "model" for step in below):
        for part in reversed([*_parts(attributes.get("gen_ai.input.messages"), "tool_call_response")]):
            trace.tool_answered(_LAYER, part.get("id"), decoded(part.get("response", part.get("result"))))
        output = attributes.get("gen_ai.output.messages")
        for call in [*_parts(output, "tool_call"), *_flattened_calls(attributes)]:
            trace.tool_asked(call["name"], decoded(call.get("arguments")), _LAYER, call.get("id"), start=start)
        _read_hosted_tools(trace, output, start)
        step = trace.add(
            "model",
            layer=_LAYER,
            start=start,
            end=time.time_ns(),
            model=attributes.get("gen_ai.response.model"),
            requested=attributes.get("gen_ai.request.model"),
            **_tokens(attributes).as_step(),
            # Most instrumentations leave the reply out by default, and then a tool call would not show.
            offered=bool(output and decoded(attributes.get("gen_ai.tool.definitions"))),
        )
        return [step]
    return []


def _tokens(attributes: Mapping[str, Any]) -> Tokens:
    usage = {
        field: next((attributes[name] for name in names if attributes.get(name) is not None), None)
        for field, names in _USAGE.items()
    }
    if attributes.get("gen_ai.operation.name") == "embeddings":
        usage["completion_tokens"] = 0
    cached = (usage["cached_tokens"] or 0) + (usage["cache_write_tokens"] or 0)
    if usage["prompt_tokens"] is not None and usage["prompt_tokens"] < cached:  # Anthropic's count, passed on as it is
        usage["prompt_tokens"] += cached
    return read_usage(usage)


def _read_hosted_tools(trace: Trace, output: Any, start: int) -> None:
    """Adds the tools that the provider ran. Their calls and results are both in the model's own message."""
    results = {part.get("id"): part for part in _parts(output, "server_tool_call_response") if part.get("id")}
    for call in _parts(output, "server_tool_call"):
        arguments = _payload(call.get("server_tool_call"))
        step = trace.tool_started(call["name"], arguments, _LAYER, id=call.get("id"), start=start)
        trace.tool_ended(step, _payload(results.get(call.get("id"), {}).get("server_tool_call_response")))


def _payload(details: Any) -> Any:
    """Returns a hosted tool's arguments or result without `type`, which only repeats the tool's name."""
    details = decoded(details)
    return {key: value for key, value in details.items() if key != "type"} if isinstance(details, dict) else details


def _parts(messages: Any, kind: str) -> Iterator[dict[str, Any]]:
    messages = decoded(messages)
    for message in messages if isinstance(messages, (list, tuple)) else ():
        yield from (part for part in decoded(message).get("parts") or () if part.get("type") == kind)


def _flattened_calls(attributes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    index = 0
    while f"{(prefix := f'gen_ai.completion.0.tool_calls.{index}')}.name" in attributes:
        yield {key: attributes.get(f"{prefix}.{key}") for key in ("id", "name", "arguments")}
        index += 1
