"""Reads and writes a repository's baselines."""

from agentci_app.api.access import Caller
from agentci_core.baselines.app_store import BaselineQuery, Download, Found
from agentci_core.baselines.keys import parse_baseline
from agentci_core.baselines.s3_store import S3Store
from agentci_core.storage.documents import decode, validate


def look_up(caller: Caller, content: bytes) -> Found:
    lookup, store = validate(BaselineQuery, decode(content)), S3Store(caller.bucket)
    if (entry := store.locate(lookup.suite, lookup.commits)) is None:
        return Found(baseline=None)
    return Found(baseline=Download(entry=entry, link=store.folder(lookup.suite).download_link(entry.key)))


def save(caller: Caller, content: bytes) -> None:
    caller.must_be_trusted("write a baseline")
    baseline = parse_baseline(content)
    # The bytes as sent, so that an App that is older than the Action drops no field.
    S3Store(caller.bucket).save_content(baseline.suite, baseline.commit, content)
