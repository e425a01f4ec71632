"""Decides what an event asks for, without I/O. Only a push to the default branch ever saves a baseline."""

from dataclasses import dataclass

from agentci_core.github.events import Event, MergeGroup, OnDemand, PullRequest, Push, Schedule, Unsupported
from agentci_core.support.errors import InputError


@dataclass(frozen=True)
class Skip:
    reason: str


@dataclass(frozen=True)
class SaveBaseline:
    """Evaluate the commit and save its baseline."""


@dataclass(frozen=True)
class WatchForDrift:
    """Compare the default branch with the drift reference."""


@dataclass(frozen=True)
class Compare:
    """Compare with `commit`, or else with where the checkout left `branch`, or else with its own baseline."""

    commit: str | None = None
    branch: str | None = None


def plan(
    event: Event, *, sha: str, head: str, parents: list[str], drift: bool = False
) -> Skip | SaveBaseline | WatchForDrift | Compare:
    """Picks the work for an event.

    `sha` is the commit that GitHub ran the workflow for. `head` is the one that is checked out, and `parents` are its
    parents.
    """
    match event:
        case Unsupported(name):
            # Most of these check out the default branch, so green would be about the wrong code.
            raise InputError(
                f"AgentCI does not run on `{name}` events, so nothing was evaluated.",
                fix="Run it on pull_request, merge_group, push, schedule or workflow_dispatch.",
            )
        case Push(deleted=True):
            return Skip("This push deleted a branch or tag.")
        case Push() if event.to_default_branch:
            _expect(head, sha)
            return SaveBaseline()
        case MergeGroup():
            # Not the first parent: in a queue that rebases, that is one of the pull request's own commits.
            _expect(head, sha)
            return Compare(commit=event.base_sha)
        case PullRequest(closed=True):
            return Skip("The pull request is closed.")
        case PullRequest() if head == event.head_sha:
            return Compare(branch=event.base_branch)
        case PullRequest():
            # The payload's `base.sha` can be older than what GitHub really merged into.
            if parents[1:] != [event.head_sha]:
                _expect(head, sha)
            return Compare(commit=parents[0]) if len(parents) == 2 else Compare(branch=event.base_branch)
        case OnDemand() if drift and head == sha and (isinstance(event, Schedule) or event.on_default_branch):
            return WatchForDrift()
        case _:
            return Compare(branch=event.default_branch)


def _expect(head: str, sha: str) -> None:
    if head != sha:
        raise InputError(
            f"The checkout holds {head[:7]}, but this run is for {sha[:7]}.",
            fix="Leave `ref` out of actions/checkout, and commit nothing before this step.",
        )
