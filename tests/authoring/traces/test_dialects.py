import gzip
import json

import pytest

from tests.authoring.traces.exports import (
    ANSWER,
    ARGUMENTS,
    ASKED,
    EXPORTS,
    MESSAGES,
    RESULT,
    chat,
    model,
    span,
    two_calls,
)

SCENARIO = {
    "conversation": [{"role": "user", "content": ASKED}],
    "expected": ANSWER,
    "expected_tool_calls": [{"name": "lookup", "arguments": ARGUMENTS}],
    "checks": [{"type": "contains", "value": "TRK-9041"}],
    "tool_mocks": [{"name": "lookup", "arguments": ARGUMENTS, "result": RESULT}],
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_dialect_gives_the_same_scenario(ingest, name):
    [scenario] = ingest(EXPORTS[name], name=name).scenarios
    id = scenario.pop("scenario_id")
    assert scenario.pop("description").startswith("Ingested from trace")
    assert scenario == SCENARIO
    assert name == "openai chat" or id == "where-is-order-a-17-d2f9fa9d99bb"


def test_tool_calls_inside_the_parts_of_otel_messages_are_not_missed(ingest):
    messages = json.loads(json.dumps(MESSAGES["otel parts"]))
    other = {"type": "tool_call", "id": "c2", "name": "stock", "arguments": '{"sku": "S-1"}'}
    messages[2]["parts"] = [{"type": "text", "content": "One moment."}, *messages[2]["parts"], other]
    messages[3]["parts"].insert(0, {"type": "tool_call_response", "id": "c2", "result": 3})
    messages[4]["parts"].insert(0, {"type": "reasoning", "content": "Let me think."})
    [scenario] = ingest(two_calls(messages)).scenarios
    assert scenario["tool_mocks"][1:] == [{"name": "stock", "arguments": {"sku": "S-1"}, "result": 3}]
    assert scenario["expected"] == ANSWER


def test_a_logged_request_gets_the_answer_of_its_response(ingest):
    response = {"choices": [{"message": {"role": "assistant", "content": text}} for text in ("Oslo", "Bergen")]}
    [scenario] = ingest([{"request": {"messages": chat("Capital?")["messages"][:1]}, "response": response}]).scenarios
    assert scenario["expected"] == "Oslo"


@pytest.mark.parametrize("text", ['{"answer": "yes", "score": 3}', '[{"sku": 1}]', '"Quoted"', "42"])
def test_json_that_a_user_or_a_model_wrote_stays_as_it_is(ingest, text):
    [scenario] = ingest([span(1, model(text, text))]).scenarios
    assert (scenario["conversation"][0]["content"], scenario["expected"]) == (text, text)


def test_a_named_format_is_the_only_one_read(ingest):
    result = ingest(EXPORTS["jaeger"] + [chat("Hello")], "--format", "jaeger")
    assert [scenario["expected"] for scenario in result.scenarios] == [ANSWER]
    assert "1 record not in the format jaeger (first: export.jsonl:2)" in result.said


def test_gzip_a_byte_order_mark_and_windows_line_ends_change_nothing(ingest):
    text = "\r\n\r\n".join(map(json.dumps, EXPORTS["otlp"]))
    result = ingest(gzip.compress(text.encode("utf-8-sig")), name="export.jsonl.gz")
    assert result.scenarios[0]["tool_mocks"] == SCENARIO["tool_mocks"]
    assert "Skipped" not in result.said


def test_half_an_emoji_and_nan_do_not_spoil_the_file(ingest):
    call, result = MESSAGES["openai"][2:4]
    [scenario] = ingest([chat("Hi \ud83d", "Done", call, result | {"content": '{"ratio": NaN}'})]).scenarios
    assert scenario["conversation"][0]["content"] == "Hi ?"
    assert scenario["tool_mocks"][0]["result"] == {"ratio": None}


def test_thinking_is_not_part_of_the_expected_answer(ingest):
    assert ingest([chat("Capital?", "<think>Maybe Bergen.</think>Oslo")]).scenarios[0]["expected"] == "Oslo"


def test_a_dataset_is_not_taken_for_a_log_of_chats(ingest):
    result = ingest([{"messages": chat("Capital?")["messages"][:1], "ground_truth": "Oslo"}])
    assert (result.scenarios, "`agentci import` reads" in result.said) == ([], True)
