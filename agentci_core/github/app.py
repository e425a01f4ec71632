"""Authenticates as the GitHub App: checks webhook signatures, and gets tokens for one repository each."""

import hmac
import time
from functools import cached_property
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from agentci_core.github.rest import GitHubError, Rest
from agentci_core.redaction import declare_secret

PUBLIC_API = "https://api.github.com"
TOKEN_PERMISSIONS = {"actions": "write", "checks": "write", "contents": "read", "pull_requests": "write"}
PERMISSIONS = TOKEN_PERMISSIONS | {"issues": "read", "merge_queues": "read", "metadata": "read"}
"""GitHub sends comments and merge groups only to an App that may read them."""
EVENTS = ("check_run", "check_suite", "issue_comment", "merge_group", "pull_request", "workflow_run")
_TOKEN_REUSE_S = 45 * 60


class AppSecrets(BaseModel):
    """The App's credentials. Loading them registers them for redaction."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    app_id: int
    private_key: str = Field(min_length=1, repr=False)
    webhook_secret: str = Field(min_length=1, repr=False)

    def model_post_init(self, context: Any) -> None:
        declare_secret(self.private_key)
        declare_secret(self.webhook_secret)

    def sign(self, body: bytes) -> str:
        """Returns the X-Hub-Signature-256 header that GitHub would send with this body."""
        return "sha256=" + hmac.new(self.webhook_secret.encode(), body, "sha256").hexdigest()

    def signed(self, body: bytes, signature: str) -> bool:
        """Checks a webhook's signature, in constant time."""
        return hmac.compare_digest(self.sign(body).encode(), signature.encode())


class GitHubApp:
    """Makes API clients that act as the App, and caches their tokens."""

    def __init__(self, secrets: AppSecrets, api_url: str) -> None:
        self.secrets = secrets
        self._api_url = api_url
        self._tokens: dict[tuple[int, int], tuple[str, float]] = {}

    def itself(self) -> Rest:
        """Gives a client that acts as the App, and as none of its installations."""
        from github.Auth import AppAuth

        return Rest(AppAuth(self.secrets.app_id, self.secrets.private_key).token, self._api_url)

    @cached_property
    def login(self) -> str:
        """The name under which the App comments."""
        return f"{self.itself().get('/app')['slug']}[bot]"

    def repository(self, installation_id: int, repository_id: int, name: str) -> Rest:
        """Gives a client whose paths are below the repository's, and whose token works for no other.

        PyGithub's own installation tokens cannot be limited to one repository, so these are asked for and kept here.
        """
        key = installation_id, repository_id
        token, until = self._tokens.get(key, ("", 0))
        if time.time() >= until:
            scope = {"repository_ids": [repository_id], "permissions": TOKEN_PERMISSIONS}
            token = self.itself().post(f"/app/installations/{installation_id}/access_tokens", scope)["token"]
            declare_secret(token)
            self._tokens[key] = token, time.time() + _TOKEN_REUSE_S
        return Rest(token, self._api_url, f"/repos/{quote(name)}")

    def default_branch(self, repository_id: int, name: str) -> str | None:
        """Returns a repository's default branch.

        It is None if the App is not installed there, or if the name now belongs to another repository.
        """
        installation = self.itself().find(f"/repos/{quote(name)}/installation")
        if installation is None or installation.get("suspended_at"):
            return None
        try:
            found = self.repository(installation["id"], repository_id, name).find("")
        except GitHubError as error:
            if error.status != 422:  # the installation does not cover that id
                raise
            return None
        return found["default_branch"] if found and found["id"] == repository_id else None

    def forget_tokens(self) -> None:
        """Drops the cached tokens. GitHub refuses them once an installation's permissions have changed."""
        self._tokens.clear()
