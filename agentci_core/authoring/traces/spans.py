"""Defines the span that every export format is read into, and normalises times and ids."""

import base64
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

SpanEvent = tuple[int, str, dict[str, Any]]
"""Its time, name and fields."""

TRANSCRIPT = "agentci.transcript"
"""A whole chat, none of which is history."""
INNER = "agentci.inner"
"""Marks a span that is known to lie inside another, although its record does not say in which trace."""
WHOLE_TRACE = "trace"
"""The id given to Langfuse's record of a trace, which is the parent of its top observations."""


class UnknownTimeError(ValueError):
    """A time is ambiguous, such as a spreadsheet's 01/02/2026."""


class Span(NamedTuple):
    """A span, or a part of one, such as a log record or half of a LangSmith run. Times are nanoseconds, or 0."""

    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    attributes: dict[str, Any]
    events: list[SpanEvent]
    error: str


def merged(parts: Iterable[Span]) -> list[Span]:
    """Merges the parts of each span, and sorts the spans oldest first."""
    spans: dict[str, Span] = {}
    for part in parts:
        if known := spans.get(part.id):
            attributes = known.attributes | {key: value for key, value in part.attributes.items() if value}
            events = known.events + [event for event in part.events if event not in known.events]
            part = Span._make(old or new for old, new in zip(known, part, strict=True))
            part = part._replace(attributes=attributes, events=events)
        spans[part.id] = part
    return sorted(map(_timed, spans.values()), key=lambda span: (span.start, -span.end))


def _timed(span: Span) -> Span:
    if not span.events:
        return span
    events = sorted(span.events, key=lambda event: event[0])
    return span._replace(start=span.start or events[0][0], end=span.end or events[-1][0], events=events)


def nanoseconds(time: Any) -> int:
    """Parses ISO 8601, taken as UTC unless it says otherwise, or a number in any unit since 1970."""
    if not time:
        return 0
    if isinstance(time, list):  # JavaScript's seconds and nanoseconds
        return int(time[0]) * 10**9 + int(time[1])
    if isinstance(time, str):
        if not time.replace(".", "", 1).isdecimal():
            try:
                moment = datetime.fromisoformat(time.strip())
            except ValueError:
                raise UnknownTimeError from None
            return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 10**6) * 1000
        time = float(time) if "." in time else int(time)
    for above, nanoseconds_a_unit in ((1e17, 1), (1e14, 10**3), (1e11, 10**6)):
        if time > above:
            return int(time * nanoseconds_a_unit)
    return int(time * 10**9)


def hex_id(value: Any, digits: int) -> str:
    """Normalises an id to hex, so that logs match their spans, and a trace keeps its id through another exporter."""
    if isinstance(value, int):
        return f"{value:0{digits}x}"
    text = str(value or "")
    if text.endswith("=") and re.fullmatch(r"[\w+/]{11}=|[\w+/]{22}==", text):
        return base64.b64decode(text).hex()
    return text.removeprefix("0x")
