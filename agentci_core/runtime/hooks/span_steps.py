"""Adds the steps of one finished GenAI span to a trial's trace."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ..traces import attributes as names
from ..traces.messages import parse_json
from ..traces.spans import SpanContent
from ..tracing import Trace
from .stores import passage

_LAYER = "span"


def read_span(
    trace: Trace, attributes: Mapping[str, Any], start: int, error: str | None, below: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Adds the span's steps, and returns its tool or model step.

    It skips a call that a span `below` this one has reported, since two instrumentations of one call nest like that.
    An agent's span adds nothing: it sums up its model calls, which would count twice.
    """
    kind = names.genai_kind(attributes)
    # OpenTelemetry's SDK stores lists as tuples.
    span = SpanContent({key: list(value) if isinstance(value, tuple) else value for key, value in attributes.items()})
    if kind == "tool":
        return _add_tool_call(trace, span, start, error, below)
    if kind == "model" and not error and not any(step["kind"] == "model" for step in below):
        return [_add_model_call(trace, span, attributes, start)]
    if kind == "retrieval" and isinstance(documents := span.documents, list):
        texts = [each if isinstance(each, str) else passage(each) for each in documents]
        trace.add("retrieval", passages=list(filter(None, texts)))
    return []


def _add_tool_call(
    trace: Trace, span: SpanContent, start: int, error: str | None, below: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    call = span.call
    if not call.name:
        raise ValueError("a tool's span has no name")
    if any(step.get("name") == call.name and step["arguments"] == call.arguments for step in below):
        return []
    step = trace.tool_started(call.name, call.arguments, _LAYER, id=call.id or None, start=start)
    trace.tool_ended(step, call.result, error or call.error or None)
    return [step]


def _add_model_call(trace: Trace, span: SpanContent, attributes: Mapping[str, Any], start: int) -> dict[str, Any]:
    for message in reversed(span.inputs) if trace.awaits_any(_LAYER) else ():
        for sent in message.results:
            trace.tool_answered(_LAYER, sent.id, sent.result, bool(sent.error))
    for message in span.outputs:
        for call in message.calls:
            trace.tool_asked(call.name, call.arguments, _LAYER, call.id or None, start=start)
        for call in message.hosted_calls:
            step = trace.tool_started(call.name, call.arguments, _LAYER, id=call.id or None, start=start)
            trace.tool_ended(step, call.result)
    return trace.add(
        "model",
        layer=_LAYER,
        start=start,
        end=time.time_ns(),
        model=attributes.get(names.RESPONSE_MODEL),
        requested=attributes.get(names.REQUESTED_MODEL),
        **span.tokens.as_step(),
        # Most instrumentations leave the reply out by default, and then a tool call would not show.
        offered=bool(span.outputs and parse_json(attributes.get(names.TOOL_DEFINITIONS))),
    )
