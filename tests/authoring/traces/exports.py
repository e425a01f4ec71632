"""One exchange, as each dialect writes it."""

import base64
import csv
import io
import json

SYSTEM, ASKED, ANSWER = "You are Shopbot.", "Where is order A-17?", "Your parcel has the number TRK-9041."
ARGUMENTS, RESULT = {"order_id": "A-17"}, {"tracking": "TRK-9041"}
TRACE = "ab" * 16
J = json.dumps

CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": J(ARGUMENTS)}}
OPENAI = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": J(RESULT)},
    {"role": "assistant", "content": ANSWER},
]


def chat(asked, answer="Yes.", *between):
    return {"messages": [{"role": "user", "content": asked}, *between, {"role": "assistant", "content": answer}]}


def _blocks(key, text, call, result, assistant="assistant", result_role="user"):
    roles = ["system", "user", assistant, result_role, assistant]
    parts = [text(SYSTEM), text(ASKED), call, result, text(ANSWER)]
    return [{"role": role, key: [part]} for role, part in zip(roles, parts, strict=True)]


def _constructed(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


MESSAGES = {
    "openai": OPENAI,
    "openai functions": [
        *OPENAI[:2],
        {"role": "assistant", "function_call": CALL["function"]},
        {"role": "function", "name": "lookup", "content": J(RESULT)},
        OPENAI[4],
    ],
    "openai responses": [
        {"role": "developer", "content": SYSTEM},
        {"role": "user", "content": [{"type": "input_text", "text": ASKED}]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": J(RESULT)},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
    ],
    "otel parts": _blocks(
        "parts",
        lambda text: {"type": "text", "content": text},
        {"type": "tool_call", "id": "c1", "name": "lookup", "arguments": ARGUMENTS},
        {"type": "tool_call_response", "id": "c1", "response": RESULT},
        result_role="tool",
    ),
    "anthropic": _blocks(
        "content",
        lambda text: {"type": "text", "text": text},
        {"type": "tool_use", "id": "c1", "name": "lookup", "input": ARGUMENTS},
        {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": J(RESULT)}]},
    ),
    "gemini": _blocks(
        "parts",
        lambda text: {"text": text, "inline_data": None},
        {"functionCall": {"name": "lookup", "args": ARGUMENTS}},
        {"functionResponse": {"name": "lookup", "response": RESULT}},
        assistant="model",
    ),
    "bedrock": _blocks(
        "content",
        lambda text: {"text": text},
        {"toolUse": {"toolUseId": "c1", "name": "lookup", "input": ARGUMENTS}},
        {"toolResult": {"toolUseId": "c1", "content": [{"json": RESULT}]}},
    ),
    "vercel": _blocks(
        "content",
        lambda text: {"type": "text", "text": text},
        {"type": "tool-call", "toolCallId": "c1", "toolName": "lookup", "input": ARGUMENTS},
        {"type": "tool-result", "toolCallId": "c1", "toolName": "lookup", "output": {"type": "json", "value": RESULT}},
        result_role="tool",
    ),
    "langchain": [
        _constructed("SystemMessage", content=SYSTEM),
        _constructed("HumanMessage", content=ASKED),
        _constructed("AIMessage", content="", tool_calls=[{"name": "lookup", "args": ARGUMENTS, "id": "c1"}]),
        _constructed("ToolMessage", content=J(RESULT), tool_call_id="c1"),
        _constructed("AIMessageChunk", content=ANSWER),
    ],
}


def span(id, attributes, *, parent=None, start=None, end=None, trace=TRACE, events=(), **more):
    """As Python's SDK prints it. Times are seconds."""
    start = id if start is None else start
    return {
        "name": "step",
        "context": {"trace_id": f"0x{trace}", "span_id": f"0x{id:016x}"},
        "parent_id": parent and f"0x{parent:016x}",
        "start_time": f"2026-01-01T00:00:{start:02}Z",
        "end_time": f"2026-01-01T00:00:{end or start:02}.5Z",
        "attributes": attributes,
        "events": [{"name": name, "attributes": fields} for name, fields in events],
        **more,
    }


def model(sent, reply=None):
    sent = [{"role": "user", "content": sent}] if isinstance(sent, str) else sent
    reply = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
    return {"gen_ai.operation.name": "chat", "gen_ai.input.messages": J(sent), "gen_ai.output.messages": J([reply])}


def agent(asked=None, answer=None):
    return {"openinference.span.kind": "AGENT", "input.value": asked, "output.value": answer}


def tool(name, arguments=None, result=None):
    fields = {"name": name, "call.arguments": arguments and J(arguments), "call.result": result and J(result)}
    return {"gen_ai.operation.name": "execute_tool"} | {f"gen_ai.tool.{key}": part for key, part in fields.items()}


def two_calls(messages, attributes=model):
    """No span shows the tool, so all of it must come from the messages."""
    return [span(1, attributes(messages[:2], messages[2])), span(2, attributes(messages[:4], messages[4]))]


def _flat(value, prefix):
    if not isinstance(value, dict | list):
        return {} if value is None else {prefix: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, part in parts for name, leaf in _flat(part, f"{prefix}.{key}").items()}


def _inferred(messages):
    calls = [{"tool_call": CALL}]
    return [{"message": each | ({"tool_calls": calls} if "tool_calls" in each else {})} for each in messages]


def _phoenix(sent, reply):
    llm = {"input_messages": _inferred(sent), "output_messages": _inferred([reply])}
    return {"openinference": {"span": {"kind": "LLM"}}, "llm": llm}


def _openinference(sent, reply):
    return {"openinference.span.kind": "LLM"} | _flat(_phoenix(sent, reply)["llm"], "llm")


def _frame_row(each):
    def cell(messages):
        calls = {"message.tool_calls": [_flat(CALL, "tool_call")]}
        plain = [{key: part for key, part in one["message"].items() if key != "tool_calls"} for one in messages]
        return [_flat(one, "message") | ({} if one["content"] else calls) for one in plain]

    columns = {f"attributes.llm.{key}": cell(part) for key, part in each["attributes"]["llm"].items()}
    return _flat(each["context"], "context") | {"span_kind": "LLM", "start_time": each["start_time"]} | columns


def _numbered(sent, reply):
    return _flat(sent, "gen_ai.prompt") | _flat([reply], "gen_ai.completion") | {"llm.request.type": "chat"}


def _events(sent, reply):
    said = [(f"gen_ai.{each['role']}.message", {**each, "id": each.get("tool_call_id")}) for each in sent]
    return [*said, ("gen_ai.choice", {"index": 0, "message": reply})]


def _any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def _pairs(fields):
    return [{"key": key, "value": _any_value(part)} for key, part in fields.items() if part is not None]


def _otlp_span(id, attributes):
    ids = {"traceId": bytes.fromhex(TRACE), "spanId": id.to_bytes(8)}
    fields = {key: base64.b64encode(part).decode() for key, part in ids.items()}
    fields |= {"startTimeUnixNano": str((1_767_225_600 + id) * 10**9), "attributes": _pairs(attributes)}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [fields]}]}]}


def _otlp_logs(id, events):
    ids = {"traceId": TRACE, "spanId": f"{id:016x}"}
    records = [ids | {"eventName": name, "body": _any_value(body)} for name, body in events]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def _jaeger(id, attributes):
    tags = [{"key": key, "type": "string", "value": part} for key, part in attributes.items()]
    return {"traceID": TRACE, "spanID": f"{id:016x}", "startTime": (1_767_225_600 + id) * 10**6, "tags": tags}


def _csv(rows, delimiter=","):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


_CALLS = [(1, OPENAI[:2], OPENAI[2]), (2, OPENAI[:4], OPENAI[4])]
_CHAT = {"gen_ai.operation.name": "chat"}
_OBSERVATIONS = [
    {"id": f"o{id}", "type": "GENERATION", "input": J(sent), "output": J(reply), "time": f"2026-01-01 00:00:0{id}.000"}
    for id, sent, reply in reversed(_CALLS)
]
_CAMEL = [each | {"traceId": TRACE, "startTime": each["time"]} for each in _OBSERVATIONS]
_SNAKE = [each | {"trace_id": TRACE, "start_time": each["time"]} for each in _OBSERVATIONS]
_ROOT_RUN = {"id": TRACE, "trace_id": TRACE, "run_type": "chain", "inputs": {"question": ASKED}, "name": "shop"}
_TOOL_RUN = {"id": "r2", "run_type": "tool", "name": "lookup", "inputs": {"input": str(ARGUMENTS)}}
_TOOL_RUN |= {"outputs": {"output": RESULT}}
_STRANDS_AGENT = [("gen_ai.user.message", {"content": J([{"text": ASKED}])}), ("gen_ai.choice", {"message": ANSWER})]
_STRANDS_TOOL = [
    ("gen_ai.tool.message", {"content": J(ARGUMENTS)}),
    ("gen_ai.choice", {"message": J([{"text": J(RESULT)}])}),
]

EXPORTS = {
    **{f"{name} messages": two_calls(messages) for name, messages in MESSAGES.items()},
    "openinference": two_calls(OPENAI, _openinference),
    "phoenix": two_calls(OPENAI, _phoenix),
    "phoenix data frame": [_frame_row(each) for each in two_calls(OPENAI, _phoenix)],
    "numbered prompts": two_calls(OPENAI, _numbered),
    "span events": [span(id, _CHAT, events=_events(sent, reply)) for id, sent, reply in _CALLS],
    "details event": [
        span(id, _CHAT, events=[("gen_ai.client.inference.operation.details", model(sent, reply))])
        for id, sent, reply in _CALLS
    ],
    "strands": [
        span(1, {"gen_ai.operation.name": "invoke_agent"}, events=_STRANDS_AGENT),
        span(2, tool("lookup"), parent=1, events=_STRANDS_TOOL),
    ],
    "otlp": [_otlp_span(id, model(sent, reply)) for id, sent, reply in _CALLS],
    "otlp with logs apart": [
        *(_otlp_logs(id, _events(sent, reply)) for id, sent, reply in reversed(_CALLS)),
        *(_otlp_span(id, _CHAT) for id, _, _ in _CALLS),
    ],
    "console": "Starting\n".join(J(each, indent=4) + "\n" for each in two_calls(OPENAI)).encode(),
    "console with JSON logs": "".join(f'{{"level": 1}}\n{J(each, indent=4)}\n' for each in two_calls(OPENAI)).encode(),
    "array, a span a line": ("[\n" + ",\n".join(map(J, two_calls(OPENAI))) + "\n]").encode(),
    "jaeger": [{"data": [{"traceID": TRACE, "spans": [_jaeger(id, model(*call)) for id, *call in _CALLS]}]}],
    "langfuse api": [{"data": [{"id": TRACE, "input": None, "observations": _CAMEL}], "meta": {"page": 1}}],
    "langfuse blob storage": [*_SNAKE, {"id": TRACE, "timestamp": "2026-01-01 00:00:00", "input": J({"query": ASKED})}],
    "langfuse.csv": _csv(_CAMEL),
    "langfuse with padded kinds.csv": _csv([row | {"type": "GENERATION "} for row in _CAMEL]),
    "langfuse with semicolons and capitals.csv": _csv(
        [{key.upper(): cell for key, cell in row.items()} for row in _SNAKE], ";"
    ),
    "langsmith tree": [_ROOT_RUN | {"outputs": {"answer": ANSWER}, "child_runs": [_TOOL_RUN]}],
    "langsmith post and patch": [
        {"post": [_ROOT_RUN, _TOOL_RUN | {"dotted_order": f"20260101T0Z{TRACE}.20260101T1Zr2"}]},
        {"patch": [{"id": TRACE, "end_time": "2026-01-01T00:00:05", "outputs": {"output": ANSWER}}]},
    ],
    "openai chat": [{"messages": OPENAI, "tools": []}],
}
