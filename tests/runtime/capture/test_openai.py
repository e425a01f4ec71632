import pytest

from agentci_core.llm.ledger import Ledger
from agentci_core.llm.model_table import listing
from agentci_core.model.scenario import Scenario
from tests.agents.driving import scenario
from tests.helpers.fake_model import Reply
from tests.runtime.capture.playing import NO_TOOLS_SEEN, TWO_LOOKUPS, calls, lookup, play, seen, source

SDK = source("openai_sdk")
WAYS = ["chat", "chat_parsed", "chat_raw", "chat_streaming_response", "chat_streamed", "chat_async"]
WAYS += ["responses", "responses_streamed"]
PRICES = listing("gpt-4o-mini")
ONE_CALL_USD = 100 * PRICES["input_cost_per_token"] + 10 * PRICES["output_cost_per_token"]


@pytest.mark.heavy
async def test_every_way_of_calling_the_sdk_is_seen_and_sends_what_it_would_without_capture(project, shop_model):
    answers = await play(project, SDK, *WAYS)
    sent = [(request.body, sorted(request.headers)) for request in shop_model.requests]
    shop_model.requests.clear()
    unwatched = await play(project, SDK, *WAYS, capture=False)

    assert {way: seen(answer) for way, answer in answers.items()} == dict.fromkeys(WAYS, TWO_LOOKUPS)
    assert [answer.cost_usd for answer in answers.values()] == pytest.approx([2 * ONE_CALL_USD] * len(WAYS))
    assert {seen(answer)[:3] for answer in unwatched.values()} == {(None, "It has shipped.", None)}
    counted = [name for name, answer in unwatched.items() if answer.input_tokens]
    assert counted == ["chat_streamed", "responses_streamed"]  # they return the stream itself, with its usage
    assert [(request.body, sorted(request.headers)) for request in shop_model.requests] == sent


async def test_only_what_was_observed_is_claimed(project, shop_model):
    asked = {"id": "call_0", "type": "function", "function": {"name": "earlier", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "call_0", "content": "old"},
        {"role": "user", "content": "And 8"},
    ]
    ledger = Ledger(None)

    answers = await play(
        project,
        SDK,
        ("chat", scenario("Hello")),
        ("chat_raw", Scenario(scenario_id="s", conversation=history)),
        *("without_tools", "structured", "unpriced", "uncounted", "embeds", "reports_itself", "raises", "exits"),
        ledger=ledger,
    )

    assert calls(answers["chat"]) == []
    assert calls(answers["chat_raw"]) == [lookup(8)]
    assert seen(answers["without_tools"]) == NO_TOOLS_SEEN
    assert answers["structured"].output == '{"status": "Fine."}'
    assert (answers["unpriced"].cost_usd, answers["unpriced"].input_tokens) == (None, 200)
    assert ledger.usage().cost_usd == pytest.approx(ONE_CALL_USD)
    assert seen(answers["uncounted"]) == (None, "It has shipped.", None, None, None)
    assert answers["uncounted"].cost_usd is None
    unpriced, uncounted = ledger.notes
    assert "The price of house-model is unknown" in unpriced
    assert "gpt-4o-mini did not report its tokens" in uncounted
    assert answers["embeds"].cost_usd == pytest.approx(2 * listing("text-embedding-3-small")["input_cost_per_token"])
    own = answers["reports_itself"]
    assert (own.tool_names, own.cost_usd, own.input_tokens, own.output_tokens) == (["own"], 2, 1, 20)
    for crash in (answers["raises"], answers["exits"]):
        assert (crash.outcome, calls(crash)) == ("crashed", [lookup(7), lookup(7)])
        assert crash.cost_usd == pytest.approx(2 * ONE_CALL_USD)


@pytest.mark.heavy
async def test_a_trial_that_times_out_keeps_its_calls(project, shop_model):
    answers = await play(project, SDK, "hangs", timeout=8)

    assert seen(answers["hangs"]) == ("The agent timed out after 8 s.", "", [lookup(7), lookup(7)], 200, 20)


def test_a_skipped_tool_is_red_and_cached_tokens_cost_less(project, fake_model):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    choice = {"index": 0, "message": {"role": "assistant", "content": "It has shipped."}}
    fake_model.replies(Reply(body={"model": "gpt-4o-mini", "choices": [choice], "usage": usage}))
    checks = [{"type": "tool_called", "name": "lookup_order"}]
    project.suite(SDK, [{"scenario_id": "a", "input": "7", "checks": checks}], agent_function="chat", concurrency=1)

    code, run = project.eval()

    saved = 60 * (PRICES["input_cost_per_token"] - PRICES["cache_read_input_token_cost"])
    assert code == 1
    assert run["usage"]["cost_usd"] == pytest.approx(len(fake_model.requests) * (ONE_CALL_USD - saved))
    assert run["usage"]["unpriced"] == []
