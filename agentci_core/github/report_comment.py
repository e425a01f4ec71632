"""The one comment that a suite has on a pull request."""

import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from agentci_core.github.comments import ACTIONS_BOT, LONGEST_BODY, SUITE_MARKER, Comment, Thread, hide
from agentci_core.github.rest import GitHubError
from agentci_core.model.acceptance import Blocked

_RECORD_BYTES = 4000
MAX_TEXT_BYTES = LONGEST_BODY - 200 - _RECORD_BYTES
"""Leaves room for the marker, and for the record of what has blocked."""

_ATTEMPTS = 3
_PAUSE_S = 1


class ReadOnlyToken(GitHubError):
    """Normal for a fork and for Dependabot."""


class Superseded(Exception):
    """The pull request has moved on, and the comment belongs to the newer commit's run."""


@dataclass(frozen=True)
class SuiteComment:
    thread: Thread
    head_sha: str
    keys: Sequence[str]
    """What the suite is known by. One match finds the comment, so it survives a rename or an unreadable config."""
    blocked: Blocked | None = None
    """What blocks now. It is added to the comment's record, which outlasts every edit."""

    def write(self, text: str, *, create: bool = True) -> str | None:
        """Edits the comment, or adds it if `create`. Returns its address, if there is one."""
        try:
            return self._write(text, create, _ATTEMPTS)
        except GitHubError as error:
            if error.status == 403 and "not accessible" in error.why:
                raise ReadOnlyToken(error.why, error.status) from None
            raise

    def _write(self, text: str, create: bool, attempts: int) -> str | None:
        thread, digests = self.thread, [hashlib.sha256(key.encode()).hexdigest()[:16] for key in self.keys]
        comment = next((comment for comment in thread.comments.values() if self._is_it(comment, digests)), None)
        if comment is None and not create:
            return None
        if thread.rest.get(f"/pulls/{thread.number}")["head"]["sha"] != self.head_sha:
            raise Superseded
        try:
            return thread.write(
                f"<!-- agentci {' '.join(digests)} -->\n{self._record(comment)}{text}", comment
            ).html_url
        except GitHubError as error:
            # A request that seemed to fail may have added the comment, and the one to edit may have been deleted.
            if attempts == 1 or not (error.unsure or (comment and error.status == 404)):
                raise
        time.sleep(min(_PAUSE_S, thread.rest.patience_s))
        thread.forget()
        return self._write(text, create, attempts - 1)

    def _record(self, comment: Comment | None) -> str:
        earlier = self.thread.record_in(comment, Blocked, in_reports=True) if comment else None
        if not (record := self.blocked.after(earlier) if self.blocked else earlier):
            return ""
        while len(line := hide(record)) > _RECORD_BYTES and record.scenarios:
            record = record.model_copy(update={"scenarios": dict(list(record.scenarios.items())[:-1])}).after(None)
        return line if len(line) <= _RECORD_BYTES else ""

    def _is_it(self, comment: Comment, digests: Sequence[str]) -> bool:
        """Anyone can paste a marker, so the author decides. The App takes over a comment of the Action's."""
        marker = re.match(SUITE_MARKER, comment.body)
        marked = marker is not None and not set(marker[1].split()).isdisjoint(digests)
        return marked and (comment.author == ACTIONS_BOT or self.thread.is_own(comment))
