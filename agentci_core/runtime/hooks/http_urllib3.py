"""Sees requests at urllib3's public `urlopen`, through which requests and botocore send."""

from __future__ import annotations

import functools
from typing import Any

from ..traffic.exchange import begin
from ..traffic.taps import tap_iterator, tap_read


def hook(urllib3: Any) -> None:
    urlopen = urllib3.HTTPConnectionPool.urlopen

    @functools.wraps(urlopen)
    def hooked(pool: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        host += f":{pool.port or ''}"
        if not (exchange := begin(method, f"//{host}{url}" if url.startswith("/") else url, body)):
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
