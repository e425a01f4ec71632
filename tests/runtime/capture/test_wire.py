"""Replies that the fake model server does not give."""

import json
from types import SimpleNamespace

import pytest

from agentci_core.runtime.hooks.span_steps import read_span
from agentci_core.runtime.summary import summarize
from agentci_core.runtime.tracing import Trace
from agentci_core.runtime.traffic.exchange import begin


def reply_begins(streamed):
    exchange = begin("POST", "http://127.0.0.1/v1/chat/completions", b'{"model": "m"}')
    exchange.responded(200, {"content-type": "text/event-stream" if streamed else "application/json"})
    return exchange


def read(body, piece=None):
    with Trace({}) as trace:
        exchange = reply_begins(streamed=piece is not None)
        for start in range(0, len(body), piece or len(body)):
            exchange.feed(body[start : start + (piece or len(body))])
        exchange.finish()
    summary = summarize(trace.steps)
    [model] = summary.model_calls
    calls = [(call["name"], call["arguments"]) for call in summary.tool_calls or ()]
    return calls, [model.get(key) for key in ("input", "output", "cached", "cache_written")]


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_a_stream_may_be_cut_anywhere_and_give_every_call_the_same_index(piece):
    parts = [{"id": "a", "function": {"name": "f", "arguments": '{"é":'}}, {"function": {"arguments": "1}"}}]
    parts += [{"id": "b", "function": {"name": "g", "arguments": "{}"}}]
    events = [{"choices": [{"delta": {"tool_calls": [part | {"index": 0}]}}]} for part in parts]
    events += [{"usage": {"prompt_tokens": 3, "completion_tokens": 2}}]
    body = "".join(f": ping\r\ndata:{json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events).encode()

    assert read(body, piece) == ([("f", {"é": 1}), ("g", {})], [3, 2, 0, 0])


@pytest.mark.parametrize(
    ("reply", "calls", "counts"),
    [
        (
            {"usage": {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 30}},
            [],
            [31, 2, 30, 0],
        ),
        ({"content": [{"type": "server_tool_use", "name": "search", "input": {"q": 1}}]}, [("search", {"q": 1})], None),
        ({"output": [{"type": "web_search_call", "action": {"q": 1}}]}, [("web_search", {"q": 1})], None),
        (
            {"choices": [{"message": {"function_call": {"name": "f", "arguments": "{broken"}}}]},
            [("f", "{broken")],
            None,
        ),
        ({"data": [{"embedding": [0.5] * 999}], "usage": {"prompt_tokens": 4}}, [], [4, 0, 0, 0]),
    ],
)
def test_hosted_tools_old_functions_caches_and_embeddings(reply, calls, counts):
    assert read(json.dumps(reply).encode()) == (calls, counts or [None] * 4)


CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


@pytest.mark.parametrize("before", [[], [{"type": "response.output_item.done", "item": CALL}]])
def test_a_call_in_the_last_event_of_a_stream_counts_once(before):
    body = stream(*before, {"type": "response.completed", "response": {"output": [CALL]}})

    assert read(body, 10_000)[0] == [("f", {})]


@pytest.mark.parametrize(
    "event",
    [
        {"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}}]},
        {"type": "response.output_item.added", "item": CALL},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "f"}},
    ],
)
def test_mocks_hear_of_a_tool_before_its_stream_ends(event):
    named = []
    with Trace({}) as trace:
        trace.tools = SimpleNamespace(requested=named.append)
        reply_begins(streamed=True).feed(stream(event))

    assert named == ["f"]


def gemini(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": "STOP", **more}]}


SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": 1}}
REFUSED = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
NOVA_SEARCH = {"toolUse": {"toolUseId": "s", "name": "nova_grounding", "input": {}, "type": "server_tool_use"}}


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        (
            {"content": [SEARCH, {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"url": "u"}]}]},
            {"name": "web_search", "arguments": {"q": 1}, "result": [{"url": "u"}]},
        ),
        (
            {"content": [SEARCH, {"type": "web_search_tool_result", "tool_use_id": "s", "content": REFUSED}]},
            {"name": "web_search", "arguments": {"q": 1}, "result": None, "error": REFUSED},
        ),
        (
            {"output": [{"type": "file_search_call", "queries": ["q"], "status": "failed"}]},
            {"name": "file_search", "arguments": {"queries": ["q"]}, "result": None, "error": "failed"},
        ),
        (
            gemini({"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "2"}}),
            {"name": "code_execution", "arguments": {"code": "1"}, "result": "2"},
        ),
        (
            gemini(groundingMetadata={"webSearchQueries": ["q"]}),
            {"name": "google_search", "arguments": {"queries": ["q"]}, "result": None},
        ),
        (
            gemini(urlContextMetadata={"urlMetadata": [{"retrievedUrl": "u"}]}),
            {"name": "url_context", "arguments": {"urls": ["u"]}, "result": None},
        ),
        (
            {"output": {"message": {"content": [NOVA_SEARCH]}}, "stopReason": "end_turn"},
            {"name": "nova_grounding", "arguments": {}, "result": None},
        ),
    ],
)
def test_a_hosted_tool_has_its_result_and_is_not_left_to_mocks(reply, call):
    named = []
    with Trace({}) as trace:
        trace.tools = SimpleNamespace(requested=named.append)
        exchange = reply_begins(streamed=False)
        exchange.feed(json.dumps(reply).encode())
        exchange.finish()

    assert (summarize(trace.steps).tool_calls, named) == ([call | {"status": "ran"}], [])


def test_a_reply_of_an_unexpected_shape_makes_its_calls_unknown():
    with Trace({}) as trace:
        exchange = reply_begins(streamed=True)
        exchange.feed(stream({"type": "content_block_start", "content_block": {"type": "tool_use"}}))
        exchange.finish()

    summary = summarize(trace.steps)
    assert (summary.tool_calls, summary.model_calls) == (None, None)
    assert "not as AgentCI expects" in summary.notes[0]


MODEL_SPAN = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}


def test_a_span_shows_hosted_tools_and_cache_writes():
    parts = [
        {"type": "server_tool_call", "id": "s", "name": "web_search", "server_tool_call": {"type": "t", "query": "q"}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"type": "t", "hits": 2}},
    ]
    more = {"gen_ai.output.messages": json.dumps([{"parts": parts}]), "gen_ai.usage.cache_write.input_tokens": 90}
    with Trace({}) as trace:
        read_span(trace, MODEL_SPAN | more, 0, None, [])

    summary = summarize(trace.steps)
    [search] = summary.tool_calls
    assert search == {"name": "web_search", "arguments": {"query": "q"}, "result": {"hits": 2}, "status": "ran"}
    assert [(call["input"], call["cache_written"]) for call in summary.model_calls] == [(100, 90)]


def test_a_call_counts_once_when_only_the_wire_shows_its_reasoning():
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110}
    with Trace({}) as trace:
        exchange = reply_begins(streamed=False)
        exchange.feed(json.dumps({"choices": [{"message": {"content": "a"}}], "usage": usage}).encode())
        exchange.finish()
        read_span(trace, MODEL_SPAN, 0, None, [])

    assert [call["output"] for call in summarize(trace.steps).model_calls] == [1010]
