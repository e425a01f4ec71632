"""Asks AgentCI's call server before a request is sent, and sends it a copy of the reply.

`agents/call_server.py` describes the protocol. This module is imported only if there is a server.
"""

from __future__ import annotations

import binascii
import json
import re
import socket
import sys
from _thread import RLock
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .. import GATEWAY_PATH, PLACEHOLDER
from . import log
from .exchange import HttpExchange, enclosing

MOST_REPLY_BYTES = 10_000_000
_CHUNK_BYTES = 1 << 16
_STAND_IN = re.compile(re.escape(PLACEHOLDER.encode()) + rb"(\w*)")
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)  # the agent may have made SIGPIPE fatal
_NO_SERVER = (
    "A request was not sent, since the agent's process could not ask AgentCI about it ({}). "
    "Let the process reach the socket in AGENTCI_CALL_SERVER."
)


class Outgoing(NamedTuple):
    """A request as an HTTP library is about to send it."""

    method: str
    url: str
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes | None
    """None if it is not in memory."""
    timeout_s: float | None


class Substitute(NamedTuple):
    """The reply that the agent gets in place of a provider's."""

    status: int
    headers: dict[str, str]
    body: bytes
    refused: str = ""
    """Why the request may not be sent. Empty for a replay."""

    def as_http(self) -> bytes:
        lines = [f"HTTP/1.1 {self.status} {self.reason}", *(f"{name}: {text}" for name, text in self.headers.items())]
        return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + self.body

    @property
    def reason(self) -> str:
        from http.client import responses

        return responses.get(self.status, "")


def ask(request: Outgoing) -> Substitute | None:
    """Returns the reply that the agent is to get, or None if the request is to be sent. Call it within its exchange."""
    substitute: Substitute | None = _run(_asking(request))
    return substitute


async def ask_async(request: Outgoing) -> Substitute | None:
    substitute: Substitute | None = await _run_async(_asking(request))
    return substitute


def _asking(request: Outgoing) -> Generator[tuple[socket.socket, bool], None, Substitute | None]:
    exchange = enclosing()
    is_model_call = bool(exchange and exchange.calls_a_model_with(request))
    if not (is_model_call or missing_key(request.url, request.headers, request.body)) or _is_for_gateway(request.url):
        return None
    exchange = exchange or HttpExchange(("", ""), None)
    if earlier := exchange.question:  # the library is following a redirect, or trying again
        exchange.question = None
        earlier.report(False, {}, last=True)
        earlier.send()
    question = AskedRequest(request, model=is_model_call, **exchange.whose())
    if substitute := (yield from question.decision()):
        exchange.substituted(substitute.refused)
    else:
        exchange.question = question
    return substitute


def _is_for_gateway(url: str) -> bool:
    return urlsplit(url).path.startswith(GATEWAY_PATH)


def in_memory(body: object) -> bytes | None:
    """Returns a request's body as bytes, or None if it is a file or an iterator."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body or b"") if body is None or isinstance(body, (bytes, bytearray, memoryview)) else None


def refusal(why: str) -> Substitute:
    """Builds an error that every provider's SDK can read, and that none retries."""
    error = {"message": why, "type": "invalid_request_error", "code": 400, "status": "INVALID_ARGUMENT"}
    headers = {"content-type": "application/json", "x-should-retry": "false", "x-amzn-errortype": "ValidationException"}
    body = json.dumps({"type": "error", "error": error, "message": why}).encode()
    return Substitute(400, {**headers, "content-length": str(len(body))}, body, why)


def missing_key(url: str, headers: Mapping[str, str], body: bytes | None) -> str | None:
    """Returns the name of the variable whose placeholder the request holds, or None if it holds none."""
    parts = [" ".join([url, *headers.values()]).encode(errors="replace"), body or b""]
    for text in headers.values():
        if text[:6].lower() == "basic ":
            with suppress(ValueError):
                parts.append(binascii.a2b_base64(text[6:]))
    found = next(filter(None, map(_STAND_IN.search, parts)), None)
    return (found[1].decode() or "a key") if found else None


def frame(fields: dict[str, Any], payload: bytes = b"") -> bytes:
    return json.dumps({**fields, "size": len(payload)}).encode() + b"\n" + payload


def take_frame(buffer: bytearray) -> tuple[dict[str, Any], bytes] | None:
    """Removes the first frame from `buffer`. Returns None if it has not all arrived."""
    if not (start := buffer.find(b"\n") + 1):
        return None
    fields = json.loads(buffer[:start])
    if len(buffer) < (end := start + fields.get("size", 0)):
        return None
    payload = bytes(buffer[start:end])
    del buffer[:end]
    return fields, payload


class AskedRequest:
    """One request's connection to the server. If the request goes live, it then carries the copy of the reply."""

    def __init__(self, request: Outgoing, **about: Any) -> None:
        fields = {"type": "ask", "program": log.PATH, **request._asdict(), "whole": request.body is not None, **about}
        del fields["body"]
        self._unsent = bytearray(frame(fields, request.body or b""))
        self._copy, self._copied = bytearray(), 0
        self._socket: socket.socket | None = None
        self._is_ended, self._lock = False, RLock()

    def decision(self) -> Generator[tuple[socket.socket, bool], None, Substitute | None]:
        """Returns the substitute, or None to go live. It yields whenever it must wait to read, or to write (True)."""
        is_live = False
        try:
            self._socket = connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(None)
            connection.connect(log.CALL_SERVER)
            connection.setblocking(False)
            yield from self._sending()
            received = bytearray()
            while not (answer := take_frame(received)):
                yield connection, False
                if not (data := connection.recv(_CHUNK_BYTES)):
                    raise ConnectionResetError
                received += data
            fields, body = answer
            is_live = fields["type"] == "live"
            return None if is_live else Substitute(fields["status"], fields["headers"], body, fields.get("why", ""))
        except (OSError, ValueError) as error:
            return refusal(_NO_SERVER.format(type(error).__name__))
        finally:
            if not is_live:
                self._close()

    def responded(self, status: int, headers: Mapping[str, str]) -> None:
        self._unsent += frame({"type": "head", "status": status, "headers": header_fields(headers)})

    def copy(self, data: bytes) -> None:
        self._copy += data[: max(0, MOST_REPLY_BYTES - self._copied)]
        self._copied += len(data)

    def report(self, complete: bool, tokens: dict[str, Any], last: bool = False) -> None:
        """Queues what has been copied since the last report."""
        fields = {"type": "body", "complete": complete and self._copied <= MOST_REPLY_BYTES, "tokens": tokens}
        with self._lock:
            self._unsent += frame({**fields, "last": last}, bytes(self._copy))
            self._copy.clear()
            self._is_ended = last

    def send(self) -> None:
        _run(self._sending())

    async def send_async(self) -> None:
        await _run_async(self._sending())

    def _sending(self) -> Generator[tuple[socket.socket, bool], None, None]:
        """Sends what is queued, and yields like `decision`."""
        while self._unsent and (connection := self._socket):
            try:
                with self._lock:
                    del self._unsent[: connection.send(self._unsent, _NO_SIGNAL)]
            except BlockingIOError:
                yield connection, True
            except OSError:  # the turn is over, or AgentCI is gone
                self._unsent.clear()
        if self._is_ended:
            self._close()

    def _close(self) -> None:
        connection, self._socket = self._socket, None
        if connection:
            connection.close()


def header_fields(headers: Any) -> dict[str, str]:
    """Converts any library's headers to text with lower-case names. The values of a repeated name are joined."""
    fields: dict[str, str] = {}
    for pair in (headers or {}).items():
        name, text = (each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in pair)
        name = name.lower()
        fields[name] = f"{fields[name]}, {text}" if name in fields else text
    return fields


def _run(steps: Generator[tuple[socket.socket, bool], None, Any]) -> Any:
    """Runs one of `AskedRequest`'s generators to its end, and blocks while it waits."""
    import selectors

    try:
        while True:
            connection, for_writing = next(steps)
            with getattr(selectors, "PollSelector", selectors.DefaultSelector)() as selector:  # gevent may remove it
                selector.register(connection, selectors.EVENT_WRITE if for_writing else selectors.EVENT_READ)
                selector.select()
    except StopIteration as done:
        return done.value
    finally:
        steps.close()


async def _run_async(steps: Generator[tuple[socket.socket, bool], None, Any]) -> Any:
    """Does the same as `_run`, and lets other tasks run while it waits."""
    try:
        while True:
            await _ready(*next(steps))
    except StopIteration as done:
        return done.value
    finally:
        steps.close()


async def _ready(connection: socket.socket, for_writing: bool) -> None:
    import asyncio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # httpx also runs under trio
        waits = sys.modules["trio"].lowlevel
        await (waits.wait_writable if for_writing else waits.wait_readable)(connection)
        return
    ready, descriptor = asyncio.Event(), connection.fileno()
    (loop.add_writer if for_writing else loop.add_reader)(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if for_writing else loop.remove_reader)(descriptor)
