"""Which behaviour answers which webhook."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from agentci_app.app import App
from agentci_app.checks.check import Repository


def at(path: str, *default: Any) -> Any:
    """A field that is read from a dotted path in the payload."""
    return Field(*default, validation_alias=AliasPath(*path.split(".")))


class Event(BaseModel):
    """Only these fields go on to the behaviour: a whole payload can be too large for an asynchronous invocation."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    delivery: str
    installation_id: int = at("installation.id")
    repository_id: int = at("repository.id")
    repository_name: str = at("repository.full_name")
    default_branch: str = at("repository.default_branch")
    sender_login: str = at("sender.login")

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
