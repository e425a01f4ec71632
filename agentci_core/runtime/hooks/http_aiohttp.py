"""Sees aiohttp's requests through a client middleware, which each new session gets."""

from __future__ import annotations

import asyncio
import functools
import inspect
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
        return self._copy(await awaited(self._exchange, method(*args, **kwargs)))

    def _copy(self, result: Any) -> Any:
        self._exchange.feed(result[0] if isinstance(result, tuple) else result)
        if self._reader.at_eof():
            self._exchange.finish()
        return result
