"""Keeps runs in the App's bucket, through its API. The App answers with the messages that are defined here."""

from typing import TYPE_CHECKING

from agentci_core.model.base import Record
from agentci_core.runs.remote import RunSummary, join_parts

if TYPE_CHECKING:
    from agentci_core.storage.app_client import AppClient


class Summaries(Record):
    runs: list[RunSummary]


class Parts(Record):
    links: dict[int, str]
    """By where each part starts in the log."""
    more: bool = False
    """Whether later parts were left out. An App that never leaves any out does not say."""


class AppRuns:
    def __init__(self, client: "AppClient") -> None:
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
