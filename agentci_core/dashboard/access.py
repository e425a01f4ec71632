"""Controls access to the dashboard. Without a token it serves only this machine, and with one whoever has it."""

import hmac
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

TOKEN_VARIABLE = "AGENTCI_DASHBOARD_TOKEN"
_SESSION_S = 30 * 86400
_OPEN_PATHS = ("/", "/health")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def error_response(status: int, why: str, fix: str = "") -> Response:
    return JSONResponse({"error": why, "fix": fix}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host).is_loopback
    return False


@dataclass(frozen=True, repr=False)
class AccessToken:
    """The dashboard's secret. A browser exchanges it for a signed cookie.

    The cookie survives a restart, and stops working when the token changes.
    """

    secret: str

    def matches(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(), self.secret.encode())

    def admits(self, connection: HTTPConnection) -> bool:
        """Whether a request has the token as a bearer token, or a valid cookie."""
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.matches(given):
            return True
        until, _, signature = connection.cookies.get(self._cookie, "").partition(".")
        return hmac.compare_digest(signature.encode(), self._sign(until).encode()) and int(until) > time.time()

    def sign_in(self, connection: HTTPConnection, response: Response) -> None:
        """Sets the signed cookie on the response."""
        until = str(int(time.time()) + _SESSION_S)
        # Behind a TLS proxy, only the browser knows the scheme. A cookie with no path also works under a prefix.
        secure = connection.headers.get("origin", "").startswith("https:")
        value = f"{until}.{self._sign(until)}"
        response.set_cookie(self._cookie, value, _SESSION_S, path=None, secure=secure, httponly=True)

    @property
    def _cookie(self) -> str:
        """The cookie's name. It depends on the token, since a browser sends a host's cookies to all of its ports."""
        return f"agentci_{self._sign('name')[:6]}"

    def _sign(self, text: str) -> str:
        return hmac.new(self.secret.encode(), text.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class AccessGuard:
    """Middleware that checks each request's host, origin and token, and adds the security headers to each response."""

    app: ASGIApp
    token: AccessToken | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app: ASGIApp = self.app
        if refused := self._refusal(HTTPConnection(scope)):
            app = refused if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_headers)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        """Returns the response that refuses a request, or None if the request is allowed."""
        headers = connection.headers
        hosts = [headers.get("host", "").lower()]
        if self.token:  # This header is safe to trust, since another site cannot make a browser send it.
            hosts += [host.strip() for host in headers.get("x-forwarded-host", "").lower().split(",")]
        elif not is_loopback(_hostname(hosts[0])):  # This stops DNS rebinding, where another site's name points here.
            fix = f"Use localhost or 127.0.0.1. To serve other names, as behind a proxy, set {TOKEN_VARIABLE}."
            return error_response(403, "This dashboard does not answer to that host name.", fix)
        own = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts if host]
        if "origin" in headers and headers["origin"].lower() not in own:
            fix = "A proxy must pass on the browser's host and port, in Host or X-Forwarded-Host."
            return error_response(403, "This request comes from another site's page.", fix)
        if self.token and connection.scope["path"] not in _OPEN_PATHS and not self.token.admits(connection):
            return error_response(
                401, "This dashboard needs its token.", "Sign in, or send `Authorization: Bearer TOKEN`."
            )
        return None


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    return ""
