"""Reads OpenTelemetry's spans and log records, as OTLP, the SDKs, Phoenix, ClickHouse, Zipkin and Jaeger write them."""

from typing import Any

from agentci_core.authoring.traces.spans import Span, SpanEvent, hex_id, nanoseconds
from agentci_core.runtime.traces.attributes import INPUT, KIND, OUTPUT
from agentci_core.runtime.traces.messages import first, parse_json, parse_literal

_PARENT_KEYS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parent", "parentSpanContext")


def otel(record: dict[str, Any]) -> Span | None:
    """Reads a span or a log record. Returns None if the record is neither."""
    if "SpanAttributes" in record or "LogAttributes" in record:
        record = _from_clickhouse(record)
    context = record.get("context") or record.get("_spanContext")
    ids = record | context if isinstance(context, dict) else record
    trace = first(ids, "traceId", "trace_id", "context.trace_id", "TraceId")
    if not trace:
        return None
    id = first(ids, "spanId", "span_id", "context.span_id", "SpanId")
    if not id and ("attributes" in record or "localEndpoint" in record):
        id = record.get("id")
    if not id:
        return None
    trace, id = hex_id(trace, 32), hex_id(id, 16)
    attributes = _fields(first(record, "attributes", "span_attributes", "tags"))
    if "context.span_id" in record:  # a row of Phoenix's data frame
        columns = ((key, value) for key, value in record.items() if key.startswith("attributes.") and value)
        attributes |= {key.removeprefix("attributes."): value for key, value in columns}
    start = first(record, "startTimeUnixNano", "start_time", "startTime", "start_time_unix_nano", "start_timestamp")
    if not start and ("body" in record or "eventName" in record):
        return _log_record(trace, id, record, attributes)
    if kind := record.get("span_kind"):
        attributes.setdefault(KIND, kind)
    parent = first(record, *_PARENT_KEYS)
    events = [_event(each, _fields(each.get("attributes"))) for each in _list(first(record, "events", "span_events"))]
    start = nanoseconds(start or record.get("timestamp"))
    end = nanoseconds(first(record, "endTimeUnixNano", "end_time", "endTime", "end_time_unix_nano", "end_timestamp"))
    if not end and "localEndpoint" in record:  # Zipkin gives a duration, in microseconds
        end = start + int(record.get("duration") or 0) * 1000
    return Span(
        trace=trace,
        id=id,
        parent=hex_id(first(parent, "span_id", "spanId") if isinstance(parent, dict) else parent, 16),
        name=str(first(record, "name", "span_name") or ""),
        start=start,
        end=end,
        attributes=attributes,
        events=events,
        error=_error(record),
    )


def _from_clickhouse(row: dict[str, Any]) -> dict[str, Any]:
    """Renames a row of the collector's `otel_traces` or `otel_logs` table to the fields that the SDKs write."""
    time = first(row, "Timestamp", "timestamp")  # the CSV reader respells the names that Langfuse has too
    ids = {"traceId": first(row, "TraceId", "traceId"), "spanId": row.get("SpanId")}
    if "LogAttributes" in row:
        fields = {"body": row.get("Body"), "eventName": row.get("EventName"), "timestamp": time}
        return ids | fields | {"attributes": _clickhouse_map(row["LogAttributes"])}
    keys = ("Timestamp", "Name", "Attributes")
    columns = (_clickhouse_list(row.get(f"Events.{key}")) for key in keys)
    events = [dict(zip(keys, event, strict=True)) for event in zip(*columns, strict=False)] or _list(row.get("Events"))
    start, duration = nanoseconds(time), row.get("Duration")
    return ids | {
        "parentSpanId": row.get("ParentSpanId"),
        "name": row.get("SpanName") or "span",
        "startTime": start,
        "endTime": start + round(float(duration)) if start and duration not in (None, "") else 0,
        "attributes": _clickhouse_map(row["SpanAttributes"]),
        "events": [{key.lower(): event.get(key) for key in keys} for event in events],
        "status": {"code": row.get("StatusCode"), "message": first(row, "StatusMessage", "statusMessage")},
    }


def _clickhouse_map(value: Any) -> Any:
    """Parses a map. CSV holds it in single quotes, as Python would print it."""
    if isinstance(value := parse_literal(value), str) and value:
        raise ValueError("The attributes are not a map.")
    return value


def _clickhouse_list(value: Any) -> list[Any]:
    is_printed = isinstance(value, str) and value.startswith("[")
    return _list(_clickhouse_map(f"{{'items':{value}}}")["items"] if is_printed else value)


def jaeger(record: dict[str, Any]) -> Span | None:
    """Reads a span in Jaeger's JSON."""
    if "spanID" not in record or "traceID" not in record:
        return None
    tags = _fields(record.get("tags"))
    logs = [(log, _fields(log.get("fields"))) for log in record.get("logs") or ()]
    start = nanoseconds(record.get("startTime"))
    references = sorted(record.get("references") or (), key=lambda each: each.get("refType") != "CHILD_OF")
    return Span(
        trace=str(record["traceID"]).zfill(32),
        id=str(record["spanID"]),
        parent=str(next((each["spanID"] for each in references), record.get("parentSpanID", ""))),
        name=str(record.get("operationName") or ""),
        start=start,
        end=start + int(record.get("duration") or 0) * 1000,
        attributes=tags,
        events=[_event(log, fields) for log, fields in logs],
        error=str(tags.get("otel.status_description") or "failed") if tags.get("error") in (True, "true") else "",
    )


def _log_record(trace: str, id: str, record: dict[str, Any], attributes: dict[str, Any]) -> Span:
    body = parse_json(_value(record.get("body")))
    fields = body if isinstance(body, dict) else {"content": body}
    # Amazon's distribution moves a span's input and output into a log record.
    moved = {key: fields[name] for key, name in ((INPUT, "input"), (OUTPUT, "output")) if name in fields}
    return Span(trace, id, "", "", 0, 0, moved, [_event(record, attributes | fields)], "")


def _event(record: dict[str, Any], fields: dict[str, Any]) -> SpanEvent:
    time = first(record, "timeUnixNano", "time_unix_nano", "timestamp", "time", "observedTimeUnixNano")
    name = first(record, "name", "eventName", "event_name") or first(fields, "event.name", "event")
    return nanoseconds(time), str(name), fields


def _error(record: dict[str, Any]) -> str:
    status = record.get("status")
    status = status if isinstance(status, dict) else record
    code = first(status, "code", "status_code", "status")
    if code != 2 and "ERROR" not in str(code).upper():
        return ""
    return str(first(status, "message", "description", "status_message") or "failed")


def _list(value: Any) -> list[Any]:
    return value if isinstance(value := parse_json(value), list) else []


def _fields(fields: Any) -> dict[str, Any]:
    if isinstance(fields := parse_json(fields), list):
        return {each["key"]: _value(each.get("value")) for each in fields}
    return fields if isinstance(fields, dict) else {}


def _value(value: Any) -> Any:
    """Unwraps an OTLP value, such as `{"stringValue": ...}`."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    if "stringValue" in value:
        return value["stringValue"]
    [(kind, inner)] = value.items()
    match kind.replace("_v", "V"):
        case "intValue":
            return int(inner)
        case "arrayValue":
            return [_value(item) for item in inner.get("values") or ()]
        case "kvlistValue":
            return _fields(inner.get("values"))
        case "stringValue" | "boolValue" | "doubleValue" | "bytesValue":
            return inner
    return value
