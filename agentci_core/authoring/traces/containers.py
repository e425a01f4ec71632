"""Finds the spans in a record. Exporters wrap them in many ways, so anything that is not a span is searched."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agentci_core.authoring.traces.otel import jaeger, otel
from agentci_core.authoring.traces.spans import INNER, TRANSCRIPT, WHOLE_TRACE, Span, nanoseconds
from agentci_core.runtime.traces.attributes import INPUT, KIND, OUTPUT
from agentci_core.runtime.traces.messages import first, parse_json, parse_literal

Reader = Callable[[dict[str, Any]], Span | None]
"""None if the record is not of its format."""

_INNER = ("observations", "child_runs", "children")
_PARENT_OBSERVATION = ("parentObservationId", "parent_observation_id")
_ENVELOPES = frozenset(("resourceSpans", "scopeSpans", "spans"))
_NO_SPANS = frozenset(("resource", "scope", "processes", "scores"))


def langfuse(record: dict[str, Any]) -> Span | None:
    """Reads a Langfuse observation or trace, in the API's camel case or the SDK's and blob storage's snake case."""
    trace, kind = first(record, "traceId", "trace_id"), record.get("type")
    is_trace = not trace and ("observations" in record or ("timestamp" in record and "input" in record))
    if "id" not in record or not (is_trace or (trace and kind)):
        return None
    metadata = parse_json(record.get("metadata"))
    attributes = parse_json(metadata.get("attributes")) if isinstance(metadata, dict) else None
    fields = {"langfuse.observation.type": kind, INPUT: record.get("input"), OUTPUT: record.get("output")}
    own = {key: value for key, value in fields.items() if value is not None}
    has_failed = record.get("level") == "ERROR"
    states_parent = trace and not record.keys().isdisjoint(_PARENT_OBSERVATION)
    return Span(
        trace=str(trace or record["id"]),
        id=str(record["id"]) if trace else WHOLE_TRACE,
        parent=str(first(record, *_PARENT_OBSERVATION) or WHOLE_TRACE) if states_parent else "",
        name=str(record.get("name") or ""),
        start=nanoseconds(first(record, "startTime", "start_time", "timestamp")),
        end=nanoseconds(first(record, "endTime", "end_time")),
        attributes=attributes | own if isinstance(attributes, dict) else own,
        events=[],
        error=str(first(record, "statusMessage", "status_message") or "failed") if has_failed else "",
    )


def langsmith(record: dict[str, Any]) -> Span | None:
    """Reads a LangSmith run."""
    id = first(record, "id", "run_id")
    if not id or not ("run_type" in record or "dotted_order" in record or record.keys() >= {"outputs", "end_time"}):
        return None
    lineage = [step.partition("Z")[2] for step in str(record.get("dotted_order") or "").split(".")]
    # From the root down to the parent. A CSV cell holds the list as text.
    ancestors = lineage[:-1] or re.findall(r"[\w-]+", str(record.get("parent_run_ids") or ""))
    parent = record.get("parent_run_id") or "".join(ancestors[-1:])
    trace = first(record, "trace_id", "traceId") or "".join(ancestors[:1])
    inputs, outputs = parse_literal(record.get("inputs")), parse_literal(record.get("outputs"))
    attributes = {KIND: record.get("run_type"), INPUT: inputs, OUTPUT: outputs}
    lacks_trace = not trace if parent else str(record.get("is_root")).lower() == "false"
    has_failed = str(record.get("status")).lower() == "error"
    return Span(
        trace=str(trace or parent or id),
        id=str(id),
        parent=str(parent),
        name=str(record.get("name") or ""),
        start=nanoseconds(first(record, "start_time", "startTime")),
        end=nanoseconds(first(record, "end_time", "endTime")),
        attributes=attributes | {INNER: True} if lacks_trace else attributes,
        events=[],
        error=str(first(record, "error", "error_preview") or ("failed" if has_failed else "")),
    )


def openai_chat(record: dict[str, Any]) -> Span | None:
    """Reads a chat in OpenAI's fine-tuning format, or a logged request with its response."""
    request = first(record, "request", "body", "input") if "messages" not in record else record
    messages = request.get("messages") if isinstance(request, dict) else None
    if not (isinstance(messages, list) and messages and isinstance(messages[0], dict) and "role" in messages[0]):
        return None
    if isinstance(messages[-1], dict) and messages[-1].get("weight") == 0:  # a reply not to be learnt from
        messages = messages[:-1] or messages
    reply = first(record, "response", "choices", "completion", "preferred_output", "output")
    id = hashlib.sha256(json.dumps([messages, reply], sort_keys=True).encode()).hexdigest()[:32]
    attributes = {KIND: "llm", INPUT: messages, OUTPUT: reply} if reply else {TRANSCRIPT: messages}
    return Span(id, id, "", "", 0, 0, attributes, [], "")


FORMATS: dict[str, Reader] = {
    "otel": otel,
    "openinference": otel,
    "jaeger": jaeger,
    "langsmith": langsmith,
    "langfuse": langfuse,
    "openai-chat": openai_chat,
}


def spans_in(record: Any, readers: Sequence[Reader]) -> Iterator[Span]:
    """Yields the spans in a record, at any depth."""
    if isinstance(record, list):
        for item in record:
            yield from spans_in(item, readers)
    elif isinstance(record, dict):
        for read in readers if _ENVELOPES.isdisjoint(record) else ():
            if span := read(record):
                yield span
                for key in _INNER:
                    for inner in spans_in(record[key], readers) if record.get(key) else ():
                        yield inner._replace(trace=span.trace, parent=inner.parent or span.id)
                return
        for key, part in record.items():
            if key not in _NO_SPANS:
                yield from spans_in(parse_json(part), readers)
