"""Replies that the fake model server does not give."""

import json
from types import SimpleNamespace

import pytest

from agentci_core.agents.worker.summary import summarize
from agentci_core.agents.worker.traces import Trace
from agentci_core.agents.worker.traffic.exchange import begin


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
