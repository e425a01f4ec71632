"""Says how often and for how long a failed request to a model is retried. Every such number is here."""

from typing import NamedTuple

from agentci_core.llm.failures import Kind

ATTEMPTS = 6
"""How often one request is sent while it fails in a way that it may itself have caused."""
COUNTED_AS_ATTEMPT = (Kind.BROKEN, Kind.GARBLED, Kind.SILENT)
FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.25, 8.0
PROBE_OTHERS_AFTER_S = 15
"""How long a judge may take over its first answer before the other judges are probed."""

_TIMEOUT_S, _TIMEOUT_IF_PROVIDER_DOWN_S = 90, 12
_ONE_RATE_LIMIT_S = 62  # rate limits are counted by the minute, so only a longer refusal is final
_UNTIL_FIRST_ANSWER_S = {Kind.SILENT: 0, Kind.UNREACHABLE: 1.5, Kind.BROKEN: 7, Kind.GARBLED: 7}


class RetryLimits(NamedTuple):
    """When a model that keeps failing is given up."""

    failing_s: float
    """How long it may fail."""
    waiting_s: float
    """How long it may fail, counting the further wait that its `Retry-After` asks for."""


def retry_limits(kind: Kind, *, has_answered: bool, provider_is_down: bool) -> RetryLimits:
    """Returns the limits for this kind of failure. A model that never answered is more likely set up wrongly.

    If the provider is known to be down, they are short: a screen, a panel and a fallback must not each wait in full.
    """
    failing_s = _ONE_RATE_LIMIT_S if has_answered else _UNTIL_FIRST_ANSWER_S.get(kind, _ONE_RATE_LIMIT_S)
    if provider_is_down:
        return RetryLimits(min(failing_s, 1.5), _TIMEOUT_IF_PROVIDER_DOWN_S)
    return RetryLimits(failing_s, 300 if has_answered else _TIMEOUT_S)


def default_timeout(*, provider_is_down: bool) -> float:
    """Returns the seconds that a request waits for its reply, unless the model has its own `timeout`."""
    return _TIMEOUT_IF_PROVIDER_DOWN_S if provider_is_down else _TIMEOUT_S
