"""Writes the one report comment that a suite has on a pull request, and edits it on later pushes."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agentci_core.github.comments import ACTIONS_BOT, LONGEST_BODY, SUITE_MARKER, Comment, Thread, hide
from agentci_core.github.rest import GitHubError
from agentci_core.model.acceptance import Blocked
from agentci_core.support.retry import retry

_RECORD_BYTES = 4000
MAX_TEXT_BYTES = LONGEST_BODY - 200 - _RECORD_BYTES
"""Leaves room for the marker, and for the record of what has blocked."""

_ATTEMPTS = 3
_PAUSE_S = 1


class MayNotComment(GitHubError):
    """The token may not write this comment, which is normal for a fork, for Dependabot and on a locked thread."""


class Superseded(Exception):
    """The pull request has moved on, and the comment belongs to the newer commit's run."""


class _ReadAgain(GitHubError):
    """A write failed, and the comments have to be read again before it is repeated."""


def comment_keys(config: str, suite: str | None) -> list[str]:
    """Returns the keys by which a suite's comment is found. Existing comments hold their digests, so keep them."""
    return [f"config {config}", f"suite {suite}"] if suite else [f"config {config}"]


def footer(head_sha: str, run_url: str | None) -> str:
    """Returns a report comment's last line, which names the commit and links to the workflow run."""
    link = f" · [Full report]({run_url})" if run_url else ""
    return f"\n<sub>For {head_sha[:7]}{link}</sub>\n"


@dataclass(frozen=True)
class SuiteComment:
    """A suite's report comment, as the run for `head_sha` would write it."""

    thread: Thread
    head_sha: str
    keys: Sequence[str]
    """From `comment_keys`. One match finds the comment, so it survives a rename or an unreadable config."""
    blocked: Blocked | None = None
    """What blocks now. It is added to the comment's record, which outlasts every edit."""

    def write(self, text: str, *, create: bool = True) -> str | None:
        """Edits the comment, or adds it if `create`. Returns its address, if there is one."""
        pauses = [min(_PAUSE_S, self.thread.rest.patience_s)] * (_ATTEMPTS - 1)
        try:
            return retry(
                lambda: self._write(text, create), pauses=pauses, on_error=lambda error: isinstance(error, _ReadAgain)
            )
        except GitHubError as error:
            if error.status == 403 and error.refused:  # and so is no rate limit
                raise MayNotComment(error.why, error.status) from None
            raise

    def _write(self, text: str, create: bool) -> str | None:
        thread, digests = self.thread, [hashlib.sha256(key.encode()).hexdigest()[:16] for key in self.keys]
        comment = next((comment for comment in thread.comments.values() if self._is_it(comment, digests)), None)
        if comment is None and not create:
            return None
        if thread.rest.get(f"/pulls/{thread.number}")["head"]["sha"] != self.head_sha:
            raise Superseded
        body = f"<!-- agentci {' '.join(digests)} -->\n{self._record(comment)}{text}"
        try:
            return thread.write(body, comment).html_url
        except GitHubError as error:
            # A request that seemed to fail may have added the comment, and the one to edit may have been deleted.
            if not (error.unsure or (comment and error.status == 404)):
                raise
            thread.forget()
            raise _ReadAgain(error.why, error.status) from None

    def _record(self, comment: Comment | None) -> str:
        """Returns the hidden line of all that has blocked so far, dropping the oldest scenarios until it fits."""
        earlier = self.thread.record_in(comment, Blocked, in_reports=True) if comment else None
        if not (record := self.blocked.after(earlier) if self.blocked else earlier):
            return ""
        while len(line := hide(record)) > _RECORD_BYTES and record.scenarios:
            record = record.model_copy(update={"scenarios": dict(list(record.scenarios.items())[:-1])}).after(None)
        return line if len(line) <= _RECORD_BYTES else ""

    def _is_it(self, comment: Comment, digests: Sequence[str]) -> bool:
        """Checks the marker and the author, since anyone can paste a marker.

        The App takes over the Action's comment.
        """
        marker = re.match(SUITE_MARKER, comment.body)
        marked = marker is not None and not set(marker[1].split()).isdisjoint(digests)
        return marked and (comment.author == ACTIONS_BOT or self.thread.is_own(comment))
