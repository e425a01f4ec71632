"""Reads a reply that began with a good status, and finds out whether it also ended well."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from .content import Content
from .framing import Event, Framing, framing_for

Screen = Callable[[Event], None]

BROKEN_OFF = ("error", "network_error", "insufficient_system_resource")
"""The finish reasons with which a provider says that it failed in mid-answer."""
# Most events hold one more word of text, and parsing them all would cost more than the rest of capture.
_MATTERS = re.compile(rb'_(?:tokens|call|use|stop)|eason": ?"|error|"done"|DONE|\.(?:completed|incomplete|failed)|\{\n')
_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")
_FIRST_EVENTS = ("response.created", "message_start")


class ReplyReader:
    def __init__(
        self, content_type: str, must_be_json: bool, content: Content | None = None, screen: Screen | None = None
    ) -> None:
        """`content` gets the events that hold tool calls and tokens. `screen` gets all, and may stop the agent."""
        self._screen = screen
        self.error: str | None = None
        """The error that the reply holds, as JSON."""
        self.complete = False
        """Whether the provider has said that the answer is whole."""
        self._content_type, self._must_be_json, self._content = content_type, must_be_json, content
        self._framing: Framing | None = None
        self._events = 0
        self._marks_its_end = False

    def feed(self, chunk: bytes) -> None:
        if self._framing is None:
            self._framing = framing_for(self._content_type, chunk)(self._wanted)
        self._read(self._framing.feed(chunk))

    def finish(self) -> bool:
        """Reads what is left at the end of the body. Returns whether the reply is whole, as far as its format shows."""
        framing = self._framing or framing_for(self._content_type, b"")(self._wanted)
        try:
            rest = framing.finish()
        except ValueError:
            return self.complete or not (framing.streamed or self._must_be_json)
        self._read(rest)
        if self._content:
            self._content.finish()
        if self.complete or not framing.streamed:
            return True
        return not self._marks_its_end and bool(self._events or not self._must_be_json)

    def _wanted(self, data: bytes) -> object:
        if self._screen:
            return True
        return not self._events or _MATTERS.search(data) or (self._content and self._content.is_in_a_call)

    def _read(self, events: Iterable[Event]) -> None:
        for event in events:
            self._events += 1
            if error := _error_in(event):
                self.error = self.error or (error if isinstance(error, str) else json.dumps(error))
            self.complete |= _is_last(event)
            self._marks_its_end |= _starts_a_known_stream(event)
            if self._content and not error:
                self._content.read(event, streamed=bool(self._framing and self._framing.streamed))
            if self._screen:
                self._screen(event)


def _choices(event: Event) -> list[Event]:
    choices = event.get("choices") or event.get("candidates")
    return [each for each in choices if isinstance(each, dict)] if isinstance(choices, list) else []


def _error_in(event: Event) -> Any:
    if event.get("type") == "error":
        return event
    for part in (event, event.get("response"), *_choices(event)):
        if isinstance(part, dict) and part.get("error"):
            return part["error"]
    if event.get("type") == "response.failed" or any(c.get("finish_reason") in BROKEN_OFF for c in _choices(event)):
        return {"message": "the provider failed in mid-answer"}
    return None


def _is_last(event: Event) -> bool:
    return bool(
        event.get("done") is True
        or event.get("type") in _LAST_EVENTS
        or "messageStop" in event
        or ("promptFeedback" in event and "blockReason" in event["promptFeedback"])
        or any(each.get("finish_reason") or each.get("finishReason") for each in _choices(event))
    )


def _starts_a_known_stream(event: Event) -> bool:
    return event.get("type") in _FIRST_EVENTS or any(
        key in event for key in ("choices", "candidates", "messageStart", "done")
    )
