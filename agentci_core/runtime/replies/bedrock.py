"""Reads Amazon Bedrock's Converse, which Amazon's own models also use with InvokeModel."""

from __future__ import annotations

from typing import Any

from ..serialization import decoded
from .framing import StreamEvent
from .reply import Format, objects


class Converse(Format):
    name = "Bedrock Converse"
    marks_its_end = False
    """Until a `messageStart` is seen: whoever passes on only the deltas leaves out `messageStop` too."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        fields = event.fields
        is_whole = "stopReason" in fields and isinstance(fields.get("output"), dict)
        return is_whole or bool(fields.keys() & {"messageStart", "contentBlockStart", "contentBlockDelta"})

    def read(self, event: StreamEvent) -> bool:
        reply, fields = self.reply, event.fields
        if "messageStart" in fields:
            reply.complete, self.message, self.marks_its_end = False, object(), True
            reply.count(self.message, None)
        elif start := fields.get("contentBlockStart"):
            self._read_block(start.get("contentBlockIndex"), start["start"])
        elif piece := fields.get("contentBlockDelta"):
            reply.add_text(piece["delta"].get("text"), self.message)
            reply.add_thinking((piece["delta"].get("reasoningContent") or {}).get("text"))
            if "toolUse" in piece["delta"]:
                reply.open_calls[piece.get("contentBlockIndex")].pieces.append(piece["delta"]["toolUse"]["input"])
        elif "contentBlockStop" in fields:
            reply.end_call(fields["contentBlockStop"].get("contentBlockIndex"))
        elif "messageStop" in fields:
            reply.end_calls()
            reply.complete = True
        elif "stopReason" in fields:
            for index, block in enumerate(objects(fields["output"]["message"]["content"])):
                self._read_block(index, block)
                reply.end_call(index)
            self._count(fields)
            reply.complete = True
        elif "metadata" in fields:
            self._count(fields["metadata"])
        elif failures := [name for name in fields if name.endswith("Exception")]:
            reply.fail({"type": failures[0], **fields[failures[0]]})
        else:
            return False
        return True

    def _count(self, fields: dict[str, Any]) -> None:
        self.reply.count(self.message, fields.get("usage"), None, (fields.get("serviceTier") or {}).get("type"))

    def _read_block(self, index: Any, block: dict[str, Any]) -> None:
        for part in objects((block.get("citationsContent") or {}).get("content")) or [block]:
            self.reply.add_text(part.get("text"), self.message)
        if use := block.get("toolUse"):
            call = self.reply.begin_call(index, use["name"], use.get("toolUseId"), use.get("type") == "server_tool_use")
            call.given = use.get("input") or {}
        elif result := block.get("toolResult"):
            self.reply.answer_call(self.reply.call_with(result.get("toolUseId")), *_tool_result(result))


def _tool_result(block: dict[str, Any]) -> tuple[Any, bool]:
    """Returns a tool's result and whether it is an error."""
    values = [part["json"] if "json" in part else decoded(part.get("text")) for part in objects(block.get("content"))]
    return values[0] if len(values) == 1 else values or None, block.get("status") == "error"
