import asyncio

import pytest

from agentci_core.llm.errors import BudgetSpent, ModelError
from agentci_core.llm.ledger import Ledger
from tests.helpers.fake_model import Reply
from tests.helpers.project import statuses
from tests.llm.helpers import ask, ask_once, conversation, judged_suite, opened, ref

DOLLAR_A_THOUSAND = {"model": "openai/mine", "price": {"input": 0, "output": 1000}}


async def test_tokens_and_cost_are_counted_by_model(fake_model):
    fake_model.replies(Reply(tokens=(1000, 100)))

    async with opened(ledger := Ledger(None)) as models:
        for model in ("gpt-4o-mini", "gpt-4o-mini", DOLLAR_A_THOUSAND):
            await ask(models, model)
        await models.complete(ref("gpt-4o"), conversation(), temperature=None, role="agent")
    ledger.add_agent_cost(1)

    usage = ledger.usage()
    mini = usage.models["gpt-4o-mini"]
    assert (mini.calls, mini.input_tokens, mini.output_tokens, usage.judge_calls) == (2, 2000, 200, 3)
    assert mini.cost_usd == pytest.approx(0.00042)
    assert usage.cost_usd == pytest.approx(0.00042 + 0.1 + 0.0035 + 1)


async def test_a_long_prompt_is_priced_at_the_long_rate(fake_model):
    fake_model.replies(Reply(tokens=(300_000, 1000)))

    await ask_once("gpt-5.4", ledger=(ledger := Ledger(None)))

    assert ledger.usage().cost_usd == pytest.approx(300_000 * 5e-6 + 1000 * 22.5e-6)


async def test_an_unknown_price_is_said_not_counted_as_free(fake_model):
    await ask_once("openai/mine", ledger=(ledger := Ledger(None)))

    assert (ledger.usage().unpriced, ledger.usage().models["openai/mine"].cost_usd) == (["openai/mine"], None)
    assert "The price of openai/mine is unknown" in ledger.notes[0]


async def test_a_budget_refuses_a_model_of_unknown_price_but_never_a_local_one(fake_model):
    with pytest.raises(ModelError, match=r"`budget_usd` cannot be kept.*prices: "):
        await ask_once("openai/mine", ledger=Ledger(100))
    assert not fake_model.requests

    assert await ask_once({"model": "openai/mine", "base_url": fake_model.url}, ledger=(ledger := Ledger(0))) == 10
    assert (ledger.usage().models["openai/mine"].cost_usd, ledger.notes) == (0, [])


async def test_a_reply_without_token_counts_is_not_free(fake_model):
    fake_model.replies(Reply(body={"choices": [{"message": {"content": '{"score": 1}'}}]}))

    await ask_once(ledger=(ledger := Ledger(None)))

    assert ledger.usage().cost_usd > 0
    assert "estimated" in ledger.notes[0]


@pytest.mark.parametrize(("output_tokens", "calls"), [(2048, 4), (100, 80)])
async def test_the_budget_is_a_hard_stop_with_many_requests_in_flight(fake_model, output_tokens, calls):
    fake_model.replies(Reply(tokens=(10, output_tokens), delay=0.002))

    async with opened(ledger := Ledger(10)) as models:
        results = await asyncio.gather(*(ask(models, DOLLAR_A_THOUSAND) for _ in range(100)), return_exceptions=True)

    assert len(fake_model.requests) == results.count(10) == calls
    assert all(isinstance(result, BudgetSpent) for result in results if result != 10)
    assert ledger.usage().cost_usd <= 10


async def test_a_lost_reply_may_have_been_billed(fake_model):
    fake_model.replies(Reply(disconnect=True))

    with pytest.raises(BudgetSpent):
        await ask_once(DOLLAR_A_THOUSAND, ledger=Ledger(3))
    assert len(fake_model.requests) == 1


async def test_under_a_budget_no_request_goes_without_a_limit_on_its_reply(fake_model):
    fake_model.replies(Reply(status=400, text="max_tokens is not supported"))

    async with opened(Ledger(10)) as models:
        with pytest.raises(ModelError, match="max_tokens is not supported"):
            await models.complete(ref("gpt-4o-mini"), conversation(), temperature=None, role="agent")

    assert [request.max_tokens for request in fake_model.requests] == [2048, 2048]


async def test_a_cancelled_call_gives_its_reservation_back():
    ledger = Ledger(1)

    async def hold(seconds):
        async with ledger.reserve(1):
            await asyncio.sleep(seconds)

    first, second = asyncio.create_task(hold(600)), asyncio.create_task(hold(0))
    await asyncio.sleep(0.01)
    assert not second.done()
    first.cancel()
    await asyncio.wait_for(second, 30)


def test_a_spent_budget_ends_the_run_as_an_error(project, fake_model):
    fake_model.replies(Reply(tokens=(10, 2000)))
    judged_suite(project, 5, judge=DOLLAR_A_THOUSAND, budget_usd=5)

    code, run = project.eval()

    assert (code, sorted(statuses(run).values())) == (3, ["passed"] * 2 + ["unscored"] * 3)
    assert run["usage"]["cost_usd"] == pytest.approx(4)
