"""Keeps baselines in a bucket, as objects that are named by their content, with one index for each suite."""

import hashlib
from collections.abc import Sequence

from pydantic import Field

from agentci_core.baselines import replay_file
from agentci_core.baselines.keys import entry_name, read_entry
from agentci_core.model.baseline import Baseline
from agentci_core.redaction.stored import redact_stored
from agentci_core.storage.bucket import Bucket
from agentci_core.storage.bucket_index import RESTORE, Index, Indexed
from agentci_core.storage.documents import suite_key
from agentci_core.support.errors import EvaluationError

INDEXED = 10_000
_INDEX = "index.json"
_RECORDINGS = "recordings"


class Entry(Indexed):
    name: str
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    recordings: str | None = None
    """The digest of the baseline's recordings, so that a save need not read the other baselines."""

    @property
    def key(self) -> str:
        return f"saved/{self.sha256}.json"

    def read(self, content: bytes | None, suite: str, where: str) -> Baseline:
        if content is None or hashlib.sha256(content).hexdigest() != self.sha256:
            why = f"This baseline is in the index, but has been {'deleted' if content is None else 'changed'}."
            raise EvaluationError(why, file=where, fix=RESTORE)
        return read_entry(content, suite, self.name, where=where, fix=RESTORE)


class _Baselines(Index):
    entries: list[Entry]
    """Newest first."""


class S3Store:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def save(self, baseline: Baseline, recordings: bytes | None = None) -> list[str]:
        baseline, notes = replay_file.write(baseline, recordings, self.put_recordings)
        return notes + self.save_content(baseline, redact_stored(baseline.to_json()))

    def recordings(self, suite: str, digest: str) -> bytes | None:
        stored = self.recordings_folder(suite).get(digest, max_bytes=replay_file.MAX_BYTES)
        return stored.content if stored else None

    def has_recordings(self, suite: str, digest: str) -> bool:
        """Whether the file is there and intact."""
        content = self.recordings(suite, digest)
        return content is not None and replay_file.is_intact(content, digest)

    def put_recordings(self, suite: str, digest: str, content: bytes) -> None:
        self.recordings_folder(suite).update(digest, lambda _: content)  # writes only if it is missing or damaged

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        return self._read(suite, self.locate(suite, commits))

    def latest(self, suite: str) -> Baseline | None:
        return self._read(suite, self.locate(suite, None))

    def why_empty(self) -> str | None:
        """Says what to check if the bucket has no baseline at all.

        Runs do not count, since the first run that met a mistyped prefix has been uploaded to it.
        """
        if self._bucket.keys("baselines/", limit=1):
            return None
        return (
            f"{self._bucket.url('baselines/')} is empty: no suite has ever had a baseline there. If one was recorded, "
            "check the prefix in baselines.store."
        )

    def save_content(self, baseline: Baseline, content: bytes) -> list[str]:
        """Saves `content`, which is the baseline's JSON. Removes unused recordings, and returns notes on that."""
        folder, digest = self.folder(baseline.suite), replay_file.digest_of(baseline)
        entry = Entry(name=entry_name(baseline.commit), sha256=hashlib.sha256(content).hexdigest(), recordings=digest)
        before: list[str] = []
        after: list[str] = []

        def add(old: bytes | None) -> bytes:
            index = _Baselines.read(old or b"", folder.url(_INDEX))
            entries = [entry, *(other for other in index.entries if other.name != entry.name)]
            before[:], after[:] = (replay_file.kept(e.recordings for e in some) for some in (index.entries, entries))
            return index.model_copy(update={"entries": entries[:INDEXED]}).encode()

        # In this order a save may stop anywhere, and objects without an index can only mean damage.
        if not _entries(folder):
            folder.create(_INDEX, _Baselines(entries=[]).encode())
        folder.update(entry.key, lambda _: content)  # an object that is there is written only if it was damaged
        folder.update(_INDEX, add)
        if not (before or after):
            return []
        files = self.recordings_folder(baseline.suite)
        return replay_file.remove_unused(
            lambda: {key: at.timestamp() for key, (_, at) in files.listing().items()},
            files.delete,
            before=before,
            after=after,
        )

    def locate(self, suite: str, commits: Sequence[str] | None) -> Entry | None:
        """Finds the entry of the first of `commits` that has one, or without them the latest."""
        entries = {entry.name: entry for entry in _entries(self.folder(suite))}
        names = entries if commits is None else map(entry_name, commits)
        return next((entries[name] for name in names if name in entries), None)

    def folder(self, suite: str) -> Bucket:
        return self._bucket.under(f"baselines/{suite_key(suite)}")

    def recordings_folder(self, suite: str) -> Bucket:
        return self.folder(suite).under(_RECORDINGS)

    def _read(self, suite: str, entry: Entry | None) -> Baseline | None:
        if entry is None:
            return None
        stored = self.folder(suite).get(entry.key)
        return entry.read(stored.content if stored else None, suite, self.folder(suite).url(entry.key))


def _entries(folder: Bucket) -> list[Entry]:
    stored = folder.get(_INDEX)
    if stored is None and not folder.keys("saved/", limit=1):
        return []
    if (stored := stored or folder.get(_INDEX)) is None:  # the first save may have come in between
        raise EvaluationError(
            "This index is missing, but its baselines are there.", file=folder.url(_INDEX), fix=RESTORE
        )
    return _Baselines.read(stored.content, folder.url(_INDEX)).entries
