"""The pull requests whose comments speak for a job."""

import re
from urllib.parse import quote

from agentci_action import git_history
from agentci_action.context import Job
from agentci_core.github.comments import Thread
from agentci_core.github.events import MergeGroup, PullRequest
from agentci_core.github.rest import Rest
from agentci_core.support.git import Repo

_QUEUE_ENTRY = re.compile(r"/pr-(\d+)-[0-9a-f]+$")
_PATIENCE_S = 70
"""A secondary rate limit usually lasts a minute."""


def repository(job: Job) -> Rest:
    return Rest(job.token, job.api_url, f"/repos/{job.repository}", _PATIENCE_S)


def thread_of(job: Job, number: int) -> Thread:
    return Thread(repository(job), number, job.app_login)


def pull_numbers(job: Job, repo: Repo) -> list[int]:
    """A merge group also holds the pull requests ahead of its own, each with a branch that ends in its history."""
    event = job.event
    if isinstance(event, PullRequest):
        return [event.number]
    if not (isinstance(event, MergeGroup) and _QUEUE_ENTRY.search(event.head_ref)):
        return []
    queue = event.head_ref.removeprefix("refs/").removeprefix("heads/").rpartition("/")[0]
    branches = repository(job).each(f"/git/matching-refs/heads/{quote(queue)}/", None, paged=False)
    held = set(git_history.ancestry(repo, job.sha))
    refs = [*(branch["ref"] for branch in branches if branch["object"]["sha"] in held), event.head_ref]
    return list(dict.fromkeys(int(entry[1]) for entry in map(_QUEUE_ENTRY.search, refs) if entry))
