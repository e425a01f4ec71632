"""Sees requests at httpx's public `send`, where the SDKs of OpenAI, Anthropic and Google end up."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

from ..traffic.exchange import HttpExchange, begin
from ..traffic.taps import replace, tap_iterator

_hooked: list[type] = []


def hook(httpx: Any) -> None:
    if httpx.Client in _hooked:  # httpx and httpx2 may be aliases
        return
    send, send_async = httpx.Client.send, httpx.AsyncClient.send

    def begin_for(request: Any) -> HttpExchange | None:
        is_in_memory = isinstance(request.stream, httpx.ByteStream)  # an upload is not
        exchange: HttpExchange | None = begin(
            request.method, str(request.url), is_in_memory and b"".join(request.stream)
        )
        return exchange

    @functools.wraps(send)
    def hooked(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := begin_for(request)):
            return send(client, request, *args, **kwargs)
        with exchange:
            try:
                response = send(client, request, *args, **kwargs)
            except httpx.HTTPStatusError as error:  # an event hook called `raise_for_status`
                _capture(exchange, error.response, httpx)
                raise
        _capture(exchange, response, httpx)
        return response

    @functools.wraps(send_async)
    async def hooked_async(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := begin_for(request)):
            return await send_async(client, request, *args, **kwargs)
        with exchange:
            try:
                response = await send_async(client, request, *args, **kwargs)
            except httpx.HTTPStatusError as error:
                _capture(exchange, error.response, httpx)
                raise
        _capture(exchange, response, httpx)
        return response

    httpx.Client.send, httpx.AsyncClient.send = hooked, hooked_async
    _hooked.extend((httpx.Client, httpx.AsyncClient))


def confirm(sdk: Any) -> None:
    """Raises unless the SDK sends through a hooked httpx, so that its calls count as not captured."""
    if not issubclass(sdk.DefaultHttpxClient, tuple(_hooked)):
        raise TypeError("it does not send through httpx")


def _capture(exchange: HttpExchange, response: Any, httpx: Any) -> None:
    try:
        body = response.content
    except httpx.ResponseNotRead:
        body = b"" if response.is_closed else None
    if exchange.responded(response.status_code, response.headers, body):
        tap_iterator(exchange, response, "iter_bytes")
        tap_iterator(exchange, response, "aiter_bytes")
        if response.is_client_error:
            _read_before_closing(exchange, response)


def _read_before_closing(exchange: HttpExchange, response: Any) -> None:
    """Reads an error's body on closing, since it alone tells a spend limit from a bad request."""
    close, close_async = response.close, response.aclose

    def closing() -> None:
        if not response.is_stream_consumed:
            with suppress(Exception):
                response.read()
        close()

    async def closing_async() -> None:
        if not response.is_stream_consumed:
            with suppress(Exception):
                await response.aread()
        await close_async()

    replace(exchange, response, "close", closing)
    replace(exchange, response, "aclose", closing_async)
