"""Tells a stream of events from an ordinary answer. Every answer passes through here, so it imports little."""

from __future__ import annotations

import json
import re

# Lines that no ordinary answer has: server-sent JSON, Vercel's data stream, and JSON with a chunk's own fields.
_SURE_EVENT = (
    r'(?:data: ?(?:\{"|\[[{"\[]|\[DONE\])|0:"|[3g]:"[^\n]*"\r?$|[f9ade]:\{"|[28]:\[\{'
    r'|\{"[^\n]*"(?:delta": ?[{"]|done": ?false))'
)
_MAY_HOLD_CHUNKS = r'"(?:delta|done|candidates|artifact|tool_call_chunks)":'
_SSE_FIELDS = ("data:", "event:", "id:", "retry:", ":")
_CHUNK_FIELD = r'\[\s*\{\s*"candidates":\s*\[\s*\{\s*"content"|\{"model":[^\n]*"done": ?false'


def is_stream(text: str, content_type: str = "", json_lines: bool = True) -> bool:
    """Tells whether a text is a stream of events. Servers mislabel both, so the content type is only a hint.

    Without `json_lines`, lines of JSON are an answer unless they look like a model's chunks.
    """
    text = text.strip()
    if text.startswith(("{", "[")):
        if re.match(_CHUNK_FIELD, text):
            return True
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            value, end = None, 0
        if _says_json_lines(content_type):
            return True
        if end == len(text):
            return isinstance(value, list) and bool(re.search(_MAY_HOLD_CHUNKS, text)) and _are_chunks(value)
        if json_lines and value and "{" in text[:end] and text[end:].lstrip().startswith(text[0]):
            return True
    is_labelled = "event-stream" in content_type or _says_json_lines(content_type)
    if not (is_labelled or "data:" in text or '":' in text or ':"' in text):
        return False
    return _has_event_lines(text, is_labelled, json_lines)


def _are_chunks(items: list[object]) -> bool:
    """Whether a list is a stream that was collected before it was sent."""
    from .framing import StreamEvent
    from .streams import FORMATS

    events = [StreamEvent("", each) for each in items[:100] if isinstance(each, dict)]
    return any(kind.recognises(event) for event in events for kind in FORMATS)


def _says_json_lines(content_type: str) -> bool:
    return any(word in content_type for word in ("ndjson", "jsonl", "json-seq", "stream+json"))


def _has_event_lines(text: str, is_labelled: bool, json_lines: bool) -> bool:
    lines = [line for line in text.replace("\r", "\n").split("\n") if line.strip()]
    data = sum(line.startswith("data:") for line in lines)
    if all(line.startswith(_SSE_FIELDS) for line in lines) and (is_labelled or data > 1):
        return True
    sure = [line for line in lines if re.match(_SURE_EVENT, line)]
    opening = next((line for line in lines if line.startswith("data:") or not line.startswith(_SSE_FIELDS)), "")
    if (sure and sure[0] is opening and not opening.startswith("{")) or (is_labelled and opening.startswith("data:")):
        return True
    if any(line.lstrip().startswith("```") for line in lines):  # an answer that shows an example
        return False
    objects = sum(line.lstrip("\x1e").startswith('{"') and line.endswith("}") for line in lines) if json_lines else 0
    return len(sure) > 1 or (max(objects, data) > 1 and 2 * max(objects, data) > len(lines))
