"""Defines the App's answers that belong to neither baselines nor runs."""

from agentci_core.model.base import Record


class Identity(Record):
    login: str
    """The name under which the App comments."""


class UploadForm(Record):
    id: str
    url: str
    fields: dict[str, str]
