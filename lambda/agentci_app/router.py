"""Which behaviour answers which webhook."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from agentci_app.app import App
from agentci_app.checks.check import Repository
from agentci_core.github.events import Delivery


class Event(Delivery):
    """Only these fields go on to the behaviour: a whole payload can be too large for an asynchronous invocation."""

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
        """If not, the webhook is answered and nothing more is done."""
        return True


E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Behaviour:
    event: type[Event]
    handle: Callable[[App, Any], None]


BEHAVIOURS: dict[str, Behaviour] = {}
"""By `event.action`."""


def on(event: type[E], *names: str) -> Callable[[Callable[[App, E], None]], Callable[[App, E], None]]:
    """A behaviour that raises is run again, and two copies of a delivery may run at once: it must bear both."""

    def register(handle: Callable[[App, E], None]) -> Callable[[App, E], None]:
        BEHAVIOURS.update(dict.fromkeys(names, Behaviour(event, handle)))
        return handle

    return register
