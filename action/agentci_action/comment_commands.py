"""Handles `/agentci` commands in the workflow run that a comment starts.

That run's result counts for no check. So it replies to the comment, and re-runs the workflow run that does count.
"""

from typing import Any

from agentci_action.comment_state import ShownRun
from agentci_action.context import ActionContext
from agentci_action.outcome import StepResult
from agentci_action.pull_requests import thread_of
from agentci_core.acceptance.commands import commands_in
from agentci_core.acceptance.replies import ShownBlockers, answer
from agentci_core.github.comments import Comment, Thread
from agentci_core.github.events import IssueComment
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.support.errors import EvaluationError
from agentci_core.support.retry import retry

_POLL_PAUSES_S = (0.5, 1, 2, 4, 8, *[15] * 39)  # ten minutes
_BY_HAND = "If the check is still red, choose “Re-run failed jobs” on its run."


def handle_comment(context: ActionContext, event: IssueComment) -> StepResult:
    """Answers a comment's commands, and re-runs the workflows whose result they can change."""
    commands = commands_in(event.body)
    if event.action != "created" or not commands:
        return StepResult(skipped="This is not a new comment with a command.")
    if event.pull_request is None:
        from agentci_action.drift import answer_on_issue

        return answer_on_issue(context, event)
    thread = thread_of(context, event.number)
    pull = thread.rest.get(f"/pulls/{event.number}")
    if pull["state"] != "open":
        return StepResult(skipped="The pull request is closed.")
    head = pull["head"]["sha"]
    records = list(thread.records(ShownRun, in_reports=True))
    shown_blockers = [
        ShownBlockers(shown.blockers, shown.since or comment.updated_at) for comment, shown in records if shown.blockers
    ]
    reply = answer(
        thread, event.comment_id, event.body, lambda _: shown_blockers, lambda commit: _on_approval(commit, head)
    )
    if reply is None:
        return StepResult(skipped="The comment is a bot's or a reader's, so its command does not count.")

    suites = {acceptance.seen.suite for acceptance in reply.acceptances}
    approved = approves(thread, thread.comments[event.comment_id], head)
    workflows = set()
    for _, shown in records:
        accepted = shown.blockers and shown.blockers.suite in suites
        run = thread.rest.find(f"/actions/runs/{shown.workflow_run}") if accepted or approved else None
        if run and (accepted or run["event"] == "pull_request_target"):
            workflows.add(run["workflow_id"])
    for workflow in workflows:
        _run_again(thread.rest, workflow, head)
    return StepResult(pending="The command was answered. The verdict is for the pull request's own run to give.")


def approves(thread: Thread, comment: Comment, commit: str) -> bool:
    """Checks whether an unedited comment by someone with write access approves this commit.

    The comment must give the whole hash, since a commit with the same first digits is easy to make.
    """
    named = ("approve", commit) in [(verb, _hash_in(rest)) for verb, rest in commands_in(comment.body)]
    return named and comment.updated_at == comment.created_at and thread.by_a_writer(comment)


def _hash_in(rest: str) -> str:
    return rest.partition(" ")[0].strip("`").lower()


def _on_approval(rest: str, head: str) -> str:
    if _hash_in(rest) == head:
        return f"Commit {head[:7]} may be evaluated with the workflow's secrets. A new push needs a new approval."
    return (
        "Nothing was approved: that is not the whole hash of this pull request's newest commit. Read that commit, "
        "and then write `/agentci approve` and its whole hash in a new comment."
    )


def _run_again(rest: Rest, workflow: int, head: str) -> None:
    """Re-runs the failed jobs of a workflow's newest run.

    It first waits for a run in progress, which may have read the comments already and cannot be re-run until it ends.
    """
    run = retry(
        lambda: _newest(rest, workflow, head),
        pauses=_POLL_PAUSES_S,
        on_result=lambda run: run is not None and run["status"] != "completed",
    )
    # A run that is still going is left alone. It reads the comments again before it reports.
    if run and (run["status"], run["conclusion"]) == ("completed", "failure"):
        try:
            rest.post(f"/actions/runs/{run['id']}/rerun-failed-jobs", {})
        except GitHubError as error:
            now = _newest(rest, workflow, head)
            if now and now["run_attempt"] == run["run_attempt"]:  # else another command's job was faster
                why = f"The command was recorded, but its run could not be started again. {error.why}"
                raise EvaluationError(why, fix=f"This job needs `actions: write`. {_BY_HAND}") from None


def _newest(rest: Rest, workflow: int, head: str) -> Any:
    runs = rest.each("/actions/runs", "workflow_runs", head_sha=head)
    ours = [run for run in runs if run["workflow_id"] == workflow and run["event"].startswith("pull_request")]
    return max(ours, key=lambda run: run["id"], default=None)
