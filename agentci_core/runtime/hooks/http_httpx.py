"""Sees requests at httpx's public `send`, where the SDKs of OpenAI, Anthropic and Google end up.

The call server is asked lower down, in httpx's own transports. There a request has its final address and headers, and
the client's authentication, event hooks and custom transports treat a replayed reply like any other.
"""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

from ..traffic import log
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
        async with exchange.without_blocking():
            _capture(exchange, response, httpx)
        return response

    httpx.Client.send, httpx.AsyncClient.send = hooked, hooked_async
    _hooked.extend((httpx.Client, httpx.AsyncClient))
    if log.CALL_SERVER:
        _ask_in_transports(httpx)


def _ask_in_transports(httpx: Any) -> None:
    from ..traffic.asking import Outgoing, Substitute, ask, ask_async, header_fields

    handle, handle_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def outgoing(request: Any) -> Outgoing:
        body = b"".join(request.stream) if isinstance(request.stream, httpx.ByteStream) else None
        timeout_s = request.extensions.get("timeout", {}).get("read")
        return Outgoing(request.method, str(request.url), header_fields(request.headers), body, timeout_s)

    def response(reply: Substitute) -> Any:
        return httpx.Response(reply.status, headers=reply.headers, stream=httpx.ByteStream(reply.body))

    @functools.wraps(handle)
    def hooked(transport: Any, request: Any) -> Any:
        reply = ask(outgoing(request))
        return response(reply) if reply else handle(transport, request)

    @functools.wraps(handle_async)
    async def hooked_async(transport: Any, request: Any) -> Any:
        reply = await ask_async(outgoing(request))
        return response(reply) if reply else await handle_async(transport, request)

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = hooked, hooked_async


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
        _end_on_closing(exchange, response)


def _end_on_closing(exchange: HttpExchange, response: Any) -> None:
    """Ends the exchange when the agent closes the reply, as SDKs do at a stream's last event.

    An error's body is read first, since it alone tells a spend limit from a bad request.
    """
    close, close_async = response.close, response.aclose

    def closing() -> None:
        if response.is_client_error and not response.is_stream_consumed:
            with suppress(Exception):
                response.read()
        if not exchange.is_reading:  # httpx also closes it before it hands over the last chunk
            exchange.abandon()
        close()

    async def closing_async() -> None:
        if response.is_client_error and not response.is_stream_consumed:
            with suppress(Exception):
                await response.aread()
        await close_async()
        if not exchange.is_reading:
            async with exchange.without_blocking():
                exchange.abandon()

    replace(exchange, response, "close", closing)
    replace(exchange, response, "aclose", closing_async)
