"""Calls GitHub's REST API through PyGithub, with plain JSON, a time limit and one kind of error.

Only PyGithub's requester is used. Its own retries would repeat a POST, and its paginated lists would take an empty
reply for an empty list and would escape the time limit. It is imported at the first request.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import parse_qsl, urlsplit

from agentci_core.redaction import excerpt
from agentci_core.support.deadlines import with_deadline
from agentci_core.support.errors import EvaluationError
from agentci_core.support.retry import retry, retry_after

if TYPE_CHECKING:
    from github.Requester import Requester

API_VERSION = "2022-11-28"
_PAGE = 100
_TIMEOUT_S = 15
"""GitHub itself gives up on a request after ten seconds."""
_PAUSES_S = (0.3, 1.5)
_UNSTATED_LIMIT_S = 60
Headers = dict[str, str]


class GitHubError(EvaluationError):
    """A request failed. `status` is None if no readable answer came, and `retry_after` is set for a rate limit."""

    def __init__(self, why: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(why)
        self.status = status
        self.retry_after = retry_after

    @property
    def unsure(self) -> bool:
        """Whether the request may have taken effect."""
        return self.status is None or self.status >= 500

    @property
    def refused(self) -> bool:
        """Whether asking again later would get the same answer."""
        return not self.unsure and self.retry_after is None


class _Object(dict[str, Any]):
    """A JSON object whose missing key raises GitHubError."""

    def __missing__(self, key: str) -> NoReturn:
        raise GitHubError(f"GitHub's answer has no `{key}`.")


@dataclass(frozen=True)
class Rest:
    """A client for one token."""

    token: str | None = field(repr=False)
    api_url: str
    prefix: str = ""
    """What comes before every path, such as /repos/OWNER/NAME."""
    patience_s: float = 0
    """How long a request may wait for a rate limit to end, or to read again after a failure."""

    def get(self, path: str, **query: Any) -> Any:
        return _expect(dict, self._request("GET", self.prefix + path, query)[1])

    def find(self, path: str, **query: Any) -> Any:
        """Gets an object, or None if it does not exist."""
        try:
            return self.get(path, **query)
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    def each(self, path: str, key: str | None, *, paged: bool = True, **query: Any) -> Iterator[Any]:
        """Yields the objects of a list from every page.

        The list is under `key`, or is the whole reply if that is None.
        """
        query |= {"per_page": _PAGE} if paged else {}
        while True:
            headers, reply = self._request("GET", self.prefix + path, query)
            for item in _expect(list, _expect(dict, reply)[key] if key else reply):
                yield _expect(dict, item)
            if not (link := _next_page(headers)):
                return
            # Only the query, since behind a proxy the link may name another host.
            query |= parse_qsl(urlsplit(link).query)

    def post(self, path: str, body: Any = None) -> Any:
        return self._request("POST", self.prefix + path, body=body)[1]

    def patch(self, path: str, body: Any) -> Any:
        return self._request("PATCH", self.prefix + path, body=body)[1]

    def viewer(self) -> str:
        """Returns the login that the token acts as. Only GraphQL can say that for an App's token."""
        headers, reply = self._request("POST", self._requester.graphql_url, body={"query": "{ viewer { login } }"})
        if errors := reply.get("errors"):  # GraphQL refuses with a 200
            raise _refusal(403, headers, json.dumps(errors))
        return str(reply["data"]["viewer"]["login"])

    def _request(self, method: str, url: str, query: dict[str, Any] | None = None, body: Any = None) -> Any:
        """Sends a request, and returns the reply's headers and JSON.

        A read is retried after any failure that may pass. A write is retried only after a rate limit, since only then
        is it certain that it had no effect.
        """

        def can_repeat(error: Exception) -> bool:
            if not isinstance(error, GitHubError):
                return False
            return error.retry_after is not None or (method == "GET" and error.unsure)

        send = partial(with_deadline, partial(self._send, method, url, query, body), _TIMEOUT_S)
        try:
            return retry(send, pauses=_PAUSES_S, on_error=can_repeat, within_s=self.patience_s)
        except TimeoutError:
            raise GitHubError(f"GitHub did not answer in {_TIMEOUT_S} s.") from None

    def _send(self, method: str, url: str, query: dict[str, Any] | None, body: Any) -> tuple[Headers, Any]:
        try:
            status, headers, text = self._requester.requestJson(method, url, query, input=body)
            # Of a renamed repository's redirects, PyGithub follows only the 301 that a read gets.
            if status == 307 and headers.get("location", "").startswith(self.api_url.rstrip("/") + "/"):
                status, headers, text = self._requester.requestJson(method, headers["location"], input=body)
        except (OSError, RuntimeError, ValueError) as error:  # no connection, a redirect elsewhere, a bad header
            raise GitHubError(f"GitHub could not be reached ({type(error).__name__}).") from None
        if status >= 300:
            raise _refusal(status, headers, text)
        try:
            reply = json.loads(text if text or status == 200 else "{}", object_hook=_Object)
        except (ValueError, RecursionError):
            reply = text
        return headers, _expect((dict, list) if method == "GET" else dict, reply)

    @cached_property
    def _requester(self) -> "Requester":
        from github import Auth, Github

        # PyGithub's own retries repeat a POST that may have worked, and wait out a rate limit for up to an hour.
        return Github(
            auth=None if self.token is None else Auth.Token(self.token),
            base_url=self.api_url.rstrip("/"),
            api_version=API_VERSION,
            user_agent="agentci",
            timeout=_TIMEOUT_S + 1,
            retry=0,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester


def _expect(kind: type | tuple[type, ...], reply: Any) -> Any:
    if not isinstance(reply, kind):
        raise GitHubError(f"GitHub's answer cannot be read: {excerpt(repr(reply))}")
    return reply


def _refusal(status: int, headers: Headers, text: str) -> GitHubError:
    wait = _rate_limit_wait(status, headers, text) if status in (403, 429) else None
    return GitHubError(f"GitHub answered {status}: {excerpt(text, 400)}", status, wait)


def _rate_limit_wait(status: int, headers: Headers, text: str) -> float | None:
    """Returns the seconds until a rate limit ends, or None if the reply is about something else."""
    if (stated := retry_after(headers)) is not None:
        return stated
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(float(reset) - time.time(), 0) + 1
    return _UNSTATED_LIMIT_S if status == 429 or "rate limit" in text.lower() else None


def _next_page(headers: Headers) -> str | None:
    from requests.utils import parse_header_links  # PyGithub has imported it by now

    return next(
        (link["url"] for link in parse_header_links(headers.get("link", "")) if link.get("rel") == "next"), None
    )
