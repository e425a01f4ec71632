"""Starts a check for a merge group's commit, and ends it if the group is dissolved."""

from agentci_app.app import App
from agentci_app.checks import check_store, endings, lifecycle
from agentci_app.checks.check import CheckTarget, key_of
from agentci_app.router import WebhookEvent, on
from agentci_core.github.events import MergeGroup, Sha, at


class MergeGroupEvent(WebhookEvent, MergeGroup):
    """A merge group's event, with the two fields that the Action does not need."""

    head_sha: Sha = at("merge_group.head_sha")
    base_ref: str = at("merge_group.base_ref")

    @property
    def subject(self) -> CheckTarget:
        return CheckTarget(
            repository=self.repository,
            head_sha=self.head_sha,
            base_branch=self.base_ref.removeprefix("refs/heads/"),
            queue_ref=self.head_ref,
            queue_base=self.base_sha,
        )


@on(MergeGroupEvent, "merge_group.checks_requested")
def check_the_group(app: App, event: MergeGroupEvent) -> None:
    lifecycle.start(app, event.subject, event.delivery, again=lambda last: last.was_cancelled)


@on(MergeGroupEvent, "merge_group.destroyed")
def stop(app: App, event: MergeGroupEvent) -> None:
    for key in check_store.unsettled(app, key_of(event.repository_id, event.subject.stem)):
        lifecycle.end(app, key, endings.SUPERSEDED)
