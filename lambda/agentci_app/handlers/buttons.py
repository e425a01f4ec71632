"""Handles the check's buttons: Re-run, and the approval of a fork's commit. Re-run never approves anything."""

import re

from agentci_app.app import App
from agentci_app.checks import check_store, lifecycle
from agentci_app.checks.check import CheckAttempt, key_of
from agentci_app.checks.display import APPROVE
from agentci_app.log import log
from agentci_app.router import WebhookEvent, on
from agentci_core.github.dispatch import CHECK_ID
from agentci_core.github.events import CheckRun, CheckSuite
from agentci_core.github.repository import can_write


class CheckRunEvent(WebhookEvent, CheckRun):
    @property
    def matters(self) -> bool:
        return self.button in (None, APPROVE) and re.fullmatch(CHECK_ID, self.check_id or "") is not None


class CheckSuiteEvent(WebhookEvent, CheckSuite):
    """A press of "Re-run all checks" on a commit."""


@on(CheckRunEvent, "check_run.requested_action")
def approve(app: App, event: CheckRunEvent) -> None:
    check = _pressed(app, event)
    if check and check.needs_approval and _by_a_writer(app, event):
        log("Commit approved", check=check.key, by=event.sender_login)
        lifecycle.start(
            app,
            check.subject,
            event.delivery,
            again=lambda last: last.needs_approval and last.subject.base_branch == check.subject.base_branch,
            approved_by=event.sender_login,
        )


@on(CheckRunEvent, "check_run.rerequested")
def run_again(app: App, event: CheckRunEvent) -> None:
    if (check := _pressed(app, event)) and _by_a_writer(app, event):
        _again(app, event, check_store.latest(app, event.repository_id, check.subject.stem) or check)


@on(CheckSuiteEvent, "check_suite.rerequested")
def run_all_again(app: App, event: CheckSuiteEvent) -> None:
    """Re-runs each check on the commit. They are found by check run, since a fork's payload names no pull request."""
    if _by_a_writer(app, event):
        for last in check_store.on_commit(app, event.repository, event.head_sha):
            _again(app, event, last)


def _again(app: App, event: WebhookEvent, last: CheckAttempt) -> None:
    subject = last.subject.model_copy(update={"repository": event.repository})  # it may have been renamed
    lifecycle.rerun(app, last.model_copy(update={"subject": subject}), event.delivery)


def _pressed(app: App, event: CheckRunEvent) -> CheckAttempt | None:
    """Returns the check whose button was pressed, if the event matches its record."""
    check = check_store.read(app, key_of(event.repository_id, str(event.check_id)))
    same = check and (check.check_run_id, check.subject.head_sha) == (event.check_run_id, event.head_sha)
    return check if same else None


def _by_a_writer(app: App, event: WebhookEvent) -> bool:
    allowed = can_write(app.rest(event.repository), event.sender_login)
    if not allowed:
        log("Button ignored: no write access", "WARN", by=event.sender_login, repository=event.repository_name)
    return allowed
