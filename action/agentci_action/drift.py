"""A scheduled run: holds the default branch to the drift watch's reference, and keeps the suite's issue."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from agentci_action import git_history, running, sharding
from agentci_action.compare import compare_with_base
from agentci_action.context import ActionContext
from agentci_action.outcome import Outcome
from agentci_action.pull_requests import repository
from agentci_core.baselines.lookup import Lookup, look_up
from agentci_core.baselines.store import open_store
from agentci_core.drift.issue import DriftIssue, show
from agentci_core.drift.issue_text import DriftReport, tallies_of
from agentci_core.drift.mode import WatchDrift, first_reference
from agentci_core.drift.store import WatchStore
from agentci_core.gate.decision import cannot_pass
from agentci_core.github.events import IssueComment, Schedule
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.baseline import Baseline
from agentci_core.model.drift import Moment, Watch
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import Repo

_OFF = "The drift watch is off, so this run is compared with its baseline alone and keeps no issue."
_LOCAL = "baselines.store is local, which keeps nothing from run to run."
_DISPATCHED = "The App's store takes a reference from a scheduled run, but not from a dispatched one."
_BEGUN = "The drift watch begins with this run. It opens an issue once a fall is proved."
_OLD_RUN = "It repeats the run of a commit that the watch has left behind."
_PERMISSION = "Give this job `permissions: issues: write`, and check that the repository has issues switched on."


async def watch_for_drift(context: ActionContext, repo: Repo, suite: Suite) -> Outcome:
    async def without_watch(why: str) -> Outcome:
        return _warned(await compare_with_base(context, repo, suite, context.sha), f"{_OFF} {why}")

    if not context.decides:
        return await compare_with_base(context, repo, suite, context.sha)
    if (kind := running.store_kind(suite)) == "local":
        return await without_watch(_LOCAL)
    if kind.startswith("http") and not isinstance(context.event, Schedule):
        return await without_watch(_DISPATCHED)
    baselines, ancestry = open_store(kind, suite.root, repo), git_history.ancestry(repo, context.sha)
    store = WatchStore(baselines, suite.name, context.repository_id if kind.startswith("s3://") else "")
    now = Moment(at=datetime.now(UTC), commit=context.sha, url=context.run_url)
    if (reference := store.load()) is None:
        try:  # first, so that no trial is spent on a reference that cannot be kept
            store.save(reference := first_reference(suite, now))
        except EvaluationError as error:
            return await without_watch(str(error))
    state = _state(reference)
    if context.attempt > 1 and state.history.readings and state.history.readings[-1].moment.commit not in ancestry:
        return await without_watch(_OLD_RUN)

    lookup = sharding.pinned(context, suite, lambda: look_up(baselines, suite, ancestry))
    if lookup.origin and lookup.origin.blocks_only:  # as the reference, its failures would excuse
        lookup = Lookup(notes=[f"The baseline was not used: {lookup.origin.blocks_only}."])
    acceptances, unread = _acceptances(repository(context), suite.name, state)
    mode = WatchDrift(reference=reference, now=now, save=store.save, acceptances=acceptances)
    result = await running.run(context, repo, suite, lookup, mode)
    run, reference, complete = result.run, result.saved or reference, result.complete
    outcome = Outcome(suite=suite.name, run=run)
    if result.error:  # the issue would tell of something that the next run does not know
        return _failed(outcome, result.error)
    after = _state(reference).history
    if complete and not (state.history.readings or after.alarm):
        outcome = replace(outcome, run=run.with_notes(last=[_BEGUN]))
    report = DriftReport(after, run, now, complete, f"{context.server_url}/{context.repository}", tallies_of(reference))
    return _warned(_keep_issue(context, outcome, report, store, reference), unread)


def _state(reference: Baseline) -> Watch:
    if reference.watch is None:
        raise EvaluationError(f"The store's `{reference.suite}` holds no drift watch.", fix="Rename that suite.")
    return reference.watch


def _acceptances(rest: Rest, suite: str, state: Watch) -> tuple[list[Acceptance], str]:
    """With a warning in their place if they cannot be read, which can only leave the run red."""
    if not (alarm := state.history.alarm):
        return [], ""
    try:
        if (issue := DriftIssue.find(rest, suite, state.issue)) is None:
            return [], ""
        issue.answer_all()
        return issue.acceptances(since=alarm.opened.at), ""
    except GitHubError as error:
        return [], f"Acceptances could not be read, so none applies. {error.why}"


def _keep_issue(
    context: ActionContext, outcome: Outcome, report: DriftReport, store: WatchStore, reference: Baseline
) -> Outcome:
    rest, state, alarm = repository(context), _state(reference), report.history.alarm
    try:
        number = show(rest, report, DriftIssue.find(rest, report.run.suite, state.issue))
    except GitHubError as error:
        fix = _PERMISSION if error.refused else "The next scheduled run tries again."
        ended_now = report.history.ending and report.history.ending.moment == report.now
        if not (alarm or ended_now):
            return _warned(outcome, str(EvaluationError(f"The drift issue is out of reach. {error.why}", fix=fix)))
        why = "The agent has drifted, but its issue" if alarm else "The drift has ended, but its issue"
        return _failed(outcome, EvaluationError(f"{why} could not be written. {error.why}", fix=fix))
    if number != state.issue:
        with suppress(EvaluationError):  # the issue is then found by its first line
            store.save(reference.model_copy(update={"watch": state.model_copy(update={"issue": number})}))
    return _warned(outcome, f"This drift is tracked in {report.repository_url}/issues/{number}" if alarm else "")


def _failed(outcome: Outcome, error: EvaluationError) -> Outcome:
    """A red run stays as it is. Any other must not be green."""
    assert outcome.run
    if outcome.run.verdict is Verdict.FAIL:
        return _warned(outcome, str(error))
    return replace(outcome, run=cannot_pass(outcome.run, str(error)), error=error)


def _warned(outcome: Outcome, warning: str) -> Outcome:
    if not (warning and outcome.run):
        return outcome
    return replace(outcome, run=outcome.run.with_notes(first=[warning]), warnings=[*outcome.warnings, warning])


def obey_on_issue(context: ActionContext, event: IssueComment) -> Outcome:
    """This job has no checkout and no store. It records the command, and the next scheduled run applies it."""
    try:
        if (issue := DriftIssue.at(repository(context), event.number)) is None:
            return Outcome(skipped="This is not an issue of the drift watch.")
        if issue.answer(event.comment_id, event.body) is None:
            return Outcome(skipped="The comment is a bot's or a reader's, so its command does not count.")
        issue.close_if_all_is_accepted()
    except GitHubError as error:
        fix = _PERMISSION if error.refused else "The next scheduled run answers it."
        raise EvaluationError(f"The command could not be answered. {error.why}", fix=fix) from None
    return Outcome(pending="The command was answered. The next scheduled run applies what it accepts.")
