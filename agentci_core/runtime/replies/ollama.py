"""Reads the replies of Ollama's own routes, /api/chat and /api/generate."""

from __future__ import annotations

from .framing import StreamEvent
from .reply import Format, objects


class Ollama(Format):
    name = "Ollama"

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        fields = event.fields
        message = fields.get("message")
        has_text = isinstance(fields.get("response"), str) or (isinstance(message, dict) and "content" in message)
        return has_text and isinstance(fields.get("done"), bool)

    def read(self, event: StreamEvent) -> bool:
        reply, fields = self.reply, event.fields
        if "done" not in fields:
            return False
        if reply.complete:  # another call of the model follows in the same stream
            self.message = object()
        message = fields.get("message") or {}
        reply.add_text(message.get("content") or fields.get("response"), self.message)
        reply.add_thinking(message.get("thinking") or fields.get("thinking"))
        for call in objects(message.get("tool_calls")):
            reply.add_call(call["function"]["name"], call["function"].get("arguments") or {})
        reply.complete = fields["done"] is True
        if reply.complete:
            usage = {name: fields.get(name) for name in ("prompt_eval_count", "eval_count")}
            reply.count(self.message, usage, fields.get("model"))
        return True
