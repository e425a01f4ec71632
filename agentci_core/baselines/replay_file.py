"""The rules by which every store keeps a baseline's file of recordings. To a store that file is opaque bytes.

Recordings only save money, so no failure here is an error: without them a run is live.
"""

import hashlib
import re
import time
from collections.abc import Callable, Iterable, Mapping

from agentci_core.model.baseline import Baseline
from agentci_core.model.replay import ReplayIndex
from agentci_core.support.errors import EvaluationError

MAX_BYTES = 20_000_000
KEPT_FILES = 5
DIGEST = "[0-9a-f]{64}"
NOT_STORED = "the store did not take the recordings"
_ABANDONED_S = 3600


def digest_of(baseline: Baseline) -> str | None:
    """Gives the name of a baseline's file, if it has one that may be used in a path or a ref."""
    index = baseline.replay
    return index.digest if index and re.fullmatch(DIGEST, index.digest or "") and index.size <= MAX_BYTES else None


def is_intact(content: bytes, digest: str | None) -> bool:
    return len(content) <= MAX_BYTES and hashlib.sha256(content).hexdigest() == digest


def read(baseline: Baseline, fetch: Callable[[str, str], bytes | None]) -> bytes | None:
    """Gives a baseline's file, or None if it cannot be had intact. `fetch` takes the suite and the digest."""
    if not (digest := digest_of(baseline)):
        return None
    try:
        content = fetch(baseline.suite, digest)
    except (EvaluationError, OSError):
        return None
    return content if content is not None and is_intact(content, digest) else None


def write(
    baseline: Baseline, content: bytes | None, put: Callable[[str, str, bytes], object]
) -> tuple[Baseline, list[str]]:
    """Stores a baseline's file with `put`, which takes the suite, the digest and the content.

    Returns the baseline to save next, and notes. If the file was not stored, that baseline says so and names none.
    """
    index = baseline.replay
    if content is None or index is None or index.digest is None:
        return baseline, []
    try:
        if not is_intact(content, index.digest):
            raise EvaluationError(f"They are over {MAX_BYTES / 1e6:.0f} MB, or not those that the baseline names.")
        put(baseline.suite, index.digest, content)
    except (EvaluationError, OSError) as error:
        missed = {name for names in index.misses.values() for name in names}
        index = ReplayIndex(misses={**index.misses, NOT_STORED: [n for n in baseline.scenarios if n not in missed]})
        note = f"The baseline was saved without its recordings, so runs against it are live. {error}"
        return baseline.model_copy(update={"replay": index}), [note]
    return baseline, []


def kept(digests: Iterable[str | None]) -> list[str]:
    """Picks the files to keep, given the one that each baseline names, newest first."""
    return list(dict.fromkeys(filter(None, digests)))[:KEPT_FILES]


def remove_unused(
    listing: Callable[[], Mapping[str, float]],
    remove: Callable[[str], object],
    *,
    before: Iterable[str],
    after: Iterable[str],
) -> list[str]:
    """Removes the files that a save left unused, and returns notes.

    `listing` gives each stored file's digest with the time at which it was written. `before` and `after` are the files
    that were kept before the save and are kept now. A file in neither is left for an hour, since it may belong to a
    save that is under way.
    """
    dropped, needed = set(before), set(after)
    try:
        for digest, written_at in listing().items():
            if digest not in needed and (digest in dropped or written_at < time.time() - _ABANDONED_S):
                remove(digest)
    except (EvaluationError, OSError) as error:
        return [f"Recordings that are no longer used could not be removed. {error}"]
    return []
