"""Decides what the holder of a valid token may do."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from agentci_app.api.oidc import Claims
from agentci_app.api.refusal import RequestRefused
from agentci_core.storage.bucket import Bucket

DefaultBranch = Callable[[int, str], str | None]
"""Asks GitHub, given a repository's id and name. None if the App is not installed there."""
# The ref alone is too weak: comment, dispatch and pull_request_target runs have the default branch's too.
_TRUSTED_EVENTS = ("push", "schedule")
_REMEMBERED_S = 60


@dataclass(frozen=True)
class Caller:
    """A workflow run in a repository on which the App is installed."""

    claims: Claims
    bucket: Bucket
    """The repository's own prefix. It is named by id, since a name can pass to another repository."""
    default_branch: str

    def must_be_trusted(self, action: str) -> None:
        """Refuses unless this is a push or a scheduled run on the default branch."""
        claims = self.claims
        if claims.event_name not in _TRUSTED_EVENTS or claims.ref != f"refs/heads/{self.default_branch}":
            raise RequestRefused(
                403,
                f"Only a push or a scheduled run on {self.default_branch} may {action}, "
                f"and this is a {claims.event_name} run on {claims.ref}.",
                f"Do this in a job that runs on a push to {self.default_branch}.",
            )


class Access:
    def __init__(self, bucket: Bucket, default_branch: DefaultBranch) -> None:
        self._bucket = bucket
        self._default_branch = default_branch
        self._known: dict[int, tuple[str, float]] = {}

    def admit(self, claims: Claims, *, fresh: bool) -> Caller:
        """Refuses unless the App is installed on the caller's repository.

        Without `fresh`, GitHub's answer is cached for a minute, since a run uploads a part about every second.
        """
        branch, until = self._known.get(claims.repository_id, ("", 0.0))
        if fresh or time.monotonic() >= until:
            branch = self._ask_github(claims)
            self._known[claims.repository_id] = branch, time.monotonic() + _REMEMBERED_S
        return Caller(claims, self._bucket.under(f"repositories/{claims.repository_id}"), branch)

    def _ask_github(self, claims: Claims) -> str:
        try:
            branch = self._default_branch(claims.repository_id, claims.repository)
        except Exception as error:
            raise RequestRefused(
                503, f"The App could not ask GitHub about {claims.repository}.", "Run the job again."
            ) from error
        if branch is None:
            self._known.pop(claims.repository_id, None)
            raise RequestRefused(
                403, f"The App is not installed on {claims.repository}.", "Install it on this repository."
            )
        return branch
