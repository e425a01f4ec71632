"""Picks the answer out of a stream in a format of the service's own, with `agent_http.stream_path`."""

import json
import re
from collections.abc import Sequence
from typing import Any

from agentci_core.agents.answers import as_text, decoded
from agentci_core.runtime.replies import BrokenStream, UnreadableStream
from agentci_core.runtime.replies.framing import DONE, Event
from agentci_core.runtime.replies.reply import Format
from agentci_core.support.json_paths import find

WHOLE_EVENT = "$"
_THINKING = re.compile("think|thought|reasoning", re.IGNORECASE)
_FAILED = re.compile(r"(?:\w+[._:-])?(?:error|failed|failure|exception)", re.IGNORECASE)
_LAST_EVENTS = ("end", "done", "close")


def content_at(path: str, events: Sequence[Event]) -> list[dict[str, str]]:
    """Joins the texts that `path` finds in the events, and returns them as the content parts of a chat message."""
    texts: dict[str, list[Any]] = {"thinking": [], "text": []}
    for event in events:
        labels = [str(each) for each in (event.name, *map(event.fields.get, ("type", "event", "status"))) if each]
        if any(map(_FAILED.fullmatch, labels)) or _is_error_text(event.data):
            raise BrokenStream(f"The agent's stream carries an error: {as_text(event.data)}")
        if event.data != DONE and not (path == WHOLE_EVENT and event.name in _LAST_EVENTS):
            texts["thinking" if any(map(_THINKING.search, labels)) else "text"] += _found(path, event)
    said = _plain_texts(texts["text"]) if path == WHOLE_EVENT else texts["text"]
    if not said or any(isinstance(each, dict | list) for each in said):
        what = "finds JSON, not text," if said else "finds nothing"
        first = as_text(events[0].data)
        raise UnreadableStream(f"agent_http.stream_path, {path}, {what} in the agent's stream. It begins: {first}")
    thinking = [{"type": "thinking", "thinking": "".join(map(as_text, texts["thinking"]))}] if texts["thinking"] else []
    return [*thinking, {"type": "text", "text": "".join(map(as_text, said))}]


def _is_error_text(data: object) -> bool:
    """A stream of plain text has no field for an error, so servers send a JSON object or a mark."""
    if not isinstance(data, str):
        return False
    return data.startswith("[ERROR]") or (data.startswith("{") and bool(Format.error_in(Event("", decoded(data)))))


def _found(path: str, event: Event) -> list[Any]:
    document = {"event": event.name} | event.data if event.name and isinstance(event.data, dict) else event.data
    # A filter chooses among a list's items, so one that is to choose among events needs a list around the event.
    is_filter = path.startswith("$[?") and not isinstance(document, list)
    return [each for each in find(path, [document] if is_filter else document) if each is not None]


def _plain_texts(pieces: list[Any]) -> list[Any]:
    """Decodes the events if all are JSON strings or objects. Otherwise a quote or a brace is part of the text."""
    try:
        values = [json.loads(piece) for piece in pieces]
    except (TypeError, ValueError, RecursionError):
        return pieces
    return values if all(isinstance(value, str | dict) for value in values) else pieces
