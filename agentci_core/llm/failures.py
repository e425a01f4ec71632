"""What a provider's refusal means: try again later, ask in another way, or stop."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto

from agentci_core.llm.endpoint import Endpoint
from agentci_core.redaction import excerpt

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit)|credit balance|usage limits|billing_hard|quotaId\W+\w*PerDay", re.I
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|(invalid|incorrect) api key|api key (not valid|expired)", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|invalid[_ ]model|unknown model|not a valid model|model identifier is invalid", re.I
)
_ABOUT_THIS_REQUEST = re.compile(r"request too large|flagged", re.I)
_MESSAGE = re.compile(r'"(?:message|error|detail)":\s*"((?:[^"\\]|\\.)+)')
_DELAY_IN_BODY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    text: str
    headers: dict[str, str] = field(default_factory=dict)
    """With lower-case names."""


class Kind(Enum):
    FATAL = auto()
    """No request to this model can succeed."""
    REJECTED = auto()
    """This request cannot, as it stands."""
    LIMITED = auto()
    OVERLOADED = auto()
    UNREACHABLE = auto()
    BROKEN = auto()
    """The server failed, perhaps because of this request."""
    GARBLED = auto()
    """The reply was cut off or unreadable, and may have been billed."""
    SILENT = auto()
    """No reply came in time, and it may have been billed."""


class Failure(Exception):
    """One request went wrong. It never leaves this package."""

    def __init__(self, kind: Kind, why: str, *, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(why)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after


def diagnose(response: Response, endpoint: Endpoint) -> Failure:
    status, text = response.status, response.text[:20_000]
    found = _MESSAGE.search(text)
    said = f"HTTP {status}: {excerpt(' '.join((found[1] if found else response.text).split()), 300)}"
    if status in (403, 429) and _ABOUT_THIS_REQUEST.search(text):
        return Failure(Kind.REJECTED, f"refused the request ({said}).")
    if status == 402 or (status < 500 and _NO_CREDIT.search(text)):
        return Failure(Kind.FATAL, f"has no quota left ({said}). Add credit, or use another key. {endpoint.key_advice}")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        return Failure(Kind.FATAL, f"refused the key ({said}). {endpoint.key_advice}")
    if 300 <= status < 400 or status in (404, 405) or (status == 400 and _NO_MODEL.search(text)):
        fix = "Check the model's name, and its address if you gave one."
        if endpoint.provider == "ollama":
            fix = f"Run `ollama pull {endpoint.model}`."
        return Failure(Kind.FATAL, f"was not found at {endpoint.host} ({said}). {fix}")
    if status == 429:
        return Failure(Kind.LIMITED, f"is rate-limited ({said}).", retry_after=_retry_after(response))
    if status in (503, 529):
        return Failure(Kind.OVERLOADED, f"is overloaded ({said}).", retry_after=_retry_after(response))
    if status >= 500 or status in (408, 409):
        return Failure(Kind.BROKEN, f"failed ({said}).", detail=text, retry_after=_retry_after(response))
    return Failure(Kind.REJECTED, f"refused the request ({said}).", detail=text)


def unreachable(endpoint: Endpoint, cause: object) -> Failure:
    why = (
        f"could not be reached at {endpoint.host} ({excerpt(str(cause))}). Check the address, and that the server runs."
    )
    return Failure(Kind.UNREACHABLE, why)


def garbled(cause: object) -> Failure:
    return Failure(Kind.GARBLED, f"sent a broken reply ({excerpt(str(cause))}).")


def _retry_after(response: Response) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := response.headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    found = _DELAY_IN_BODY.search(response.text)  # Gemini's way
    return float(found[1]) if found else None
