"""Reads and writes a repository's baselines, and their recordings."""

import logging
from collections.abc import Mapping

from agentci_app.api.access import Caller
from agentci_app.api.refusal import RequestRefused
from agentci_core.baselines import replay_file
from agentci_core.baselines.app_store import BaselineQuery, Download, Found, RecordingsAddress, RecordingsLink, Saved
from agentci_core.baselines.keys import parse_baseline
from agentci_core.baselines.s3_store import S3Store
from agentci_core.storage.documents import decode, validate

_log = logging.getLogger(__name__)


def look_up(caller: Caller, content: bytes) -> Found:
    lookup, store = validate(BaselineQuery, decode(content)), S3Store(caller.bucket)
    if (entry := store.locate(lookup.suite, lookup.commits)) is None:
        return Found(baseline=None)
    return Found(baseline=Download(entry=entry, link=store.folder(lookup.suite).download_link(entry.key)))


def save(caller: Caller, content: bytes) -> Saved:
    caller.must_be_trusted("write a baseline")
    baseline = parse_baseline(content)
    # The bytes as sent, so that an App that is older than the Action drops no field.
    if notes := S3Store(caller.bucket).save_content(baseline, content):
        _log.warning("%s", " ".join(notes))  # S3's own words can name the account and its roles
        return Saved(notes=["The App could not remove recordings that are no longer used. See its log."])
    return Saved()


def look_up_recordings(caller: Caller, content: bytes) -> RecordingsLink:
    address, store = validate(RecordingsAddress, decode(content)), S3Store(caller.bucket)
    if not store.has_recordings(address.suite, address.digest):
        return RecordingsLink(link=None)
    return RecordingsLink(link=store.recordings_folder(address.suite).download_link(address.digest))


def save_recordings(caller: Caller, query: Mapping[str, str], content: bytes) -> None:
    caller.must_be_trusted("write recordings")
    address = validate(RecordingsAddress, dict(query))
    if not replay_file.is_intact(content, address.digest):
        raise RequestRefused(
            400, f"These recordings are over {replay_file.MAX_BYTES / 1e6:.0f} MB, or have another digest."
        )
    S3Store(caller.bucket).put_recordings(address.suite, address.digest, content)
