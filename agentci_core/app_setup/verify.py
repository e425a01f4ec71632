"""Checks each part of a deployed App, and says what is wrong and how to fix it."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import requests
from jwt import PyJWTError

from agentci_core.app_setup.stack import Stack
from agentci_core.github.app import EVENTS, PERMISSIONS, AppSecrets, GitHubApp
from agentci_core.github.rest import GitHubError

_TIMEOUT_S = 30
_LEVELS = [None, "read", "write", "admin"]
_IMPLICIT_EVENTS = {"check_run", "check_suite"}
"""GitHub sends these to any App that may write checks."""
_SETTINGS = "Change that in the App's settings on GitHub."


@dataclass(frozen=True)
class PartStatus:
    """The result of checking one part. It has no `problem` if the part works."""

    part: str
    problem: str | None = None
    fix: str = ""


def verify(stack: Stack) -> Iterator[PartStatus]:
    """Checks the secret, the webhook, the function's health and the App's registration on GitHub."""
    secrets = stack.secrets()
    if secrets is None:
        yield PartStatus("secret", "It holds no GitHub App.", "Run `agentci app create`.")
        return
    yield PartStatus("secret")
    try:
        yield _ping(stack, secrets)
        yield from _health(stack)
    except requests.RequestException as error:
        why = f"{stack.url} does not answer as the App does ({type(error).__name__})."
        yield PartStatus("function", why, "Check the network, and the function's log.")
    try:
        yield from _registration(stack, GitHubApp(secrets, stack.api_url))
    except (PyJWTError, GitHubError) as error:
        refused = isinstance(error, PyJWTError) or error.status in (401, 404)
        fix = "Store the App's id and a current private key in the secret." if refused else "Try again later."
        yield PartStatus("private key" if refused else "GitHub", str(error), fix)


def _ping(stack: Stack, secrets: AppSecrets) -> PartStatus:
    """Checks that the webhook accepts a signed ping and refuses a wrong signature."""

    def send(signature: str) -> int:
        headers = {"X-GitHub-Event": "ping", "X-GitHub-Delivery": str(uuid.uuid4()), "X-Hub-Signature-256": signature}
        return requests.post(stack.webhook_url, b"{}", headers=headers, timeout=_TIMEOUT_S).status_code

    if (status := send(secrets.sign(b"{}"))) == 401:
        return PartStatus(
            "webhook", "It refused a signed ping.", "A new secret takes five minutes to apply. Try again."
        )
    if status != 200:
        return PartStatus("webhook", f"It answered a signed ping with {status}.", "See the function's log.")
    if send(secrets.sign(b"another body")) != 401:
        return PartStatus("webhook", "It did not refuse a wrong signature.", "Deploy the stack again.")
    return PartStatus("webhook")


def _health(stack: Stack) -> Iterator[PartStatus]:
    states = requests.get(f"{stack.url}/health", timeout=_TIMEOUT_S).json().get("dependencies")
    for name, state in (states or {"health": "not reported"}).items():
        problem = None if state in ("ok", "not run yet") else f"The function says: {state}."
        yield PartStatus(f"function's {name}", problem, "Its log has the cause, under `Dependency failed`.")


def _registration(stack: Stack, app: GitHubApp) -> Iterator[PartStatus]:
    github = app.itself()
    registered = github.get("/app")
    yield PartStatus("private key")
    yield PartStatus("permissions", _missing_permissions(registered["permissions"]), _SETTINGS)
    missing = ", ".join(sorted(set(EVENTS) - _IMPLICIT_EVENTS - set(registered["events"])))
    yield PartStatus("events", f"The App is not subscribed to {missing}." if missing else None, _SETTINGS)

    hook = github.get("/app/hook/config")
    right = (hook.get("url"), hook.get("content_type")) == (stack.webhook_url, "json")
    why = f"GitHub sends {hook.get('content_type')} to {hook.get('url')}, and not json to {stack.webhook_url}."
    yield PartStatus("webhook's address", None if right else why, _SETTINGS)

    installations = list(github.each("/app/installations", None))
    if not installations:
        yield PartStatus("installation", "The App is installed nowhere.", f"Install it: {registered['html_url']}")
    for installation in installations:
        problem = (
            "It is suspended."
            if installation.get("suspended_at")
            else _missing_permissions(installation["permissions"])
        )
        yield PartStatus(f"installation on {_owner(installation)}", problem, "An owner must mend that on GitHub.")


def _missing_permissions(granted: Mapping[str, str]) -> str | None:
    lacking = [
        f"{name}: {level}"
        for name, level in PERMISSIONS.items()
        if _LEVELS.index(granted.get(name)) < _LEVELS.index(level)
    ]
    return f"It lacks {', '.join(lacking)}." if lacking else None


def _owner(installation: dict[str, Any]) -> str:
    return str((installation["account"] or {}).get("login", installation["id"]))
