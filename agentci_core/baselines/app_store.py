"""Keeps baselines in the App's bucket, through its API. The App answers with the messages that are defined here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentci_core.baselines.s3_store import Entry
from agentci_core.model.base import Record
from agentci_core.model.baseline import Baseline
from agentci_core.redaction.stored import redact_stored

if TYPE_CHECKING:
    from agentci_core.storage.app_client import AppClient


class BaselineQuery(Record):
    suite: str
    commits: list[str] | None
    """None asks for the latest."""


class Download(Record):
    entry: Entry
    link: str


class Found(Record):
    """The answer to a query. The key is required, so that `{}` from a proxy never means "there is none"."""

    baseline: Download | None


class AppStore:
    def __init__(self, client: "AppClient") -> None:
        self._client = client

    def save(self, baseline: Baseline) -> None:
        self._client.send("POST", "/api/v1/baselines", redact_stored(baseline.to_json()))

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        return self._look_up(BaselineQuery(suite=suite, commits=list(commits)))

    def latest(self, suite: str) -> Baseline | None:
        return self._look_up(BaselineQuery(suite=suite, commits=None))

    def _look_up(self, lookup: BaselineQuery) -> Baseline | None:
        found = self._client.ask(Found, "POST", "/api/v1/baselines/lookup", lookup.model_dump()).baseline
        if found is None:
            return None
        return found.entry.read(self._client.download(found.link), lookup.suite, self._client.url)
