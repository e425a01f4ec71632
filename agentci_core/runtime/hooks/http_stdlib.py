"""Sees requests at `request` and `getresponse` of `http.client`, through which urllib sends."""

from __future__ import annotations

import functools
import io
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from ..traffic import log
from ..traffic.exchange import HttpExchange, begin, enclosing
from ..traffic.taps import tap_read

_PENDING = "_agentci_exchange"
_SUBSTITUTE = "_agentci_substitute"
_TUNNEL = "_agentci_tunnel"


def full_url(scheme: str, host: str, port: int | None, url: str) -> str:
    """Completes the path of a request. One that goes to a proxy has its whole URL already."""
    authority = f"[{host}]" if ":" in host else host
    return f"{scheme}://{authority}:{port or (443 if scheme == 'https' else 80)}{url}" if url.startswith("/") else url


def hook(client: Any) -> None:
    request, getresponse = client.HTTPConnection.request, client.HTTPConnection.getresponse
    set_tunnel = client.HTTPConnection.set_tunnel
    if log.CALL_SERVER:
        request, getresponse = _asking_first(request, getresponse)

    @functools.wraps(set_tunnel)
    def hooked_set_tunnel(connection: Any, host: str, port: int | None = None, *args: Any, **kwargs: Any) -> None:
        set_tunnel(connection, host, port, *args, **kwargs)
        named = urlsplit(f"//{host}") if port is None else None
        setattr(connection, _TUNNEL, (named.hostname or "", named.port) if named else (host, port))

    @functools.wraps(request)
    def hooked_request(connection: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        # Under urllib3, the request has an exchange already.
        exchange = None if enclosing() else begin(method, _address(connection, url), body)
        setattr(connection, _PENDING, exchange)
        if not exchange:
            return request(connection, method, url, body, *args, **kwargs)
        with exchange:
            return request(connection, method, url, body, *args, **kwargs)

    @functools.wraps(getresponse)
    def hooked_getresponse(connection: Any) -> Any:
        if not (exchange := vars(connection).pop(_PENDING, None)):
            response = getresponse(connection)
            if outer := enclosing():
                _peek_at_error(outer, response)
            return response
        with exchange:
            response = getresponse(connection)
        if exchange.responded(response.status, response.headers):
            _peek_at_error(exchange, response)
            for name in ("read", "read1", "readline", "readinto"):
                tap_read(exchange, response, name, lambda _, result: not result or response.isclosed())
        return response

    client.HTTPConnection.request, client.HTTPConnection.getresponse = hooked_request, hooked_getresponse
    client.HTTPConnection.set_tunnel = hooked_set_tunnel


def _address(connection: Any, url: str) -> str:
    host, port = vars(connection).get(_TUNNEL) or (connection.host, connection.port)
    return full_url("https" if connection.default_port == 443 else "http", host, port, url)


def _asking_first(request: Any, getresponse: Any) -> tuple[Any, Any]:
    from ..traffic.asking import Outgoing, ask, header_fields, in_memory

    @functools.wraps(request)
    def asking(connection: Any, method: str, url: str, body: Any = None, headers: Any = None, **kwargs: Any) -> Any:
        if vars(connection).get(_PENDING):  # or else urllib3 has asked
            timeout_s = connection.timeout if isinstance(connection.timeout, (int, float)) else None
            reply = ask(Outgoing(method, _address(connection, url), header_fields(headers), in_memory(body), timeout_s))
            setattr(connection, _SUBSTITUTE, reply)
            if reply:
                return None
        return request(connection, method, url, body, {} if headers is None else headers, **kwargs)

    @functools.wraps(getresponse)
    def answering(connection: Any) -> Any:
        if not (reply := vars(connection).pop(_SUBSTITUTE, None)):
            return getresponse(connection)
        stream = io.BufferedReader(io.BytesIO(reply.as_http()))
        response = connection.response_class(SimpleNamespace(makefile=lambda _: stream))
        response.begin()
        return response

    return asking, answering


def _peek_at_error(exchange: HttpExchange, response: Any) -> None:
    """Copies an error's body, which alone tells a spend limit from a bad request. urllib does not read it."""
    if exchange.is_model_call and 400 <= response.status < 500 and response.getheader("content-length") != "0":
        with suppress(OSError):
            exchange.explain(response.peek())
