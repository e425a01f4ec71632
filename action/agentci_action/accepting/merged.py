"""Reads what was accepted on the pull requests that a push to the default branch merges."""

from collections.abc import Sequence
from itertools import takewhile

from agentci_action.accepting.threads import repository
from agentci_action.job import Job
from agentci_core.errors import EvaluationError
from agentci_core.github.accepting.replies import acceptances_in
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.github.thread import Thread
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.suite import Suite
from agentci_core.store.app_client import AppClient
from agentci_core.store.app_messages import Identity

_MOST_COMMITS = 250
"""Each costs a request, and a job's token may make 1,000 an hour."""


def merged_acceptances(job: Job, suite: Suite, ancestry: Sequence[str], since: str) -> tuple[list[Acceptance], str]:
    """Gives the acceptances of the pull requests merged after the commit `since`, oldest first, or why it cannot.

    All those commits count, not this push's alone: an earlier push's job may have been cancelled.
    """
    commits = list(takewhile(lambda commit: commit != since, ancestry[:_MOST_COMMITS]))
    if not (commits and job.token):
        return [], ""
    rest = repository(job)
    try:
        numbers = _merged_pulls(rest, commits)
        logins = dict.fromkeys([None, _app_login(job, suite) if numbers else None])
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


def _app_login(job: Job, suite: Suite) -> str | None:
    """The name under which the App replies to commands, if this repository uses the App."""
    store = suite.config.baselines.store or ""
    address = job.app or (store if store.startswith("http") else None)
    return AppClient(address).ask(Identity, "GET", "/login").login if address else None
