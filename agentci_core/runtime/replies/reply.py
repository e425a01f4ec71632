"""Defines what a reply holds, whatever its format, and the base class of the formats that fill it in."""

from __future__ import annotations

import json
from typing import Any

from ..serialization import decoded
from .framing import StreamEvent
from .usage import read_usage

FAILED_MIDWAY = {"message": "the provider failed in mid-answer"}


class ToolUse:
    """One call of a tool. Its arguments may arrive whole, or as pieces of JSON text."""

    def __init__(self, name: str, id: str | None, hosted: bool) -> None:
        self.name, self.id = name, id
        self.hosted = hosted
        """Whether the provider runs the tool, and not the agent."""
        self.given: Any = {}
        self.pieces: list[str] = []
        self.result: Any = None
        self.error: Any = None
        self.needs_approval = False
        """Whether the call still waits for a person's approval, so that the tool has not run."""

    @property
    def arguments(self) -> Any:
        return decoded("".join(self.pieces) or self.given)


class ParsedReply:
    """Collects what the formats find. The traffic hooks override its methods to report each finding at once."""

    def __init__(self) -> None:
        self.calls: list[ToolUse] = []
        self.open_calls: dict[Any, ToolUse] = {}
        """The calls whose arguments are still arriving, by the format's own key."""
        self.shows_tools = False
        """Whether a tool call would have been in the reply, so that seeing none means that there was none."""
        self.model_calls: dict[Any, dict[str, Any]] = {}
        """The `model`, `usage` and `service_tier` of each call of a model."""
        self.error: str | None = None
        """The first error in the reply, as text or JSON."""
        self.complete = False
        """Whether the last word so far is that the answer is whole."""
        self.stops_early = False
        """Whether a format that has no last event shows in some other way that more should have come."""
        self.has_unread = False
        """Whether something was passed over that might hold an answer, such as a custom event or a file."""
        self.size = 0
        """The characters of text so far."""
        self._messages: dict[Any, list[str]] = {}
        self._thoughts: list[str] = []
        self._by_id: dict[str | None, ToolUse] = {}

    @property
    def messages(self) -> list[str]:
        return list(filter(None, map("".join, self._messages.values())))

    @property
    def text(self) -> str:
        """All that was said to the user, with a blank line between messages."""
        return "\n\n".join(self.messages)

    @property
    def content(self) -> str | list[dict[str, str]]:
        """The text, or with any thinking, the content parts of a chat message."""
        thinking = "".join(self._thoughts)
        parts = [{"type": "thinking", "thinking": thinking}, {"type": "text", "text": self.text}]
        return parts if thinking else self.text

    def begin(self) -> None:
        """Does nothing here. It is called once the format has been recognised."""

    def add_text(self, text: str | None, message: Any) -> None:
        """Adds text to the message that has this key."""
        if not isinstance(text, (str, type(None))):
            raise TypeError(f"{type(text).__name__} in place of text")
        if text:
            self.size += len(text)
            self._messages.setdefault(message, []).append(text)

    def add_thinking(self, text: object) -> None:
        """Adds to the model's thinking. It is no part of the answer, but it has reached the client."""
        if isinstance(text, str):
            self.size += len(text)
            self._thoughts.append(text)

    def add_content(self, content: Any, message: Any) -> None:
        """Adds a message's content, which is a string or a list of parts, some of which may be thinking."""
        self.add_text(visible_text(content), message)
        for part in objects(content):
            if str(part.get("type")).startswith(("thinking", "reasoning")):
                thought = part.get("thinking") or part.get("reasoning") or part.get("summary") or part.get("text")
                self.add_thinking("".join(each.get("text", "") for each in objects(thought)) or thought)

    def clear_text(self, message: Any) -> None:
        """Empties a message that is about to be replaced. It keeps its place."""
        self._messages.get(message, []).clear()

    def fail(self, error: Any) -> None:
        self.error = self.error or (error if isinstance(error, str) else json.dumps(error))

    def begin_call(self, key: Any, name: str, id: str | None = None, hosted: bool = False) -> ToolUse:
        if not isinstance(name, str):
            raise TypeError("a tool call with no name")
        self.end_call(key)
        call = self.open_calls[key] = self._by_id[id] = ToolUse(name, id, hosted)
        self.calls.append(call)
        return call

    def end_call(self, key: Any) -> ToolUse | None:
        """Marks a call's arguments as complete."""
        return self.open_calls.pop(key, None)

    def end_calls(self) -> None:
        for key in list(self.open_calls):
            self.end_call(key)

    def check_calls(self) -> None:
        """Raises if a piece of some call's arguments is not text. The calls are then unknown."""
        if not all(isinstance(piece, str) for call in self.calls for piece in (call.name, *call.pieces)):
            self.calls, self.shows_tools = [], False
            raise TypeError("a tool call that is not text")

    def add_call(self, name: str, arguments: Any, id: str | None = None, hosted: bool = False) -> ToolUse:
        """Adds a call that came in one piece."""
        call = self.begin_call(key := object(), name, id, hosted)
        call.given = arguments
        self.end_call(key)
        return call

    def call_with(self, id: str | None) -> ToolUse | None:
        return self._by_id.get(id) if id else None

    def answer_call(self, call: ToolUse | None, result: Any, failed: object = False) -> None:
        """Stores a call's result, or its error if it `failed`. The result of an unknown call is ignored."""
        if call:
            call.needs_approval = False
            call.result, call.error = (None, result or "failed") if failed else (result, None)

    def count(self, key: Any, usage: object, model: object = None, service_tier: object = None) -> None:
        """Stores the usage and name of one model call. Later counts replace earlier ones."""
        known = self.model_calls.setdefault(key, {"usage": {}})
        if isinstance(usage, dict):
            known["usage"].update((name, value) for name, value in usage.items() if value is not None)
        known.update((name, value) for name, value in (("model", model), ("service_tier", service_tier)) if value)

    def model_steps(self) -> list[dict[str, Any]]:
        """Returns each model call with its token counts, as the fields of a trace's `model` step."""
        return [{**call, **read_usage(call["usage"]).as_step()} for call in self.model_calls.values()]


class Format:
    """Reads the events of one format into a reply. It may raise on an event that lacks a field."""

    name: str
    marks_its_end = True
    """Whether the format has a last event, so that a stream without one has broken off."""

    def __init__(self, reply: ParsedReply) -> None:
        self.reply = reply
        self.message: object = object()
        """The key of the current message, for formats that do not give one."""

    @staticmethod
    def recognises(event: StreamEvent) -> bool:
        """Whether this event is evidence of the format. Names that anyone might choose, such as `start`, are not."""
        raise NotImplementedError

    def read(self, event: StreamEvent) -> bool:
        """Reads one event. Returns False for an event that it does not know, or whose content it leaves unread."""
        raise NotImplementedError

    def finish(self) -> None:
        """Completes the reply after the last event."""

    @staticmethod
    def error_in(event: StreamEvent) -> Any:
        """Returns the error that an event reports in one of the usual ways, or None."""
        if event.name == "error" or "error" in (event.fields.get("type"), event.fields.get("event")):
            return event.data or "error"
        return event.fields.get("error") or None


def objects(value: object) -> list[dict[str, Any]]:
    """Returns the objects in `value`, if it is a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def type_of(event: StreamEvent) -> str:
    kind = event.fields.get("type")
    return kind if isinstance(kind, str) else ""


def visible_text(content: Any) -> str | None:
    """Returns the text of a message's content, which is a string or a list of parts, without any thinking."""
    if not isinstance(content, list):
        return content  # type: ignore[no-any-return]
    parts = ({"text": part} if isinstance(part, str) else part for part in content)
    shown = (part for part in parts if part.get("type", "text") in ("text", "output_text", "text_delta", "refusal"))
    return "".join(part.get("text") or part.get("refusal") or "" for part in shown if not part.get("thought"))
