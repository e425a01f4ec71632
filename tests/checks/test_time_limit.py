import asyncio
import json
from collections import Counter

import pytest

from agentci_core import matching
from agentci_core.model.trial import ToolCall

SLOW, TEXT = "(a|aa)+$", "a" * 80 + "!"
DRAFT_7, DRAFT_2019 = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema"
KEYED = {"patternProperties": {SLOW: {"type": "string"}}}
FORKING = {
    "$defs": {"a": {"anyOf": [{"items": {"$ref": "#/$defs/a"}, "type": "null"}] * 2}},
    "$ref": "#/$defs/a",
}


def fits(schema):
    return {"type": "json_schema", "schema": schema}


@pytest.fixture(autouse=True)
def little_time(monkeypatch):
    monkeypatch.setattr(matching, "PATTERNS_S", 0.03)
    monkeypatch.setattr(matching, "WORK_S", 0.05)
    monkeypatch.setattr(matching, "_overruns", Counter())


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ({"type": "regex", "pattern": SLOW, "negate": True}, TEXT),
        (fits({"$schema": DRAFT_7, "pattern": SLOW}), TEXT),
        (fits({"items": {"$schema": DRAFT_7, "pattern": SLOW}}), [TEXT]),
        (fits({"propertyNames": {"pattern": SLOW}}), {TEXT: 1}),
        (fits(KEYED), {TEXT: 1}),
        (fits({"additionalProperties": False, **KEYED}), {TEXT: 1}),
        (fits({"unevaluatedProperties": False, **KEYED}), {TEXT: 1}),
        (fits({"$schema": DRAFT_2019, "unevaluatedProperties": False, **KEYED}), {TEXT: 1}),
        (fits(FORKING), json.loads("[" * 40 + "]" * 40)),
        ({"type": "json_path", "path": "$[?match(@, '(a|aa)+')]"}, [TEXT]),
        ({"type": "json_path", "path": "$[?search(@, '(a|aa)+[bc]')]"}, [TEXT]),
        ({"type": "json_path", "path": "$[?match(@, '(a|aa)+')]"}, ["a" * 16 + "!"] * 20_000),
        ({"type": "json_path", "path": "$" + "..*" * 12}, json.loads("[" * 60 + "]" * 60)),
        ({"type": "tool_not_called", "tool": "find", "arguments": {"text": {"$regex": SLOW}}}, ""),
        ({"type": "tool_sequence", "calls": [{"name": "find", "arguments": {"text": {"$regex": SLOW}}}]}, ""),
        ({"type": "valid_arguments", "tool": "find", "schema": {"additionalProperties": {"pattern": SLOW}}}, ""),
    ],
)
async def test_matching_that_takes_too_long_is_unscored(score, check, answer):
    result = await score(check, json.dumps(answer), tool_calls=[ToolCall(name="find", arguments={"text": TEXT})])

    assert result.passed is None
    assert " took over 0.0" in result.reason


@pytest.mark.parametrize(
    ("check", "answer", "passed"),
    [
        (fits({"patternProperties": {r"^\p{Lu}": {"type": "string"}}}), {"É": 1}, False),
        (fits({"patternProperties": {"^x-": {}}, "additionalProperties": False}), {"x-a": 1}, True),
        ({"type": "json_path", "path": "$[?match(@, 'a|b')]"}, ["ab", "a\n", 1], False),
        ({"type": "json_path", "path": "$[?match(@, 'a|ab')]"}, ["ab"], True),
        ({"type": "json_path", "path": "$[?search(@, 'b.')]"}, ["abc"], True),
        ({"type": "json_path", "path": "$[?search(@, '(')]"}, ["("], False),
    ],
)
async def test_timed_patterns_mean_what_their_standards_say(score, check, answer, passed):
    assert (await score(check, json.dumps(answer))).passed is passed


async def test_the_loop_goes_on_while_a_slow_pattern_is_matched(monkeypatch):
    monkeypatch.setattr(matching, "PATTERNS_S", 0.3)
    slow = asyncio.create_task(matching.in_time(lambda: matching.search(SLOW, TEXT), "owner"))

    await asyncio.sleep(0)

    assert not slow.done()
    with pytest.raises(matching.TooSlowError):
        await slow


async def test_a_check_that_ran_out_of_time_three_times_gets_less_and_still_scores_other_answers(score):
    check = {"type": "regex", "pattern": SLOW}

    reasons = [(await score(check, TEXT)).reason for _ in range(4)]

    assert ["over 0.03 s" in reason for reason in reasons] == [True, True, True, False]
    assert (await score(check, "aa")).passed is True
