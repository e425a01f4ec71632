"""Reads AG-UI, the protocol between agents and user interfaces that CopilotKit began."""

from __future__ import annotations

import json
from typing import Any

from ..serialization import decoded
from .framing import StreamEvent
from .reply import Format, ParsedReply, objects, type_of, visible_text

_NO_CONTENT = ("STEP_", "SUBAGENT_")


class AgUi(Format):
    name = "AG-UI"

    def __init__(self, reply: ParsedReply) -> None:
        super().__init__(reply)
        self._roles: dict[Any, str] = {}
        self._snapshot: dict[Any, str | None] = {}
        """The text of the assistant's messages in snapshots, by id."""
        self._call_id: str | None = None
        """A chunk may leave out its id, and then continues the one before."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        return type_of(event).startswith(("RUN_STARTED", "RUN_ERROR", "TEXT_MESSAGE_", "TOOL_CALL_"))

    def read(self, event: StreamEvent) -> bool:
        reply, kind, fields = self.reply, type_of(event), event.fields
        if kind == "RUN_STARTED":
            reply.complete, reply.shows_tools = False, True
        elif kind == "RUN_FINISHED":
            self._read_finish(fields)
        elif kind == "RUN_ERROR":
            reply.fail(fields)
        elif kind.startswith("TEXT_MESSAGE_"):
            self.message = fields.get("messageId") or self.message
            if self._roles.setdefault(self.message, fields.get("role") or "assistant") == "assistant":
                reply.add_text(fields["delta"] if kind.endswith("CONTENT") else fields.get("delta"), self.message)
            elif self._roles[self.message] == "reasoning":
                reply.add_thinking(fields.get("delta"))
        elif kind.startswith("TOOL_CALL_"):
            self._read_tool(kind, fields)
        elif kind.startswith(("THINKING_", "REASONING_")):
            reply.add_thinking(fields.get("delta"))
        elif kind == "MESSAGES_SNAPSHOT":
            self._read_snapshot(objects(fields["messages"]))
        else:
            return kind.startswith(_NO_CONTENT)
        return True

    def _read_finish(self, fields: dict[str, Any]) -> None:
        reply, result = self.reply, fields.get("result")
        if isinstance(outcome := fields.get("outcome"), dict) and outcome.get("type") == "cancelled":
            reply.fail("the run was cancelled")
        if result is not None and not self._roles:
            reply.add_text(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False), object())
        for usage in objects(fields.get("usage")):
            # Bedrock has a field of this name too, but counts it apart from the input.
            written = {"cacheWriteInputTokens": None, "cacheWriteTokens": usage.get("cacheWriteInputTokens")}
            reply.count(object(), {**usage, **written}, usage.get("model"))
        reply.complete = True

    def _read_tool(self, kind: str, fields: dict[str, Any]) -> None:
        reply = self.reply
        id = self._call_id = fields.get("toolCallId", self._call_id) if kind.endswith("CHUNK") else fields["toolCallId"]
        if kind == "TOOL_CALL_RESULT":
            reply.answer_call(reply.call_with(id), decoded(visible_text(fields["content"])))
        elif kind == "TOOL_CALL_END":
            reply.end_call(id)
        else:
            call = reply.open_calls.get(id) or reply.begin_call(id, fields["toolCallName"], id)
            call.pieces.append(fields.get("delta") or "")

    def _read_snapshot(self, messages: list[dict[str, Any]]) -> None:
        """Reads what follows the user's last message."""
        reply = self.reply
        asked = max((index for index, message in enumerate(messages) if message.get("role") == "user"), default=-1)
        for message in messages[asked + 1 :]:
            if message.get("role") == "tool":
                error = message.get("error")
                result = error or decoded(visible_text(message.get("content")))
                reply.answer_call(reply.call_with(message.get("toolCallId")), result, error)
            elif message.get("role") == "assistant":
                self._snapshot[message.get("id")] = visible_text(message.get("content"))
                for call in objects(message.get("toolCalls")):
                    if not reply.call_with(call["id"]):
                        reply.add_call(call["function"]["name"], call["function"].get("arguments") or {}, call["id"])

    def finish(self) -> None:
        """Adds the messages that only a snapshot has. It compares text, since a snapshot may have other ids."""
        streamed = set(self.reply.messages)
        for text in self._snapshot.values():
            if text not in streamed:
                self.reply.add_text(text, object())
