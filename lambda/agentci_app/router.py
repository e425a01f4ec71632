"""Maps each webhook event to its handler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from agentci_app.app import App
from agentci_app.checks.check import Repository
from agentci_core.github.events import Delivery


class WebhookEvent(Delivery):
    """The base of what a handler gets.

    Only its fields are queued, since a whole payload can be too large for a task.
    """

    @property
    def repository(self) -> Repository:
        return Repository(
            installation_id=self.installation_id,
            id=self.repository_id,
            name=self.repository_name,
            default_branch=self.default_branch,
        )

    @property
    def matters(self) -> bool:
        """Whether the handler needs to run. If not, the webhook is answered and nothing is queued."""
        return True


E = TypeVar("E", bound=WebhookEvent)


@dataclass(frozen=True)
class WebhookHandler:
    event: type[WebhookEvent]
    handle: Callable[[App, Any], None]


HANDLERS: dict[str, WebhookHandler] = {}
"""The handlers, by `event.action`."""


def on(event: type[E], *names: str) -> Callable[[Callable[[App, E], None]], Callable[[App, E], None]]:
    """Registers a handler for the events with these names.

    A handler must be idempotent: it is run again if it raises, and two copies of a delivery may run at once.
    """

    def register(handle: Callable[[App, E], None]) -> Callable[[App, E], None]:
        HANDLERS.update(dict.fromkeys(names, WebhookHandler(event, handle)))
        return handle

    return register
