"""Gets a verdict under the pull request's acceptances, from the finished run if that will do."""

from collections.abc import Awaitable, Callable, Sequence

from agentci_action import history
from agentci_action.accepting.shown import finished_run
from agentci_action.accepting.threads import pull_numbers, thread_of
from agentci_action.job import Job
from agentci_core.errors import EvaluationError
from agentci_core.gate.acceptance.apply import accept
from agentci_core.gate.acceptance.blockers import can_be_accepted
from agentci_core.git import Repo
from agentci_core.github.accepting.replies import acceptances_in
from agentci_core.github.events import PullRequest
from agentci_core.github.rest import GitHubError
from agentci_core.model.acceptance import Acceptance, Blocked
from agentci_core.model.run import Run

Evaluate = Callable[[Sequence[Acceptance], Blocked | None, Run | None], Awaitable[Run]]

_AGAIN = "Decided again from the same trials. Nothing was run."
_RESUMED = "The earlier attempt's trials were kept, and only those that it had left out were run and are counted here."


async def decide(job: Job, repo: Repo, suite: str, base: str, evaluate: Evaluate) -> Run:
    acceptances, blocked, unread = _read(job, repo, suite)
    finished, notes = _finished(job, repo, suite, base) if acceptances or job.rerun_by_a_bot else (None, [])
    if finished:
        run, needs_trials = accept(finished, acceptances)
        if needs_trials:
            notes = [_RESUMED]
        elif run != finished or job.rerun_by_a_bot:
            return run.with_notes(last=[_AGAIN, *unread])
        else:
            finished = None  # a person who presses Re-run with nothing new to apply wants new trials
    run = await evaluate(acceptances, blocked, finished)
    if can_be_accepted(run):  # someone may have accepted it meanwhile
        acceptances, _, unread = _read(job, repo, suite)
        later = accept(run, acceptances)
        run = run if unread or later.needs_trials else later.run
    return run.with_notes(last=notes + (unread if can_be_accepted(run) else []))


def _read(job: Job, repo: Repo, suite: str) -> tuple[list[Acceptance], Blocked | None, list[str]]:
    """Reads what was accepted and what has blocked. A note takes their place if the comments cannot be read."""
    try:
        threads = [thread_of(job, number) for number in pull_numbers(job, repo)] if job.token else []
        acceptances = [each for thread in threads for each in acceptances_in(thread) if each.seen.suite == suite]
        blocked = None
        for thread in threads:
            for _, record in thread.records(Blocked, in_reports=True):
                blocked = record.after(blocked) if record.suite == suite else blocked
        return acceptances, blocked, []
    except EvaluationError as error:
        return [], None, [f"Acceptances could not be read, so none applies. {_why(error, 'pull-requests: read')}"]


def _finished(job: Job, repo: Repo, suite: str, base: str) -> tuple[Run | None, list[str]]:
    if not (job.attempt > 1 or job.check) or not isinstance(job.event, PullRequest):
        return None, []
    try:
        run = job.finished if job.check else finished_run(job, job.event, suite)
    except EvaluationError as error:
        return None, [f"The earlier attempt could not be read, so it was run again. {_why(error, 'actions: read')}"]
    # Where the base was not to be run, only a test merge's first parent says which it was.
    same = run and run.commit == repo.commit() and base in ([run.against] if run.against else history.parents(repo)[:1])
    return run if same else None, []


def _why(error: EvaluationError, permission: str) -> str:
    refused = isinstance(error, GitHubError) and error.refused
    return f"The job needs `{permission}`. {error.why}" if refused else error.why
