"""Cuts a reply's bytes into JSON events, however the network has cut them."""

from __future__ import annotations

import json
import struct
from binascii import a2b_base64
from collections.abc import Callable, Iterator
from typing import Any

Event = dict[str, Any]
Filter = Callable[[bytes], object]

DONE: Event = {"done": True}


class Framing:
    """A body that is one JSON document, and the base of those that stream."""

    streamed = False

    def __init__(self, wanted: Filter) -> None:
        """A stream's event is parsed only if `wanted` accepts its bytes."""
        self._wanted = wanted
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Event]:
        self._buffer += chunk
        return iter(())

    def finish(self) -> Iterator[Event]:
        """Raises ValueError if what is left is incomplete."""
        body, self._buffer = self._buffer, bytearray()
        # Thousands of floats take long to parse, and say nothing.
        is_embedding = b'"embedding"' in body[:200] and (at := body.rfind(b'"usage"')) > len(body) - 300 > 0
        document = json.loads(b"{" + body[at:] if is_embedding else body)
        return (each for each in (document if isinstance(document, list) else [document]) if isinstance(each, dict))


class Lines(Framing):
    """Server-sent events, or one JSON object to a line."""

    streamed = True

    def __init__(self, wanted: Filter) -> None:
        super().__init__(wanted)
        self._bare = b""
        """Lines with no `data:`. Gemini ends a stream with an error in plain JSON, over several lines."""
        self._error_follows = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if not (self._buffer or self._bare or self._error_follows or self._wanted(chunk)) and chunk.endswith(b"\n"):
            return
        self._buffer += chunk
        if b"\n" in chunk:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                if event := self._event(bytes(line.strip())):
                    yield event

    def finish(self) -> Iterator[Event]:
        return self.feed(b"\n")

    def _event(self, line: bytes) -> Event | None:
        if line.startswith(b"data:"):
            data, is_error, self._error_follows = line[5:].lstrip(), self._error_follows, False
            if is_error:
                return {"error": data.decode(errors="replace")}
            if data == b"[DONE]":
                return DONE
            return _json_object(data) if self._wanted(data) else None
        if line.startswith(b"event:"):
            self._error_follows = line[6:].strip() == b"error"
        elif self._bare or line.startswith(b"{"):
            self._bare += line
            if (event := _json_object(self._bare)) is not None:
                self._bare = b""
                return event
        return None


class AwsFrames(Framing):
    """Amazon's binary event stream: two lengths and a checksum, headers, a payload and another checksum."""

    streamed = True
    _PRELUDE, _CHECKSUM = 12, 4
    _VALUE_BYTES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)
    """By the header's type. None means that the value has a length of its own."""

    def feed(self, chunk: bytes) -> Iterator[Event]:
        self._buffer += chunk
        while len(self._buffer) >= self._PRELUDE:
            size, headers_size = struct.unpack_from(">II", self._buffer)
            if not self._PRELUDE < size <= len(self._buffer):
                return
            frame = bytes(self._buffer[self._PRELUDE : size - self._CHECKSUM])
            del self._buffer[:size]
            if event := self._event(self._headers(frame[:headers_size]), frame[headers_size:]):
                yield event

    def finish(self) -> Iterator[Event]:
        if self._buffer:
            raise ValueError("the last frame is incomplete")
        return iter(())

    def _event(self, headers: dict[str, str], payload: bytes) -> Event | None:
        event = _json_object(payload) or {}
        if kind := headers.get(":exception-type") or headers.get(":error-code"):
            return {"error": {"type": kind, "message": event.get("message") or headers.get(":error-message", kind)}}
        if "bytes" in event:  # the model's own event, wrapped
            return _json_object(a2b_base64(event["bytes"]))
        return {headers.get(":event-type", ""): event}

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


def framing_for(content_type: str, first_chunk: bytes) -> type[Framing]:
    if "amazon.eventstream" in content_type:
        return AwsFrames
    is_stream = "event-stream" in content_type or "ndjson" in content_type
    return Lines if is_stream or first_chunk.startswith((b"data:", b"event:")) else Framing


def _json_object(data: bytes) -> Event | None:
    try:
        value = json.loads(data) if data.endswith(b"}") else None
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
