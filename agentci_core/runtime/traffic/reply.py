"""Reads a reply that began with a good status as its bytes arrive, and finds out whether it also ended well."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from ..replies.framing import Event, Framing, OuterObjects, framing_for
from ..replies.reader import ReplyReader
from .content import TracedReply

Screen = Callable[[dict[str, Any]], None]

# Most events hold one more word of text, and parsing them all would cost more than the rest of capture.
_MATTERS = re.compile(
    rb'_(?:tokens|call|use|stop)|eason": ?"|error|"done"|DONE|\.(?:completed|incomplete|failed)|\{\r?\n'
    rb"|Call|Code|Result|Metadata"
)


class IncomingReply:
    def __init__(self, content_type: str, must_be_json: bool, reply: TracedReply, screen: Screen | None) -> None:
        """`screen` gets every event, and may stop the agent."""
        self.reply = reply
        self._content_type, self._must_be_json, self._screen = content_type, must_be_json, screen
        self._reader = ReplyReader(reply)
        self._framing: Framing | None = None

    def feed(self, chunk: bytes) -> None:
        if self._framing is None:
            kind = framing_for(self._content_type, chunk)
            # The agent may act on a document before it reads to the end of the body, and a screen must come first.
            self._framing = (OuterObjects if self._screen and not kind.streamed else kind)(self._wanted)
        self._read(self._framing.feed(chunk))
        if self.reply.complete:  # the agent may be killed before it reads on
            self.reply.report_tokens()

    def finish(self) -> bool:
        """Reads what is left at the end of the body. Returns whether the reply is whole, as far as its format shows."""
        framing, reader = self._framing or framing_for(self._content_type, b"")(self._wanted), self._reader
        self._read(framing.finish())
        reader.finish()
        self.reply.report_tokens(is_document=not framing.streamed)
        if reader.misread:
            self.reply.doubt(reader.misread)
        elif reader.events and not reader.format:
            self.reply.report_unknown_format()
        if self.reply.complete or reader.misread:
            return True
        if not framing.streamed:
            return not (framing.damaged and self._must_be_json)
        return not (framing.damaged or reader.broke_off or (self._must_be_json and not reader.events))

    def _wanted(self, data: bytes) -> object:
        return self._screen or not self._reader.format or self.reply.open_calls or _MATTERS.search(data)

    def _read(self, events: Iterable[Event]) -> None:
        for event in events:
            self._reader.read(event)
            if self._screen and event.fields:
                if self.reply.complete:  # the screen may end the process
                    self.reply.report_tokens()
                self._screen(event.fields)
