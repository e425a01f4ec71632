"""Handles `/agentci accept`: replies, and decides the commit's finished runs again."""

from collections.abc import Sequence
from datetime import UTC, datetime

from agentci_app.app import App
from agentci_app.checks import check_store, lifecycle, workflow
from agentci_app.checks.check import CheckAttempt
from agentci_app.checks.planning import is_current
from agentci_app.router import WebhookEvent, on
from agentci_core.acceptance.apply import accept
from agentci_core.acceptance.blockers import blocked_by, blockers_of
from agentci_core.acceptance.commands import commands_in
from agentci_core.acceptance.replies import ShownBlockers, acceptances_in, answer
from agentci_core.github.dispatch import SuiteReport
from agentci_core.github.events import IssueComment

_PRESS_THE_BUTTON = "Nothing was approved. With the App, press “Approve and run” on the commit's check."


class CommentEvent(WebhookEvent, IssueComment):
    @property
    def matters(self) -> bool:
        on_open_pull = self.pull_request is not None and self.state == "open"
        return on_open_pull and self.author_type == "User" and bool(commands_in(self.body))


@on(CommentEvent, "issue_comment.created")
def handle_comment(app: App, event: CommentEvent) -> None:
    thread = app.thread(event.repository, event.number)
    if not workflow.is_set_up(app, thread.rest):
        return  # the command is the Action's to answer
    reply = answer(
        thread,
        event.comment_id,
        event.body,
        lambda comment: _shown_blockers(app, event, comment.created_at),
        lambda _: _PRESS_THE_BUTTON,
    )
    if reply and reply.acceptances:
        head = thread.rest.get(f"/pulls/{event.number}")["head"]["sha"]
        if check := check_store.latest(app, event.repository_id, f"pr{event.number}-{head}-"):
            decide_again(app, check)


def decide_again(app: App, check: CheckAttempt) -> None:
    """Applies the pull request's acceptances to a check's reports, in a new attempt if that changes any.

    It is also called when a workflow run ends, since a command may have come too late for that run to read.
    """
    failed = any(report.can_be_accepted for report in check.reports.values())
    if not (check.subject.pull and failed) or check.awaited:
        return
    acceptances = acceptances_in(app.thread(check.subject.repository, check.subject.pull))
    reports = dict(check.reports)
    for config, report in check.reports.items():
        if not report.can_be_accepted or not any(each.seen.suite == report.suite for each in acceptances):
            continue
        finished = check_store.read_run(app, check, report)
        decided = accept(finished, acceptances) if finished else None
        if decided is None or decided.needs_trials:
            del reports[config]
        elif decided.run != finished:
            reports[config] = SuiteReport.of(decided.run, config, blocked_by(decided.run), comment=report.comment)
    # Named for the acceptances, so that the same ones never start a second attempt.
    cause = f"accept-{len(acceptances)}-{max((each.comment_id for each in acceptances), default=0)}"
    if len(reports) < len(check.reports):
        if is_current(check.subject, app.rest(check.subject.repository).get(f"/pulls/{check.subject.pull}")):
            lifecycle.start_with_reports(app, check, reports, cause)
    elif reports != check.reports:
        lifecycle.start_with_reports(app, check, reports, f"{cause}-of-{check.run_id}")


def _shown_blockers(app: App, event: CommentEvent, written_at: datetime) -> Sequence[ShownBlockers]:
    """Returns the blockers that were shown when the comment was written, or else the first that were shown after it."""
    keys = app.bucket.keys(f"checks/{event.repository_id}/pr{event.number}-")
    checks = [check_store.read(app, key.removeprefix("checks/")) for key in keys]
    shown = [
        (datetime.fromtimestamp(check.completed_at, UTC), check)
        for check in checks
        if check and check.completed_at and check.reports
    ]
    if not shown:
        return []
    shown.sort(key=lambda pair: pair[0])
    before_comment = [(since, check) for since, check in shown if since < written_at]
    since, check = before_comment[-1] if before_comment else shown[0]
    runs = [check_store.read_run(app, check, report) for report in check.reports.values() if report.can_be_accepted]
    return [ShownBlockers(blockers_of(run), since) for run in runs if run]
