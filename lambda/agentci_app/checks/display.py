"""Shows an ended check on GitHub: its page, and a comment for each suite."""

from contextlib import suppress

from agentci_app.checks import endings
from agentci_app.checks.check import CheckAttempt
from agentci_core.github.checks import MAX_SUMMARY_BYTES, complete_check_run
from agentci_core.github.comments import Thread
from agentci_core.github.report_comment import SuiteComment, Superseded, comment_keys, footer
from agentci_core.github.rest import Rest
from agentci_core.report.escaping import cell, prose, table
from agentci_core.support.text import one_line

APPROVE = "approve"
_BUTTON = {"label": "Approve and run", "description": "Run this commit with the secrets", "identifier": APPROVE}
_MOST_ANNOTATIONS = 200
_MOST_ROWS = 50


def complete(rest: Rest, check: CheckAttempt) -> None:
    """Completes the check run with its summary and annotations."""
    assert check.ending and check.check_run_id
    marks = [
        mark.model_copy(update={"file": mark.file or config})
        for config, report in sorted(check.reports.items())
        for mark in report.annotations
    ]
    marks.sort(key=lambda mark: mark.level != "error")
    complete_check_run(
        rest,
        check.check_run_id,
        check.ending.conclusion,
        {"title": check.ending.title, "summary": _summary(check)},
        marks[:_MOST_ANNOTATIONS],
        actions=[_BUTTON] if check.needs_approval else [],
        **({"details_url": check.run_url} if check.run_url else {}),
    )


def comment(thread: Thread, check: CheckAttempt) -> None:
    """Writes each suite's comment.

    A suite without a verdict gets no new one, but an earlier commit's verdict is replaced.
    """
    subject, ending = check.subject, check.ending
    assert ending
    for config in check.suites:
        report = check.reports.get(config)
        if report and not report.comment:
            continue
        keys = comment_keys(config, report.suite if report else None)
        own = endings.NOT_TRIGGERED if check.assignment and config not in check.assignment.suites else ending
        text = report.markdown if report else f"### AgentCI ({prose(config)}): {prose(own.title)}\n\n{own.why}\n"
        with suppress(Superseded):
            SuiteComment(thread, subject.head_sha, keys, report.blocked if report else None).write(
                text + footer(subject.head_sha, check.run_url),
                create=report is not None and report.verdict != "skipped",
            )


def _summary(check: CheckAttempt) -> str:
    assert check.ending
    blocks = [check.ending.why]
    if check.approved_by:
        blocks.append(f"{prose(check.approved_by)} approved this commit.")
    if check.assignment and len(check.suites) > 1:
        rows = [[cell(one_line(config, 100)), cell(one_line(_state(check, config), 150))] for config in check.suites]
        blocks.append(table(["Suite", "Result"], rows[:_MOST_ROWS]))
    for report in sorted(check.reports.values(), key=lambda report: report.verdict in ("pass", "skipped")):
        if len("\n\n".join([*blocks, report.markdown]).encode()) < MAX_SUMMARY_BYTES - 100:
            blocks.append(report.markdown)
        elif (rest := "The run's summary has the reports that do not fit here.") not in blocks:
            blocks.append(rest)
    return "\n\n".join(filter(None, blocks)) or check.ending.title


def _state(check: CheckAttempt, config: str) -> str:
    if config in check.reports:
        return check.reports[config].title
    return "No verdict" if config in check.awaited else "Skipped"
