"""`/`: the page, or for a browser that has not shown the token, a form that asks for it."""

import secrets
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from agentci_core.dashboard.guard import TOKEN_VARIABLE, Token
from agentci_core.dashboard.page import dashboard_page

_LONGEST_BODY = 16_384
_FORM = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to AgentCI</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
form {{ display: grid; gap: .75rem; max-width: 22rem; margin: 18vh auto; padding: 0 1rem }}
h1, p {{ margin: 0 }}
input, button {{ font: inherit; padding: .5rem .75rem; border: 1px solid GrayText; border-radius: 6px }}
button {{ background: CanvasText; color: Canvas; cursor: pointer }}
</style>
<main><form method="post">
<h1>AgentCI</h1>
<label for="token">The dashboard's token ({variable})</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<p role="alert">{fault}</p>
<button>Sign in</button>
</form></main>
</html>
"""


def entrance(token: Token | None) -> Route:
    async def enter(request: Request) -> Response:
        if token and request.method == "POST":
            given = parse_qs((await small_body(request)).decode(errors="replace")).get("token", [""])[0]
            if not token.matches(given):
                return _form("That is not the token.")
            token.sign_in(request, response := RedirectResponse("./", 303))
            return response
        if token and not token.admits(request):
            return _form("")
        return _page(*dashboard_page())

    return Route("/", enter, methods=["GET", "POST"] if token else ["GET"])


async def small_body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _LONGEST_BODY:
            raise HTTPException(413, f"A request's body is at most {_LONGEST_BODY:,} bytes")
    return body


def _form(fault: str) -> Response:
    nonce = secrets.token_urlsafe(18)
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; form-action 'self'; base-uri 'none'"
    response = _page(_FORM.format(nonce=nonce, variable=TOKEN_VARIABLE, fault=fault), policy, 401)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _page(html: str, policy: str, status: int = 200) -> Response:
    return HTMLResponse(html, status, {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"})
