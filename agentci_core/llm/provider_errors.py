"""Classifies a provider's error response, for a judge's requests and an agent's alike."""

import re
from enum import Enum, auto

from agentci_core.redaction import excerpt


class Cause(Enum):
    NO_CREDIT = auto()
    BAD_KEY = auto()
    NO_MODEL = auto()
    WRONG_REQUEST = auto()
    """The request cannot be served as it stands: it is too long, say."""
    TOO_LARGE_FOR_ACCOUNT = auto()
    """The prompt and `max_tokens` together exceed the account's limit or credit. Only a smaller request can succeed."""
    FILTERED = auto()
    """The provider's content filter refused the prompt."""
    RATE_LIMIT = auto()
    OVERLOADED = auto()
    SERVER_ERROR = auto()


LASTING = (Cause.NO_CREDIT, Cause.BAD_KEY, Cause.TOO_LARGE_FOR_ACCOUNT)
"""The account is at fault, and waiting does not help."""
TRANSIENT = (Cause.RATE_LIMIT, Cause.OVERLOADED, Cause.SERVER_ERROR)

_LONGEST_TEXT = 20_000
# The patterns are compiled on first use, since most runs meet no error.
_NO_CREDIT = (
    r"(?i)insufficient[_ ](quota|balance|credit)|credit balance|usage limits|billing_(hard|error)|quotaId\W+\w*PerDay"
    r"|spend(ing)?[_ ](limit|cap)|budget[_ ](has been )?exceeded|too many tokens per day|credit_balance_exhausted"
    r"|usage_limit_exceeded|credits are depleted|free-models-per-day"
)
# Rate limits that look like something else: OpenRouter's 402, Alibaba's `insufficient_quota` and AWS's 400.
_DISGUISED_RATE_LIMIT = (
    r"(?i)in_flight_budget|current in-flight requests|error-code#token-limit|(?<!free )allocated quota exceeded"
    r"|ThrottlingException|ServiceQuotaExceededException"
)
_TOO_LARGE_FOR_ACCOUNT = r"(?i)request too large.{0,300}tokens per min|weight_exceeds_budget|can only afford [1-9]"
# Groq quotes what the model wrote, and OpenRouter the prompt. A bank's agent may well say "insufficient balance".
_QUOTED_TEXT = r'("(?:failed_generation|flagged_input)":\s*")(?:[^"\\]|\\.)*'
_DAILY_LIMIT = "(?i)per day"
_BAD_KEY = (
    r"(?i)API_KEY_INVALID|(invalid|incorrect) api key|api key (not valid|expired)|ExpiredToken|UnrecognizedClient"
)
_NO_MODEL = (
    r"(?i)model_not_found|invalid[_ ]model|unknown model|not a valid model|model identifier is invalid"
    r"|model_decommissioned|has been decommissioned|model not exist"
)
_TOO_LARGE = "(?i)request too large"
_FILTERED = r"(?i)flagged|content[_ ](filter|policy)"
_STATUS_INSIDE = r'"(?:code|status|status_code)":\s*"?([45]\d\d)\b'
_ERROR_TYPES = {
    400: r'(?i)"(invalid_request_error|invalid_prompt|context_length_exceeded|validationException)"',
    401: r'(?i)"(authentication_error|permission_error|accessDeniedException)"',
    429: r'(?i)"(rate_limit_\w+|throttlingException|insufficient_quota|billing_error)"',
    503: r'(?i)"(overloaded_error|serviceUnavailableException)"',
}
_MESSAGE = r'"(?:message|error|detail)":\s*"((?:[^"\\]|\\.)+)'


def classify(status: int, body: str) -> Cause:
    """Returns the cause of an error.

    With a status below 300, `body` is an error inside the reply, such as a stream's.
    """
    text = without_quoted_text(body)
    if status < 300:
        status = _status_inside(text)
    if status in (400, 403, 429) and re.search(_FILTERED, text):
        return Cause.FILTERED
    if status < 500 and re.search(_TOO_LARGE_FOR_ACCOUNT, text):
        return Cause.TOO_LARGE_FOR_ACCOUNT
    if status < 500 and re.search(_DISGUISED_RATE_LIMIT, text) and not re.search(_DAILY_LIMIT, text):
        return Cause.RATE_LIMIT
    if status in (403, 429) and re.search(_TOO_LARGE, text):
        return Cause.WRONG_REQUEST
    if status == 402 or (status < 500 and re.search(_NO_CREDIT, text)):
        return Cause.NO_CREDIT
    if status in (401, 403, 407) or (status == 400 and re.search(_BAD_KEY, text)):
        return Cause.BAD_KEY
    if status < 400 or status in (404, 405, 410) or (status == 400 and re.search(_NO_MODEL, text)):
        return Cause.NO_MODEL
    if status == 429:
        return Cause.RATE_LIMIT
    if status in (503, 529):
        return Cause.OVERLOADED
    # Bedrock gives 424 when the model fails, and Groq 498 when it has no capacity.
    return Cause.SERVER_ERROR if status >= 498 or status in (408, 409, 424) else Cause.WRONG_REQUEST


def without_quoted_text(body: str) -> str:
    """Returns the start of an error's body, without any text of the user's or the model's that it quotes."""
    return re.sub(_QUOTED_TEXT, r"\1", body[:_LONGEST_TEXT])


def _status_inside(text: str) -> int:
    """Returns the status that this error would have had. One of an unknown type is taken for the provider's."""
    if found := re.search(_STATUS_INSIDE, text):
        return int(found[1])
    return next((status for status, types in _ERROR_TYPES.items() if re.search(types, text)), 500)


def quote(status: int, body: str) -> str:
    """Returns the status and the provider's own message, shortened and without secrets."""
    found = re.search(_MESSAGE, body[:_LONGEST_TEXT])
    message = excerpt(" ".join((found[1] if found else body).split()), 300)
    return f"{'an error inside the reply' if status < 300 else f'HTTP {status}'}: {message}".removesuffix(": ")
