"""Serves the requests of a dispatched workflow run, which claims its check and later reports each suite."""

import re

from anyio import from_thread
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from agentci_app.api import uploads
from agentci_app.api.oidc import Claims
from agentci_app.api.refusal import RequestRefused
from agentci_app.app import App
from agentci_app.checks import check_store, endings, workflow
from agentci_app.checks.check import CheckAttempt, key_of
from agentci_app.log import log, log_error
from agentci_core.github.dispatch import CHECK_ID, SuiteReport
from agentci_core.model.run import Run

_AGAIN = "Press Re-run on the AgentCI check, not on the workflow."


def claim(app: App, request: Request) -> JSONResponse:
    """Tells the run what to evaluate."""
    check = _own_check(app, request, app.verifier.claims_of(request))
    _require_open(check)
    assert check.assignment
    finished = {config: check_store.run_link(app, check, run_id) for config, run_id in check.resumes.items()}
    return JSONResponse(
        check.assignment.model_dump(mode="json") | {"app_login": app.github.login, "finished": finished}
    )


def keep_run(app: App, request: Request) -> JSONResponse:
    """Stores a failed run, whatever the suite's store is, so that an acceptance can decide it again."""
    claims = app.verifier.claims_of(request)
    check = _own_check(app, request, claims)
    _require_open(check)
    try:
        run = Run.model_validate_json(from_thread.run(uploads.receive, request, app.bucket, claims))
    except ValidationError as error:
        raise RequestRefused(400, f"This is no run: {error.errors()[0]['msg']}.") from None
    check_store.keep_run(app, check, run)
    return JSONResponse({"status": "kept"})


def report(app: App, request: Request, body: bytes) -> JSONResponse:
    """Records one suite's report, and ends the check if it was the last."""
    check = _own_check(app, request, app.verifier.claims_of(request))
    try:
        new = SuiteReport.model_validate_json(body)
    except ValidationError as error:
        raise RequestRefused(400, f"This is no report: {error.errors()[0]['msg']}.") from None

    def add(check: CheckAttempt) -> CheckAttempt:
        if check.reports.get(new.config) == new:
            return check
        _require_open(check)
        if new.config not in check.awaited:
            raise RequestRefused(409, "The check does not wait for a report on that suite.")
        reports = check.reports | {new.config: new}
        ending = endings.reported(reports.values()) if check.awaited == [new.config] else None
        return check.model_copy(update={"reports": reports, "ending": ending})

    check = check_store.change(app, check.key, add) or check
    log("Suite reported", check=check.key, config=new.config, verdict=new.verdict)
    if check.ending:
        try:
            app.later({"task": "advance", "key": check.key})
        except Exception as error:  # the report is safe, and the run's end or the sweep will show it
            log_error("Task not queued", error, check=check.key)
    return JSONResponse({"status": "reported"})


def _own_check(app: App, request: Request, claims: Claims) -> CheckAttempt:
    """Returns the check in the path, and refuses unless the token is that of the one run that was dispatched for it."""
    check_id = request.path_params["check"]
    refusal = RequestRefused(403, "The App did not dispatch this run for that check.", _AGAIN)
    check = check_store.read(app, key_of(claims.repository_id, check_id)) if re.fullmatch(CHECK_ID, check_id) else None
    if check is None or check.assignment is None:
        raise refusal
    ref = f"refs/heads/{check.subject.repository.default_branch}"
    file = f"{claims.repository}/.github/workflows/{app.settings.workflow}@{ref}"
    if (claims.event_name, claims.ref, claims.workflow_ref) != ("workflow_dispatch", ref, file):
        raise refusal
    if check.run_id is None:
        run = workflow.get_run(app.rest(check.subject.repository), claims.run_id)
        if run and run.is_for(app, check):
            check = check_store.change(app, check.key, lambda check: check.filled(**run.fields)) or check
    if check.run_id != claims.run_id:
        raise refusal
    return check


def _require_open(check: CheckAttempt) -> None:
    if check.ending:
        raise RequestRefused(409, f"The check has ended ({check.ending.title}).", _AGAIN)
