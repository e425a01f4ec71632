"""Sees requests at `request` and `getresponse` of `http.client`, through which urllib sends."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

from ..traffic.exchange import HttpExchange, begin, enclosing
from ..traffic.taps import tap_read

_PENDING = "_agentci_exchange"


def hook(client: Any) -> None:
    request, getresponse = client.HTTPConnection.request, client.HTTPConnection.getresponse

    @functools.wraps(request)
    def hooked_request(connection: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        host = f"[{connection.host}]" if ":" in connection.host else connection.host
        host += f":{connection.port}"
        # Under urllib3, the request has an exchange already.
        exchange = None if enclosing() else begin(method, f"//{host}{url}" if url.startswith("/") else url, body)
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


def _peek_at_error(exchange: HttpExchange, response: Any) -> None:
    """Copies an error's body, which alone tells a spend limit from a bad request. urllib does not read it."""
    if exchange.is_model_call and 400 <= response.status < 500 and response.getheader("content-length") != "0":
        with suppress(OSError):
            exchange.explain(response.peek())
