"""Sees requests at urllib3's public `urlopen`, through which requests and botocore send."""

from __future__ import annotations

import functools
import io
from typing import Any

from ..traffic import log
from ..traffic.exchange import begin
from ..traffic.taps import tap_iterator, tap_read
from .http_stdlib import full_url


def hook(urllib3: Any) -> None:
    urlopen = urllib3.HTTPConnectionPool.urlopen
    if log.CALL_SERVER:
        urlopen = _asking_first(urlopen, urllib3)

    @functools.wraps(urlopen)
    def hooked(pool: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := begin(method, full_url(pool.scheme, pool.host, pool.port, url), body)):
            return urlopen(pool, method, url, body, *args, **kwargs)
        with exchange:
            response = urlopen(pool, method, url, body, *args, **kwargs)
        content = (response.data or b"") if kwargs.get("preload_content", True) else None
        if exchange.responded(response.status, response.headers, content):
            tap_read(exchange, response, "read", lambda size, data: size is None or not data)
            tap_read(exchange, response, "read1", lambda _, data: not data)
            tap_iterator(exchange, response, "stream")
            tap_iterator(exchange, response, "read_chunked")
        return response

    urllib3.HTTPConnectionPool.urlopen = hooked


def _asking_first(urlopen: Any, urllib3: Any) -> Any:
    from ..traffic.asking import Outgoing, ask, header_fields, in_memory

    @functools.wraps(urlopen)
    def asking(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        address = full_url(pool.scheme, pool.host, pool.port, url)
        fields = header_fields(pool.headers if headers is None else headers)
        timeout_s = _read_timeout(kwargs.get("timeout")) or _read_timeout(pool.timeout)
        if not (reply := ask(Outgoing(method, address, fields, in_memory(body), timeout_s))):
            return urlopen(pool, method, url, body, headers, *args, **kwargs)
        reading = {name: kwargs[name] for name in ("preload_content", "decode_content") if name in kwargs}
        about = {"version": 11, "reason": reply.reason, "request_method": method, "request_url": url}
        return urllib3.HTTPResponse(io.BytesIO(reply.body), reply.headers, reply.status, **about, **reading)

    return asking


def _read_timeout(timeout: Any) -> float | None:
    if hasattr(timeout, "start_connect"):  # a `Timeout` tells it only once its clock runs
        timeout = timeout.clone()
        timeout.start_connect()
        timeout = timeout.read_timeout
    return timeout if isinstance(timeout, (int, float)) else None
