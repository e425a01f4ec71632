"""Reads what a function yields: text, the lines of a stream, or the chunks of an SDK or a framework."""

from __future__ import annotations

import json
import re
import sys
from typing import Any

from ..serialization import decoded, plain_or_text
from ..tracing import Trace
from .framing import StreamEvent
from .langgraph import LangGraph
from .reader import PROVIDERS
from .reply import ParsedReply
from .sniffing import is_stream
from .streams import Stream

_LAYER = "returned"
_LEAST_OBJECT_BYTES = 20  # so that an endless stream of events with no text ends too
_SSE_FIELDS = {"event", "data", "id", "retry", "comment"}
_WHOLE_LINE = re.compile(rb'(?:(?:data:|event:|id:|retry:|: |[0-9a-k]:["{\[])[^\n]*)?')


class Chunks:
    """Collects what a generator yields, up to a size limit."""

    def __init__(self, max_bytes: float = float("inf")) -> None:
        self._room = max_bytes
        self._pieces: list[bytes] = []
        self._are_events = True
        """Whether the pieces may be lines of JSON that are events. A model's tokens that spell such lines are not."""
        self._stream: Stream | None = None

    @property
    def overflowed(self) -> bool:
        return self._room < 0

    def add(self, chunk: Any) -> bool:
        """Adds a chunk, and returns whether there is room for more. Of an object, only the text that is kept counts."""
        if isinstance(chunk, (str, bytes, bytearray)):
            piece = chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else bytes(chunk)
            self._are_events &= not isinstance(chunk, str) or not chunk.strip() or chunk.startswith('{"')
            self._room -= len(piece) or 1
            self._pieces.append(piece)
        elif chunk is None:  # an SDK's first and last chunks have no text
            self._room -= 1
        elif isinstance(chunk, (int, float)):
            raise TypeError(f"a generator of {type(chunk).__name__} is not a generator of text")
        else:
            self._stream = stream = self._stream or Stream()
            self._add_pending_text(stream)
            before = stream.reply.size
            stream.read(_event(chunk))
            self._room -= max(stream.reply.size - before, _LEAST_OBJECT_BYTES)
        return not self.overflowed

    def answer(self, trace: Trace) -> Any:
        """Returns the answer, and adds its tool calls and tokens to `trace`. Raises if a stream gave none."""
        if stream := self._stream:
            self._add_pending_text(stream)
            # A function may pass on only some of a model's chunks. The hooks saw whether that reply was whole.
            is_a_models = isinstance(stream.format, (*PROVIDERS, LangGraph))
            was_captured = is_a_models and any(step["kind"] == "model" for step in trace.steps)
            return _traced(stream.whole_reply(needs_its_end=not was_captured), trace)
        lack_line_ends = len(self._pieces) > 1 and all(map(_WHOLE_LINE.fullmatch, self._pieces))
        text = (b"\n" if lack_line_ends else b"").join(self._pieces).decode(errors="replace")
        return _read_text(text, trace) if is_stream(text, json_lines=self._are_events) else text

    def _add_pending_text(self, stream: Stream) -> None:
        """Adds text that came between objects to the message that they are spelling."""
        if self._pieces:
            stream.reply.add_text(
                b"".join(self._pieces).decode(errors="replace"), stream.format and stream.format.message
            )
            self._pieces = []


def read_chunks(yielded: list[Any], trace: Trace) -> Any:
    """Returns the answer in all that a function has yielded."""
    chunks = Chunks()
    for chunk in yielded:
        chunks.add(chunk)
    return chunks.answer(trace)


def _read_text(text: str, trace: Trace) -> Any:
    """Returns the answer in the text of a whole stream."""
    stream = Stream()
    stream.read_body(text.encode(errors="replace"))
    return _traced(stream.whole_reply(), trace)


def _traced(reply: ParsedReply, trace: Trace) -> Any:
    """Adds the reply's calls to the trace, where they merge with those that the hooks saw."""
    kinds = {step["kind"] for step in trace.steps}
    for number, call in enumerate(reply.calls):
        trace.tool_asked(call.name, call.arguments, _LAYER, call.id, answered_by=f"stream {number}")
        if call.error is not None or call.result is not None:
            failed = call.error is not None
            trace.tool_answered(_LAYER, f"stream {number}", call.error if failed else call.result, failed)
    if pending := [call.name for call in reply.calls if call.needs_approval]:
        trace.add("uncalled", names=pending)
    for step in () if "model" in kinds else reply.model_steps():
        if step.pop("usage"):
            trace.add("model", layer=_LAYER, **step)
    called_none = reply.shows_tools and not reply.calls and not kinds & {"tool", "doubt"}
    return {"response": reply.content, **({"tool_calls": []} if called_none else {})}


def _event(chunk: Any) -> StreamEvent:
    """Turns a chunk into the event that it was, or would be, on the wire."""
    if hasattr(chunk, "event") and hasattr(chunk, "data") and not hasattr(chunk, "type"):
        chunk = {"event": chunk.event, "data": chunk.data}  # LangGraph's client, or an object for a server-sent event
    elif getattr(chunk, "type", None) == "chunk":  # OpenAI's `chat.completions.stream`
        chunk = chunk.chunk
    data = json.loads(_encode(chunk))
    if isinstance(data, dict) and "data" in data and data.keys() <= _SSE_FIELDS:
        return StreamEvent(data.get("event") or "", decoded(data["data"] or ""))
    if isinstance(data, dict) and isinstance(data.get("chunk"), dict) and "bytes" in data["chunk"]:  # boto3
        return StreamEvent("", decoded(data["chunk"]["bytes"]))
    return StreamEvent("", data)


def _as_on_the_wire(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    if hasattr(value, "DESCRIPTOR") and (protobuf := sys.modules.get("google.protobuf.json_format")):
        return protobuf.MessageToDict(value)
    return plain_or_text(value)


_encode = json.JSONEncoder(default=_as_on_the_wire, skipkeys=True).encode
