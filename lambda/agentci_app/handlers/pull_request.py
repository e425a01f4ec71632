"""Starts a check for each commit of a pull request, and ends the checks of the commits that it replaces."""

from agentci_app.app import App
from agentci_app.checks import check_store, lifecycle, timeouts
from agentci_app.checks.check import CheckAttempt, CheckTarget, key_of
from agentci_app.checks.planning import is_current
from agentci_app.router import WebhookEvent, on
from agentci_core.github.events import PullRequest


class PullRequestEvent(WebhookEvent, PullRequest):
    @property
    def matters(self) -> bool:
        return self.action != "edited" or self.earlier_base is not None


@on(PullRequestEvent, *(f"pull_request.{name}" for name in ("opened", "reopened", "synchronize", "edited", "closed")))
def check_the_commit(app: App, event: PullRequestEvent) -> None:
    subject = CheckTarget(
        repository=event.repository, head_sha=event.head_sha, base_branch=event.base_branch, pull=event.number
    )

    def again(last: CheckAttempt) -> bool:
        """Checks whether the commit needs a new attempt. Deliveries come in any order, so it asks GitHub."""
        outdated = last.was_cancelled or last.subject.base_branch != subject.base_branch
        return outdated and is_current(subject, app.rest(event.repository).get(f"/pulls/{event.number}"))

    same_commit = key_of(event.repository_id, subject.stem)
    for key in check_store.unsettled(app, key_of(event.repository_id, f"pr{event.number}-")):
        # With the same commit, the next attempt has to wait for the end of the last.
        if key.startswith(same_commit):
            timeouts.review(app, key)
        else:
            app.later({"task": "review", "key": key})
    if event.action != "closed":
        lifecycle.start(app, subject, event.delivery, again)
