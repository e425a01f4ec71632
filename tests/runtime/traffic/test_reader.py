"""Replies that the fake model server does not give, however the network cuts them."""

import base64
import gzip
import json

import pytest

from agentci_core.agents.agent import Conversation
from agentci_core.agents.traffic_log import TrafficLog
from agentci_core.llm.provider_errors import Cause
from agentci_core.runtime.replies.framing import OuterObjects
from agentci_core.runtime.summary import summarize
from agentci_core.runtime.tracing import Trace
from agentci_core.runtime.traffic.exchange import begin
from agentci_core.runtime.traffic.request import read_request
from tests.helpers.fake_streams import aws_frame, content_type, error_event

SSE, JSON, AWS = content_type("openai"), "application/json", content_type("bedrock")
WORD = b'data: {"choices": [{"delta": {"content": "an error, \\"finish_reason\\": \\"error\\""}}]}\n\n'
STOP = b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'
OLLAMA = b'{"response": "a", "done": false}\n'


def read(kind, reply, piece, path="/v1/chat/completions", request=b'{"model": "m"}'):
    steps, log = [], TrafficLog()
    with Trace({}, steps.append):
        exchange = begin("POST", f"http://127.0.0.1{path}", request)
        exchange.responded(200, {"content-type": kind})
        for start in range(0, len(reply), piece):
            exchange.feed(reply[start : start + piece])
        exchange.finish()
    [seen] = log.collect(log.start_collecting(Conversation(one_turn=True, alone=False)), steps).own
    return seen.cause, summarize(steps)


@pytest.mark.parametrize("piece", [7, 10_000])
@pytest.mark.parametrize(
    ("kind", "reply", "cause"),
    [
        (SSE, WORD + STOP, None),
        (JSON, WORD + STOP, None),
        (SSE, WORD + b"data: [DONE]", None),
        (SSE, gzip.compress(WORD + STOP, mtime=0), None),
        (SSE, gzip.compress(WORD, mtime=0), Cause.SERVER_ERROR),
        (SSE, b"", Cause.SERVER_ERROR),
        (SSE, WORD + STOP.replace(b"stop", b"error"), Cause.SERVER_ERROR),
        (SSE, WORD + b"event: error\ndata: upstream closed\n\n" + STOP, Cause.SERVER_ERROR),
        (SSE, WORD + error_event("gemini", None, "Failed.") + STOP, Cause.SERVER_ERROR),
        (SSE, WORD + error_event("anthropic", "overloaded_error", "Busy."), Cause.OVERLOADED),
        (SSE, WORD + error_event("responses", "context_length_exceeded", "Too long."), Cause.WRONG_REQUEST),
        (AWS, error_event("bedrock", "throttlingException", "Wait."), Cause.RATE_LIMIT),
        (AWS, aws_frame("event", "contentBlockDelta", {"delta": {"text": "Hi"}}), None),
        (AWS, aws_frame("event", "messageStart", {"role": "assistant"}), Cause.SERVER_ERROR),
        (AWS, aws_frame("event", "contentBlockDelta", {})[:-1], Cause.SERVER_ERROR),
        ("application/x-ndjson", OLLAMA + OLLAMA.replace(b"false", b"true"), None),
        ("application/x-ndjson", OLLAMA, Cause.SERVER_ERROR),
        (JSON, b'{"error": null, "output": []}', None),
        (JSON, b'{"choices": [', Cause.SERVER_ERROR),
    ],
)
def test_whether_a_reply_ended_well(kind, reply, cause, piece):
    assert read(kind, reply, piece)[0] is cause


def test_anthropics_events_are_read_inside_bedrocks_frames():
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "find"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]
    chunks = [{"bytes": base64.b64encode(json.dumps(event).encode()).decode()} for event in events]
    reply = b"".join(aws_frame("event", "chunk", chunk) for chunk in chunks)

    cause, summary = read(AWS, reply, 7, "/model/m/invoke-with-response-stream", b'{"anthropic_version": "1"}')

    [call] = summary.model_calls
    assert (cause, summary.tool_calls[0]["name"], call["input"], call["output"]) == (None, "find", 5, 2)


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/openai/deployments/prod/chat/completions", {"messages": []}, "prod"),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/claude:streamRawPredict", {}, "claude"),
        ("/model/us.amazon.nova%3A0/invoke", {}, "us.amazon.nova:0"),
        ("/company/gateway", {"model": "m", "prompt": "hi"}, "m"),
        ("/v1/messages/count_tokens", {"model": "m", "messages": []}, None),
        ("/surveys/responses", {"input": "yes"}, None),
        ("/cars", {"model": "Civic"}, None),
    ],
)
def test_which_requests_are_model_calls(path, body, model):
    request = read_request("POST", path, json.dumps(body))

    assert (request and request.model) == model


@pytest.mark.parametrize("piece", [1, 3, 10_000])
def test_each_outer_object_is_found_before_the_document_ends(piece):
    wanted = [{"a": {"b": '}"\\'}}, {"c": "{"}]
    body, objects = json.dumps(wanted).encode()[:-1], OuterObjects(bool)

    events = [each for at in range(0, len(body), piece) for each in objects.feed(body[at : at + piece])]

    assert [event.data for event in events] == wanted
