"""Classifies a failed request, to decide whether to retry it, change it or stop."""

from dataclasses import dataclass, field
from enum import Enum, auto

from agentci_core.llm.endpoint import Endpoint
from agentci_core.llm.provider_errors import Cause, classify, quote, without_quoted_text
from agentci_core.redaction import excerpt
from agentci_core.support.retry import retry_after


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    text: str
    headers: dict[str, str] = field(default_factory=dict)
    """With lower-case names."""


class Kind(Enum):
    """How a request failed."""

    FATAL = auto()
    """No request to this model can succeed."""
    REJECTED = auto()
    """This request cannot succeed as it stands."""
    TOO_LARGE = auto()
    """This request cannot succeed unless it asks for a shorter reply."""
    LIMITED = auto()
    """The provider's rate limit was reached."""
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

    def __init__(
        self, kind: Kind, why: str, *, detail: str = "", retry_after: float | None = None, is_wrong: bool = False
    ) -> None:
        super().__init__(why)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after
        self.is_wrong = is_wrong
        """Whether the request itself is at fault."""


def diagnose(response: Response, endpoint: Endpoint) -> Failure:
    """Turns an error response into a Failure whose message says what to do."""
    said, detail = quote(response.status, response.text), without_quoted_text(response.text)
    wait = retry_after(response.headers, response.text)
    match classify(response.status, response.text):
        case Cause.NO_CREDIT:
            advice = f"Add credit, or use another key. {endpoint.key_advice}"
            return Failure(Kind.FATAL, f"has no quota left ({said}). {advice}")
        case Cause.BAD_KEY:
            return Failure(Kind.FATAL, f"refused the key ({said}). {endpoint.key_advice}")
        case Cause.NO_MODEL:
            fix = "Check the model's name, and its address if you gave one."
            if endpoint.provider == "ollama":
                fix = f"Run `ollama pull {endpoint.model}`."
            return Failure(Kind.FATAL, f"was not found at {endpoint.host} ({said}). {fix}")
        case Cause.RATE_LIMIT:
            return Failure(Kind.LIMITED, f"is rate-limited ({said}).", retry_after=wait)
        case Cause.OVERLOADED:
            return Failure(Kind.OVERLOADED, f"is overloaded ({said}).", retry_after=wait)
        case Cause.SERVER_ERROR:
            return Failure(Kind.BROKEN, f"failed ({said}).", detail=detail, retry_after=wait)
        case Cause.FILTERED:
            return Failure(Kind.REJECTED, f"refused the request ({said}).")
        case Cause.TOO_LARGE_FOR_ACCOUNT:
            why = f"refused a request as too large for the account ({said}). Raise its limit, or add credit."
            return Failure(Kind.TOO_LARGE, why)
        case Cause.WRONG_REQUEST if "json_validate_failed" in detail:  # Groq's 400 for a sample that came out wrong
            return garbled(said)
        case Cause.WRONG_REQUEST:
            return Failure(Kind.REJECTED, f"refused the request ({said}).", detail=detail, is_wrong=True)


def unreachable(endpoint: Endpoint, cause: object) -> Failure:
    why = (
        f"could not be reached at {endpoint.host} ({excerpt(str(cause))}). Check the address, and that the server runs."
    )
    return Failure(Kind.UNREACHABLE, why)


def garbled(cause: object) -> Failure:
    return Failure(Kind.GARBLED, f"sent a broken reply ({excerpt(str(cause))}).")
