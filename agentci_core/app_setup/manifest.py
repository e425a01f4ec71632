"""Registers the App through GitHub's manifest flow.

A page on loopback posts the App's description to GitHub, which redirects back with a code for the App's secrets.
"""

import html
import json
import secrets
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl, quote, urlsplit

from agentci_core.app_setup.stack import Stack
from agentci_core.github.app import EVENTS, PERMISSIONS, AppSecrets
from agentci_core.github.rest import Rest
from agentci_core.support.errors import EvaluationError, InputError

_WAIT_S = 3600


def register(stack: Stack, name: str, organization: str | None, show: Callable[[str], None]) -> str:
    """Registers the App, stores its secrets in the stack, and returns its page. `show` gets the address to open."""
    stack.write(stack.read())  # GitHub gives the key only once, so a missing permission has to show now
    code = _ask_browser(stack, name, organization, show)
    made = Rest(None, stack.api_url).post(f"/app-manifests/{quote(code, safe='')}/conversions")
    stored = AppSecrets(app_id=made["id"], private_key=made["pem"], webhook_secret=made["webhook_secret"])
    try:
        stack.write(stored.model_dump_json())
    except InputError as error:
        error.fix += f" Then delete the App that GitHub has made, {made['html_url']}, and run this again."
        raise
    return str(made["html_url"])


def _ask_browser(stack: Stack, name: str, organization: str | None, show: Callable[[str], None]) -> str:
    """Serves the form until GitHub redirects back, and returns the code."""
    state, codes = secrets.token_urlsafe(24), SimpleQueue[str]()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            if query.get("state") != state:  # or any web page could have its own App stored
                self.send_error(404)
                return
            done = "<p>GitHub has registered the App. Go back to the terminal.</p>"
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html><title>AgentCI</title>{done if 'code' in query else form}".encode())
            if "code" in query:
                codes.put(query["code"])

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since the address holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        here = f"http://127.0.0.1:{server.server_port}/"
        form = _form(f"{_new_app_page(stack.api_url, organization)}?state={state}", _manifest(stack, name, here))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            show(f"{here}?state={state}")
            return codes.get(timeout=_WAIT_S)
        except Empty:
            raise EvaluationError("GitHub sent no App within an hour.", fix="Run this again.") from None
        finally:
            server.shutdown()


def _manifest(stack: Stack, name: str, redirect_url: str) -> dict[str, object]:
    return {
        "name": name,
        "description": "Tells a pull request whether it made an LLM agent worse.",
        "url": f"{stack.url}/health",
        "hook_attributes": {"url": stack.webhook_url},
        "redirect_url": redirect_url,
        "public": False,  # whoever can install it can store data in the bucket
        "default_permissions": PERMISSIONS,
        "default_events": EVENTS,
    }


def _new_app_page(api_url: str, organization: str | None) -> str:
    site = api_url.removesuffix("/api/v3") if api_url.endswith("/api/v3") else api_url.replace("://api.", "://", 1)
    owner = f"/organizations/{quote(organization, safe='')}" if organization else ""
    return f"{site}{owner}/settings/apps/new"


def _form(action: str, manifest: dict[str, object]) -> str:
    return (
        f'<form method="post" action="{html.escape(action)}">'
        f'<input type="hidden" name="manifest" value="{html.escape(json.dumps(manifest))}">'
        "<button>Continue to GitHub</button></form><script>document.forms[0].submit()</script>"
    )
