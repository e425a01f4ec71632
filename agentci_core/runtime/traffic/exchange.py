"""Follows one HTTP request and its reply, and reports what a hook sees of them to the request's trial.

Each report is the whole of what is known so far, as a step of the kind `request`. `agents/traffic.py` has the fields.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
import zlib
from _thread import RLock
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from .. import GATEWAY_PATH, tracing
from ..hooks import guarded
from . import log, silence
from .reply import IncomingReply, Screen, TracedReply
from .request import ModelRequest, read_request

if TYPE_CHECKING:
    from .asking import AskedRequest, Outgoing

_LONGEST_ERROR = 4000
_GZIP = b"\x1f\x8b"
_sending: ContextVar[HttpExchange | None] = ContextVar("agentci_exchange", default=None)
_guarded = guarded("an HTTP library", "model", "tool")
SCREENS: list[Callable[[tracing.Trace | None, ModelRequest], Screen | None]] = []
"""Mocks add one. It gets each model call before it is sent, and may return a function that gets the reply's events."""
GUARDS: list[Callable[[str, str, object], None]] = []
"""Mocks add one. It gets the method, URL and body of every request, and may stop the agent."""


def enclosing() -> HttpExchange | None:
    """Returns the exchange that a library further up is sending right now."""
    outer = _sending.get()
    return outer if outer and outer.is_sending else None


@_guarded
def begin(method: str, url: str, body: object) -> HttpExchange | None:
    """Starts an exchange. Returns None if a hook further up has it already, as when httpx sends through aiohttp."""
    for guard in GUARDS:
        guard(method, url, body)
    parts = urlsplit(url)
    target = parts.hostname or "", parts.path
    if (outer := enclosing()) and outer.target == target:
        return None
    if request := read_request(method, parts.path, body):
        sys.audit("agentci.model_request", parts.port)  # for auditing.py
    return None if parts.path.startswith(GATEWAY_PATH) else HttpExchange(target, request)


@_guarded
def report_not_sent(error: Exception) -> None:
    """Reports an exception that an SDK raised in place of sending a request."""
    HttpExchange(("", ""), None).end(not_sent=[type(error).__name__, str(error)[:_LONGEST_ERROR]])


class HttpExchange:
    """One request. Enter it around the sending. A request that is no model call is reported only if it fails."""

    def __init__(
        self,
        target: tuple[str, str],
        request: ModelRequest | None,
        trace: tracing.Trace | None = None,
        screen: Screen | None = None,
    ) -> None:
        """Without a `trace`, it finds the running code's trial, and that trial's screen."""
        self.complete = False
        """Whether the reply so far is whole, as far as its format shows, and holds no error."""
        self.question: AskedRequest | None = None
        """Carries a copy of the reply to the call server, which has let the request go."""
        self.target, self.is_sending, self.is_reading = target, False, False
        self.at_end: list[Callable[[], object]] = []
        """What undoes a hook's changes to the response."""
        self._request, self._lock = request, RLock()
        self._reader: IncomingReply | None = None
        self._inflate: Any = None
        self._error_body = b""
        self._waiting_since: float | None = None
        self._finished = self._is_async = False
        self._facts: dict[str, Any] = {"kind": "request", "id": os.urandom(8).hex(), "host": target[0]}
        self._facts.update(start=time.time(), silence=0, is_new=True)
        if request:
            self._facts.update(model=request.model, prompt=request.fingerprint())
        self._trace, self._screen, self._may_serve_others = trace, screen, False
        self._may_be_killed = not trace  # a trace is given only in AgentCI's own process
        if not trace:
            self._tie_to_trial()
            self._screen = SCREENS[0](self._trace, request) if SCREENS and request else None

    def _tie_to_trial(self) -> None:
        origin = tracing.origin()
        if origin and origin.pid != os.getpid():  # a forked child, whose copy of the trace leads nowhere
            self._trace = None
            return
        self._trace = tracing.current("model" if self._request else None)
        if self._request and self._request.offers_tools:
            tracing.current("tool")
        if self._trace:
            self._may_serve_others = self._trace.is_helper_among_trials()
        elif origin:
            self._facts["stray"] = True

    def whose(self) -> dict[str, Any]:
        """Tells the call server which trial this belongs to, as far as this process knows."""
        return {"trial": self._trace and self._trace.trial, "stray": "stray" in self._facts}

    def calls_a_model_with(self, request: Outgoing) -> bool:
        """Tells this exchange's model call from another request on its way, such as one for a token."""
        parts = urlsplit(request.url)
        is_same = self.target == (parts.hostname, parts.path) and request.method.upper() == "POST"
        return bool(self._request and (is_same or read_request(request.method, parts.path, request.body)))

    def substituted(self, refused: str = "") -> None:
        """Records that the request was not sent: it was `refused` for that reason, or else replayed."""
        self._facts.update({"refused": refused} if refused else {"replayed": True})

    def __enter__(self) -> HttpExchange:
        self.is_sending, self._token = True, _sending.set(self)
        self._waiting_since = self._facts["start"]
        if self._request:
            self._report(waiting_since=self._waiting_since)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.is_sending = False
        _sending.reset(self._token)
        self.stop_waiting(error)

    def start_waiting(self) -> None:
        self.is_reading, self._waiting_since = True, time.time()

    def stop_waiting(self, error: BaseException | None = None) -> None:
        since, self._waiting_since, self.is_reading = self._waiting_since, None, False
        if since and (waited := time.time() - since) > self._facts["silence"]:
            self._facts["silence"] = waited
        if error is None or self._finished:
            return
        if self._reader and self._reader.reply.complete:
            self.finish()
        elif not isinstance(error, Exception):  # cancelled
            self.end(abandoned=True)
        else:  # only its class, since its message may hold a URL with a key
            self.end(broken=type(error).__name__)

    @_guarded
    def responded(self, status: int, headers: Mapping[str, str], body: bytes | None = None) -> bool:
        """Records the status, and `body` if it has been read. Returns whether the hook should feed the body."""
        self._facts["status"] = status
        if self.question:
            self.question.responded(status, headers)
        if status >= 400:
            self._facts["end"] = time.time()
            self._facts["headers"] = {name: headers.get(name) or "" for name in ("retry-after", "retry-after-ms")}
        if not self._request:
            if status >= 400:
                self.end()
            return False
        if status < 300:
            reply = TracedReply(self._trace, self._request, int(self._facts["start"] * 1e9), "replayed" in self._facts)
            content_type = headers.get("content-type") or ""
            self._reader = IncomingReply(content_type, self._request.is_answered_in_json, reply, self._screen)
        if body is not None:
            self.feed(body)
            self.finish()
            return False
        self._report(waiting_since=None)
        if self._reader and self._may_be_killed:
            silence.poll(self._report_waiting)
        if self._trace:
            self._trace.at_close.append(self.abandon)
        return True

    @_guarded
    def feed(self, chunk: bytes) -> None:
        """Reads the next chunk of the body."""
        if self._finished or not chunk:
            return
        if self._inflate is None:  # http.client leaves decoding to its caller
            self._inflate = chunk.startswith(_GZIP) and zlib.decompressobj(wbits=31).decompress
        data = self._inflate(chunk) if self._inflate else chunk
        if self.question:
            self.question.copy(data)
        if not self._reader:
            self._error_body = (self._error_body + data)[:_LONGEST_ERROR]
            self.explain(self._error_body)
            return
        self._reader.feed(data)
        if self._reader.reply.error and "error" not in self._facts:  # an SDK raises at once, and reads no further
            self._report(error=self._reader.reply.error[:_LONGEST_ERROR], end=time.time())
        self.complete = self._reader.reply.complete and not self._reader.reply.error
        if self.complete:  # the agent may neither read on nor close it
            self._send_copy()

    @_guarded
    def explain(self, body: bytes) -> None:
        """Records the start of a failed request's body, which the agent itself may never read."""
        data = zlib.decompressobj(wbits=31).decompress(body, _LONGEST_ERROR) if body.startswith(_GZIP) else body
        if len(text := data[:_LONGEST_ERROR].decode(errors="replace")) > len(self._facts.get("error", "")):
            self._report(error=text)

    @property
    def is_model_call(self) -> bool:
        return self._request is not None

    @property
    def tokens(self) -> dict[str, Any]:
        """The model's names and the token counts so far."""
        return {"requested": self._facts.get("model"), **(self._reader.reply.tokens if self._reader else {})}

    @_guarded
    def finish(self) -> None:
        """Ends the exchange once the body has been read to its end."""
        if not self._finished:
            self._conclude(reached_the_end=True)

    @_guarded
    def abandon(self) -> None:
        """Ends the exchange when the agent will read no more. A reply that it left unfinished has not failed."""
        if not self._finished:
            self._conclude(reached_the_end=False)

    def _conclude(self, reached_the_end: bool) -> None:
        facts: dict[str, Any] = {}
        if since := self._waiting_since:
            facts.update(abandoned=True, silence=max(self._facts["silence"], time.time() - since))
        try:
            if reader := self._reader:
                is_whole = reader.finish()
                self.complete = is_whole and (reached_the_end or reader.reply.complete) and not reader.reply.error
                if reached_the_end and not is_whole:
                    facts["cut_off"] = True
        finally:  # also when a mock stops the agent
            if self._reader and self._reader.reply.error:
                facts["error"] = self._reader.reply.error[:_LONGEST_ERROR]
            if self._reader:
                facts["tokens"] = self._reader.reply.tokens
            self.end(**facts)

    def end(self, **facts: Any) -> None:
        self._finished = True
        silence.forget(self._report_waiting)
        while self.at_end:
            self.at_end.pop()()
        self._facts.setdefault("end", time.time())
        if self._request or not facts.get("abandoned"):
            self._report(waiting_since=None, **facts)
        self._send_copy(last=True)

    def _send_copy(self, last: bool = False) -> None:
        if self.question and self._request:
            self.question.report(self.complete, self.tokens, last)
            if not self._is_async:
                self.question.send()

    @contextlib.asynccontextmanager
    async def without_blocking(self) -> AsyncIterator[None]:
        """Holds back the copy of the reply within the block, and then sends it while other tasks run."""
        self._is_async = True
        try:
            yield
        finally:
            self._is_async = False
            if self.question:
                await self.question.send_async()

    def _report_waiting(self) -> None:
        with self._lock:
            since = self._waiting_since
            since = since if since and time.time() - since > silence.TICK_S else None
            if since != self._facts.get("waiting_since") and not self._finished:
                self._report(waiting_since=since)

    def _report(self, **facts: Any) -> None:
        with self._lock:
            self._facts.update(facts)
            step = dict(self._facts)
            self._facts["is_new"] = False
            if not self._trace:
                log.append(step)
                return
            self._trace.send(step)
            has_failed = step.get("status", 0) >= 400 or any(key in step for key in ("error", "broken", "cut_off"))
            if self._request and has_failed and self._may_serve_others:
                log.append({**step, "by_helper": True})
