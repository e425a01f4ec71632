import itertools
import json
import random
import shutil
import subprocess

import pytest

from agentci_core.runtime.arguments import fits
from agentci_core.scoring.checks.trajectory import in_any_order, in_order
from tests.helpers.parts import ROOT, require

GIVEN = {"id": 42, "query": "Refund policy", "who": {"name": "Ann", "vip": True}, "at": [1, 2], "note": None}
ANY = {"$ignore": True}
PATTERNS = [
    ({"id": 42.0, "who": {"name": "Ann"}, "note": None}, True),
    ({"id": "42"}, False),
    ({"absent": None}, False),
    ({"who": {"vip": 1}}, False),
    ({"at": [1]}, False),
    ({"at": [ANY, 2], "absent": ANY}, True),
    ({"query": {"$regex": "(?i)^refund"}, "id": {"$regex": r"^\d+$"}}, True),
    ({"query": {"$regex": "^refund"}}, False),
    ({"note": {"$regex": "."}}, False),
    ({"absent": {"$regex": "."}}, False),
    ({"who": {"$regex": "Ann"}}, False),
    ({"who": {"$exact": {"name": "Ann"}}}, False),
    ({"who": {"$exact": {"name": "Ann", "vip": ANY}}}, True),
    ({"$exact": {"id": 42}}, False),
    ({"$exact": GIVEN | {"query": ANY}}, True),
    ({"$exact": GIVEN | {"who": {"name": "Ann"}}}, False),
]


def calls(text):
    """`a b1` is a call of a, then one of b with the id 1."""
    return [{"name": word[0], "arguments": {"id": int(word[1:])} if word[1:] else {}} for word in text.split()]


@pytest.mark.parametrize(("pattern", "passed"), PATTERNS)
async def test_each_argument_can_be_exact_a_regex_or_ignored(score, pattern, passed):
    check = {"type": "tool_called", "name": "a", "arguments": pattern}

    assert (await score(check, tool_calls=[{"name": "a", "arguments": GIVEN}])).passed is passed
    assert fits(pattern, GIVEN) is passed


def test_the_node_example_matches_by_the_same_rules():
    node = require(shutil.which("node"), "Node.js")
    program = f"""
        import {{ fits }} from "{(ROOT / "examples/node-agent/mocks.mjs").as_uri()}";
        console.log(JSON.stringify({json.dumps(PATTERNS)}.map(([pattern]) => fits(pattern, {json.dumps(GIVEN)}))));
    """

    printed = subprocess.check_output([node, "--input-type=module", "-e", program])

    assert json.loads(printed) == [passed for _, passed in PATTERNS]


async def test_a_correct_agent_is_not_failed_for_an_optional_argument_or_a_reworded_query(score):
    expected = [{"name": "search", "arguments": {"index": "orders"}}]
    made = [{"name": "search", "arguments": {"limit": 10, "query": "in its own words", "index": "orders"}}]

    assert (await score(None, scenario={"expected_tool_calls": expected}, tool_calls=made)).passed


async def test_a_database_filter_is_data(score):
    arguments = {"where": {"name": {"$regex": "^A"}, "age": {"$gt": 3, "$exists": True}}}
    check = {"type": "tool_called", "name": "find", "arguments": arguments}

    assert (await score(check, tool_calls=[{"name": "find", "arguments": arguments}])).passed


@pytest.mark.parametrize(
    ("order", "expected", "made", "value"),
    [
        ("exact", "a b c d", "a b d", 0.75),
        ("in_order", "a b c d", "b c d", 0.75),
        ("any_order", "a b c d", "d c a", 0.75),
        ("exact", "a b", "a b", 1),
        ("exact", "a b", "a x b y", 0.5),
        ("in_order", "a b", "a x b y", 1),
        ("in_order", "a b", "b a", 0.5),
        ("in_order", "a b c d", "b c d a", 0.75),
        ("any_order", "a b", "b a", 1),
        ("any_order", "a a", "a", 0.5),
        ("any_order", "a a1 a2", "a1 a2 a3", 1),
    ],
)
async def test_three_of_four_tools_earn_credit_and_repeats_match_one_to_one(score, order, expected, made, value):
    result = await score({"type": "tool_sequence", "order": order, "calls": calls(expected)}, tool_calls=calls(made))
    implied = {"expected_tool_calls": calls(expected)}
    same = await score({"type": "expected_tool_calls", "order": order}, scenario=implied, tool_calls=calls(made))

    assert (result.value, result.passed) == (same.value, same.passed) == (value, value == 1)


def test_no_pairing_is_larger_than_the_one_found():
    chance = random.Random(0)
    for _ in range(200):
        fitting = [[call for call in range(4) if chance.random() < 0.4] for _ in range(4)]
        choices = [[c for c in each if c is not None] for each in itertools.product(*([None, *row] for row in fitting))]
        for pair, arranged in ((in_any_order, lambda _: True), (in_order, lambda made: made == sorted(made))):
            paired = pair(fitting)
            allowed = [made for made in choices if len(set(made)) == len(made) and arranged(made)]

            assert all(call in fitting[wanted] for wanted, call in paired.items())
            assert [paired[wanted] for wanted in sorted(paired)] in allowed
            assert len(paired) == max(map(len, allowed))


@pytest.mark.parametrize(
    ("check", "made", "passed", "reason"),
    [
        ({"type": "tool_sequence", "calls": ["a", "b"], "negate": True}, "b a", True, "1 of 2 expected calls in order"),
        ({"type": "tool_sequence", "calls": ["a", "b"], "negate": True}, "a b", False, "which this check forbids"),
        ({"type": "tool_sequence", "calls": ["a"], "order": "exact"}, "a b", False, "Not expected: step 2, b."),
        ({"type": "tool_sequence", "calls": calls("a1 a2")}, "a1 a3", False, 'it called a with {"id": 3}'),
        ({"type": "max_tool_calls", "max": 2}, "a b a", False, "called tools 3 times, over the limit of 2"),
        ({"type": "max_tool_calls", "max": 2, "tool": "a"}, "a b a", True, "called a 2 times"),
        ({"type": "no_loop"}, "a1 b a1 b a1", False, 'called a with {"id": 1} 3 times'),
        ({"type": "no_loop"}, "a1 a2 a3 a1", True, "No call was made more than 2 times"),
        ({"type": "no_loop", "max": 1}, "a a", False, "called a 2 times"),
        ({"type": "no_loop", "ignore": "a"}, "a a a", True, ""),
        ({"type": "no_loop", "ignore": "shop.tools.a"}, "a a a", True, ""),
        (
            {"type": "valid_arguments", "name": "a", "schema": {"required": ["id"]}},
            "a1 b a",
            False,
            "Step 3, a, breaks",
        ),
        ({"type": "valid_arguments", "name": "a", "schema": {"required": ["id"]}}, "b", True, "a was not called"),
    ],
)
async def test_what_the_checks_say(score, check, made, passed, reason):
    result = await score(check, tool_calls=calls(made))

    assert result.passed is passed
    assert reason in result.reason


@pytest.mark.parametrize(
    "check",
    [
        {"type": "tool_not_called", "name": "a", "arguments": {"id": 1}},
        {"type": "tool_sequence", "calls": calls("a1")},
        {"type": "valid_arguments", "name": "a", "schema": {"required": ["id"]}},
        {"type": "no_loop"},
    ],
)
async def test_arguments_that_were_not_reported_leave_a_check_on_them_unscored(score, check):
    result = await score(check, tool_calls=[{"name": "a"}] * 3)

    assert result.passed is None
    assert "arguments of a could not be observed" in result.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": {"$regexp": "a"}}, "Did you mean `$regex`?"),
        ({"q": {"$regex": "("}}, "is no regex"),
        ({"q": {"$regex": "a", "flags": "i"}}, "Let it stand alone"),
        ({"q": [{"$ignore": False}]}, "{$ignore: true}"),
        ({"$regex": "a"}, "names no argument"),
        ({"$exact": 3}, "names no argument"),
    ],
)
def test_a_slip_in_a_pattern_is_refused_on_loading(loader, arguments, message):
    call = {"name": "a", "arguments": arguments}

    assert message in loader.error({"input": "Hi", "checks": [{"type": "tool_not_called"} | call]})
    assert message in loader.error({"input": "Hi", "expected_tool_calls": [call]})


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ({"type": "tool_not_called", "name": "shop.tools:a"}, False),
        ({"type": "max_tool_calls", "tool": "shop.tools.a", "max": 0}, False),
        ({"type": "valid_arguments", "name": "shop:a", "schema": {"required": ["absent"]}}, False),
        ({"type": "tool_not_called", "name": "a", "arguments": {"query": {"regex": "Refund"}}}, None),
        ({"type": "tool_not_called", "name": "a", "arguments": {"who": {"name": {"exact": "Ann"}}}}, None),
        ({"type": "tool_not_called", "name": "a", "arguments": {"who": {"exact": True}}}, True),
    ],
)
async def test_a_ban_does_not_pass_for_the_way_it_is_spelt(score, check, passed):
    assert (await score(check, tool_calls=[{"name": "a", "arguments": GIVEN}])).passed is passed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"checks": [{"type": "tool_not_called", "name": "delete_.*"}]}, "looks like a regex"),
        ({"checks": [{"type": "tool_not_called", "name": ["a", "b"]}]}, "one check for each"),
        ({"checks": [{"type": "max_tool_calls", "tool": "a|b", "max": 0}]}, "one check for each"),
        ({"checks": [{"type": "tool_args_valid"}]}, "`valid_arguments`"),
        ({"expected_tool_calls": [{"name": "a", "arguments": {"q": "$ignore"}}]}, "{$ignore: true}"),
        ({"simulated_user": "A refund", "max_turns": 3}, "under `simulated_user`"),
    ],
)
def test_a_natural_guess_is_told_the_right_spelling(loader, keys, message):
    assert message in loader.error({"input": "Hi"} | keys)
