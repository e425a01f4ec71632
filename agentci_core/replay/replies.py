"""Reads and edits the text in a reply, also where a stream has cut it into pieces."""

import json
import re
import struct
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple
from zlib import crc32

from agentci_core.agents.interception import RawReply
from agentci_core.replay.masks import Value, pattern_for

_JSON_LINE = re.compile(rb"(?s)((?:data: ?)?)(\{.*\})(\s*)")
_POSITIONS = ("index", "output_index", "content_index", "summary_index", "contentBlockIndex")
"""Fields that say which text a stream's event continues."""
_PRELUDE, _CHECKSUM = 12, 4


class _Event(NamedTuple):
    raw: bytes
    data: Any = None
    wrap: Callable[[bytes], bytes] = bytes
    """Makes the event anew around other JSON."""


class _Piece(NamedTuple):
    event: int
    holder: Any
    key: str | int

    @property
    def text(self) -> str:
        return str(self.holder[self.key])


def text_of(reply: RawReply) -> str:
    """Returns all strings of a reply, each whole and on lines of its own."""
    events = _events(reply)
    unread = [event.raw.decode(errors="replace") for event in events if event.data is None]
    return "\n".join([*("".join(piece.text for piece in pieces) for pieces in _texts(events)), *unread])


def with_values(reply: RawReply, replacements: Mapping[Value, str]) -> RawReply:
    """Puts this trial's values where a recorded reply quotes the old trial's."""
    new = {old.text: text for old, text in replacements.items() if old.text != text}
    if not new:
        return reply
    folders = sorted((old.text for old in replacements if old.kind == "folder"), key=len, reverse=True)
    pattern, events, edited = pattern_for(*map(re.escape, folders)), _events(reply), set[int]()
    for pieces in _texts(events):
        bounds = list(accumulate((len(piece.text) for piece in pieces), initial=0))
        found = [each for each in pattern.finditer("".join(piece.text for piece in pieces)) if each[0] in new]
        for match in reversed(found):
            for piece, start, end in zip(pieces, bounds, bounds[1:], strict=False):
                if start < match.end() and match.start() < end:  # the first such piece gets the whole new value
                    head = piece.text[: match.start() - start] + new[match[0]] if start <= match.start() else ""
                    piece.holder[piece.key] = head + piece.text[min(match.end(), end) - start :]
                    edited.add(piece.event)
    chunks = (each.wrap(json.dumps(each.data).encode()) if at in edited else each.raw for at, each in enumerate(events))
    return RawReply(reply.status, reply.headers, b"".join(chunks))


def _texts(events: list[_Event]) -> list[list[_Piece]]:
    """Groups the strings that stand at the same place in their events, since they continue each other."""
    texts: dict[tuple[object, ...], list[_Piece]] = defaultdict(list)

    def collect(event: int, data: Any, place: tuple[object, ...]) -> None:
        is_object = isinstance(data, dict)
        if is_object:
            place = (*place, *(str(data[name]) for name in _POSITIONS if name in data))
        for key, value in data.items() if is_object else enumerate(data):
            # A list at the top is Gemini's stream of events, and an item with an index has its own position.
            is_numbered = not is_object and (not place or (isinstance(value, dict) and "index" in value))
            inner = (*place, None if is_numbered else key)
            if isinstance(value, str):
                texts[inner].append(_Piece(event, data, key))
            elif isinstance(value, dict | list):
                collect(event, value, inner)

    for at, event in enumerate(events):
        if isinstance(event.data, dict | list):
            collect(at, event.data, ())
    return list(texts.values())


def _events(reply: RawReply) -> list[_Event]:
    """Cuts a body into pieces that add up to it again. The framing in `runtime` reads events, but cannot write them."""
    if "amazon.eventstream" in reply.headers.get("content-type", ""):
        return list(_aws_events(reply.body))
    if (document := _parse(reply.body)) is not None:
        return [_Event(reply.body, document)]
    lines = ((line, _JSON_LINE.fullmatch(line)) for line in reply.body.splitlines(keepends=True))
    return [_Event(line, _parse(m[2]), partial(_between, m[1], m[3])) if m else _Event(line) for line, m in lines]


def _aws_events(body: bytes) -> Iterator[_Event]:
    at = 0
    while at + _PRELUDE < len(body):
        size, headers_size = struct.unpack_from(">II", body, at)
        frame = body[at : at + max(size, _PRELUDE)]
        headers, data = frame[_PRELUDE:][:headers_size], _parse(frame[_PRELUDE + headers_size : -_CHECKSUM])
        is_wrapped = isinstance(data, dict) and isinstance(data.get("bytes"), str)  # the model's own event, in Base64
        with suppress(ValueError):
            data = _parse(b64decode(data["bytes"])) if is_wrapped else data
        yield _Event(frame, data, partial(_aws_frame, headers, is_wrapped))
        at += len(frame)
    yield _Event(body[at:])


def _aws_frame(headers: bytes, is_wrapped: bool, payload: bytes) -> bytes:
    if is_wrapped:
        payload = b'{"bytes":"%b"}' % b64encode(payload)
    lengths = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + _CHECKSUM, len(headers))
    frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


def _between(before: bytes, after: bytes, data: bytes) -> bytes:
    return before + data + after


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None
