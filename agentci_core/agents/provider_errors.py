"""A provider's failure as the retry loop sees it, and how to find one in an exception when traffic was not seen."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agentci_core.agents.failures import Raised
from agentci_core.llm import provider_errors
from agentci_core.support import retry

_FIRST_DELAY_S = 0.5
_LONGEST_DELAY_S = 4
_LONGEST_RETRY_AFTER_S = 60
_RETRIES = 3
_RETRIES_WHILE_OTHERS_GET_THROUGH = 10
_PATIENCE = 8

_PASSED_ON = (401, 402, 403, 407, 408, 413, 429)
"""With 5xx, the statuses that may be a provider's. A service's own 400 may well say "insufficient balance"."""
SDK_ERRORS = {"APIConnectionError", "APITimeoutError", "RateLimitError", "InternalServerError", "OverloadedError"}
"""Names of the classes by which openai, anthropic and the SDKs that copy them report a failure that may pass."""
# Names of classes or their bases in the standard library, httpx, requests, aiohttp and botocore.
_TRANSIENT = SDK_ERRORS | {
    *("ConnectionError", "ConnectionRefusedError", "ConnectionResetError", "gaierror", "IncompleteRead"),
    *("NetworkError", "ConnectError", "TimeoutException", "RemoteProtocolError", "ProxyError"),
    *("ConnectTimeout", "ReadTimeout", "ChunkedEncodingError", "ClientConnectionError", "HTTPClientError"),
}
_TRANSIENT_WORDS = re.compile(
    r"\(Throttling\w*\)|overloaded_error|ECONNREFUSED|<urlopen error (timed out|.*\[Errno (?!2\]|13\]|21\])-?\d+\])"
)
_LASTING = {"AuthenticationError", "PermissionDeniedError"}
_LASTING_WORDS = re.compile(
    r"insufficient_quota|credit balance is too low|API usage limits|API_KEY_INVALID"
    r"|\((ExpiredToken|UnrecognizedClient)\w*\)"
)
FULL_DISK = re.compile("No space left on device|ENOSPC|Disk quota exceeded|database or disk is full")
# With no key, an SDK raises before it sends anything, so the traffic shows nothing.
_NO_KEY = {"NoCredentialsError", "PartialCredentialsError", "DefaultCredentialsError", "RefreshError"}
_NO_KEY_WORDS = re.compile(
    r"Missing credentials|Could not resolve (authentication method|(AWS )?credentials)|Missing key inputs"
    r"|\b(no|missing|set the|did not find) \W?\w*api[_ ]key"
    r"|api[_ ]key\W?( \w+){0,2} (must be set|is missing|is not set)|^ ?'\w*API_KEY'$",
    re.I,
)


@dataclass(frozen=True)
class Refusal:
    reason: str
    transient: bool
    """Whether trying again can help."""
    status: int | None = None
    retry_after: float | None = None
    in_own_traffic: bool = False
    """Whether one of the trial's own model calls was seen to fail."""
    timed_out: bool = False
    """Whether it took the trial's whole time, which makes each retry slow."""
    needs_own_process: bool = False
    """Whether it may have been another trial's. Only a try with the process to itself can tell."""


def refusal_for_status(status: int, reason: str, retry_after: str = "") -> Refusal | None:
    """Reads the status that a service answered with, or that an exception carries."""
    if status < 500 and status not in _PASSED_ON:
        return None
    cause = provider_errors.classify(status, reason)
    if cause not in (*provider_errors.TRANSIENT, *provider_errors.LASTING):
        return None
    is_rate_limit = cause is provider_errors.Cause.RATE_LIMIT
    transient = is_rate_limit or (cause in provider_errors.TRANSIENT and not _LASTING_WORDS.search(reason))
    wait = retry.retry_after({"retry-after": retry_after})
    return Refusal(reason, transient, 429 if is_rate_limit else status, wait)


def is_missing_key(error: Raised) -> bool:
    return bool(_NO_KEY.intersection(error.classes) or (not error.status and _NO_KEY_WORDS.search(error.message)))


def refusal_among(chain: Sequence[Raised], reason: str, was_seen: Callable[[Raised], bool]) -> Refusal | None:
    """Returns the refusal behind an exception and its causes. It skips those whose request `was_seen` and judged."""
    for error in chain:
        if "MockedError" in error.classes:  # the scenario asked for it, so trying again would change nothing
            continue
        message = error.message
        if is_missing_key(error) or FULL_DISK.search(message) or "UnreadableStream" in error.classes:
            return Refusal(reason, False)
        if was_seen(error):
            continue
        is_throttled = error.status == 429 and provider_errors.classify(429, message) in provider_errors.TRANSIENT
        if _LASTING.intersection(error.classes) or (_LASTING_WORDS.search(message) and not is_throttled):
            return Refusal(reason, False)
        if "BrokenStream" in error.classes:  # like a service's 500, it may be a provider's failure passed on
            cause = provider_errors.classify(200, message)
            if cause in (*provider_errors.TRANSIENT, *provider_errors.LASTING):
                return Refusal(reason, cause in provider_errors.TRANSIENT)
        if error.status and (refusal := refusal_for_status(error.status, reason, error.retry_after)):
            return refusal
        if "BrokenPipeError" in error.classes:  # a ConnectionError by descent, but usually the agent's own child
            continue
        if _TRANSIENT.intersection(error.classes) or _TRANSIENT_WORDS.search(message):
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
        delay = max(retry.backoff(retries, _FIRST_DELAY_S, _LONGEST_DELAY_S), refusal.retry_after or 0)
        allowed = 1 if refusal.timed_out else _RETRIES
        if merely_crowded:
            allowed = _RETRIES_WHILE_OTHERS_GET_THROUGH
        if refusal.transient and self._left >= 1 and delay <= _LONGEST_RETRY_AFTER_S and retries < allowed:
            return delay
        self._left = max(0, self._left - bool(retries))
        return None

    def recover(self) -> None:
        self._left = min(_PATIENCE, self._left + 0.1)
