"""Tells a provider or a disk that would not serve the agent from a broken agent, and says when to try again."""

import contextlib
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from agentci_core.agents.failures import Raised

_FIRST_DELAY_S = 0.5
_LONGEST_DELAY_S = 4
_LONGEST_RETRY_AFTER_S = 60
_RETRIES = 3
_RETRIES_WHILE_OTHERS_GET_THROUGH = 10
_PATIENCE = 8

# Names of classes or their bases in the standard library, openai, anthropic, httpx, requests, aiohttp and botocore.
_TRANSIENT = {
    *("ConnectionError", "ConnectionRefusedError", "ConnectionResetError", "gaierror", "IncompleteRead"),
    *("APIConnectionError", "APITimeoutError", "RateLimitError", "InternalServerError", "OverloadedError"),
    *("NetworkError", "ConnectError", "TimeoutException", "RemoteProtocolError", "ProxyError"),
    *("ConnectTimeout", "ReadTimeout", "ChunkedEncodingError", "ClientConnectionError", "HTTPClientError"),
}
_LASTING = {"AuthenticationError", "PermissionDeniedError", "NoCredentialsError"}
_TRANSIENT_WORDS = re.compile(
    r"\(Throttling\w*\)|overloaded_error|ECONNREFUSED|<urlopen error (timed out|.*\[Errno (?!2\]|13\]|21\])-?\d+\])"
)
FULL_DISK = re.compile("No space left on device|ENOSPC|Disk quota exceeded|database or disk is full")
_LASTING_WORDS = re.compile(
    r"insufficient_quota|credit balance is too low|API_KEY_INVALID|\((ExpiredToken|UnrecognizedClient)\w*\)"
    r"|api_key client option must be set|Missing credentials|Could not resolve authentication method"
    rf"|{FULL_DISK.pattern}"
)


@dataclass(frozen=True)
class Refusal:
    reason: str
    transient: bool
    """Whether trying again can help."""
    status: int | None = None
    retry_after: str = ""


def refusal_for_status(status: int, reason: str, retry_after: str = "") -> Refusal | None:
    if status in (408, 429) or status >= 500:
        return Refusal(reason, not _LASTING_WORDS.search(reason), status, retry_after)
    return Refusal(reason, False, status) if status in (401, 402, 403, 407) else None


def refusal_among(chain: Sequence[Raised], reason: str) -> Refusal | None:
    """The refusal behind an exception and its causes, if there is one."""
    for error in chain:
        if "MockedError" in error.classes:  # the scenario asked for it, so trying again would change nothing
            continue
        if _LASTING.intersection(error.classes) or _LASTING_WORDS.search(error.message):
            return Refusal(reason, False)
        if error.status and (refusal := refusal_for_status(error.status, reason, error.retry_after)):
            return refusal
        if "BrokenPipeError" in error.classes:  # a ConnectionError by descent, but usually the agent's own child
            continue
        if _TRANSIENT.intersection(error.classes) or _TRANSIENT_WORDS.search(error.message):
            return Refusal(reason, True)
    return None


class Patience:
    """How long the trials of one agent wait for its provider."""

    def __init__(self) -> None:
        self.served = 0
        self._left: float = _PATIENCE
        """Falls with each trial that waited in vain, and recovers slowly. At zero, nothing is tried again."""

    def delay(self, refusal: Refusal, retries: int, served_before: int) -> float | None:
        """The seconds until the next try, or None to give up."""
        merely_crowded = refusal.status == 429 and self.served > served_before
        delay = _delay(refusal, retries)
        allowed = _RETRIES_WHILE_OTHERS_GET_THROUGH if merely_crowded else _RETRIES
        if refusal.transient and self._left >= 1 and delay <= _LONGEST_RETRY_AFTER_S and retries < allowed:
            return delay
        self._left = max(0, self._left - bool(retries))
        return None

    def recover(self) -> None:
        self._left = min(_PATIENCE, self._left + 0.1)


def _delay(refusal: Refusal, retries: int) -> float:
    backoff: float = min(_FIRST_DELAY_S * 2**retries, _LONGEST_DELAY_S) * random.uniform(0.5, 1)
    with contextlib.suppress(ValueError):
        return max(backoff, float(refusal.retry_after))
    from email.utils import parsedate_to_datetime

    with contextlib.suppress(ValueError):
        return max(backoff, parsedate_to_datetime(refusal.retry_after).timestamp() - time.time())
    return backoff
