"""Picks the answer out of a stream in a format of the service's own, with `agent_http.stream_path`."""

import json
import re
from collections.abc import Sequence
from typing import Any

from agentci_core.agents.answers import as_text, decoded
from agentci_core.runtime.replies import BrokenStream, UnreadableStream
from agentci_core.runtime.replies.framing import DONE, StreamEvent
from agentci_core.runtime.replies.reply import Format
from agentci_core.support.json_paths import find

WHOLE_EVENT = "$"
_FILTER = "$[?"
_THINKING = re.compile("think|thought|reasoning", re.IGNORECASE)
_FAILED = re.compile(r"(?:\w+[._:-])?(?:error|failed|failure|exception)", re.IGNORECASE)
_PROGRESS = re.compile(
    r"status|progress|log|debug|info|ping|heartbeat|step|metadata|sources?|citations?|tool(?:[._:-]?\w+)?",
    re.IGNORECASE,
)
_GLUED_EVENT = re.compile(r"(?<!meta)data: ")
_LAST_EVENTS = ("end", "done", "close")


def content_at(path: str, events: Sequence[StreamEvent]) -> list[dict[str, str]]:
    """Joins the texts that `path` finds in the events, and returns them as the content parts of a chat message."""
    texts: dict[str, list[Any]] = {"thinking": [], "text": []}
    names: set[str] = set()
    for event in events:
        kinds = [str(each) for each in (event.name, event.fields.get("type"), event.fields.get("event")) if each]
        labels = [*kinds, str(event.fields.get("status", ""))]
        if any(map(_FAILED.fullmatch, labels)) or _is_error_text(event.data):
            raise BrokenStream(f"The agent's stream carries an error: {as_text(event.data)}")
        if event.data == DONE or (path == WHOLE_EVENT and event.name in _LAST_EVENTS):
            continue
        is_progress = any(map(_PROGRESS.fullmatch, kinds)) and not path.startswith(_FILTER)
        if is_progress or any(map(_THINKING.search, labels)):  # no part of the answer, though the client got it
            texts["thinking"] += _found(path, event)
        else:
            texts["text"] += _found(path, event)
            names.update([event.name or "message"] if event.data else ())
    if path == WHOLE_EVENT:
        _check_plain_events(texts["text"], names)
    said = _plain_texts(texts["text"]) if path == WHOLE_EVENT else texts["text"]
    if not said or any(isinstance(each, dict | list) for each in said):
        what = "finds JSON, not text," if said else "finds nothing"
        first = as_text(events[0].data)
        raise UnreadableStream(f"agent_http.stream_path, {path}, {what} in the agent's stream. It begins: {first}")
    thinking = [{"type": "thinking", "thinking": "".join(map(as_text, texts["thinking"]))}] if texts["thinking"] else []
    return [*thinking, {"type": "text", "text": "".join(map(as_text, said))}]


def _check_plain_events(pieces: list[Any], names: set[str]) -> None:
    """Raises if it is unclear which of a plain-text stream's events are the answer, or where each one ends."""
    if len(names) > 1:
        raise UnreadableStream(
            f"The agent's stream has text in several kinds of event ({', '.join(sorted(names))}). "
            "Send the answer in one kind, and name progress events `status`."
        )
    if len(pieces) == 1 and _GLUED_EVENT.search(as_text(pieces[0])):
        raise UnreadableStream("The agent's stream has several events on one line. End each event with a blank line.")


def _is_error_text(data: object) -> bool:
    """Detects an error in a plain-text stream. It has no field for one, so servers send JSON or a prefix."""
    if not isinstance(data, str):
        return False
    return data.startswith("[ERROR]") or (
        data.startswith("{") and bool(Format.error_in(StreamEvent("", decoded(data))))
    )


def _found(path: str, event: StreamEvent) -> list[Any]:
    document = {"event": event.name} | event.data if event.name and isinstance(event.data, dict) else event.data
    # A filter chooses among a list's items, so one that is to choose among events needs a list around the event.
    is_filter = path.startswith(_FILTER) and not isinstance(document, list)
    return [each for each in find(path, [document] if is_filter else document) if each is not None]


def _plain_texts(pieces: list[Any]) -> list[Any]:
    """Decodes the events if all are JSON strings or objects. Otherwise a quote or a brace is part of the text."""
    try:
        values = [json.loads(piece) for piece in pieces]
    except (TypeError, ValueError, RecursionError):
        return pieces
    return values if all(isinstance(value, str | dict) for value in values) else pieces
