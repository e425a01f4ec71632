"""Starts checks, and updates GitHub to match a check's record one step at a time.

Any step may be cut short and repeated.
"""

import os
import threading
from collections.abc import Callable, Mapping
from functools import partial

from agentci_app.app import App
from agentci_app.checks import check_store, endings
from agentci_app.checks.check import CheckAttempt, CheckEnding, CheckTarget, Lease
from agentci_app.checks.steps import next_step
from agentci_app.log import log
from agentci_app.settings import LONGEST_INVOCATION_S
from agentci_core.github.dispatch import SuiteReport
from agentci_core.support.errors import EvaluationError

_PROCESS = os.urandom(8).hex()


class Busy(EvaluationError):
    """Another invocation is working on this commit's check, so the task should be retried."""


def start(app: App, subject: CheckTarget, cause: str, again: Callable[[CheckAttempt], bool], **fields: object) -> None:
    """Starts the first attempt at `subject`, or the next one if the last has ended and `again(last)`."""
    last = check_store.latest(app, subject.repository.id, subject.stem)
    if last and not last.completed_at:
        last = _begin(app, last)
    elif last and last.cause == cause:
        advance(app, last.key)
    if last and (last.cause == cause or last.ending is None or not again(last)):
        return
    if last and not last.completed_at:
        raise Busy("The last attempt has to be shown as ended first.")
    attempt = last.attempt + 1 if last else 1
    check = CheckAttempt(subject=subject, attempt=attempt, cause=cause, created_at=app.clock()).filled(**fields)
    if check_store.create(app, check):
        _begin(app, check)
    else:
        start(app, subject, cause, again, **fields)


def _begin(app: App, check: CheckAttempt) -> CheckAttempt | None:
    """Marks a check as open and advances it. The mark comes first, so that the sweep finds it if all else fails."""
    if check.check_run_id is None:
        check_store.mark(app, check.key)
    return advance(app, check.key)


def rerun(app: App, last: CheckAttempt, cause: str) -> None:
    """Starts a new attempt, unless one is in progress.

    An approval carries over if the commit and the base are the same.
    """
    subject = last.subject
    if subject.pull:  # the webhook that told of another base may have been lost
        pull = app.rest(subject.repository).get(f"/pulls/{subject.pull}")
        subject = subject.model_copy(update={"base_branch": pull["base"]["ref"]})
    approved_by = last.approved_by if subject == last.subject else None
    start(app, subject, cause, lambda now: True, approved_by=approved_by)


def start_with_reports(app: App, check: CheckAttempt, reports: Mapping[str, SuiteReport], cause: str) -> None:
    """Starts a new attempt at the same pinned commit, which already has `reports`.

    Only a suite that has no report among them is run, and it resumes its stored run.
    """
    resumes = {config: report.run_id or "" for config, report in check.reports.items() if config not in reports}
    fields = {name: getattr(check, name) for name in ("approved_by", "suites", "assignment")}
    if not resumes:
        fields |= {"run_id": check.run_id, "run_url": check.run_url, "ending": endings.reported(reports.values())}

    def unchanged(last: CheckAttempt) -> bool:
        if last.attempt != check.attempt:
            raise Busy("The check has been decided again meanwhile.")
        return True

    start(app, check.subject, cause, unchanged, reports=dict(reports), resumes=resumes, **fields)


def end(app: App, key: str, ending: CheckEnding) -> None:
    """Ends a check and shows that on GitHub. An ending that it already has is kept."""
    if check_store.change(app, key, lambda check: check.filled(ending=ending)):
        advance(app, key)


def advance(app: App, key: str) -> CheckAttempt | None:
    """Takes the check's lease and runs its steps until none is left.

    It returns at once if another invocation holds the lease. No change is lost by that, since the holder releases the
    lease only in a conditional write that finds no step left.
    """
    holder = f"{_PROCESS}-{threading.get_ident()}"

    def hold(check: CheckAttempt, **values: object) -> CheckAttempt:
        check = check.filled(**values)
        if check.lease and check.lease.holder != holder and check.lease.until > app.clock():
            return check
        lease = Lease(holder=holder, until=app.clock() + LONGEST_INVOCATION_S + 10)
        return check.model_copy(update={"lease": lease if next_step(check) else None})

    def held(check: CheckAttempt) -> bool:
        return check.lease is not None and check.lease.holder == holder

    check = check_store.change(app, key, hold)
    while check and held(check) and (step := next_step(check)):
        try:
            values = step(app, check)
        except Exception:
            check_store.change(app, key, lambda now: now.model_copy(update={"lease": None}) if held(now) else now)
            raise
        check = check_store.change(app, key, partial(hold, **values))
        log("Step done", check=key, step=step.__name__, conclusion=check and check.ending and check.ending.conclusion)
    if check and check.settled:
        check_store.unmark(app, key)
    return check
