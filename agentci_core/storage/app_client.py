"""Calls the AgentCI App from a GitHub Actions job, whose OIDC token is the only credential."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests

from agentci_core.redaction import declare_secret, excerpt
from agentci_core.storage.app_messages import UploadForm
from agentci_core.storage.documents import R, Unreadable, validate
from agentci_core.support.deadlines import with_deadline
from agentci_core.support.errors import EvaluationError
from agentci_core.support.retry import retry, retry_after
from agentci_core.support.urls import is_confidential, origin

INLINE_BYTES = 500_000
"""The largest body that is sent to the App itself. More goes to S3, since Lambda takes 6 MB after encoding."""
_TOKEN_REUSE_S = 60
_PAUSES_S = (0.2, 1, 4)
_NO_TOKEN = (
    "In a workflow, give the job `permissions: id-token: write`; a fork's pull_request run never has it. Elsewhere, "
    "read the App's bucket with `--set baselines.store=s3://BUCKET/repositories/REPOSITORY_ID`, or use `local`."
)


class AppError(EvaluationError):
    """The App, or a server on the way to it, could not be reached or refused."""

    status: int | None = None
    retry_after: float | None = None


class AppClient:
    """Sends requests to one App. Any of them may be retried, so each of the App's routes must bear a repeat."""

    def __init__(self, url: str, *, timeout_s: float = 30) -> None:
        self.url = url.rstrip("/")
        self._timeout_s = timeout_s
        self._session = requests.Session()
        self._token, self._token_until = "", 0.0

    def call(self, method: str, path: str, body: Any = None, *, params: dict[str, Any] | None = None) -> Any:
        """Sends bytes as they are and anything else as JSON, and returns the reply's JSON."""
        content = {"data": body} if isinstance(body, bytes) else {"json": body}
        reply = self._request("The App", method, self.url + path, self._identity(), params=params, **content)
        return self._json("The App", reply)

    def ask(self, model: type[R], *request: Any, **options: Any) -> R:
        """Calls the App, and validates its reply as `model`."""
        return self.read(model, self.call(*request, **options))

    def read(self, model: type[R], reply: Any) -> R:
        """Validates a reply of the App as `model`."""
        try:
            return validate(model, reply)
        except Unreadable as error:
            fix = "Check that this is the App's address, and that the App is up to date."
            raise AppError(f"The App's answer cannot be read: {error}.", file=self.url, fix=fix) from None

    def send(self, method: str, path: str, content: bytes, *, params: dict[str, Any] | None = None) -> Any:
        """Sends content of any size, to a route that reads it with `api.uploads.receive`."""
        if len(content) <= INLINE_BYTES:
            return self.call(method, path, content, params=params)
        form = self.ask(UploadForm, "POST", "/api/v1/uploads", {"size": len(content)})
        self._request("The App's bucket", "POST", form.url, data=form.fields, files={"file": content})
        return self.call(method, path, params={**(params or {}), "upload": form.id})

    def download(self, link: str) -> bytes:
        """Fetches a presigned link that the App gave."""
        return self._request("The App's bucket", "GET", link).content

    def _identity(self) -> str:
        """Returns the job's OIDC token. Its audience is this App's address, so that no other server can reuse it."""
        if time.monotonic() >= self._token_until:
            url, secret = (os.environ.get(f"ACTIONS_ID_TOKEN_REQUEST_{name}") for name in ("URL", "TOKEN"))
            if not (url and secret):
                why = "The App answers only to a GitHub Actions job's OIDC token, and there is none here."
                raise AppError(why, file=self.url, fix=_NO_TOKEN)
            who = "GitHub's OIDC service"
            reply = self._json(who, self._request(who, "GET", url, secret, params={"audience": origin(self.url)}))
            if not isinstance(token := reply.get("value"), str):
                raise AppError(f"{who} gave no token.", file=self.url, fix=_NO_TOKEN)
            declare_secret(token)
            self._token, self._token_until = token, time.monotonic() + _TOKEN_REUSE_S
        return self._token

    def _request(self, who: str, method: str, url: str, token: str = "", **options: Any) -> requests.Response:
        if not is_confidential(url):
            raise AppError(f"{who} is at {origin(url)}, which is not https.", file=self.url, fix="Use https.")
        send = partial(self._try, who, method, url, auth=bearer(token), **options)
        return retry(send, pauses=_PAUSES_S, on_error=_is_transient, within_s=2 * self._timeout_s)

    def _try(self, who: str, method: str, url: str, **options: Any) -> requests.Response:
        sent = len(options.get("files", {}).get("file", b""))
        options |= {"allow_redirects": False, "stream": True, "timeout": (min(self._timeout_s, 10), self._timeout_s)}
        try:
            reply = with_deadline(partial(self._session.request, method, url, **options), self._timeout_s, sent)
            with_deadline(lambda: reply.content, self._timeout_s, _content_length(reply))
        except OSError as error:
            # Its text may hold a presigned link, which is a credential.
            why = f"{who} could not be reached at {urlsplit(url).netloc} ({type(error).__name__})."
            raise AppError(why, file=self.url, fix="Check the address and the network.") from None
        if reply.status_code >= 300:
            raise self._refusal(who, reply)
        return reply

    def _refusal(self, who: str, reply: requests.Response) -> AppError:
        try:
            why, fix = str(reply.json()["error"]), str(reply.json().get("fix", ""))
        except (ValueError, KeyError, TypeError):
            why, fix = f"{reply.reason}.", "Check the address, and what the App's /health says."
        error = AppError(
            f"{who} answered {reply.status_code}: {excerpt(why, 600)}", file=self.url, fix=excerpt(fix, 600)
        )
        error.status, error.retry_after = reply.status_code, retry_after(reply.headers)
        return error

    def _json(self, who: str, reply: requests.Response) -> dict[str, Any]:
        try:
            data = reply.json()
        except ValueError:
            data = None
        if not isinstance(data, dict):
            raise AppError(f"{who} did not answer with a JSON object.", file=self.url, fix="Check the address.")
        return data


def bearer(token: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest]:
    """Returns an `auth` for requests. Without one, requests would send a login from ~/.netrc instead of the token."""

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        return request

    return authorize


def _is_transient(error: Exception) -> bool:
    return isinstance(error, AppError) and (error.status is None or error.status == 429 or error.status >= 500)


def _content_length(reply: requests.Response) -> int:
    value = reply.headers.get("Content-Length", "")
    return int(value[:15]) if value.isdecimal() else 0
