"""What the App's API and its client say to each other. Each needs a key, so `{}` never means "none"."""

from agentci_core.baselines.s3_store import Entry
from agentci_core.model.base import Record
from agentci_core.runs.remote import RunSummary


class Lookup(Record):
    suite: str
    commits: list[str] | None
    """None asks for the latest."""


class Download(Record):
    entry: Entry
    link: str


class Found(Record):
    baseline: Download | None


class Identity(Record):
    login: str
    """The name under which the App comments."""


class UploadForm(Record):
    id: str
    url: str
    fields: dict[str, str]


class Summaries(Record):
    runs: list[RunSummary]


class Parts(Record):
    links: dict[int, str]
    """By where each part starts in the log."""
    more: bool = False
    """Whether later parts were left out. An App that never leaves any out does not say."""
