"""One reading of a provider's error, for agents and for judges."""

import json

import pytest

from agentci_core.agents.provider_errors import unavailable_for_status
from agentci_core.llm.errors import ModelError
from agentci_core.llm.provider_errors import Cause, classify
from agentci_core.model.config import ModelRef
from tests.agents.driving import models
from tests.helpers.fake_model import Reply


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (429, {"code": "insufficient_quota"}, Cause.NO_CREDIT),
        (400, {"message": "Your credit balance is too low."}, Cause.NO_CREDIT),
        (429, {"message": "Too many tokens per day, please wait."}, Cause.NO_CREDIT),
        (429, {"message": "Too many tokens, please wait."}, Cause.RATE_LIMIT),
        (429, {"message": "Request too large for gpt-4o."}, Cause.WRONG_REQUEST),
        (400, {"reason": "API_KEY_INVALID"}, Cause.BAD_KEY),
        (400, {"message": "The provided model identifier is invalid."}, Cause.NO_MODEL),
        (403, {"message": "Your input was flagged."}, Cause.FILTERED),
        (413, {}, Cause.WRONG_REQUEST),
        (413, {"message": "Request too large for `m` on tokens per minute (TPM)"}, Cause.TOO_LARGE_FOR_ACCOUNT),
        (429, {"message": "Request too large for m on tokens per min (TPM)"}, Cause.TOO_LARGE_FOR_ACCOUNT),
        (402, {"message": "You requested up to 8192 tokens, but can only afford 700."}, Cause.TOO_LARGE_FOR_ACCOUNT),
        (402, {"message": "You requested up to 8192 tokens, but can only afford 0."}, Cause.NO_CREDIT),
        (402, {"metadata": {"reason": "weight_exceeds_budget"}}, Cause.TOO_LARGE_FOR_ACCOUNT),
        (402, {"metadata": {"limit_source": "openrouter_in_flight_budget"}}, Cause.RATE_LIMIT),
        (402, {"metadata": {"limit_source": "openrouter_credits"}}, Cause.NO_CREDIT),
        (429, {"code": "insufficient_quota", "message": "See /model-studio/error-code#token-limit"}, Cause.RATE_LIMIT),
        (429, {"code": "insufficient_quota", "message": "Allocated quota exceeded"}, Cause.RATE_LIMIT),
        (429, {"code": "insufficient_quota", "message": "Free allocated quota exceeded"}, Cause.NO_CREDIT),
        (400, {"__type": "ServiceQuotaExceededException"}, Cause.RATE_LIMIT),
        (429, {"__type": "ThrottlingException", "message": "Too many tokens per day"}, Cause.NO_CREDIT),
        (429, {"code": "organization_usage_limit_exceeded"}, Cause.NO_CREDIT),
        (429, {"code": "credit_balance_exhausted"}, Cause.NO_CREDIT),
        (429, {"message": "Your prepayment credits are depleted."}, Cause.NO_CREDIT),
        (429, {"message": "Rate limit exceeded: free-models-per-day"}, Cause.NO_CREDIT),
        (400, {"code": "model_decommissioned"}, Cause.NO_MODEL),
        (410, {}, Cause.NO_MODEL),
        (400, {"code": "tool_use_failed", "failed_generation": 'Say "insufficient balance"'}, Cause.WRONG_REQUEST),
        (424, {}, Cause.SERVER_ERROR),
        (200, {"type": "overloaded_error"}, Cause.OVERLOADED),
        (200, {"type": "throttlingException"}, Cause.RATE_LIMIT),
        (200, {"type": "validationException"}, Cause.WRONG_REQUEST),
        (200, {"code": "context_length_exceeded"}, Cause.WRONG_REQUEST),
        (200, {"code": "insufficient_quota"}, Cause.NO_CREDIT),
        (200, {"code": 402}, Cause.NO_CREDIT),
        (200, {"type": "never heard of"}, Cause.SERVER_ERROR),
    ],
)
def test_an_errors_cause(status, error, cause):
    assert classify(status, json.dumps(error)) is cause


def test_a_services_own_400_is_never_taken_for_a_providers_failure():
    assert unavailable_for_status(400, "Insufficient balance on this gift card.") is None


async def test_a_judge_is_given_up_at_once_for_a_spend_limit_inside_a_200(fake_model):
    fake_model.replies(Reply(body={"error": {"code": 402, "message": "Add funds."}}))

    async with models() as llm:
        with pytest.raises(ModelError, match=r"has no quota left \(an error inside the reply: Add funds.\)"):
            await llm.complete(ModelRef(model="gpt-4o-mini"), [], temperature=None, role="judge")

    assert len(fake_model.requests) == 1
