"""Keeps baselines in the App's bucket, through its API. The App answers with the messages that are defined here."""

from collections.abc import Sequence

from pydantic import Field

from agentci_core.baselines import replay_file
from agentci_core.baselines.s3_store import Entry
from agentci_core.model.base import Record
from agentci_core.model.baseline import Baseline
from agentci_core.redaction.stored import redact_stored
from agentci_core.storage.app_client import AppClient, AppError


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


class Saved(Record):
    notes: list[str] = Field(default_factory=list)


class RecordingsAddress(Record):
    suite: str
    digest: str = Field(pattern=f"^{replay_file.DIGEST}$")


class RecordingsLink(Record):
    link: str | None
    """None if the file is missing or damaged."""


class AppStore:
    def __init__(self, client: AppClient) -> None:
        self._client = client

    def save(self, baseline: Baseline, recordings: bytes | None = None) -> list[str]:
        baseline, notes = replay_file.write(baseline, recordings, self._put_recordings)
        reply = self._client.send("POST", "/api/v1/baselines", redact_stored(baseline.to_json()))
        return notes + self._client.read(Saved, reply).notes

    def recordings(self, suite: str, digest: str) -> bytes | None:
        link = self._link_to_recordings(RecordingsAddress(suite=suite, digest=digest))
        return self._client.download(link) if link else None

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        return self._look_up(BaselineQuery(suite=suite, commits=list(commits)))

    def latest(self, suite: str) -> Baseline | None:
        return self._look_up(BaselineQuery(suite=suite, commits=None))

    def _put_recordings(self, suite: str, digest: str, content: bytes) -> None:
        address = RecordingsAddress(suite=suite, digest=digest)
        if not self._link_to_recordings(address):
            self._client.send("POST", "/api/v1/recordings", content, params=address.model_dump())

    def _link_to_recordings(self, address: RecordingsAddress) -> str | None:
        try:
            return self._client.ask(RecordingsLink, "POST", "/api/v1/recordings/lookup", address.model_dump()).link
        except AppError as error:
            if error.status == 404:  # it has no such route
                why = "This App is of an older release, which keeps no recordings."
                raise AppError(why, file=self._client.url, fix="Deploy a newer App.") from None
            raise

    def _look_up(self, lookup: BaselineQuery) -> Baseline | None:
        found = self._client.ask(Found, "POST", "/api/v1/baselines/lookup", lookup.model_dump()).baseline
        if found is None:
            return None
        return found.entry.read(self._client.download(found.link), lookup.suite, self._client.url)
