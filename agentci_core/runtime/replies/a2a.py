"""Reads Agent2Agent (A2A) streams, versions 0.3 and 1, over JSON-RPC or plain HTTP."""

from __future__ import annotations

import json
from typing import Any

from .framing import StreamEvent
from .gemini import function_result
from .reply import Format, ParsedReply, objects

_KINDS = {"task": "task", "message": "message", "statusUpdate": "status-update", "artifactUpdate": "artifact-update"}
"""Version 1 wraps an event in the key. Version 0.3 gives it the value as its `kind`."""
_EVIDENCE = {"task": "status", "message": "messageId", "status-update": "status", "artifact-update": "artifact"}
_ANSWERED = ("completed", "input-required", "rejected")
_FAILED = ("failed", "canceled", "cancelled", "auth-required")


class A2A(Format):
    name = "A2A"

    def __init__(self, reply: ParsedReply) -> None:
        super().__init__(reply)
        self._progress: list[str] = []
        """The messages of a task at work. They are the answer only if nothing else is."""
        self._final_text = ""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        return bool(_unwrapped(event)[0])

    def read(self, event: StreamEvent) -> bool:
        kind, body = _unwrapped(event)
        if kind == "message":
            self.reply.add_text(self._text_of(body), body["messageId"])
            self.reply.complete |= not self._progress
        elif kind == "artifact-update":
            self._read_artifact(body["artifact"], body.get("append"))
        elif kind:
            for artifact in objects(body.get("artifacts")):
                self._read_artifact(artifact, append=False)
            self._read_status(body["status"], objects(body.get("history")))
        return bool(kind)

    def finish(self) -> None:
        said = self.reply.messages
        if self._final_text not in said:
            self.reply.add_text(self._final_text, object())
        if said or self._final_text:
            self.reply.add_thinking("".join(self._progress))
        else:
            self.reply.add_text("".join(self._progress), object())

    def _read_artifact(self, artifact: dict[str, Any], append: object) -> None:
        key = "artifact", artifact.get("artifactId")
        if not append:
            self.reply.clear_text(key)
        self.reply.add_text(self._text_of(artifact), key)

    def _read_status(self, status: dict[str, Any], history: list[dict[str, Any]]) -> None:
        state = _plain(status.get("state", ""), "task-state-")
        self.reply.complete = state in _ANSWERED
        # A finished task may have its answer only in its history.
        message = status.get("message") or (history[-1] if history and self.reply.complete else {})
        text = self._text_of(message)
        if state in _FAILED:
            self.reply.fail({"state": state, "message": text or f"the task ended as {state}"})
        elif self.reply.complete:
            self._final_text = text
        else:
            self._progress.append(text)

    def _text_of(self, message: dict[str, Any]) -> str:
        """Returns the text and data of a message or an artifact. Google's ADK marks its thoughts and tool calls."""
        if _plain(message.get("role", ""), "role-") == "user":
            return ""
        texts = []
        for part in objects(message.get("parts") or message.get("content")):
            about, data = part.get("metadata") or {}, part.get("data")
            if about.get("adk_type") == "function_call":
                if not self.reply.call_with(part["data"].get("id")):
                    self.reply.add_call(part["data"]["name"], part["data"].get("args") or {}, part["data"].get("id"))
            elif about.get("adk_type") == "function_response":
                self.reply.answer_call(self.reply.call_with(part["data"].get("id")), *function_result(part["data"]))
            elif about.get("adk_thought"):
                self.reply.add_thinking(part.get("text"))
            else:
                texts.append(part.get("text", "") if data is None else json.dumps(data, ensure_ascii=False))
                self.reply.has_unread |= data is None and "text" not in part  # a file
        return "".join(texts)


def _unwrapped(event: StreamEvent) -> tuple[str, dict[str, Any]]:
    """Returns the event's kind and its body. The kind is empty if it is none of A2A's."""
    body = event.fields.get("result") if "jsonrpc" in event.fields else event.fields
    if not isinstance(body, dict):
        return "", {}
    kind = body.get("kind")
    if len(body) == 1 and (key := next(iter(body))) in _KINDS and isinstance(body[key], dict):
        kind, body = _KINDS[key], body[key]
    is_known = isinstance(kind, str) and kind in _EVIDENCE and _EVIDENCE[kind] in body
    return (str(kind), body) if is_known else ("", {})


def _plain(name: str, prefix: str) -> str:
    """Spells a name of version 1, such as TASK_STATE_INPUT_REQUIRED, as version 0.3 does."""
    return name.lower().replace("_", "-").removeprefix(prefix)
