"""Captures OpenTelemetry's GenAI spans.

A span processor would miss spans that are sampled out and those of a program with no provider, and setting a provider
would keep the program from setting its own. So the tracers are wrapped, and providers and exporters see no change.
"""

from __future__ import annotations

import functools
import sys
import time
from typing import Any

from .. import tracing
from . import guarded

_guarded = guarded("opentelemetry", *tracing.KINDS)


def hook_api(api: Any) -> None:
    _wrap(api.NoOpTracer)


def hook_sdk(sdk: Any) -> None:
    _wrap(sdk.Tracer)


def _wrap(tracer: Any) -> None:
    original = tracer.start_span

    @functools.wraps(original)
    def start_span(self: Any, name: Any, *args: Any, **kwargs: Any) -> Any:
        span = original(self, name, *args, **kwargs)
        attributes = args[2] if len(args) > 2 else kwargs.get("attributes")
        return _follow(span, attributes or {}) or span

    tracer.start_span = start_span


@_guarded
def _follow(span: Any, attributes: Any) -> Any:
    """Arranges for a span to be read when it ends. Returns the span to use, which may be a stand-in that records."""
    api = sys.modules["opentelemetry.trace"]
    if kind := _kind_of(attributes):
        tracing.current(kind)
    if not (trace := tracing.current()):
        return span
    if not span.is_recording() or hasattr(span, "_agentci_below"):  # with no provider, a child is its parent again
        span = _listener(api.NonRecordingSpan)(span.get_span_context(), attributes)
    # What the spans below this one have reported. Two instrumentations of one call nest like that.
    below: list[dict[str, Any]] = []
    above = getattr(api.get_current_span(), "_agentci_below", [])
    start, end = time.time_ns(), span.end

    @_guarded
    def read() -> None:
        if not span.is_recording():
            return
        above.extend(below)
        if _kind_of(span.attributes):
            from .span_steps import read_span

            failed = span.status is not None and span.status.status_code is api.StatusCode.ERROR
            error = (span.status.description or "failed") if failed else None
            above.extend(read_span(trace, span.attributes, start, error, below))

    def read_and_end(*args: Any, **kwargs: Any) -> Any:
        read()
        vars(span).pop("end", None)
        return end(*args, **kwargs)

    span._agentci_below, span.end = below, read_and_end
    return span


def _kind_of(attributes: Any) -> str | None:
    from ..traces.attributes import genai_kind  # many programs import OpenTelemetry and never start a span

    return genai_kind(attributes)


@functools.cache
def _listener(silent_span: Any) -> Any:
    class Listener(silent_span):  # type: ignore[misc]
        """Keeps its attributes, and has the context of the span that it replaces, so no header changes."""

        def __init__(self, context: Any, attributes: Any) -> None:
            super().__init__(context)
            self.attributes, self.status, self._ended = dict(attributes), None, False

        def is_recording(self) -> bool:
            return not self._ended

        def set_attribute(self, key: str, value: Any) -> None:
            self.attributes[key] = value

        def set_attributes(self, attributes: Any) -> None:
            self.attributes.update(attributes)

        def set_status(self, status: Any, description: Any = None) -> None:
            is_code = not hasattr(status, "status_code")
            self.status = sys.modules["opentelemetry.trace"].Status(status, description) if is_code else status

        def end(self, *_: Any, **__: Any) -> None:
            self._ended = True

    return Listener
