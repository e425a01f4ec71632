"""Baselines and runs in the App's bucket, reached through its API."""

from collections.abc import Sequence

from agentci_core.model.baseline import Baseline
from agentci_core.redaction.stored import redact_stored
from agentci_core.runs.remote import RunSummary, join_parts
from agentci_core.storage.app_client import AppClient
from agentci_core.storage.app_messages import Found, Lookup, Parts, Summaries


class AppStore:
    def __init__(self, client: AppClient) -> None:
        self._client = client

    def save(self, baseline: Baseline) -> None:
        self._client.send("POST", "/api/v1/baselines", redact_stored(baseline.to_json()))

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        return self._look_up(Lookup(suite=suite, commits=list(commits)))

    def latest(self, suite: str) -> Baseline | None:
        return self._look_up(Lookup(suite=suite, commits=None))

    def _look_up(self, lookup: Lookup) -> Baseline | None:
        found = self._client.ask(Found, "POST", "/api/v1/baselines/lookup", lookup.model_dump()).baseline
        if found is None:
            return None
        return found.entry.read(self._client.download(found.link), lookup.suite, self._client.url)


class AppRuns:
    def __init__(self, client: AppClient) -> None:
        self._client = client

    def append(self, run_id: str, offset: int, content: bytes) -> None:
        self._client.send("PUT", f"/api/v1/runs/{run_id}/{offset}", content)

    def summaries(self, limit: int, before: str | None = None) -> list[RunSummary]:
        return self._client.ask(Summaries, "GET", "/api/v1/runs", params={"limit": limit, "before": before}).runs

    def log(self, run_id: str, offset: int = 0) -> bytes:
        pages = []
        while True:
            parts = self._client.ask(Parts, "GET", f"/api/v1/runs/{run_id}/{offset}")
            pages.append(page := join_parts(parts.links, offset, self._client.download, self._client.url))
            if not (parts.more and page):
                return b"".join(pages)
            offset += len(page)
