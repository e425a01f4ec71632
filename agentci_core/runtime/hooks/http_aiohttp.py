"""Sees aiohttp's requests through a client middleware, which each new session gets."""

from __future__ import annotations

import asyncio
import functools
import inspect
import socket
import warnings
from contextlib import suppress
from typing import Any

from .. import tracing
from ..traffic import log
from ..traffic.exchange import HttpExchange, begin
from ..traffic.taps import awaited

_ERROR_BODY_S = 1


def hook(aiohttp: Any) -> None:
    construct = aiohttp.ClientSession.__init__
    if "middlewares" not in inspect.signature(construct).parameters:
        aiohttp.ClientSession.__init__ = _unhookable(construct)
        return

    class Body(_Body):
        # These are written in terms of the methods that _Body taps.
        __aiter__, iter_any = aiohttp.StreamReader.__aiter__, aiohttp.StreamReader.iter_any
        iter_chunked, iter_chunks = aiohttp.StreamReader.iter_chunked, aiohttp.StreamReader.iter_chunks

    async def capture(request: Any, send: Any) -> Any:
        if log.CALL_SERVER:
            send = functools.partial(_ask_first, aiohttp, send)
        is_in_memory = request.method == "POST" and isinstance(request.body, aiohttp.BytesPayload)
        if not (exchange := begin(request.method, str(request.url), is_in_memory and await request.body.as_bytes())):
            return await send(request)
        with exchange:
            response = await send(request)
        if exchange.responded(response.status, response.headers):
            if 400 <= response.status < 500:
                await _peek_at_error(exchange, response.content)
            response.content = Body(exchange, response.content)
        return response

    @functools.wraps(construct)
    def hooked(session: Any, *args: Any, middlewares: Any = (), **kwargs: Any) -> None:
        construct(session, *args, middlewares=(*(middlewares or ()), capture), **kwargs)

    aiohttp.ClientSession.__init__ = hooked


async def _ask_first(aiohttp: Any, send: Any, request: Any) -> Any:
    from ..traffic.asking import Outgoing, ask_async, header_fields, in_memory

    body = await request.body.as_bytes() if isinstance(request.body, aiohttp.BytesPayload) else in_memory(request.body)
    timeout = request.session.timeout  # a middleware is not told the request's own
    fields = header_fields(request.headers)
    reply = await ask_async(
        Outgoing(request.method, str(request.url), fields, body, timeout.sock_read or timeout.total)
    )
    return await _parsed(aiohttp, request, reply.as_http()) if reply else await send(request)


async def _parsed(aiohttp: Any, request: Any, reply: bytes) -> Any:
    """Has aiohttp read these bytes from a pair of sockets, since it has no public way to build a response."""
    loop = asyncio.get_running_loop()
    theirs, ours = socket.socketpair()
    ours.setblocking(False)
    writing: list[asyncio.Task[None]] = []

    class Connector(aiohttp.BaseConnector):  # type: ignore[misc]
        async def _create_connection(self, *_: Any, **__: Any) -> Any:  # the documented method to override
            return (await loop.create_connection(lambda: aiohttp.client_proto.ResponseHandler(loop), sock=theirs))[1]

    async def write(*_: Any) -> None:
        writing.append(loop.create_task(loop.sock_sendall(ours, reply)))

    once_sent = aiohttp.TraceConfig()
    once_sent.on_request_headers_sent.append(write)
    options = {"trace_configs": [once_sent], "response_class": request.response_class, "read_bufsize": len(reply)}
    with ours:
        async with aiohttp.ClientSession(connector=Connector(), **options) as session:
            response = await session.request(request.method, request.url, middlewares=(), allow_redirects=False)
            await response.content.wait_eof()
            return response


def _unhookable(construct: Any) -> Any:
    """Reports an old aiohttp once it makes a session. Many packages import it and never use it."""

    @functools.wraps(construct)
    def hooked(*args: Any, **kwargs: Any) -> None:
        log.mark("blind")
        if trace := tracing.current():
            trace.doubt("Calls through aiohttp are not captured, because it is older than 3.12. Upgrade it.")
        construct(*args, **kwargs)

    return hooked


async def _peek_at_error(exchange: HttpExchange, content: Any) -> None:
    """Copies an error's body, which alone tells a spend limit from a bad request. The agent may not read it."""
    with suppress(Exception):
        put_back = content.unread_data
        await asyncio.wait_for(content.wait_eof(), _ERROR_BODY_S)
        body = content.read_nowait()
        with warnings.catch_warnings():  # it is deprecated, and aiohttp has no other way to peek
            warnings.simplefilter("ignore", DeprecationWarning)
            put_back(body)
        exchange.explain(body)


class _Body:
    """Stands in for a response's StreamReader, whose slots keep its methods from being replaced."""

    def __init__(self, exchange: HttpExchange, reader: Any) -> None:
        self._exchange, self._reader = exchange, reader

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._reader, name)
        if name in ("read", "readany", "readline", "readuntil", "readexactly", "readchunk"):
            return functools.partial(self._read, method)
        return method

    def read_nowait(self, *args: Any) -> Any:
        return self._copy(self._reader.read_nowait(*args))

    async def _read(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        result = await awaited(self._exchange, method(*args, **kwargs))
        if not self._exchange.question:
            return self._copy(result)
        async with self._exchange.without_blocking():
            return self._copy(result)

    def _copy(self, result: Any) -> Any:
        self._exchange.feed(result[0] if isinstance(result, tuple) else result)
        if self._reader.at_eof():
            self._exchange.finish()
        return result
