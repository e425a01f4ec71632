"""Ends a check whose run will never report, even if the webhook that would have said so was lost."""

from agentci_app.app import App
from agentci_app.checks import check_store, endings, lifecycle, workflow
from agentci_app.checks.check import CheckAttempt, CheckEnding
from agentci_app.checks.planning import is_current
from agentci_app.log import log

_START_S = 10 * 60
_GIVE_UP_S = 3 * 24 * 3600
"""How long a check that cannot be ended is retried, as when the App was uninstalled."""


def review(app: App, key: str) -> None:
    """Ends an open check that can no longer get a verdict, and advances any other."""
    check = check_store.read(app, key)
    if check is None or app.clock() - check.created_at > _GIVE_UP_S:
        log("Check given up", "ERROR", check=key)
        check_store.unmark(app, key)
    elif check.ending is None and (ending := _ending_if_stuck(app, check)):
        lifecycle.end(app, key, ending)
    else:
        lifecycle.advance(app, key)


def _ending_if_stuck(app: App, check: CheckAttempt) -> CheckEnding | None:
    if app.clock() - check.created_at > app.settings.timeout_minutes * 60:
        return endings.timed_out(app.settings.timeout_minutes)
    rest = app.rest(check.subject.repository)
    if check.subject.pull and not is_current(check.subject, rest.get(f"/pulls/{check.subject.pull}")):
        return endings.SUPERSEDED
    if check.dispatched_at is None:
        return None
    if run := workflow.find_run(app, rest, check):
        return endings.unreported(run.conclusion) if run.status == "completed" else None
    return endings.NEVER_STARTED if app.clock() - check.dispatched_at > _START_S else None
