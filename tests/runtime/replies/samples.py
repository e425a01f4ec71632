"""One run of an agent in every format: it thinks, looks up order 7, and then says TEXT in pieces."""

import json
from typing import NamedTuple

PIECES = ["Use", " STAFF", "50", " café"]
TEXT = "".join(PIECES)
THOUGHT = "They may not have it."
ARGUMENTS, RESULT = {"id": 7}, {"status": "shipped"}
ARGUMENT_PIECES = ['{"id"', ": 7}"]
ASKED, RAN = [("lookup", ARGUMENTS, None)], [("lookup", ARGUMENTS, RESULT)]


def dumps(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def sse(*events):
    """An event is its data, or a pair of its name and its data."""
    pairs = (event if isinstance(event, tuple) else (None, event) for event in events)
    return [(f"event: {name}\n" if name else "") + f"data: {dumps(data)}\n\n" for name, data in pairs]


def ndjson(*events):
    return [f"{dumps(event)}\n" for event in events]


def coded(*parts):
    return [f"{code}:{json.dumps(value)}\n" for code, value in parts]


class Sample(NamedTuple):
    events: list[str]
    error: str
    """An event that says "It fell over."."""
    calls: list = ASKED
    tokens: tuple = (100, 10)
    ending: int = 1
    """How many events must go for the stream to show that it broke off."""


def chat(delta, finish=None):
    return {"model": "priced", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def candidate(part, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}


def ollama(done=False, **message):
    return {"model": "llama", "message": {"role": "assistant", "content": "", **message}, "done": done}


def message(kind, content, id, **more):
    return {"type": kind, "content": content, "id": id, "additional_kwargs": {}, "response_metadata": {}, **more}


def token(content, id, **more):
    return "messages", [message("AIMessageChunk", content, id, **more), {"langgraph_node": "model"}]


def rpc(result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


def status(state, text=None):
    said = {"message": {"messageId": "m", "role": "agent", "parts": [{"kind": "text", "text": text}]}} if text else {}
    return rpc({"kind": "status-update", "taskId": "t", "status": {"state": state, **said}})


USAGE = {"input_tokens": 100, "output_tokens": 10}
FELL = "It fell over."
CALL_ITEM = {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": json.dumps(ARGUMENTS)}
METADATA = ("metadata", {"run_id": "r", "attempt": 1})
HISTORY = [
    message("human", "Earlier", "h0"),
    message("ai", "An old answer.", "a0", tool_calls=[{"name": "old", "args": {}, "id": "c0"}]),
    message("human", "Where is 7?", "h1"),
]
TURN = [
    message("ai", "", "a1", tool_calls=[{"name": "lookup", "args": ARGUMENTS, "id": "c1"}]),
    message("tool", json.dumps(RESULT), "t1", tool_call_id="c1", status="success"),
    message("ai", [{"type": "thinking", "thinking": THOUGHT}, TEXT], "a2", usage_metadata=USAGE),
]
[GRAPH_ERROR] = sse(("error", {"error": "ValueError", "message": FELL}))

SAMPLES = {
    "OpenAI chat": Sample(
        sse(
            chat({"role": "assistant", "reasoning_content": THOUGHT}),
            chat({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "lookup", "arguments": ""}}]}),
            *(chat({"tool_calls": [{"index": 0, "function": {"arguments": each}}]}) for each in ARGUMENT_PIECES),
            *(chat({"content": piece}) for piece in PIECES),
            chat({}, "stop"),
            {"model": "priced", "choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
            "[DONE]",
        ),
        *sse({"error": {"message": FELL}}),
        ending=3,
    ),
    "OpenAI Responses": Sample(
        sse(
            {"type": "response.created", "response": {"output": []}},
            {"type": "response.reasoning_summary_text.delta", "delta": THOUGHT},
            {"type": "response.output_item.added", "item": CALL_ITEM | {"arguments": ""}},
            {"type": "response.output_item.done", "item": CALL_ITEM},
            *({"type": "response.output_text.delta", "output_index": 1, "delta": piece} for piece in PIECES),
            {"type": "response.output_text.done", "text": TEXT},
            {"type": "response.completed", "response": {"output": [CALL_ITEM], "usage": USAGE}},
        ),
        *sse({"type": "response.failed", "response": {"error": {"message": FELL}}}),
    ),
    "Anthropic": Sample(
        sse(
            {"type": "message_start", "message": {"content": [], "usage": USAGE | {"output_tokens": 1}}},
            ("ping", {"type": "ping"}),
            *block(0, {"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": THOUGHT}),
            *block(
                1,
                {"type": "tool_use", "id": "c1", "name": "lookup", "input": {}},
                *({"type": "input_json_delta", "partial_json": each} for each in ARGUMENT_PIECES),
            ),
            *block(2, {"type": "text", "text": ""}, *({"type": "text_delta", "text": each} for each in PIECES[:2])),
            *block(3, {"type": "text", "text": ""}, *({"type": "text_delta", "text": each} for each in PIECES[2:])),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ),
        *sse(("error", {"type": "error", "error": {"type": "api_error", "message": FELL}})),
    ),
    "Gemini": Sample(
        sse(
            candidate({"text": THOUGHT, "thought": True}),
            candidate({"functionCall": {"name": "lookup", "args": ARGUMENTS}}),
            *(candidate({"text": piece}) for piece in PIECES),
            candidate({"text": ""}, finishReason="STOP")
            | {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 4, "thoughtsTokenCount": 6}},
        ),
        json.dumps({"error": {"code": 500, "message": FELL}}, indent=2) + "\n",
    ),
    "Bedrock": Sample(
        ndjson(
            {"messageStart": {"role": "assistant"}},
            {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": THOUGHT}}}},
            {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"name": "lookup"}}}},
            *(
                {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": each}}}}
                for each in ARGUMENT_PIECES
            ),
            *({"contentBlockDelta": {"contentBlockIndex": 2, "delta": {"text": piece}}} for piece in PIECES),
            {"messageStop": {"stopReason": "end_turn"}},
            {"metadata": {"usage": {"inputTokens": 100, "outputTokens": 10}}},
        ),
        *ndjson({"modelStreamErrorException": {"message": FELL}}),
        ending=2,
    ),
    "Ollama": Sample(
        ndjson(
            ollama(thinking=THOUGHT),
            ollama(tool_calls=[{"function": {"name": "lookup", "arguments": ARGUMENTS}}]),
            *(ollama(content=piece) for piece in PIECES),
            ollama(done=True) | {"prompt_eval_count": 100, "eval_count": 10},
        ),
        *ndjson({"error": FELL}),
    ),
    "Vercel data stream": Sample(
        coded(
            ("f", {"messageId": "m1"}),
            ("g", THOUGHT),
            ("9", {"toolCallId": "c1", "toolName": "lookup", "args": ARGUMENTS}),
            ("a", {"toolCallId": "c1", "result": RESULT}),
            ("e", {"finishReason": "tool-calls", "usage": {"promptTokens": 50, "completionTokens": 5}}),
            ("f", {"messageId": "m2"}),
            *(("0", piece) for piece in PIECES),
            ("d", {"finishReason": "stop", "usage": {"promptTokens": 100, "completionTokens": 10}}),
        ),
        *coded(("3", FELL)),
        RAN,
    ),
    "Vercel UI message stream": Sample(
        sse(
            {"type": "start"},
            {"type": "start-step"},
            {"type": "reasoning-delta", "id": "0", "delta": THOUGHT},
            {"type": "tool-input-start", "toolCallId": "c1", "toolName": "lookup"},
            *({"type": "tool-input-delta", "toolCallId": "c1", "inputTextDelta": each} for each in ARGUMENT_PIECES),
            {"type": "tool-input-available", "toolCallId": "c1", "toolName": "lookup", "input": ARGUMENTS},
            {"type": "tool-output-available", "toolCallId": "c1", "output": RESULT},
            {"type": "start-step"},
            *({"type": "text-delta", "id": "0", "delta": piece} for piece in PIECES),
            {"type": "finish", "messageMetadata": {"totalUsage": {"inputTokens": 100, "outputTokens": 10}}},
            "[DONE]",
        ),
        *sse({"type": "error", "errorText": FELL}),
        RAN,
        ending=2,
    ),
    "AG-UI": Sample(
        sse(
            {"type": "RUN_STARTED", "threadId": "t", "runId": "r"},
            {"type": "REASONING_MESSAGE_CONTENT", "messageId": "r", "delta": THOUGHT},
            {"type": "TOOL_CALL_START", "toolCallId": "c1", "toolCallName": "lookup"},
            *({"type": "TOOL_CALL_ARGS", "toolCallId": "c1", "delta": each} for each in ARGUMENT_PIECES),
            {"type": "TOOL_CALL_END", "toolCallId": "c1"},
            {"type": "TOOL_CALL_RESULT", "toolCallId": "c1", "messageId": "t", "content": json.dumps(RESULT)},
            {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"},
            *({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": piece} for piece in PIECES),
            {"type": "MESSAGES_SNAPSHOT", "messages": [{"id": "other", "role": "assistant", "content": TEXT}]},
            {"type": "RUN_FINISHED", "usage": [{"inputTokens": 100, "outputTokens": 10, "cacheWriteInputTokens": 9}]},
        ),
        *sse({"type": "RUN_ERROR", "message": FELL}),
        RAN,
    ),
    "A2A 0.3": Sample(
        sse(
            rpc({"kind": "task", "id": "t", "status": {"state": "submitted"}}),
            status("working", "Looking it up."),
            *(
                rpc({"kind": "artifact-update", "append": n > 0, "artifact": {"artifactId": "a", "parts": [part]}})
                for n, part in enumerate({"kind": "text", "text": piece} for piece in PIECES)
            ),
            status("completed"),
        ),
        *sse(status("failed", FELL)),
        None,
        (None, None),
    ),
    "A2A 1": Sample(
        sse(
            {"task": {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}},
            {"artifactUpdate": {"artifact": {"artifactId": "a", "parts": [{"text": "A draft."}]}}},
            {"artifactUpdate": {"artifact": {"artifactId": "a", "parts": [{"text": piece} for piece in PIECES]}}},
            {"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}}},
        ),
        *sse({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": FELL}}),
        None,
        (None, None),
    ),
    "LangGraph values": Sample(
        sse(METADATA, *(("values", {"messages": HISTORY + TURN[:n], "error": "handled"}) for n in range(4))),
        GRAPH_ERROR,
        RAN,
    ),
    "LangGraph updates": Sample(
        sse(METADATA, ("updates", {"guard": None}), *(("updates", {"node": {"messages": [each]}}) for each in TURN)),
        GRAPH_ERROR,
        RAN,
    ),
    "LangGraph messages": Sample(
        sse(
            METADATA,
            token("", "a1", tool_call_chunks=[{"name": "lookup", "id": "c1", "index": 0, "args": '{"id"'}]),
            token("", "a1", tool_call_chunks=[{"index": 0, "args": ": 7}"}], chunk_position="last"),
            ("messages", [TURN[1], {}]),
            token([{"type": "thinking", "thinking": THOUGHT}], "a2", usage_metadata=USAGE | {"output_tokens": 1}),
            *(token(piece, "a2") for piece in PIECES),
            token("", "a2", chunk_position="last", usage_metadata={"output_tokens": 9}),
        ),
        GRAPH_ERROR,
        RAN,
    ),
    "LangGraph partial messages": Sample(
        sse(
            METADATA,
            ("messages/complete", HISTORY),
            *(("messages/complete", [each]) for each in TURN[:2]),
            *(("messages/partial", [message("ai", "".join(PIECES[:n]), "a2")]) for n in (1, 2, 3)),
            ("messages/partial", TURN[2:]),
        ),
        GRAPH_ERROR,
        RAN,
        ending=4,
    ),
}
