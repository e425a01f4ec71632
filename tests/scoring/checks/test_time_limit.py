import asyncio
import json

import pytest

from agentci_core.model.trial import Answer, ToolCall
from agentci_core.scoring.checks.run import score_checks
from agentci_core.support import patterns
from agentci_core.support.errors import InputError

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
    monkeypatch.setattr(patterns, "PATTERNS_S", 0.03)
    monkeypatch.setattr(patterns, "WORK_S", 0.05)


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ({"type": "regex", "pattern": SLOW, "negate": True}, TEXT),
        (fits({"$schema": DRAFT_7, "pattern": SLOW}), TEXT),
        (fits({"items": {"$schema": DRAFT_7, "pattern": SLOW}}), [TEXT]),
        (fits({"propertyNames": {"pattern": SLOW}}), {TEXT: 1}),
        (fits(KEYED), {TEXT: 1}),
        (fits({"additionalProperties": False, **KEYED}), {TEXT: 1}),
        (fits({"items": {"$schema": DRAFT_2019, "additionalProperties": False, **KEYED}}), [{TEXT: 1}]),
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
        (fits({"patternProperties": {"^x-": {}}, "additionalProperties": False}), {"x-a": 1, "y": 1}, False),
        (
            fits({"patternProperties": {"^x-": {}}, "properties": {"y": {}}, "additionalProperties": False}),
            {"y": 1},
            True,
        ),
        (fits({"patternProperties": {r"^(x|y)-[\w+]+$": {}}, "unevaluatedProperties": False}), {"x-a": 1}, True),
        (fits({"patternProperties": {"_id$": {}}, "unevaluatedProperties": False}), {"a_id": 1, "y": 1}, False),
        ({"type": "json_path", "path": "$[?match(@, 'a|b')]"}, ["ab", "a\n", 1], False),
        ({"type": "json_path", "path": "$[?match(@, 'a|ab')]"}, ["ab"], True),
        ({"type": "json_path", "path": "$[?search(@, 'b.')]"}, ["abc"], True),
        ({"type": "json_path", "path": "$[?search(@, '(')]"}, ["("], False),
        ({"type": "json_path", "path": "$[?match(@, 'a.b')]"}, ["a\rb", "a\nb"], False),
        ({"type": "json_path", "path": r"$[?match(@, '[.]\\..')]"}, ["..😀"], True),
        ({"type": "json_path", "path": r"$[?match(@, '[.]\\.')]"}, ["a.", ".a"], False),
    ],
)
async def test_timed_patterns_mean_what_their_standards_say(score, check, answer, passed):
    assert (await score(check, json.dumps(answer))).passed is passed


async def test_the_loop_goes_on_while_a_slow_pattern_is_matched(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERNS_S", 0.3)
    slow = asyncio.create_task(patterns.PatternTimer().run(lambda: patterns.search(SLOW, TEXT)))

    await asyncio.sleep(0)

    assert not slow.done()
    with pytest.raises(patterns.TooSlowError):
        await slow


async def test_a_check_that_ran_out_of_time_three_times_gets_less_and_still_scores_other_answers(loader):
    # Checks with one default name are numbered, which gives each scenario copies of its own.
    checks = [{"type": "regex", "pattern": SLOW}, {"type": "regex", "pattern": SLOW, "weight": 2}]
    suite = loader.suite([{"input": f"Hi {number}", "checks": checks} for number in range(5)])

    *slow, quick = [
        (await score_checks(case.scenario, Answer(output=output), functions=None, min_score=1))[0]
        for case, output in zip(suite.cases, [TEXT] * 4 + ["aa"], strict=True)
    ]

    assert ["over 0.03 s" in score.reason for score in slow] == [True, True, True, False]
    assert quick.passed is True


async def test_other_trials_work_does_not_use_up_a_harmless_patterns_time(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERNS_S", 0.6)
    monkeypatch.setattr(patterns, "WORK_S", 30)
    text = "We are sorry that your order came late. " * 5000
    harmless = asyncio.create_task(patterns.PatternTimer().run(lambda: patterns.search("^(?:(?!As an AI).)*$", text)))

    while not harmless.done():
        sum(number for number in range(200_000))
        await asyncio.sleep(0)

    assert harmless.result()[0] == text


async def test_quick_searches_do_not_add_up_to_the_limit_on_patterns(score, monkeypatch):
    monkeypatch.setattr(patterns, "WORK_S", 10)
    orders = [f"A-{number}" for number in range(40_000)]

    assert (await score(fits({"items": {"pattern": r"^A-\d+$"}}), json.dumps(orders))).passed is True


@pytest.mark.parametrize(
    ("items", "unique"),
    [
        ([1, True, "1", [1], [True], 0, False, None, [], {}], True),
        ([1, 1.0], False),
        ([{"a": 1, "b": [2]}, {"b": [2], "a": 1}], False),
        ([{"a": 1}, {"a": True}], True),
        ([[1], [True], [1]], False),
        ([{"order": number} for number in range(20_000)], True),
    ],
)
async def test_unique_items_are_told_apart_as_json_values_however_many(score, monkeypatch, items, unique):
    monkeypatch.setattr(patterns, "WORK_S", 10)

    assert (await score(fits({"uniqueItems": True}), json.dumps(items))).passed is unique
    assert (await score(fits({"uniqueItems": False, "type": "array"}), json.dumps(items))).passed is True


@pytest.mark.parametrize("pattern", [SLOW, "^(a+)+$", "^a*a*b", "a+$", "^b|a+$", r"^\p{Lu}"])
async def test_a_pattern_that_jsonschema_would_match_with_no_time_limit_is_refused(score, pattern):
    schema = {"unevaluatedProperties": False, "allOf": [{"patternProperties": {pattern: {}}}]}

    with pytest.raises(InputError, match="cannot be time-limited"):
        await score(fits(schema), json.dumps({TEXT: 1}))
