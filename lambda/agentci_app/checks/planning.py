"""Pins what a check evaluates, or ends it without a run."""

from typing import Any

from agentci_app.checks import endings
from agentci_app.checks.check import CheckAttempt, CheckTarget
from agentci_app.checks.suites import CommitDiff
from agentci_core.github.dispatch import RunAssignment
from agentci_core.github.repository import find_test_merge
from agentci_core.github.rest import Rest
from agentci_core.support.errors import EvaluationError


class NotReady(EvaluationError):
    """GitHub has not made the test merge yet. That takes some seconds after a push, so the task is retried."""


def plan(rest: Rest, check: CheckAttempt) -> dict[str, Any]:
    """Returns the check's new fields: an assignment for a workflow run, or an ending if none is to run."""
    subject = check.subject
    commit, base, trusted = subject.head_sha, subject.queue_base, True
    if subject.pull:
        pull = rest.get(f"/pulls/{subject.pull}")
        if not is_current(subject, pull):
            return {"ending": endings.SUPERSEDED}
        if pull["mergeable"] is False:
            return {"ending": endings.CONFLICT}
        if (merge := find_test_merge(rest, pull, subject.head_sha, subject.base_branch)) is None:
            raise NotReady("GitHub has not made the test merge of this commit yet.")
        commit, base = merge
        trusted = check.approved_by is not None or _may_have_secrets(subject, pull)

    change = CommitDiff(rest, base, commit)
    suites = change.suites()
    triggered = [config for config in suites if change.may_affect(config)]
    if not (triggered and trusted):
        return {"suites": suites, "ending": endings.NEEDS_APPROVAL if triggered else endings.NOT_TRIGGERED}
    known = subject.model_dump(include={"head_sha", "base_branch", "pull", "queue_ref"})
    assignment = RunAssignment(
        commit=commit, base=base, suites=triggered, moved_from=change.moved_from(triggered), **known
    )
    return {"suites": suites, "assignment": assignment}


def is_current(subject: CheckTarget, pull: dict[str, Any]) -> bool:
    """Checks whether the pull request is still open, with the same head commit and base branch."""
    return (pull["state"], pull["head"]["sha"], pull["base"]["ref"]) == ("open", subject.head_sha, subject.base_branch)


def _may_have_secrets(subject: CheckTarget, pull: dict[str, Any]) -> bool:
    """Applies GitHub's own rule for secrets in a `pull_request` run. A deleted fork has no `repo`."""
    own = (pull["head"]["repo"] or {}).get("id") == subject.repository.id
    return own and (pull["user"] or {}).get("login") != "dependabot[bot]"
