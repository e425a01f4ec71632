"""A tool runs for real only where the trace shows that it is a handoff."""

import json

import pytest

from tests.authoring.traces.exports import ANSWER, ASKED, agent, chat, span, tool

AUTOGEN = "Transferred to billing, adopting the role of billing immediately."
LANGGRAPH = "Successfully transferred to billing"


@pytest.mark.parametrize(
    ("name", "arguments", "result", "next_agent", "is_real"),
    [
        ("transfer_to_billing_desk", None, {"assistant": "Billing Desk"}, None, True),
        ("escalate", {"reason": "angry"}, {"assistant": "Billing"}, "invoke_agent Billing", True),
        ("transfer_to_billing", None, AUTOGEN, None, True),
        ("transfer_to_billing", {"task": "Refund it"}, LANGGRAPH, "billing", True),
        ("transfer_to_billing", None, None, "billing.task", True),
        ("transfer_to_agent", {"agent_name": "billing"}, {"result": None}, "agent_run [billing]", True),
        ("transfer_to_account", {"account": "A-17", "amount": 500}, {"id": "TX-9041"}, None, False),
        ("transfer_to_account", {"amount": 500}, None, "account", False),
        ("transfer_to_billing", None, None, None, False),
        ("transfer_to_billing", None, None, "summarize", False),
        ("transfer_to_billing", {"amount": 500}, LANGGRAPH, None, False),
        ("transfer_to_billing", None, {"ticket": 7}, "billing", False),
        ("transfer_to_agent", {"agent_name": "Dana"}, None, "billing", False),
        ("who_is_on_duty", None, {"assistant": "Dana"}, None, False),
    ],
)
def test_a_handoff_needs_evidence(ingest, name, arguments, result, next_agent, is_real):
    spans = [span(1, agent(ASKED, ANSWER), end=9), span(2, tool(name, arguments, result), parent=1)]
    spans += [span(3, agent(ASKED, ANSWER), parent=1, name=next_agent)] if next_agent else []

    [scenario] = ingest(spans, "--no-redact").scenarios

    [mock] = scenario["tool_mocks"]
    assert (mock["name"], mock.get("real", False), "result" in mock) == (name, is_real, not is_real)
    assert [call["name"] for call in scenario["expected_tool_calls"]] == [name]


def test_an_agent_that_started_before_the_call_did_not_take_over(ingest):
    spans = [span(1, agent(ASKED, ANSWER), end=9, name="billing"), span(2, tool("transfer_to_billing"), parent=1)]
    result = ingest(spans)
    assert "real" not in result.scenarios[0]["tool_mocks"][0]
    assert "1 possible handoff that only a tool's name suggests" in result.said


@pytest.mark.parametrize(
    ("results", "is_real"),
    [
        ([{"assistant": "Account"}], True),
        ([{"id": "TX-1"}], False),
        ([{"assistant": "Account"}, {"id": "TX-1"}], False),
    ],
)
def test_in_a_logged_chat_every_call_of_the_tool_must_be_a_handoff(ingest, results, is_real):
    between = []
    for at, result in enumerate(results):
        call = {"id": f"c{at}", "type": "function", "function": {"name": "transfer_to_account", "arguments": "{}"}}
        between.append({"role": "assistant", "tool_calls": [call]})
        between.append({"role": "tool", "tool_call_id": f"c{at}", "content": json.dumps(result)})

    [scenario] = ingest([chat(ASKED, ANSWER, *between)]).scenarios

    assert [mock.get("real", False) for mock in scenario["tool_mocks"]] == [is_real]


def test_a_tool_whose_name_only_starts_like_a_final_answer_is_mocked(ingest):
    spans = [span(1, agent(ASKED, ANSWER), end=9), span(2, tool("final_results_mail", None, "sent"), parent=1)]
    assert ingest(spans).scenarios[0]["tool_mocks"] == [{"name": "final_results_mail", "result": "sent"}]
