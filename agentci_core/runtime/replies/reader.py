"""Reads one reply: finds its format from its events, and finds out whether it ended well."""

from __future__ import annotations

from collections.abc import Sequence

from .anthropic import AnthropicMessages
from .bedrock import Converse
from .framing import DONE, StreamEvent
from .gemini import Gemini
from .ollama import Ollama
from .openai import OpenAIChat, OpenAIResponses
from .reply import Format, ParsedReply

PROVIDERS: tuple[type[Format], ...] = (OpenAIChat, OpenAIResponses, AnthropicMessages, Gemini, Converse, Ollama)
_MOST_EARLY_EVENTS = 10_000
_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
_KEEP_ALIVE = ("ping", "keepalive", "keep-alive", "heartbeat")


class ReplyReader:
    def __init__(self, reply: ParsedReply, formats: Sequence[type[Format]] = PROVIDERS) -> None:
        self.reply = reply
        self.format: Format | None = None
        self.misread: str | None = None
        """Why an event of the format could not be read. The reply then lacks something."""
        self.events = 0
        self._formats = formats
        self._early: list[StreamEvent] = []
        """The events before the first one that showed the format."""

    @property
    def broke_off(self) -> bool:
        """Whether the format shows that more should have come."""
        lacks_its_end = bool(self.format and self.format.marks_its_end and not self.reply.complete)
        return lacks_its_end or self.reply.stops_early

    def read(self, event: StreamEvent) -> None:
        if (event.data == "" and event.name != "error") or event.name in _KEEP_ALIVE:
            return
        self.events += 1
        try:
            self._read(event)
        except _WRONG_SHAPE as error:
            self.misread = self.misread or f"{type(error).__name__}: {error}"

    def finish(self) -> None:
        try:
            self.reply.end_calls()
            self.reply.check_calls()
            if self.format:
                self.format.finish()
        except _WRONG_SHAPE as error:
            self.misread = self.misread or f"{type(error).__name__}: {error}"
        if not self.format:
            self._read_unknown()

    def _read(self, event: StreamEvent) -> None:
        if error := (self.format or Format).error_in(event):
            self.reply.fail(error)
        elif (self.format and self.format.read(event)) or len(self._early) == _MOST_EARLY_EVENTS:
            return
        elif kind := next((each for each in self._formats if each.recognises(event)), None):
            self._begin(kind, event)
        elif self.format:
            self.reply.has_unread |= event.data != DONE
        else:
            self._early.append(event)

    def _begin(self, kind: type[Format], event: StreamEvent) -> None:
        """Starts on a format. A stream may change to another, if its agent falls back on another provider."""
        if not isinstance(self.format, kind):
            if self.format:
                self.format.finish()
            self.format, self.reply.complete = kind(self.reply), False
            self.reply.begin()
        events, self._early = [*self._early, event], []
        for each in events:
            if not self.format.read(each):
                self.reply.has_unread = True

    def _read_unknown(self) -> None:
        """Takes what needs no format: the end mark of server-sent events, and usage, which embeddings have too."""
        for event in self._early:
            self.reply.complete |= event.data == DONE
            if usage := event.fields.get("usage"):
                self.reply.count(self, usage, event.fields.get("model"))
