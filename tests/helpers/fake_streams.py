"""The fake model server's replies as streams of events, with text and arguments cut into small pieces."""

import json
import struct
from base64 import b64encode
from zlib import crc32


def content_type(wire):
    return "application/vnd.amazon.eventstream" if wire == "bedrock" else "text/event-stream"


def stream(wire, request_body, whole, framing=None):
    """A list with the bytes of each event."""
    if wire == "bedrock":
        return [aws_frame("event", kind, event) for kind, event in _converse(whole)]
    if framing == "bedrock":  # Anthropic's events, through InvokeModel
        chunks = (b64encode(json.dumps(event).encode()).decode() for event in _messages(request_body, whole))
        return [aws_frame("event", "chunk", {"bytes": chunk}) for chunk in chunks]
    writers = {"openai": _chat, "responses": _responses, "anthropic": _messages, "gemini": _candidates}
    events = [_sent(event) for event in writers[wire](request_body, whole)]
    return [*events, b"data: [DONE]\n\n"] if wire == "openai" else events


def error_event(wire, code, message):
    """An error in mid-stream. Without a `code`, it is the provider's own word for an internal error."""
    if wire == "bedrock":
        return aws_frame("exception", code or "internalServerException", {"message": message})
    if wire == "gemini":  # not an event, but plain JSON
        return (
            json.dumps({"error": {"code": 500, "message": message, "status": code or "INTERNAL"}}, indent=2).encode()
            + b"\n"
        )
    if wire == "responses":
        error = {"code": code or "server_error", "message": message}
        return _sent({"type": "response.failed", "response": {"status": "failed", "error": error}})
    if wire == "anthropic":
        return _sent({"type": "error", "error": {"type": code or "api_error", "message": message}})
    return _sent({"error": {"type": code or "server_error", "message": message}})


def _sent(event):
    return ((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n").encode()


def aws_frame(message_type, kind, payload):
    values = {":message-type": message_type, f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in values.items()
    )
    body = headers + json.dumps(payload).encode()
    data = struct.pack(">II", len(body) + 16, len(headers))
    for part in (b"", body):  # each is followed by the checksum of all that came before
        data += part
        data += struct.pack(">I", crc32(data))
    return data


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text or ""), 4)]


def _chat(request_body, whole):
    [choice] = whole["choices"]
    head = {"id": whole["id"], "object": "chat.completion.chunk", "created": 1, "model": whole["model"]}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(choice["message"]["content"]))]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        parts = [call | {"function": call["function"] | {"arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request_body.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": whole["usage"]}


def _responses(_, whole):
    yield {"type": "response.created", "response": whole | {"output": [], "usage": None, "status": "in_progress"}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            [part] = item["content"]
            yield at | {"type": "response.output_item.added", "item": item | {"content": []}}
            at["content_index"] = 0
            yield at | {"type": "response.content_part.added", "part": part | {"text": ""}}
            for piece in _pieces(part["text"]):
                yield at | {"type": "response.output_text.delta", "delta": piece, "logprobs": [], "sequence_number": 0}
        else:
            yield at | {"type": "response.output_item.added", "item": item | {"arguments": ""}}
            for piece in _pieces(item["arguments"]):
                yield at | {"type": "response.function_call_arguments.delta", "delta": piece, "sequence_number": 0}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def _messages(_, whole):
    usage = whole["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": whole["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _candidates(_, whole):
    [candidate] = whole["candidates"]
    parts = candidate["content"]["parts"]
    for piece in _pieces("".join(part.get("text", "") for part in parts)):
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}, "index": 0}]}
    rest = [part for part in parts if "text" not in part] or [{"text": ""}]
    yield whole | {"candidates": [candidate | {"content": {"role": "model", "parts": rest}}]}


def _converse(whole):
    yield "messageStart", {"role": "assistant"}
    for piece in _pieces("".join(block.get("text", "") for block in whole["output"]["message"]["content"])):
        yield "contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": piece}}
    for index, block in enumerate(whole["output"]["message"]["content"], 1):
        if use := block.get("toolUse"):
            at, named = {"contentBlockIndex": index}, {"toolUseId": use["toolUseId"], "name": use["name"]}
            yield "contentBlockStart", at | {"start": {"toolUse": named}}
            for piece in _pieces(json.dumps(use["input"])):
                yield "contentBlockDelta", at | {"delta": {"toolUse": {"input": piece}}}
            yield "contentBlockStop", at
    yield "messageStop", {"stopReason": whole["stopReason"]}
    yield "metadata", {"usage": whole["usage"]}
