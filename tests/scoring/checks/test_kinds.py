import json
import sys

import pytest

from agentci_core.redaction import declare_secret
from agentci_core.scoring.checks.registry import data_checks, text_checks, tool_checks

LOOKUP = {"name": "lookup", "arguments": {"id": 42, "who": {"name": "Ann", "vip": True}}}
CALLED = {"tool_calls": [LOOKUP]}
NO_CALL = {"tool_calls": []}
# For each kind: the least that must be written, an answer that passes and one that fails.
LEAST = {
    "exact": ({}, {"output": "Yes"}, {"output": "No"}),
    "contains": ({"value": "a"}, {"output": "a"}, {"output": "b"}),
    "number": ({"value": 5}, {"output": "5"}, {"output": "15"}),
    "regex": ({"pattern": "a"}, {"output": "a"}, {"output": "b"}),
    "json_schema": ({"schema": {"type": "object"}}, {"output": "{}"}, {"output": "[]"}),
    "json_path": ({"path": "a"}, {"output": '{"a": null}'}, {"output": "{}"}),
    "status_code": ({"value": 200}, {"status_code": 200}, {"status_code": 404}),
    "latency": ({"max_ms": 5}, {"latency_ms": 5}, {"latency_ms": 6}),
    "cost": ({"max_usd": 0}, {"cost_usd": 0}, {"cost_usd": 0.01}),
    "python": ({"file": "checks.py"}, {"output": "a"}, {"output": "b"}),
    "tool_called": ({"name": "lookup"}, CALLED, NO_CALL),
    "tool_not_called": ({"name": "lookup"}, NO_CALL, CALLED),
    "expected_tool_calls": ({}, CALLED, NO_CALL),
    "tool_sequence": ({"calls": "lookup"}, CALLED, NO_CALL),
    "retrieved": ({"value": "a"}, {"retrieved": ["a"]}, {"retrieved": []}),
    "max_tool_calls": ({"max": 0}, NO_CALL, CALLED),
    "no_tool_errors": (
        {},
        {"tool_calls": [LOOKUP | {"result": 1}]},
        {"tool_calls": [LOOKUP | {"result": {"error": "x"}}]},
    ),
    "no_loop": ({}, CALLED, {"tool_calls": [LOOKUP] * 3}),
    "valid_arguments": (
        {"name": "lookup", "schema": {"required": ["id"]}},
        CALLED,
        {"tool_calls": [LOOKUP | {"arguments": {}}]},
    ),
}


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("kind", text_checks() | data_checks() | tool_checks())
async def test_each_check_can_fail_with_its_defaults_negated_or_not(loader, score, kind, negate):
    settings, good, bad = LEAST[kind]
    loader.write("checks.py", "def check(trial): return trial['output'] == 'a'")
    scenario = {"exact": {"expected": "Yes"}, "expected_tool_calls": {"expected_tool_calls": ["lookup"]}}.get(kind)
    check = {"type": kind, "negate": negate} | settings

    scores = [
        await score(check, scenario=scenario, config={"agent_python": sys.executable}, **answer)
        for answer in ((bad, good) if negate else (good, bad))
    ]

    assert [(result.value, result.passed) for result in scores] == [(1, True), (0, False)]


@pytest.mark.parametrize(
    ("check", "output", "passed", "reason"),
    [
        ({"type": "exact", "value": "Yes"}, " Yes\n", True, 'The answer is "Yes".'),
        ({"type": "exact", "value": "Yes"}, "yes", False, 'The answer is "yes", not "Yes".'),
        ({"type": "exact", "value": "Yes", "ignore_case": True}, "YES", True, None),
        ({"type": "exact", "value": ""}, "a", False, None),
        ({"type": "contains", "value": "Refund"}, "refund", False, 'The answer does not contain "Refund".'),
        ({"type": "contains", "value": "STRASSE", "ignore_case": True}, "Straße", True, None),
        ({"type": "contains", "value": "café 2"}, "cafe\u0301\u202f2", True, None),
        ({"type": "contains", "any": ["a", "b"]}, "b", True, 'The answer contains "b".'),
        ({"type": "contains", "any": ["a", "b"]}, "c", False, 'The answer does not contain any of "a", "b".'),
        ({"type": "contains", "all": ["a", "b"]}, "b", False, 'The answer does not contain "a".'),
        ({"type": "contains", "all": ["a", "b"]}, "ba", True, None),
        (
            {"type": "contains", "any": ["a", "b"], "negate": True},
            "b",
            False,
            'The answer contains "b", which this check forbids.',
        ),
        ({"type": "contains", "value": "a", "negate": True}, "b", True, 'The answer does not contain "a".'),
        (
            {"type": "regex", "pattern": "30.day", "flags": "i"},
            "A 30-Day rule",
            True,
            'The answer matches /30.day/ with "30-Day".',
        ),
        ({"type": "regex", "pattern": "30.day"}, "A 30-Day rule", False, "The answer does not match /30.day/."),
        ({"type": "regex", "pattern": "^b . c$", "flags": "msx"}, "a\nb\nc", True, None),
        ({"type": "regex", "pattern": "^$"}, "", True, None),
        ({"type": "regex", "pattern": "^(?!.*sorry)"}, "so sorry", False, None),
        ({"type": "json_path", "path": "$.a[*].n", "value": 2}, '{"a": [{"n": 1}, {"n": 2.0}]}', True, None),
        ({"type": "json_path", "path": "$.a[?@.n > 2]"}, '{"a": [{"n": 1}]}', False, None),
        ({"type": "json_path", "path": "a", "value": 1}, '{"a": true}', False, "$.a is true, not 1."),
        ({"type": "json_path", "path": "a", "value": None}, '{"a": 0}', False, "$.a is 0, not null."),
        ({"type": "json_path", "path": "$", "value": {"a": 1}}, '{"a": 1, "b": 2}', False, None),
        ({"type": "json_path", "path": "$"}, "NaN", False, None),
        ({"type": "json_path", "path": "error", "negate": True}, "Oops", False, None),
        (
            {"type": "json_path", "path": "$"},
            "```json\n{}\n```",
            False,
            "The answer is not JSON: it is in a Markdown code fence, which needs `code_fence: true`.",
        ),
    ],
)
async def test_checks_on_the_answer(score, check, output, passed, reason):
    result = await score(check, output)

    assert (result.passed, result.reason) == (passed, reason or result.reason)


@pytest.mark.parametrize(("value", "passed"), [("4xx", True), ([200, 404], True), ("2xx", False), ([400], False)])
async def test_a_status_is_a_code_a_class_or_a_list(score, value, passed):
    assert (await score({"type": "status_code", "value": value}, status_code=404)).passed is passed


@pytest.mark.parametrize(
    ("arguments", "passed"),
    [
        ({"id": 42}, True),
        ({"who": {"vip": True}}, True),
        ({"id": "42"}, False),
        ({"who": {"vip": 1}}, False),
        ({"x": None}, False),
    ],
)
async def test_tool_arguments_match_as_a_subset(score, arguments, passed):
    check = {"name": "lookup", "arguments": arguments}

    assert (await score(check | {"type": "tool_called"}, **CALLED)).passed is passed
    assert (await score(check | {"type": "tool_not_called"}, **CALLED)).passed is not passed


async def test_a_call_with_other_arguments_is_shown_beside_the_wanted_one(score):
    check = {"type": "tool_called", "tool": "lookup", "arguments": {"id": 1}, "name": "right order", "weight": 3}

    result = await score(check, tool_calls=[{"name": "lookup", "arguments": {"id": 2}}])

    assert result.reason == 'The agent did not call lookup with {"id": 1}; it called lookup with {"id": 2}.'
    assert (result.name, result.weight) == ("right order", 3)


def calls(*ids):
    return [{"name": "get", "arguments": {"id": n} if n else {}} for n in ids]


@pytest.mark.parametrize(
    ("expected", "made", "value"),
    [
        (calls(1, 2), calls(3, 2, 1), 1),
        (calls(1, 1), calls(1), 0.5),
        (calls(None, 1), calls(1, 2), 1),
        (calls(*range(1, 11)), calls(*range(1, 10)), 0.9),
        ([], [], 1),
        ([], calls(1), 0),
    ],
)
async def test_expected_calls_are_matched_one_to_one_with_partial_credit(score, expected, made, value):
    result = await score(None, scenario={"expected_tool_calls": expected}, tool_calls=made)

    assert (result.value, result.passed) == (value, value == 1)


async def test_writing_the_implied_check_out_sets_its_threshold(score):
    check = {"type": "expected_tool_calls", "threshold": 0.5}

    assert (await score(check, scenario={"expected_tool_calls": calls(1, 2)}, tool_calls=calls(1))).passed


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("kind", ["status_code", "cost", *tool_checks()])
async def test_missing_evidence_is_unscored_negated_or_not(score, kind, negate):
    scenario = {"expected_tool_calls": []} if kind == "expected_tool_calls" else {}

    result = await score({"type": kind, "negate": negate} | LEAST[kind][0], scenario=scenario)

    assert (result.value, result.passed) == (None, None)
    assert "raised" not in result.reason


async def test_an_answer_too_deep_to_read_is_unscored_and_raises_nothing(score):
    assert (await score({"type": "json_path", "path": "$"}, "[" * 200_000 + "]" * 200_000)).passed is None


@pytest.mark.parametrize(
    "check",
    [
        {"type": "contains", "value": ""},
        {"type": "contains", "all": []},
        {"type": "contains", "any": ["a", ""]},
        *({"type": "regex", "pattern": pattern} for pattern in ("", ".*", "yes|", "^", "(a)?$", r"^[\s\S]*$")),
        {"type": "regex", "pattern": "^.*$", "flags": "s"},
        *(
            {"type": "json_schema", "schema": schema}
            for schema in ({}, {"title": "T"}, {"tpye": "object"}, {"required": []})
        ),
        {"type": "json_schema", "schema": {"$ref": "#/$defs/a", "$defs": {"a": {}}}},
    ],
    ids=str,
)
def test_a_check_that_could_never_fail_is_refused(loader, check):
    assert "every answer the same result" in loader.error({"input": "Hi", "checks": [check]})


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "contains"}, "exactly one of `value`, `any` and `all`"),
        ({"type": "contains", "value": "a", "any": ["b"]}, "exactly one of"),
        ({"type": "contains", "value": ["a", "b"]}, "Use `any` or `all`"),
        ({"type": "contains", "value": "a", "weight": 0}, "more than 0"),
        ({"type": "regex", "pattern": "(a"}, "not a regular expression"),
        ({"type": "regex", "pattern": "(a{400}b){400}"}, "over 100,000 characters"),
        ({"type": "regex", "pattern": "\bword"}, "backspace"),
        ({"type": "regex", "pattern": "a", "flags": "g"}, "unknown flag"),
        ({"type": "json_path", "path": "$.["}, "not a JSON path"),
        ({"type": "status_code", "value": 20}, "not an HTTP status"),
        ({"type": "status_code", "value": []}, "is empty"),
        ({"type": "latency"}, "`max_ms` is missing"),
        ({"type": "expected_tool_calls"}, "Give the scenario `expected_tool_calls`"),
        ({"type": "expected_tool_calls", "threshold": 0}, "more than 0"),
        ({"type": "python", "file": "c.py", "threshold": 0}, "more than 0"),
    ],
)
def test_wrong_settings_are_refused(loader, check, message):
    assert message in loader.error({"input": "Hi", "checks": [check]})


async def test_a_secret_is_masked_before_a_reason_is_cut(score):
    declare_secret(secret := "sk-checks-" + "9f3" * 40)

    for check in ({"type": "exact", "value": "a"}, {"type": "json_schema", "schema": {"additionalProperties": False}}):
        assert "sk-checks" not in (await score(check, json.dumps({secret: secret}))).reason
