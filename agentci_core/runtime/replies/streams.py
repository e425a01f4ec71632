"""Reads the stream that an agent answers with. It gives a whole answer or raises, so no check reads a part of one."""

from __future__ import annotations

import json
import re

from . import BrokenStream, UnreadableStream
from .a2a import A2A
from .ag_ui import AgUi
from .framing import AwsFrames, Framing, Lines, StreamEvent
from .langgraph import LangGraph
from .reader import PROVIDERS, ReplyReader
from .reply import Format, ParsedReply
from .vercel import DataStream, UIMessageStream

FORMATS: tuple[type[Format], ...] = (*PROVIDERS, DataStream, UIMessageStream, AgUi, A2A, LangGraph)
_LONGEST_ERROR = 4000
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*\{")
_LINES_OF_LISTS = re.compile(rb"[^\n]*\]\r?\n\[")
"""The start of lines that each hold a list, as LangGraph's messages do."""
OWN_ANSWER = 'Have the agent give its whole answer as text, or as {"response": ...}.'


class Stream(ReplyReader):
    """Reads an agent's answer in any provider's or framework's stream format."""

    def __init__(self) -> None:
        super().__init__(ParsedReply(), FORMATS)
        self._first: StreamEvent | None = None
        self._framing: Framing | None = None

    def read_body(self, body: bytes, content_type: str = "", keeps_text: bool = False) -> list[StreamEvent]:
        """Reads a whole body, and returns its events. `keeps_text` is for events that are plain text."""
        if "amazon.eventstream" in content_type:
            self._framing = AwsFrames(_all)
        elif _ARRAY_OF_OBJECTS.match(body) and not _LINES_OF_LISTS.match(body):
            self._framing = Framing(_all)  # one JSON array, such as Gemini's stream without `alt=sse`
        else:
            self._framing, body = Lines(_all, keeps_text), b"\n".join([*body.splitlines(), b""])
        events = [*self._framing.feed(body), *self._framing.finish()]
        for event in events:
            self.read(event)
        return events

    def read(self, event: StreamEvent) -> None:
        self._first = self._first or event
        super().read(event)

    def whole_reply(self, fix: str = OWN_ANSWER, needs_its_end: bool = True) -> ParsedReply:
        """Finishes the stream, and returns its reply if that holds all of the answer."""
        self.check_intact(needs_its_end)
        reply = self.reply
        if not self.format:
            first = json.dumps(self._first and self._first.data, ensure_ascii=False)[:_LONGEST_ERROR]
            raise UnreadableStream(f"The agent's stream is in no format that AgentCI knows. {fix} It begins: {first}")
        if self.misread:
            raise UnreadableStream(f"An event is not as {self.format.name} defines it ({self.misread}). {fix}")
        if reply.has_unread and not reply.messages:
            raise UnreadableStream(f"The agent's {self.format.name} stream has no text, but has other events. {fix}")
        return reply

    def check_intact(self, needs_its_end: bool = True) -> None:
        """Finishes the stream, and raises if it failed or lacks a part."""
        self.finish()
        framing = self._framing
        if self.reply.error:
            raise BrokenStream(f"The agent's stream carries an error: {self.reply.error[:_LONGEST_ERROR]}")
        if (needs_its_end and self.broke_off and not self.misread) or not self.events or (framing and framing.damaged):
            raise BrokenStream("The agent's stream broke off before its end.")
        if framing and framing.stray:
            line = framing.stray[:_LONGEST_ERROR].decode(errors="replace")
            raise UnreadableStream(
                f"The agent's stream has a line that is no event. Send logs elsewhere. It is: {line}"
            )


def _all(_: bytes) -> bool:
    return True
