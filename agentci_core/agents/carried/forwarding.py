"""Passes the gateway's requests on to their real destination, and the replies back chunk by chunk."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import certifi
from aiohttp import web
from yarl import URL

from agentci_core.agents.carried.calls import ABORTED, DONE, CarriedCall, header_texts, model_call
from agentci_core.agents.carried.gateway import Route
from agentci_core.agents.interception import ModelCall
from agentci_core.runtime import GATEWAY_PATH, TRIAL_HEADER

_OF_ONE_CONNECTION = (
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding"),
    *("upgrade", "host", "content-length", "expect", "accept-encoding", TRIAL_HEADER),
    *("sec-websocket-key", "sec-websocket-version", "sec-websocket-extensions", "sec-websocket-protocol"),
)
_AUTHORITIES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "CODEX_CA_CERTIFICATE")
_NOT_ADMITTED = (
    "AgentCI's gateway serves only the agent under test, at the whole base URL that the agent was given. "
    "If the agent cannot keep that URL's path, set `capture: false`."
)
_LARGEST_REQUEST = 512 << 20
_LONGEST_HEADER = 1 << 16
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)
"""aiohttp would log a bad request's text, which may hold a key."""


class Forwarder:
    def __init__(self, routes: Mapping[str, Route], environ: Mapping[str, str]) -> None:
        """`environ` is the program's, and names its proxies and certificate authorities."""
        self._routes, self._environ = routes, environ
        proxies = sorted(name for name in environ if name.lower().endswith("_proxy"))  # lower case comes last, and wins
        self._proxies = {name.lower().removesuffix("_proxy"): environ[name] for name in proxies}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # the program has its own
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
            max_field_size=_LONGEST_HEADER,
        )

    async def serve(self, listener: socket.socket) -> None:
        """Serves until it is cancelled."""
        server = web.Server(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=_SILENT,
            auto_decompress=False,
            max_field_size=_LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        async with self._session:
            await runner.setup()
            try:
                await web.SockSite(runner, listener, backlog=1024).start()
                await asyncio.Future()
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        secret, _, path = request.raw_path.removeprefix(GATEWAY_PATH).partition("/")
        if not (route := self._routes.get(secret)):
            return web.Response(status=HTTPStatus.FORBIDDEN, text=_NOT_ADMITTED)
        body = await request.clone(client_max_size=_LARGEST_REQUEST).read()
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}  # that is ours
        call = model_call(request.method, f"{route.origin}/{path}", headers, body)
        carried = CarriedCall(route.program, call, call.headers.get(TRIAL_HEADER))
        route.program.carrier.gateway_is_used |= carried.is_model_call
        is_websocket = call.headers.get("upgrade", "").lower() == "websocket"
        how = ABORTED  # unless we get further: the program closed its connection
        try:
            is_unread = is_websocket or "content-encoding" in call.headers
            if reply := await (carried.decide_unread() if is_unread else carried.decide()):
                return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
            if is_websocket:
                return await self._relay(request, call)
            return await self._forward(request, call, route.origin, carried if carried.is_model_call else None)
        except (aiohttp.ClientError, OSError) as error:
            if request.transport and not request.transport.is_closing():
                how = type(error).__name__
                request.transport.abort()  # the program sees a failed connection, as it would without the gateway
            return web.Response()
        finally:
            carried.end(how)

    async def _forward(
        self, request: web.BaseRequest, call: ModelCall, origin: str, carried: CarriedCall | None
    ) -> web.StreamResponse:
        options = self._options(request, call)
        async with self._session.request(
            call.method, data=call.body or None, allow_redirects=False, **options
        ) as reply:
            response = web.StreamResponse(status=reply.status, headers=_passed_on(reply.headers, "content-encoding"))
            if location := reply.headers.get("location"):
                response.headers["location"] = location = urljoin(call.url, location)
                if location.startswith(f"{origin}/"):
                    here = "/".join([f"http://{request.host}", *request.raw_path.split("/")[1:3]])
                    response.headers["location"] = here + location.removeprefix(origin)
                elif carried:
                    carried.missed()
            if carried:
                carried.head(reply.status, header_texts(reply.headers))
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                if carried:
                    _screened(carried, partial(carried.chunk, chunk))
                await response.write(chunk)
            if carried:
                _screened(carried, partial(carried.end, DONE))
            return response

    async def _relay(self, request: web.BaseRequest, call: ModelCall) -> web.StreamResponse:
        """Passes a WebSocket's messages both ways, unread."""
        offered = [each.strip() for each in call.headers.get("sec-websocket-protocol", "").split(",") if each]
        try:
            far = await self._session.ws_connect(**self._options(request, call), protocols=offered, max_msg_size=0)
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=refusal.status)
        near = web.WebSocketResponse(protocols=[far.protocol] if far.protocol else [], max_msg_size=0)

        async def copy(source: Any, target: Any) -> None:
            async for message in source:
                if message.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    await (target.send_str if isinstance(message.data, str) else target.send_bytes)(message.data)
            await target.close()

        async with far:
            await near.prepare(request)
            await asyncio.gather(copy(near, far), copy(far, near), return_exceptions=True)
        return near

    def _options(self, request: web.BaseRequest, call: ModelCall) -> dict[str, Any]:
        options: dict[str, Any] = {"url": URL(call.url, encoded=True), "headers": _passed_on(request.headers)}
        url = urlsplit(call.url)
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if proxy and not proxy_bypass_environment(url.netloc, self._proxies):
            options["proxy"] = proxy if "://" in proxy else f"http://{proxy}"
        return options | {"ssl": self._tls} if url.scheme == "https" else options

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Trusts what the program's variables name, whichever of them it would read."""
        file, folder = self._environ.get("SSL_CERT_FILE") or None, self._environ.get("SSL_CERT_DIR") or None
        context = ssl.create_default_context(cafile=file, capath=folder)
        files = [self._environ.get(name) for name in _AUTHORITIES] + [None if file or folder else certifi.where()]
        for each in filter(None, files):
            with suppress(OSError):  # the certificate is then refused
                context.load_verify_locations(each)
        return context


def _screened(carried: CarriedCall, read: Callable[[], None]) -> None:
    """Reads a part of the reply, and raises if the program must not get it."""
    is_late = carried.has_ended
    read()
    if carried.is_screened and (is_late or carried.stopped):
        raise ConnectionAbortedError


def _passed_on(headers: Mapping[str, str], *dropped: str) -> list[tuple[str, str]]:
    return [pair for pair in headers.items() if pair[0].lower() not in (*_OF_ONE_CONNECTION, *dropped)]
