"""Runs the drift watch as a job of the Action, and passes on the commands that people write on its issue."""

from dataclasses import replace
from datetime import UTC, datetime

from agentci_action import git_history, running, sharding
from agentci_action.compare import compare_with_base
from agentci_action.context import ActionContext
from agentci_action.outcome import StepResult
from agentci_action.pull_requests import repository
from agentci_core.baselines.lookup import look_up
from agentci_core.baselines.store import open_store
from agentci_core.drift.mode import WatchDrift
from agentci_core.drift.watch import DriftWatch, WatchStore, answer_command, usable_baseline
from agentci_core.gate.decision import cannot_pass
from agentci_core.github.events import IssueComment, Schedule
from agentci_core.model.drift import Moment
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import Repo

_OFF = "The drift watch is off, so this run is compared with its baseline alone and keeps no issue."
_LOCAL = "baselines.store is local, which keeps nothing from run to run."
_DISPATCHED = "The App's store takes a reference from a scheduled run, but not from a dispatched one."
_OLD_RUN = "It repeats the run of a commit that the watch has left behind."


async def watch_for_drift(context: ActionContext, repo: Repo, suite: Suite) -> StepResult:
    """Runs a scheduled job. Where no reference can be kept, compares with the baseline alone and warns."""

    async def without_watch(why: str) -> StepResult:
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
        try:
            reference = store.create(now)
        except EvaluationError as error:
            return await without_watch(str(error))
    watch = DriftWatch(store, reference, now)
    if context.attempt > 1 and watch.has_moved_past(ancestry):
        return await without_watch(_OLD_RUN)

    lookup = usable_baseline(sharding.pinned(context, suite, lambda: look_up(baselines, suite, ancestry)))
    acceptances, unread = watch.read_acceptances(repository(context))
    mode = WatchDrift(reference=reference, now=now, save=store.save, acceptances=acceptances)
    result = await running.run(context, repo, suite, lookup, mode)
    if result.error:  # the reference was not saved, so the issue would report what the next run does not know
        return _failed(StepResult(suite=suite.name, run=result.run), result.error)

    published = watch.publish(repository(context), result, f"{context.server_url}/{context.repository}")
    outcome = StepResult(suite=suite.name, run=published.run)
    outcome = _failed(outcome, published.error) if published.error else _warned(outcome, published.warning)
    return _warned(outcome, unread)


def _failed(outcome: StepResult, error: EvaluationError) -> StepResult:
    """Adds an error to the outcome, so that it cannot be green. A red run stays red, and gets a warning."""
    assert outcome.run
    if outcome.run.verdict is Verdict.FAIL:
        return _warned(outcome, str(error))
    return replace(outcome, run=cannot_pass(outcome.run, str(error)), error=error)


def _warned(outcome: StepResult, warning: str) -> StepResult:
    if not (warning and outcome.run):
        return outcome
    return replace(outcome, run=outcome.run.with_notes(first=[warning]), warnings=[*outcome.warnings, warning])


def answer_on_issue(context: ActionContext, event: IssueComment) -> StepResult:
    """Answers a command that someone wrote on a drift issue."""
    if skipped := answer_command(repository(context), event.number, event.comment_id, event.body):
        return StepResult(skipped=skipped)
    return StepResult(pending="The command was answered. The next scheduled run applies what it accepts.")
