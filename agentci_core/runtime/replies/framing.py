"""Cuts a reply's bytes into events, however the network has cut them. Time is linear in their length."""

from __future__ import annotations

import json
import re
import struct
from binascii import a2b_base64
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Filter = Callable[[bytes], object]

DONE = "[DONE]"
_DATA_STREAM_LINE = re.compile(rb'[0-9a-k]:["{\[]')
_BETWEEN_VALUES = re.compile(r"[\s\x1e]*")
_STRUCTURE = re.compile(rb'["{}\\]')
_first_value = json.JSONDecoder().raw_decode


class StreamEvent(NamedTuple):
    name: str
    """A server-sent event's name, or the code of a line in Vercel's data stream, such as `0:`. Often empty."""
    data: Any
    """A JSON object or list, or else text."""

    @property
    def fields(self) -> dict[str, Any]:
        """The data if it is an object, and otherwise an empty one."""
        return self.data if isinstance(self.data, dict) else {}


class Framing:
    """A body that is one JSON document, and the base of those that stream."""

    streamed = False

    def __init__(self, wanted: Filter) -> None:
        """Starts on an empty body. A stream's event is parsed only if `wanted` accepts its bytes."""
        self.damaged = False
        """Whether an event was cut off, or was not the JSON that it began as."""
        self.stray: bytes | None = None
        """The first line that belongs to no event."""
        self._wanted = wanted
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        self._buffer += chunk
        return iter(())

    def finish(self) -> Iterator[StreamEvent]:
        body, self._buffer = self._buffer, bytearray()
        # Thousands of floats take long to parse, and say nothing.
        is_embedding = b'"embedding"' in body[:200] and (at := body.rfind(b'"usage"')) > len(body) - 300 > 0
        document = _json(b"{" + body[at:] if is_embedding else body)
        self.damaged = document is None
        events = document if isinstance(document, list) else [document]
        return (StreamEvent("", each) for each in events if isinstance(each, dict))


class Lines(Framing):
    """Server-sent events, JSON Lines or Vercel's data stream. Servers mix them, so each line is read as what it is."""

    streamed = True

    def __init__(self, wanted: Filter, keeps_text: bool = False) -> None:
        """With `keeps_text`, the data of a server-sent event is never read as JSON."""
        super().__init__(wanted)
        self._keeps_text = keeps_text
        self._name = ""
        self._data: list[bytes] = []
        """The lines so far of a server-sent event that has several."""
        self._indented: list[bytes] = []
        """The lines so far of an indented JSON object. Gemini ends a stream with an error in this form."""

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        is_between_events = not (self._buffer or self._name or self._data or self._indented)
        if is_between_events and chunk.endswith(b"\n") and not self._wanted(chunk):
            return
        self._buffer += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(self._buffer).split(b"\n")
            self._buffer = bytearray(rest)
            for line in lines:
                yield from self._read_line(line.removesuffix(b"\r"))

    def finish(self) -> Iterator[StreamEvent]:
        yield from self.feed(b"\n\n")
        self.damaged |= bool(self._indented)

    def _read_line(self, line: bytes) -> Iterator[StreamEvent]:
        if self._indented or line == b"{":
            self._indented.append(line)
            if line == b"}":
                whole, self._indented = b"".join(self._indented), []
                yield from self._values(whole)
        elif line.startswith(b"data:"):
            yield from self._read_data(line[5:].removeprefix(b" "))
        elif not line.strip():
            yield from self._dispatch()
        elif line.startswith(b"event:"):
            yield from self._dispatch()
            self._name = line[6:].strip().decode(errors="replace")
        elif line.startswith((b"{", b"[{", b'["', b"[[", b"\x1e")):
            yield from self._values(line)
        elif _DATA_STREAM_LINE.match(line):
            yield from (StreamEvent(line[:2].decode(), event.data) for event in self._values(line[2:]))
        elif not line.startswith((b":", b"id:", b"retry:")):
            self.stray = self.stray or line

    def _read_data(self, data: bytes) -> Iterator[StreamEvent]:
        """Gives whole JSON at once, since some servers leave out the blank line after an event."""
        if self._data or self._keeps_text:
            self._data.append(data)
        elif data.strip() == DONE.encode():
            self._name = ""
            yield StreamEvent("", DONE)
        elif data.endswith(b"}") and self._name != "error" and not self._wanted(data):
            self._name = ""
        elif (value := _json(data)) is not None:
            name, self._name = self._name, ""
            yield StreamEvent(name, value)
        else:
            self._data.append(data)

    def _dispatch(self) -> Iterator[StreamEvent]:
        name, lines, self._name, self._data = self._name, self._data, "", []
        if not (lines or name):
            return
        data = b"\n".join(lines)
        value = None if self._keeps_text else _json(data)
        self.damaged |= value is None and not self._keeps_text and data.lstrip().startswith((b"{", b"[{"))
        yield StreamEvent(name, data.decode(errors="replace") if value is None else value)

    def _values(self, line: bytes) -> Iterator[StreamEvent]:
        """Reads each JSON value on a line, since some servers put nothing between them."""
        text, at = line.decode(errors="replace"), 0
        while (at := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            try:
                value, at = _first_value(text, at)
            except (ValueError, RecursionError):
                self.damaged = True
                return
            yield StreamEvent("", value)


class AwsFrames(Framing):
    """Amazon's binary event stream: two lengths and a checksum, headers, a payload and another checksum."""

    streamed = True
    _PRELUDE, _CHECKSUM = 12, 4
    _VALUE_BYTES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)
    """By the header's type. None means that the value has a length of its own."""

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        self._buffer += chunk
        while len(self._buffer) >= self._PRELUDE:
            size, headers_size = struct.unpack_from(">II", self._buffer)
            if not self._PRELUDE < size <= len(self._buffer):
                return
            frame = bytes(self._buffer[self._PRELUDE : size - self._CHECKSUM])
            del self._buffer[:size]
            try:
                yield self._event(self._headers(frame[:headers_size]), frame[headers_size:])
            except (ValueError, LookupError, AttributeError):
                self.damaged = True

    def finish(self) -> Iterator[StreamEvent]:
        self.damaged |= bool(self._buffer)
        return iter(())

    def _event(self, headers: dict[str, str], payload: bytes) -> StreamEvent:
        event = json.loads(payload or b"{}")
        if kind := headers.get(":exception-type") or headers.get(":error-code"):
            return StreamEvent(
                "error", {"type": kind, "message": event.get("message") or headers.get(":error-message", kind)}
            )
        if "bytes" in event:  # the model's own event, wrapped
            return StreamEvent("", json.loads(a2b_base64(event["bytes"])))
        return StreamEvent("", {headers.get(":event-type", ""): event})

    def _headers(self, data: bytes) -> dict[str, str]:
        headers, at = {}, 0
        while at < len(data):
            name_end = at + 1 + data[at]
            name, size, at = data[at + 1 : name_end], self._VALUE_BYTES[data[name_end]], name_end + 1
            if size is None:
                size, at = int.from_bytes(data[at : at + 2], "big"), at + 2
            headers[name.decode()] = data[at : at + size].decode(errors="replace")
            at += size
        return headers


class OuterObjects(Framing):
    """A JSON document, or an array of them, that gives each object as soon as its last brace has arrived."""

    def __init__(self, wanted: Filter) -> None:
        super().__init__(wanted)
        self._at = self._start = self._depth = 0
        self._in_string = False

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        self._buffer += chunk
        while found := _STRUCTURE.search(self._buffer, self._at):
            mark, self._at = found[0], found.end()
            if mark == b'"':
                self._in_string = not self._in_string
            elif mark == b"\\":
                self._at += 1
            elif mark == b"{" and not self._in_string:
                self._start, self._depth = self._start if self._depth else found.start(), self._depth + 1
            elif self._depth and not self._in_string:
                self._depth -= 1
                if not self._depth and (value := _json(self._buffer[self._start : self._at])):
                    yield StreamEvent("", value)
        self._at = max(self._at, len(self._buffer))

    def finish(self) -> Iterator[StreamEvent]:
        self.damaged = _json(self._buffer) is None
        return iter(())


def framing_for(content_type: str, first_chunk: bytes) -> type[Framing]:
    """Chooses the framing from the content type and the first bytes."""
    if "amazon.eventstream" in content_type:
        return AwsFrames
    is_stream = "event-stream" in content_type or "ndjson" in content_type
    return Lines if is_stream or first_chunk.startswith((b"data:", b"event:")) else Framing


def _json(data: bytes | bytearray) -> Any:
    """Returns the object or list that `data` spells, or None."""
    try:
        value = json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, (dict, list)) else None
