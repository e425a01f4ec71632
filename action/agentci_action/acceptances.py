"""Reads what was accepted on a job's pull requests and applies it, to an earlier attempt's run if there is one."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile

from agentci_action import git_history
from agentci_action.comment_state import finished_run
from agentci_action.context import ActionContext
from agentci_action.pull_requests import pull_numbers, repository, thread_of
from agentci_core.acceptance.apply import accept
from agentci_core.acceptance.blockers import can_be_accepted
from agentci_core.acceptance.replies import acceptances_in
from agentci_core.github.comments import Thread
from agentci_core.github.events import PullRequest
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.model.acceptance import Acceptance, Blocked
from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.storage.app_client import AppClient
from agentci_core.storage.app_messages import Identity
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import Repo

_MOST_COMMITS = 250
"""How many merged commits are searched. Each costs a request, and a job's token may make 1,000 an hour."""


Evaluate = Callable[[Sequence[Acceptance], Blocked | None, Run | None], Awaitable[Run]]

_AGAIN = "Decided again from the same trials. Nothing was run."
_RESUMED = "The earlier attempt's trials were kept, and only those that it had left out were run and are counted here."


async def decide(context: ActionContext, repo: Repo, suite: str, base: str, evaluate: Evaluate) -> Run:
    """Returns the suite's run under the current acceptances, and calls `evaluate` only if trials are needed.

    `evaluate` gets the acceptances, what has blocked before, and the earlier run to resume, if any.
    """
    acceptances, blocked, unread = _read(context, repo, suite)
    finished, notes = _finished(context, repo, suite, base) if acceptances or context.rerun_by_a_bot else (None, [])
    if finished:
        run, needs_trials = accept(finished, acceptances)
        if needs_trials:
            notes = [_RESUMED]
        elif run != finished or context.rerun_by_a_bot:
            return run.with_notes(last=[_AGAIN, *unread])
        else:
            finished = None  # a person who presses Re-run with nothing new to apply wants new trials
    run = await evaluate(acceptances, blocked, finished)
    if can_be_accepted(run):  # someone may have accepted it meanwhile
        acceptances, _, unread = _read(context, repo, suite)
        later = accept(run, acceptances)
        run = run if unread or later.needs_trials else later.run
    return run.with_notes(last=notes + (unread if can_be_accepted(run) else []))


def _read(context: ActionContext, repo: Repo, suite: str) -> tuple[list[Acceptance], Blocked | None, list[str]]:
    """Reads what was accepted and what has blocked. A note takes their place if the comments cannot be read."""
    try:
        threads = [thread_of(context, number) for number in pull_numbers(context, repo)] if context.token else []
        acceptances = [each for thread in threads for each in acceptances_in(thread) if each.seen.suite == suite]
        blocked = None
        for thread in threads:
            for _, record in thread.records(Blocked, in_reports=True):
                blocked = record.after(blocked) if record.suite == suite else blocked
        return acceptances, blocked, []
    except EvaluationError as error:
        return [], None, [f"Acceptances could not be read, so none applies. {_why(error, 'pull-requests: read')}"]


def _finished(context: ActionContext, repo: Repo, suite: str, base: str) -> tuple[Run | None, list[str]]:
    """Returns an earlier attempt's run of the same commit and base, or a note on why it could not be read."""
    if not (context.attempt > 1 or context.check) or not isinstance(context.event, PullRequest):
        return None, []
    try:
        run = context.finished if context.check else finished_run(context, context.event, suite)
    except EvaluationError as error:
        return None, [f"The earlier attempt could not be read, so it was run again. {_why(error, 'actions: read')}"]
    # Where the base was not to be run, only a test merge's first parent says which it was.
    same = (
        run
        and run.commit == repo.commit()
        and base in ([run.against] if run.against else git_history.parents(repo)[:1])
    )
    return run if same else None, []


def _why(error: EvaluationError, permission: str) -> str:
    refused = isinstance(error, GitHubError) and error.refused
    return f"The job needs `{permission}`. {error.why}" if refused else error.why


def merged_acceptances(
    context: ActionContext, suite: Suite, ancestry: Sequence[str], since: str
) -> tuple[list[Acceptance], str]:
    """Gives the acceptances of the pull requests merged after the commit `since`, oldest first, or why it cannot.

    All those commits count, not this push's alone: an earlier push's job may have been cancelled.
    """
    commits = list(takewhile(lambda commit: commit != since, ancestry[:_MOST_COMMITS]))
    if not (commits and context.token):
        return [], ""
    rest = repository(context)
    try:
        numbers = _merged_pulls(rest, commits)
        logins = dict.fromkeys([None, _app_login(context, suite) if numbers else None])
        threads = (Thread(rest, number, login) for number in numbers for login in logins)
        acceptances = [acceptance for thread in threads for acceptance in acceptances_in(thread)]
    except EvaluationError as error:
        refused = isinstance(error, GitHubError) and error.refused
        fix = "Give this job `pull-requests: read`." if refused else "The next push reads them again."
        return [], f"What was accepted on merged pull requests could not be read. {error.why} {fix}"
    return [acceptance for acceptance in acceptances if acceptance.seen.suite == suite.name], ""


def _merged_pulls(rest: Rest, commits: Sequence[str]) -> list[int]:
    """However a pull request was merged, its `merge_commit_sha` is the commit that the branch was moved to."""
    pulls = (pull for commit in reversed(commits) for pull in rest.each(f"/commits/{commit}/pulls", None))
    merged = (pull for pull in pulls if pull["merged_at"] and pull["merge_commit_sha"] in commits)
    return list(dict.fromkeys(pull["number"] for pull in merged))


def _app_login(context: ActionContext, suite: Suite) -> str | None:
    """Returns the name under which the App replies to commands, if this repository uses the App."""
    store = suite.config.baselines.store or ""
    address = context.app or (store if store.startswith("http") else None)
    return AppClient(address).ask(Identity, "GET", "/login").login if address else None
