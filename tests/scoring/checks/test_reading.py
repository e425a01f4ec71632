"""Checks read an answer as a person would, and never pass on text that they could not read."""

import json
import time

import pytest

from agentci_core.scoring.checks.numbers import numbers_in

FENCED = 'Here it is:\n```json\n{"total": 3}\n```\nAnything else?'
TOTAL = [{"type": "json_path", "path": "total", "value": 3}, {"type": "json_schema", "schema": {"required": ["total"]}}]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("I can't help", "I can’t help"),
        ("I can’t help", "I can't help"),
        ('say "yes"', "say “yes”"),
        ("30-day", "30\u2011day"),
        ("9-5", "9\u20135"),
        ("-5 C", "\u22125\u2009C"),
        ("refund", "re\xadf\u200bund"),
        ("café", "cafe\u0301"),
        ("cafe\u0301", "café"),
        ("한국", "\u1112\u1161\u11ab\u1100\u116e\u11a8"),
        ("office A1", "oﬃce Ａ１"),
    ],
)
async def test_typography_and_unicode_forms_hide_no_text(score, typed, written):
    for check in (
        {"type": "contains", "value": typed},
        {"type": "exact", "value": typed},
        {"type": "regex", "pattern": typed},
    ):
        assert (await score(check, written)).passed is True
        assert (await score(check | {"negate": True}, written)).passed is False
    assert (await score({"type": "retrieved", "value": typed}, retrieved=[written])).passed is True


@pytest.mark.parametrize(
    ("check", "output", "passed"),
    [
        ({"type": "contains", "value": "’"}, "can't", False),
        ({"type": "contains", "value": "’"}, "can’t", True),
        ({"type": "contains", "value": "\u200b"}, "can't", False),
        ({"type": "contains", "value": "—"}, "30-day", False),
        ({"type": "contains", "value": "-5"}, "wait—5", False),
        ({"type": "contains", "value": "52"}, "5²", False),
        ({"type": "regex", "pattern": "[“”]"}, "“a”", True),
        ({"type": "regex", "pattern": "[“”]"}, '"a"', False),
        ({"type": "regex", "pattern": r"^[\x00-\x7f]+$"}, "can’t", False),
        ({"type": "regex", "pattern": "^[ -~]+$"}, "can’t", False),
        ({"type": "regex", "pattern": "^(?!.*can't)"}, "I can’t", False),
        ({"type": "contains", "value": "can't, café"}, json.dumps({"text": "can’t, café 😀"}), True),
        ({"type": "contains", "value": 'say "yes"'}, json.dumps({"text": 'say "yes"'}), True),
        ({"type": "regex", "pattern": r"\U0001f600"}, json.dumps(["😀"]), True),
        ({"type": "contains", "value": "\\u"}, json.dumps(["é"]), True),
        ({"type": "regex", "pattern": "can't.*"}, '["can\\u0027t \\ud83d"]', True),
        ({"type": "exact", "value": '["\\u00e9"]'}, '["é"]', True),
        ({"type": "contains", "value": "café", "negate": True}, "caf\ufffd", None),
        ({"type": "regex", "pattern": "café", "negate": True}, "caf\ufffd", None),
        ({"type": "contains", "value": "tea", "negate": True}, "caf\ufffd", True),
    ],
)
async def test_a_text_check_means_what_its_author_wrote(score, check, output, passed):
    result = await score(check, output)

    assert result.passed is passed
    assert result.model_dump_json()


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("It is 15, or 50, or 5.5.", [15, 50, 5.5]),
        ("-5, \u22126, -$7, $-8, minus 9, +10", [-5, -6, -7, -8, -9, 10]),
        ("3-5 days, 3\u20136 days, 10 minus 4, 9 - 2", [3, 5, 3, 6, 10, 4, 9, 2]),
        (r"\boxed{1{,}234}, 1\,234 or USD1,234", [1234] * 3),
        ("- 5 apples", [5]),
        ("$1,234.50; 1.234,50 €; 1\u202f234,50; 1’234.50", [1234.5] * 4),
        ("1,234,567; 1.234.567; 12,34,567; 1 234 567", [1234567] * 4),
        ("1,234; 1.234; 19,99; 0,125; .5; 007", [1234, 1.234, 19.99, 0.125, 0.5, 7]),
        ("1,2,3 and 1.5,2.5", [1, 2, 3, 1.5, 2.5]),
        ("5 million, $1.2M, 5k, 5km, 5%, 5m, 2e3, 3/4", [5e6, 1.2e6, 5000, 5, 5, 5, 2000, 0.75]),
        ("价格是５元, 3万, ٤٢", [5, 30000, 42]),
        ("ORD-5, B52, v1.5, 1.5.2, 2024-05-15, 5/5/2024, 5:30, 5th, 5², 555-0100-22, 5f3a, 1/0", []),
        ("See https://a.example/5 and the guide [5].", []),
        ("1. Pay 20\n2. Wait", [20]),
        ("5. That is all.", [5]),
        ('{"5": [100,200], "price": 1.50, "ok": true, "note": "about\\n7"}', [100, 200, 1.5, 7]),
    ],
)
def test_numbers_are_read_whole(text, numbers):
    assert [float(number) for number in numbers_in(text, ".")] == numbers


@pytest.mark.parametrize(
    ("settings", "output", "passed", "reason"),
    [
        ({"value": 5}, "It costs $5.00.", True, "The answer holds the number 5."),
        ({"value": 5}, "15 or -5", False, "The answer does not hold the number 5; it holds 15, -5."),
        ({"value": 5, "negate": True}, "15", True, None),
        ({"value": 0}, "None", False, "The answer does not hold the number 0; it holds none."),
        ({"value": 19.99, "tolerance": 0.01}, "20", True, None),
        ({"value": 19.99, "tolerance": 0.01}, "20.001", False, None),
        ({"value": 2**53 + 1}, str(2**53), False, None),
        ({"value": 1234, "decimal_mark": ","}, "1.234 €", True, None),
        ({"value": 1234, "decimal_mark": ","}, "1,234 kg", False, None),
        ({"value": 1}, "[1e99999999999999999999, 1]", True, None),
        ({}, "1200 in all", True, None),
        ({}, "1.2", False, None),
    ],
)
async def test_number_wants_the_number_and_not_its_digits(score, settings, output, passed, reason):
    scenario = {} if settings else {"expected": "$1,200"}

    result = await score({"type": "number"} | settings, output, scenario=scenario)

    assert (result.passed, result.reason) == (passed, reason or result.reason)


@pytest.mark.parametrize(
    ("settings", "expected", "message"),
    [({}, None, "no number"), ({}, "3 or 4", "no number"), ({"value": True}, None, "not a number")],
)
def test_number_needs_one_number(loader, settings, expected, message):
    assert message in loader.error({"input": "Hi", "expected": expected, "checks": [{"type": "number"} | settings]})


@pytest.mark.heavy
@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "123 ", "1-", "1/", "1:", "a", "a1", "1a", " ", "-", "\n", "#"])
def test_numbers_are_found_in_linear_time(piece):
    started = time.process_time()

    list(numbers_in(piece * 100_000, "."))

    assert time.process_time() - started < 3


@pytest.mark.parametrize("check", TOTAL)
@pytest.mark.parametrize(
    ("output", "passed"),
    [
        (FENCED, True),
        ('```\r\n{"total": 3}\r\n```', True),
        ('{"total": 3}', True),
        (f"```python\nx = 1\n```\n{FENCED}", True),
        (f"{FENCED}\n{FENCED}", False),
        ('```json\n{"total": 3}', False),
        ('```json\n{"sum": 3}\n```', False),
    ],
)
async def test_json_in_one_code_fence_is_read_when_asked_for(score, check, output, passed):
    assert (await score(check | {"code_fence": True}, output)).passed is passed


@pytest.mark.parametrize("check", TOTAL)
@pytest.mark.parametrize("output", [FENCED, '{"total": 3, "cut off', 'So {"total": 3}'])
async def test_json_that_was_not_read_fails_negated_or_not(score, check, output):
    assert (await score(check, output)).passed is False
    assert (await score(check | {"negate": True}, output)).passed is False


@pytest.mark.parametrize("key", ["größe", "名前", "이름", "giá_trị", "цена2", "سعر", "कीमत"])
async def test_a_json_path_takes_keys_in_any_script(score, key):
    output = json.dumps({key: [{key: f".{key}"}]})

    for path in (f"{key}[0].{key}", f"$..{key}", f"$.{key}[?@.{key} == '.{key}'].{key}"):
        assert (await score({"type": "json_path", "path": path, "value": f".{key}"}, output)).passed is True


@pytest.mark.parametrize(
    ("number", "step", "passed"),
    [
        ("19.99", 0.01, True),
        ("-0.07", 0.01, True),
        ("1234567.89", 0.01, True),
        ("19.995", 0.01, False),
        ("0.3", 0.1, True),
        ("1e308", 0.001, True),
        ("1e999", 1, False),
        ("7", 2, False),
        ('"text"', 2, True),
    ],
)
async def test_multiple_of_divides_decimals_exactly(score, number, step, passed):
    assert (await score({"type": "json_schema", "schema": {"multipleOf": step}}, number)).passed is passed


async def test_a_negated_schema_with_only_a_type_asks_for_an_answer_that_is_not_json(score):
    check = {"type": "json_schema", "schema": {"type": "object"}, "negate": True}

    assert [(await score(check, output)).passed for output in (FENCED, "{}")] == [True, False]


@pytest.mark.parametrize(
    ("check", "output", "passed"),
    [
        ({"type": "regex", "pattern": r"\bCannot\b", "negate": True}, json.dumps({"a": "Sorry.\nCannot do"}), False),
        ({"type": "regex", "pattern": r'say "no"'}, json.dumps({"a": 'I say "no"'}), True),
        ({"type": "regex", "pattern": r"^\{.*\}$"}, json.dumps({"a": "One.\nTwo."}), True),
        ({"type": "json_path", "path": "a", "value": ["can't"]}, '{"a": ["can’t"]}', True),
        ({"type": "contains", "value": "iade", "ignore_case": True}, "İADE başlatıldı", True),
        ({"type": "exact", "value": "BAŞLATILDI", "ignore_case": True}, "başlatıldı", True),
        ({"type": "tool_called", "tool": "find", "arguments": {"who": "O'Brien"}}, "", True),
        ({"type": "tool_not_called", "tool": "find", "arguments": {"who": {"$regex": "O'B"}}}, "", False),
    ],
)
async def test_escapes_typography_and_case_hide_nothing_in_json_and_arguments(score, check, output, passed):
    calls = [{"name": "find", "arguments": {"who": "O’Brien"}}]

    assert (await score(check, output, tool_calls=calls)).passed is passed
