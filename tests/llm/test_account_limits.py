"""Refusals that depend on the account's limits, and that a smaller or a later request gets past."""

import pytest

from agentci_core.llm.errors import TooLargeForAccount
from tests.helpers.fake_model import Reply
from tests.helpers.project import statuses
from tests.llm.helpers import ask, ask_once, conversation, opened, ref
from tests.llm.test_unpriced_budget import AGENT, PLAIN

REASONER = "gpt-6.1-terra"
GROQ = Reply(status=413, text="Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 8400")
CANNOT_AFFORD = Reply(status=402, text="Add credits, or lower max_tokens. You can only afford 3000.")
IN_FLIGHT = Reply(
    status=402,
    body={"error": {"code": 402, "message": "Wait.", "metadata": {"limit_source": "openrouter_in_flight_budget"}}},
    headers={"Retry-After": "0.01"},
)


def rooms(fake_model):
    return [request.max_tokens for request in fake_model.requests]


@pytest.mark.parametrize("refusal", [GROQ, CANNOT_AFFORD])
async def test_the_room_for_a_reply_is_halved_until_it_fits_and_is_remembered(fake_model, refusal):
    fake_model.script = lambda request: refusal if request.max_tokens > 3000 else None

    async with opened() as models:
        assert [await ask(models, REASONER), await ask(models, REASONER)] == [10, 10]

    assert rooms(fake_model) == [8192, 4096, 2048, 2048]


async def test_free_text_gets_a_limit_only_once_the_provider_needs_one(fake_model):
    fake_model.script = lambda request: "Hello" if request.max_tokens else CANNOT_AFFORD

    async with opened() as models:
        reply = await models.complete(ref(REASONER), conversation(), temperature=None, role="agent")

    assert (reply.text, rooms(fake_model)) == ("Hello", [None, 8192])


async def test_a_reply_that_needs_more_room_than_the_account_allows_is_an_error_and_no_answer(fake_model):
    cut_short = Reply(text="Half of an", finish="length")
    fake_model.script = lambda request: cut_short if 0 < (request.max_tokens or 0) < 3000 else GROQ

    async with opened() as models:
        with pytest.raises(TooLargeForAccount, match=r"Limit 8000.*Raise its limit"):
            await models.complete(ref(REASONER), conversation(), temperature=None, role="agent")

    assert rooms(fake_model) == [None, 8192, 4096, 2048, 8192, 4096]


@pytest.mark.parametrize(
    "refusal",
    [
        IN_FLIGHT,
        Reply(status=429, code="insufficient_quota", text="See error-code#token-limit", headers={"Retry-After": "0"}),
        Reply(status=400, body={"error": {"code": "json_validate_failed", "failed_generation": "insufficient credit"}}),
    ],
)
async def test_a_judge_asks_again_after_a_passing_refusal(fake_model, refusal):
    fake_model.replies(refusal, None)

    assert (await ask_once(), len(fake_model.requests)) == (10, 2)


@pytest.mark.heavy
@pytest.mark.parametrize(("refusal", "status", "requests"), [(IN_FLIGHT, "passed", 2), (GROQ, "unscored", 1)])
def test_an_agent_is_not_blamed_for_its_accounts_limit(project, fake_model, refusal, status, requests):
    fake_model.replies(refusal, None)
    project.suite(AGENT, [PLAIN])

    assert (statuses(project.eval()[1]), len(fake_model.requests)) == ({"s": status}, requests)
