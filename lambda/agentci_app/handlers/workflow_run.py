"""Ends the check of a dispatched run that has finished. If the run has not reported by now, it never will."""

from agentci_app.app import App
from agentci_app.checks import check_store, endings, lifecycle
from agentci_app.checks.check import key_of
from agentci_app.checks.workflow import WorkflowRun
from agentci_app.handlers.accept import decide_again
from agentci_app.router import WebhookEvent, on


class WorkflowRunEvent(WebhookEvent):
    workflow_run: WorkflowRun

    @property
    def matters(self) -> bool:
        return self.workflow_run.check_id is not None


@on(WorkflowRunEvent, "workflow_run.completed")
def end_the_check(app: App, event: WorkflowRunEvent) -> None:
    run = event.workflow_run
    check = check_store.read(app, key_of(event.repository_id, str(run.check_id)))
    if check and not check.settled and run.is_for(app, check):
        lifecycle.end(app, check.key, endings.unreported(run.conclusion))
    if check and check.reports and (last := check_store.latest(app, event.repository_id, check.subject.stem)):
        decide_again(app, last)
