"""The steps of a check, in order. Each acts on GitHub and returns the fields to add to the check's record."""

from collections.abc import Callable
from typing import Any

from agentci_app.app import App
from agentci_app.checks import check_store, display, endings, workflow
from agentci_app.checks.check import CheckAttempt, CheckTarget
from agentci_app.checks.planning import is_current, plan
from agentci_app.log import log
from agentci_core.github.checks import open_check_run
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.support.errors import InputError

Step = Callable[[App, CheckAttempt], dict[str, Any]]
_COMMENT_PATIENCE_S = 3600


def next_step(check: CheckAttempt) -> Step | None:
    """Picks the next step from the record alone. Returns None if the check is finished or waits for its run."""
    if check.settled:
        return None
    if check.check_run_id is None:
        return open_check
    if check.ending:
        return comment if check.completed_at else complete
    if check.assignment is None:
        return assign
    return None if check.dispatched_at else dispatch


def open_check(app: App, check: CheckAttempt) -> dict[str, Any]:
    rest = app.rest(check.subject.repository)
    if not workflow.is_set_up(app, rest):
        name = check.subject.repository.name
        log("Repository has no workflow with the App's inputs", repository=name, workflow=app.settings.workflow)
        # No check run is made. As a cancelled attempt, it lets a later event start another.
        return {"ending": endings.SUPERSEDED, "completed_at": app.clock(), "settled": True}
    return {"check_run_id": open_check_run(rest, app.github.secrets.app_id, check.subject.head_sha, check.id)}


def assign(app: App, check: CheckAttempt) -> dict[str, Any]:
    try:
        return plan(app.rest(check.subject.repository), check)
    except InputError as error:
        return {"ending": endings.misconfigured(str(error))}


def dispatch(app: App, check: CheckAttempt) -> dict[str, Any]:
    rest = app.rest(check.subject.repository)
    try:
        run = workflow.find_run(app, rest, check) or workflow.dispatch(app, rest, check)
    except GitHubError as error:
        if error.status not in (404, 422):
            raise
        why = f"`{app.settings.workflow}` must be enabled, and take the inputs `check`, `commit` and `suites`."
        return {"ending": endings.misconfigured(f"{why} {error.why}")}
    return {"dispatched_at": app.clock(), **(run.fields if run else {})}


def complete(app: App, check: CheckAttempt) -> dict[str, Any]:
    rest = app.rest(check.subject.repository)
    if check.awaited:
        workflow.cancel(app, rest, check)
    if check.passed and check.subject.pull and (other := _would_hide(app, rest, check.subject)):
        check = check.model_copy(update={"ending": endings.shared_with(other.pull)})
    display.complete(rest, check)
    return {"completed_at": app.clock()}


def _would_hide(app: App, rest: Rest, own: CheckTarget) -> CheckTarget | None:
    """Returns another pull request or merge group that has the same head commit and has not passed.

    GitHub shows one check for a commit, so a pass here would let that one through too.
    """
    for check in check_store.on_commit(app, own.repository, own.head_sha):
        other = check.subject
        # A maintainer's copy of a fork's commit is the very evaluation that the fork waits for.
        copied = check.needs_approval and other.base_branch == own.base_branch
        if check.passed or copied or other.pull == own.pull:
            continue
        if other.pull is None or is_current(other, rest.get(f"/pulls/{other.pull}")):
            return other
    return None


def comment(app: App, check: CheckAttempt) -> dict[str, Any]:
    """Writes the comments, unless a later attempt exists.

    It gives up after an hour of refusals, as on a locked thread.
    """
    if app.clock() - (check.completed_at or 0) > _COMMENT_PATIENCE_S:
        log("Comment given up", "WARN", check=check.key)
        return {"settled": True}
    successor = check.model_copy(update={"attempt": check.attempt + 1})
    assert check.ending
    if check.subject.pull and not check.ending.superseded and not check_store.read(app, successor.key):
        display.comment(app.thread(check.subject.repository, check.subject.pull), check)
    return {"settled": True}
