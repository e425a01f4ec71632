"""Carries out what a scheduled run does before and after its trials: load the reference, and keep the issue."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

from agentci_core.baselines.lookup import Lookup
from agentci_core.baselines.store import BaselineStore
from agentci_core.drift.issue import DriftIssue, update_issue
from agentci_core.drift.issue_text import DriftReport, tallies_of
from agentci_core.engine.mode import JobResult
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.baseline import Baseline
from agentci_core.model.drift import Moment, StoredWatch, WatchHistory
from agentci_core.model.run import Run
from agentci_core.support.errors import EvaluationError

_BEGUN = "The drift watch begins with this run. It opens an issue once a fall is proved."
_PERMISSION = "Give this job `permissions: issues: write`, and check that the repository has issues switched on."


@dataclass(frozen=True)
class WatchStore:
    """Keeps a suite's drift watch in any baseline store.

    It is stored as the only baseline of a suite with a name of its own, so that no push can age it out.
    """

    store: BaselineStore
    suite: str
    repository: str = ""
    """Tells apart the repositories that share a store. Ordinary baselines have their commits for that."""

    @property
    def name(self) -> str:
        return f"{self.suite} (drift watch{f' of {self.repository}' if self.repository else ''})"

    def load(self) -> Baseline | None:
        return self.store.latest(self.name)

    def save(self, reference: Baseline) -> None:
        self.store.save(reference.model_copy(update={"suite": self.name, "commit": None}))

    def create(self, now: Moment) -> Baseline:
        """Saves an empty reference, so that no trial is spent if the store cannot be written.

        Each scenario takes its trials from the baseline when the watch first meets it.
        """
        watch = StoredWatch(history=WatchHistory(reference=now))
        reference = Baseline(suite=self.suite, commit=None, recorded_at=now.at, run_id="", scenarios={}, watch=watch)
        self.save(reference)
        return reference


@dataclass(frozen=True)
class Published:
    """The run after its issue was updated, with what the user must be told."""

    run: Run
    warning: str = ""
    error: EvaluationError | None = None
    """Set if there was news and the issue could not be written. The run must then not be green."""


@dataclass(frozen=True)
class DriftWatch:
    """One scheduled run's access to the stored reference and to the issue."""

    store: WatchStore
    reference: Baseline
    """As it was before this run."""
    now: Moment

    def has_moved_past(self, ancestry: Container[str]) -> bool:
        """Says whether the last scheduled run was of a commit outside `ancestry`, as when an old job is run again."""
        readings = _stored_watch(self.reference).history.readings
        return bool(readings) and readings[-1].moment.commit not in ancestry

    def read_acceptances(self, rest: Rest) -> tuple[list[Acceptance], str]:
        """Answers the commands on the issue, and returns its acceptances with a warning if they cannot be read.

        A warning is enough, since a missing acceptance can only leave the run red.
        """
        stored = _stored_watch(self.reference)
        if not (alarm := stored.history.alarm):
            return [], ""
        try:
            if (issue := DriftIssue.find(rest, self.store.suite, stored.issue)) is None:
                return [], ""
            issue.answer_all()
            return issue.acceptances(since=alarm.opened.at), ""
        except GitHubError as error:
            return [], f"Acceptances could not be read, so none applies. {error.why}"

    def publish(self, rest: Rest, result: JobResult, repository_url: str) -> Published:
        """Opens, edits or closes the issue to match a finished run, and stores the issue's number."""
        reference, run = result.saved or self.reference, result.run
        stored = _stored_watch(reference)
        history = stored.history
        report = DriftReport(history, run, self.now, result.complete, repository_url, tallies_of(reference))
        if result.complete and not (_stored_watch(self.reference).history.readings or history.alarm):
            run = run.with_notes(last=[_BEGUN])
        try:
            number = update_issue(rest, report, DriftIssue.find(rest, run.suite, stored.issue))
        except GitHubError as error:
            return self._unpublished(run, history, error)
        if number != stored.issue:
            with suppress(EvaluationError):  # without its number, the issue is found by its first line
                self.store.save(reference.model_copy(update={"watch": stored.model_copy(update={"issue": number})}))
        return Published(run, f"This drift is tracked in {repository_url}/issues/{number}" if history.alarm else "")

    def _unpublished(self, run: Run, history: WatchHistory, error: GitHubError) -> Published:
        """Turns a failure to reach the issue into an error if there was news for it, or else into a warning."""
        fix = _PERMISSION if error.refused else "The next scheduled run tries again."
        ended_now = history.ending and history.ending.moment == self.now
        if not (history.alarm or ended_now):
            return Published(run, str(EvaluationError(f"The drift issue is out of reach. {error.why}", fix=fix)))
        news = "The agent has drifted" if history.alarm else "The drift has ended"
        why = f"{news}, but its issue could not be written. {error.why}"
        return Published(run, error=EvaluationError(why, fix=fix))


def usable_baseline(lookup: Lookup) -> Lookup:
    """Drops a baseline that may block but not excuse. As part of the reference, its failures would excuse."""
    if lookup.origin and lookup.origin.blocks_only:
        return Lookup(notes=[f"The baseline was not used: {lookup.origin.blocks_only}."])
    return lookup


def answer_command(rest: Rest, issue_number: int, comment_id: int, body: str) -> str | None:
    """Answers a command on a drift issue. Returns None if it did, or else the reason for skipping it.

    This needs no checkout and no store. The reply records the command, and the next scheduled run applies it.
    """
    try:
        if (issue := DriftIssue.at(rest, issue_number)) is None:
            return "This is not an issue of the drift watch."
        if issue.answer(comment_id, body) is None:
            return "The comment is a bot's or a reader's, so its command does not count."
        issue.close_if_all_is_accepted()
    except GitHubError as error:
        fix = _PERMISSION if error.refused else "The next scheduled run answers it."
        raise EvaluationError(f"The command could not be answered. {error.why}", fix=fix) from None
    return None


def _stored_watch(reference: Baseline) -> StoredWatch:
    if reference.watch is None:
        raise EvaluationError(f"The store's `{reference.suite}` holds no drift watch.", fix="Rename that suite.")
    return reference.watch
