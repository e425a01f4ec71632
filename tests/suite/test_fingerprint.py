import shutil

import pytest

from agentci_core.scoring.checks.text import Contains
from agentci_core.suite.fingerprint import check_fingerprint
from agentci_core.suite.load import load_suite
from tests.helpers.loading import CHECK, SCENARIO

RUBRIC = {"criteria": [{"name": "tone", "description": "Polite", "weight": 2}, {"name": "policy"}]}
JUDGED = SCENARIO | {"rubric": RUBRIC}
PYTHON = SCENARIO | {"checks": [{"type": "python", "file": "checks.py"}]}
CODE = """\
import re

WORDS = ["refund"]
WORDS.append("return")

def found(text):
    return re.search("|".join(WORDS), text)

def check(trial):
    return {"passed": bool(found(trial["output"])), "reason": f"{len(WORDS):>{3}} words"}

def other(trial):
    return True
"""


@pytest.fixture
def fingerprint(loader):
    return lambda *arguments, **keys: loader.suite(*arguments, **keys).cases[0].fingerprint


def test_the_fingerprint_is_the_same_for_ever(loader, fingerprint):
    """If this fails, every stored baseline has become incomparable. Mend the code, not the value."""
    loader.write("checks.py", CODE)
    checks = [
        CHECK,
        *PYTHON["checks"],
        {"type": "exact"},
        {"type": "regex", "pattern": "30.day", "flags": "i"},
        {"type": "json_schema", "schema": {"required": ["id"]}},
        {"type": "json_path", "path": "$.id", "value": 1},
        {"type": "status_code", "value": 200},
        {"type": "latency", "max_ms": 500},
        {"type": "cost", "max_usd": 0.01},
        {"type": "tool_not_called", "name": "delete"},
    ]
    keys = {"description": "Café", "context": {"n": 1.5}, "expected": "Yes", "expected_tool_calls": ["lookup"]}

    assert fingerprint(JUDGED | keys | {"checks": checks}) == "d92021a4c1d9250e"


@pytest.mark.parametrize(
    "change",
    [
        {"input": "Hello!"},
        {"context": {"n": 1}},
        {"expected": "Yes"},
        {"expected_tool_calls": []},
        {"http": {"path": "/v2"}},
        {"description": "The judge reads this"},
        {"checks": [CHECK | {"negate": True}]},
        {"checks": [CHECK | {"ignore_case": True}]},
        {"checks": [CHECK | {"weight": 2}]},
        {"rubric": RUBRIC | {"passing_threshold": 0.5}},
        {"rubric": {"criteria": RUBRIC["criteria"][:1]}},
    ],
)
def test_it_changes_with_the_meaning(fingerprint, change):
    service = {"agent_model": None, "agent_http": "http://127.0.0.1"}

    assert fingerprint(JUDGED | change, **service) != fingerprint(JUDGED, **service)


@pytest.mark.parametrize(
    "change",
    [
        {"description": "Only a label", "category": "c", "difficulty": "hard", "tags": ["t"], "critical": True},
        {"input": None, "conversation": [{"content": "Hello", "role": "user"}]},
        {"checks": [{"weight": 1.0, "value": "refund", "negate": False, "type": "contains"}], "context": {}},
    ],
)
def test_it_ignores_labels_and_spelling(fingerprint, change):
    assert fingerprint(SCENARIO | change, name="elsewhere.json") == fingerprint(SCENARIO)


def test_it_ignores_the_order_of_keys_checks_and_criteria(fingerprint):
    checks = [CHECK, CHECK | {"ignore_case": True}]
    backwards = {"checks": checks[::-1], "context": {"b": 2, "a": 1}, "rubric": {"criteria": RUBRIC["criteria"][::-1]}}

    assert fingerprint(JUDGED | backwards) == fingerprint(JUDGED | {"checks": checks, "context": {"a": 1, "b": 2}})


def test_it_follows_the_suites_checks_and_the_threshold_that_applies(fingerprint):
    lower = {"baselines": {"min_score": 0.5}}
    own = SCENARIO | {"rubric": RUBRIC | {"passing_threshold": 0.85}}
    graded = SCENARIO | {"checks": [{"type": "answer_relevance"}]}

    assert fingerprint(SCENARIO, checks=[{"type": "latency", "max_ms": 9}]) != fingerprint(SCENARIO)
    assert fingerprint(SCENARIO, **lower) == fingerprint(SCENARIO)
    assert fingerprint(JUDGED, **lower) != fingerprint(JUDGED) == fingerprint(own, **lower)
    assert fingerprint(graded, **lower) != fingerprint(graded)


def test_a_null_to_compare_with_is_not_the_same_as_no_value(fingerprint):
    check = {"type": "json_path", "path": "$.a"}

    assert fingerprint(SCENARIO | {"checks": [check]}) != fingerprint(SCENARIO | {"checks": [check | {"value": None}]})


def test_a_setting_added_in_a_later_release_changes_nothing():
    class Later(Contains):
        whole_words: bool = False

    assert check_fingerprint(Later(value="a"), 0.85) == check_fingerprint(Contains(value="a"), 0.85)


def test_it_follows_the_content_of_schema_files(loader, fingerprint):
    scenario = SCENARIO | {"checks": [{"type": "json_schema", "file": "answer.json"}]}
    loader.write("answer.json", {"$ref": "part.json"})
    loader.write("part.json", {"type": "object", "required": ["a"]})
    before = fingerprint(scenario)

    loader.write("part.json", '{"required":["a"],"type":"object"}')
    assert fingerprint(scenario) == before
    loader.write("part.json", {"type": "object", "required": ["b"]})
    assert fingerprint(scenario) != before


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ('trial["output"]', 'trial["input"]', True),
        ("re.search", "re.match", True),
        ('"refund"', '"rebate"', True),
        ('"return"', '"swap"', True),
        ("return True", "return False", False),
        ("import re", "import os, re  # both", False),
        ("def check(trial):", "def check(\n    trial,\n):\n    '''Says why.'''", False),
    ],
)
def test_it_follows_the_code_that_a_python_check_uses(loader, fingerprint, old, new, changes):
    loader.write("checks.py", CODE)
    before = fingerprint(PYTHON)

    loader.write("checks.py", CODE.replace(old, new))

    assert (fingerprint(PYTHON) != before) is changes


@pytest.mark.parametrize(
    "agent", [{"agent_entry": "src/bot.py"}, {"agent_entry": "bot"}, {"agent_command": "python src/bot.py"}]
)
def test_editing_the_agent_does_not_change_a_check_that_lives_in_its_file(loader, fingerprint, agent):
    code = "PROMPT = 'Be kind'\ndef run(request): return 'Hi'\ndef check(trial): return PROMPT not in trial['output']"

    def of(text):
        loader.write("src/bot.py", text)
        return fingerprint(SCENARIO | {"checks": [{"type": "python", "file": "src/bot.py"}]}, agent_model=None, **agent)

    assert of(code.replace("kind", "rude").replace("Hi", "Go")) == of(code) != of(code.replace("not in", "in"))


def test_it_is_the_same_in_another_checkout(loader, project, fingerprint, tmp_path):
    loader.write("checks.py", CODE)
    loader.write("answer.json", {"type": "object"})
    here = fingerprint(PYTHON, checks=[{"type": "json_schema", "file": "answer.json"}])

    there = shutil.copytree(project.root, tmp_path / "another checkout")

    assert load_suite(there / ".agentci.yml").cases[0].fingerprint == here
