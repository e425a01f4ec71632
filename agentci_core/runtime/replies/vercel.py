"""Reads the Vercel AI SDK's data stream (version 4) and UI message stream (later versions)."""

from __future__ import annotations

from typing import Any

from .framing import DONE, StreamEvent
from .reply import FAILED_MIDWAY, Format, ParsedReply, ToolUse, type_of

_SOURCES_AND_SIGNATURES = ("h:", "i:", "j:")
_NO_CONTENT = ("start", "text-start", "text-end", "finish-step", "message-metadata")
_NO_CONTENT_PREFIXES = ("reasoning", "source-", "tool-approval-")


class DataStream(Format):
    name = "Vercel AI SDK data stream"
    marks_its_end = False

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        return len(event.name) == 2 and event.name.endswith(":")

    def read(self, event: StreamEvent) -> bool:
        reply, code, fields = self.reply, event.name, event.fields
        if code == "0:":
            reply.add_text(event.data, self.message)
        elif code == "g:":
            reply.add_thinking(event.data)
        elif code == "3:":
            reply.fail(event.data or "error")
        elif code == "f:":  # only `streamText` writes steps; the adapters send text alone, and no last line
            reply.complete, reply.shows_tools, self.marks_its_end = False, True, True
        elif code in ("b:", "9:"):
            _named_call(reply, fields, "args")
        elif code == "c:":
            reply.open_calls[fields["toolCallId"]].pieces.append(fields["argsTextDelta"])
        elif code == "a:":
            reply.answer_call(reply.call_with(fields["toolCallId"]), fields.get("result"), fields.get("isError"))
        elif code in ("e:", "d:"):
            self._read_finish(fields, is_last=code == "d:")
        else:
            return code in _SOURCES_AND_SIGNATURES
        return True

    def _read_finish(self, fields: dict[str, Any], is_last: bool) -> None:
        if fields.get("finishReason") == "error":
            self.reply.fail(FAILED_MIDWAY)
        if not fields.get("isContinued"):
            self.message = object()
        if is_last and fields.get("usage"):
            self.reply.count(object(), fields["usage"])
        self.reply.complete = is_last


class UIMessageStream(Format):
    name = "Vercel AI SDK UI message stream"

    def __init__(self, reply: ParsedReply) -> None:
        super().__init__(reply)
        self._parts: dict[Any, list[str]] = {}
        """The text parts of the current step, whose pieces may interleave."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        kind, fields = type_of(event), event.fields
        return (kind == "text-delta" and "delta" in fields) or (kind.startswith("tool-input-") and "toolName" in fields)

    def read(self, event: StreamEvent) -> bool:
        reply, kind, fields = self.reply, type_of(event), event.fields
        if isinstance(about := fields.get("messageMetadata"), dict):  # the protocol has no usage; servers put it here
            reply.count(self, about.get("totalUsage") or about.get("usage"), about.get("model"))
        if kind == "text-delta":
            self._parts.setdefault(fields.get("id"), []).append(fields["delta"])
        elif kind == "reasoning-delta":
            reply.add_thinking(fields.get("delta"))
        elif kind == "start-step":
            self.finish()
            reply.complete, reply.shows_tools = False, True
        elif kind == "finish" or event.data == DONE:
            reply.complete = True
            if fields.get("finishReason") == "error":
                reply.fail(FAILED_MIDWAY)
        elif kind == "abort":
            reply.fail(fields)
        elif kind == "tool-approval-request" and (call := reply.call_with(fields.get("toolCallId"))):
            call.needs_approval = True
        elif kind.startswith(("tool-input-", "tool-output-")):
            self._read_tool(kind, fields)
        else:
            return kind in _NO_CONTENT or kind.startswith(_NO_CONTENT_PREFIXES)
        return True

    def _read_tool(self, kind: str, fields: dict[str, Any]) -> None:
        reply = self.reply
        call = _named_call(reply, fields, "input") if "toolName" in fields else reply.call_with(fields["toolCallId"])
        if kind == "tool-input-delta":
            reply.open_calls[fields["toolCallId"]].pieces.append(fields["inputTextDelta"])
        elif kind == "tool-output-available":
            reply.answer_call(call, fields.get("output"))
        elif kind.endswith(("-error", "-denied")):
            reply.answer_call(call, fields.get("errorText") or "denied", failed=True)

    def finish(self) -> None:
        self.reply.add_text("".join(map("".join, self._parts.values())), object())
        self._parts = {}


def _named_call(reply: ParsedReply, fields: dict[str, Any], arguments_key: str) -> ToolUse:
    """Begins a call, or completes one that has begun if the event has its arguments."""
    id = fields["toolCallId"]
    call = reply.open_calls.get(id) or reply.begin_call(id, fields["toolName"], id)
    if arguments_key in fields:
        call.given, call.pieces = fields[arguments_key], []
        reply.end_call(id)
    return call
