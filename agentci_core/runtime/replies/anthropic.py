"""Reads Anthropic's Messages, also as Bedrock and Vertex AI pass them on."""

from __future__ import annotations

from typing import Any

from ..serialization import decoded, text_of
from .framing import StreamEvent
from .reply import Format, ParsedReply, objects, type_of

_NO_CONTENT = ("ping", "text", "input_json", "thinking", "signature", "citation")
"""All but the first are added by the SDK, and repeat the event before."""


class AnthropicMessages(Format):
    name = "Anthropic"

    def __init__(self, reply: ParsedReply) -> None:
        super().__init__(reply)
        self._call = object()
        """The key of the model's current call."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        kind, fields = type_of(event), event.fields
        part = {"message_start": "message", "content_block_start": "content_block", "content_block_delta": "delta"}
        if kind in part:
            return isinstance(fields.get(part[kind]), dict)
        if kind not in ("", "message") or not isinstance(blocks := fields.get("content"), list):
            return False
        return "stop_reason" in fields or any(str(each.get("type")).endswith("tool_use") for each in objects(blocks))

    def read(self, event: StreamEvent) -> bool:
        reply, kind, fields = self.reply, type_of(event), event.fields
        if kind == "message_start":
            self._read_message(fields["message"], is_whole=False)
        elif kind in ("", "message") and self.recognises(event):
            self._read_message(fields, is_whole=True)
        elif kind == "content_block_start":
            self._read_block(fields.get("index"), fields["content_block"])
        elif kind == "content_block_delta":
            if call := reply.open_calls.get(fields.get("index")):
                call.pieces.append(fields["delta"].get("partial_json", ""))
            elif fields["delta"].get("type", "text_delta") == "text_delta":
                reply.add_text(fields["delta"]["text"], self.message)
            else:
                reply.add_thinking(fields["delta"].get("thinking"))
        elif kind == "content_block_stop":
            reply.end_call(fields.get("index"))
        elif kind == "message_delta":
            reply.count(self._call, fields.get("usage"))
        elif kind == "message_stop":
            reply.complete = True
        else:
            return kind in _NO_CONTENT
        return True

    def _read_message(self, message: dict[str, Any], is_whole: bool) -> None:
        self.message, self._call, self.reply.complete = object(), object(), is_whole
        for index, block in enumerate(objects(message.get("content"))):
            self._read_block(index, block)
            self.reply.end_call(index)
        usage = message.get("usage") or {}
        # The first event of a stream counts only the output so far.
        self.reply.count(self._call, usage if is_whole else {**usage, "output_tokens": None}, message.get("model"))

    def _read_block(self, index: Any, block: dict[str, Any]) -> None:
        kind = block.get("type", "")
        if kind in ("text", "thinking"):
            self.reply.add_content([block], self.message)
        elif kind.endswith("tool_use"):
            call = self.reply.begin_call(index, block["name"], block.get("id"), hosted=kind != "tool_use")
            call.given, self.message = block.get("input") or {}, object()
        elif "tool_use_id" in block:
            content = block.get("content")
            failed = block.get("is_error") or (isinstance(content, dict) and content.get("type", "").endswith("_error"))
            result = content if isinstance(content, dict) else decoded(text_of(content) or content)
            self.reply.answer_call(self.reply.call_with(block["tool_use_id"]), result, failed)
