"""Reads Gemini's generateContent, in the Gemini API and on Vertex AI."""

from __future__ import annotations

from typing import Any

from .framing import StreamEvent
from .reply import Format, ParsedReply, ToolUse, objects


class Gemini(Format):
    name = "Gemini"

    def __init__(self, reply: ParsedReply) -> None:
        super().__init__(reply)
        self._last_calls: dict[str, ToolUse] = {}
        """By name, since Gemini's calls need not have an id."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        return "promptFeedback" in event.fields or any(
            isinstance(each.get("content"), dict) or "finishReason" in each
            for each in objects(event.fields.get("candidates"))
        )

    def read(self, event: StreamEvent) -> bool:
        fields = event.fields
        for candidate in objects(fields.get("candidates")):
            if not candidate.get("index"):
                self._read_candidate(candidate)
        if (fields.get("promptFeedback") or {}).get("blockReason"):
            self.reply.complete = True
        if not fields.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            return False
        self.reply.count(self.message, fields.get("usageMetadata"), fields.get("modelVersion"))
        return True

    def _read_candidate(self, candidate: dict[str, Any]) -> None:
        parts = objects((candidate.get("content") or {}).get("parts"))
        if self.reply.complete and any(part.get("text") or "functionCall" in part for part in parts):
            self.reply.complete, self.message = False, object()  # the SDK has run a tool, and called the model again
        for part in parts:
            self._read_part(part)
        if queries := (candidate.get("groundingMetadata") or {}).get("webSearchQueries"):
            self._add_once("google_search", {"queries": queries})
        if pages := objects((candidate.get("urlContextMetadata") or {}).get("urlMetadata")):
            self._add_once("url_context", {"urls": [page.get("retrievedUrl") for page in pages]})
        self.reply.complete |= bool(candidate.get("finishReason"))

    def _read_part(self, part: dict[str, Any]) -> None:
        reply = self.reply
        if part.get("thought"):
            reply.add_thinking(part.get("text"))
        else:
            reply.add_text(part.get("text"), self.message)
        if (call := part.get("functionCall")) and call.get("name"):
            # Vertex AI can send arguments in pieces, each with a JSON path. They are then unknown.
            arguments = None if call.get("willContinue") else call.get("args") or {}
            self._last_calls[call["name"]] = reply.add_call(call["name"], arguments)
        elif response := part.get("functionResponse"):
            reply.answer_call(self._last_calls.get(response.get("name")), *function_result(response))
        elif code := part.get("executableCode"):
            self._last_calls["code_execution"] = reply.add_call("code_execution", code, hosted=True)
        elif ran := part.get("codeExecutionResult"):
            failed = ran.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
            reply.answer_call(self._last_calls.get("code_execution"), ran.get("output"), failed)

    def _add_once(self, name: str, arguments: dict[str, Any]) -> None:
        """Adds a hosted tool that shows only in metadata, which a stream may repeat."""
        if name not in self._last_calls or self._last_calls[name].given != arguments:
            self._last_calls[name] = self.reply.add_call(name, arguments, hosted=True)


def function_result(function_response: dict[str, Any]) -> tuple[Any, bool]:
    """Returns a tool's result and whether it is an error. The SDK wraps either in an object with one key."""
    response = function_response.get("response")
    if isinstance(response, dict) and len(response) == 1:
        [(key, value)] = response.items()
        if key in ("result", "output", "error"):
            return value, key == "error"
    return response, False
