"""Talks to the App in a run that it dispatched: claims the commit to evaluate, and reports the result."""

from contextlib import suppress
from dataclasses import replace
from os.path import relpath
from pathlib import Path

from pydantic import ValidationError

from agentci_action import git_history
from agentci_action.context import ActionContext
from agentci_action.outcome import StepResult
from agentci_action.publish import markdown_of
from agentci_action.runner_output import annotate_error, outcome_annotations
from agentci_core.acceptance.blockers import blocked_by, can_be_accepted
from agentci_core.github.dispatch import MAX_ANNOTATIONS, MAX_MARKDOWN_BYTES, RunAssignment, SuiteReport
from agentci_core.github.events import Event, MergeGroup, PullRequest
from agentci_core.model.run import Run
from agentci_core.storage.app_client import AppClient, AppError
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.support.errors import AgentCIError, InputError


def claim(context: ActionContext) -> ActionContext:
    """Asks the App for its assignment, and returns the context as if the pull request or merge group had started the
    run.

    Call it before any of the checkout's code has run. A run that the App did not dispatch is left as it is.
    """
    if context.check is None:
        return context
    if not context.app:
        raise InputError("The App dispatched this run, but the input `app` is empty.", fix="Set it to the App's URL.")
    app = AppClient(context.app)
    assignment = app.ask(RunAssignment, "POST", f"/checks/{context.check}/claim")
    if (head := git_history.open_repo(context).resolve("HEAD")) != assignment.commit:
        raise InputError(
            f"The checkout holds {head[:7]}, but this check is for {assignment.commit[:7]}.",
            fix="Give actions/checkout `ref: ${{ inputs.commit }}`, and commit nothing before this step.",
        )
    names = [relpath(context.workspace / context.config, context.workspace)] if context.config else CONFIG_NAMES
    config = next((name for name in names if name in assignment.suites), None)
    if config is None:
        fix = "Run one job for each of `fromJSON(inputs.suites)`, and pass it as `config`."
        raise InputError(f"This check does not ask for {names[0]}.", fix=fix)
    finished = None
    if context.decides and config in assignment.finished:
        with suppress(AppError, ValidationError):  # without it, all trials are run anew
            finished = Run.model_validate_json(app.download(assignment.finished[config]))
    return replace(
        context,
        event=_event(assignment),
        sha=assignment.commit,
        config=Path(config),
        app_login=assignment.app_login,
        moved_from=assignment.moved_from.get(config),
        finished=finished,
    )


def report(context: ActionContext, outcome: StepResult) -> int:
    """Sends the result to the App, and returns the step's exit code. A pass that the App did not get is an error."""
    if context.check and context.decides:
        try:
            app = AppClient(context.app)
            if outcome.run and not outcome.error and can_be_accepted(outcome.run):
                with suppress(AppError):  # without it, accepting the failure costs a new run
                    app.send("POST", f"/checks/{context.check}/run", outcome.run.model_dump_json().encode())
            app.call("POST", f"/checks/{context.check}/report", _report(context, outcome).model_dump(mode="json"))
        except AgentCIError as error:
            annotate_error(error)
            return outcome.exit_code or error.exit_code
    return outcome.exit_code


def _report(context: ActionContext, outcome: StepResult) -> SuiteReport:
    assert context.config
    config, marks = context.config.as_posix(), outcome_annotations(outcome)
    if outcome.run and not outcome.error:
        return SuiteReport.of(outcome.run, config, blocked_by(outcome.run), marks, comment=context.comment)
    return SuiteReport(
        config=config,
        suite=outcome.suite,
        verdict="skipped" if outcome.verdict == "skipped" else "error",
        title="Skipped" if outcome.verdict == "skipped" else "Not evaluated",
        markdown=markdown_of(context, outcome, MAX_MARKDOWN_BYTES),
        annotations=marks[:MAX_ANNOTATIONS],
        comment=context.comment,
    )


def _event(assignment: RunAssignment) -> Event:
    if assignment.pull is None:
        return MergeGroup.from_fields({"base_sha": assignment.base, "head_ref": assignment.queue_ref})
    fields = {"number": assignment.pull, "head_sha": assignment.head_sha, "base_branch": assignment.base_branch}
    return PullRequest.from_fields(fields)
