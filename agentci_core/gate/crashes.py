"""Tells whether two crashes are the same one, since only the same crash can excuse a crash."""

import hashlib
import re
from collections.abc import Iterable

from agentci_core.redaction import redact_for_sharing

Crash = frozenset[str]
"""A crash's signature. It holds digests, since a baseline is shared and an error may quote a tool's result."""

_FRAME = re.compile(r"^  \S.*:\d+ in \S+: (.+)$", re.MULTILINE)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
# A path's folders differ between the two checkouts, and ids, times and addresses between two trials.
_VARYING = re.compile(r"(?<![\w.-])/[^\s'\"]*/|\b[0-9a-f-]{8,}\b|\b\d+\.\d+\b|\w*\d{4}\w*")
_LONGEST = 10_000


def signature(error: str) -> Crash:
    """Signs a trial's error by its message, and by its type with the line of source that raised it.

    Either is enough for a match: a message may quote what the model said, and a line may have been reworded.
    """
    error = redact_for_sharing(error)[:_LONGEST]  # a trial from a shard or a store is masked, and must sign alike
    message, _, log = error.partition("\n")
    if frames := _FRAME.findall(log):
        parts = [message, f"{message.partition(':')[0]} at {frames[-1]}"]
    else:  # a program's exit code says little, so add the exception that it printed, or else its last line
        last_words = _EXCEPTION.findall(log) or log.splitlines()
        parts = [" ".join([message, *last_words[-1:]])]
    return frozenset(hashlib.sha256(_VARYING.sub("#", part).encode()).hexdigest()[:12] for part in parts)


def unmatched(crashes: Iterable[Crash], known: Iterable[Crash]) -> int:
    """Counts the crashes that are not the same as any of the known ones."""
    digests = frozenset().union(*known)
    return sum(crash.isdisjoint(digests) for crash in crashes)
