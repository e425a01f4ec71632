"""Evaluates a fork's pull request without the App, in three jobs, so that the one with its code can write nothing."""

from agentci_action import git_history
from agentci_action.comment_commands import approves
from agentci_action.context import ActionContext
from agentci_action.outcome import StepResult
from agentci_action.pull_requests import thread_of
from agentci_core.github.comments import Thread
from agentci_core.github.events import PullRequest
from agentci_core.github.repository import find_test_merge
from agentci_core.runs.log import read_run, whole
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.git import Repo
from agentci_core.support.retry import retry

_PAUSES_S = (1, 2, 4, 8, 15)


def pin_approved_commit(context: ActionContext, pull: PullRequest) -> StepResult:
    """Checks the approval, and outputs the hash of GitHub's test merge, which no later push can change.

    This is the first job.
    """
    thread = thread_of(context, pull.number)
    approver = _approver(thread, pull)

    def test_merge() -> tuple[str, str] | None:
        now = thread.rest.get(f"/pulls/{pull.number}")
        if now["head"]["sha"] != pull.head_sha:
            raise EvaluationError("The pull request has a newer commit, which needs an approval of its own.")
        if now["mergeable"] is False:
            raise EvaluationError("The pull request conflicts with its base.", fix="Resolve that, and push.")
        return find_test_merge(thread.rest, now, pull.head_sha, pull.base_branch)

    merge = retry(test_merge, pauses=_PAUSES_S, on_result=lambda merge: merge is None)
    if merge is None:
        raise EvaluationError("GitHub has not made the test merge of this commit yet.", fix="Run this job again.")
    return StepResult(pending=f"{approver} approved {pull.head_sha[:7]}.", commit=merge[0])


def require_approved_checkout(context: ActionContext, pull: PullRequest, repo: Repo) -> None:
    """Checks that the checkout is the approved test merge. This is the second job.

    By default its event checks out the default branch, whose pass would say nothing about the fork.
    """
    _approver(thread_of(context, pull.number), pull)
    if git_history.parents(repo)[1:] != [pull.head_sha] or repo.commit() == context.sha:
        raise InputError(
            f"The checkout is not the test merge of {pull.head_sha[:7]}.",
            fix="Give actions/checkout the `commit` output of the approval job as its `ref`, and re-run all jobs.",
        )


def read_report(context: ActionContext) -> StepResult:
    """Reads the second job's run, for the comment. This is the third job.

    The fork's code could have written any file, so only the JSON is read, and the report is rendered again from it.
    """
    files = sorted(context.reports.glob("*.json"))
    if len(files) != 1:
        raise EvaluationError("The evaluation of this commit left no report.", fix="See its job's summary.")
    run = whole(read_run(context.workspace, str(files[0])))
    return StepResult(suite=run.suite, run=run)


def _approver(thread: Thread, pull: PullRequest) -> str:
    for comment in thread.comments.values():
        if approves(thread, comment, pull.head_sha):
            return comment.author
    raise EvaluationError(
        "This commit comes from a fork, and evaluating it gives its code the workflow's secrets.",
        fix=f"If you have write access, read the whole change, and then comment `/agentci approve {pull.head_sha}`.",
    )
