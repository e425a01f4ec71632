"""Redaction, argument patterns and the writer, as tables."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentci_core.authoring.argument_patterns import Sources, pattern_for
from agentci_core.authoring.drafts import Episode, draft_scenario
from agentci_core.authoring.pseudonyms import Pseudonyms
from agentci_core.authoring.scenario_file import ScenarioFile
from agentci_core.suite.discovery import read_scenarios
from agentci_core.support.errors import InputError


def anonymous(data):
    return Pseudonyms(data).apply(data)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            "Mail Jo@x.org, jo@x.org or al@y.de.",
            "Mail person1@example.com, person1@example.com or person2@example.com.",
        ),
        (["Call (415) 555-2671", "+14155552671", 4155552671], ["Call (202) 555-0101", "+12025550101", 2025550101]),
        (["4111 1111 1111 1111", "4111111111111111"], ["4000 0000 0000 0010", "4000000000000010"]),
        ("SSN 078-05-1120 from 8.8.8.8.", "SSN 900-00-0001 from 192.0.2.1."),
        ("DE89 3704 0044 0532 0130 00", "DE09 0000 0000 0000 0000 01"),
        ("key sk-" + "a1" * 12, "key redacted-secret-1"),
        (
            "password is Tr0ub4dor&3, token=abc123&page=2",
            "password is redacted-secret-1, token=redacted-secret-2&page=2",
        ),
        ("My password is hunter22.", "My password is redacted-secret-1."),
        ("postgres://app:s3cr3t@db.internal/x", "postgres://app:redacted-secret-1@db.internal/x"),
        ([{"apiKey": "opensesame"}, "use opensesame"], [{"apiKey": "redacted-secret-1"}, "use redacted-secret-1"]),
        ({"birth_date": -86400000, "next_page_token": -1}, {"birth_date": -90000001, "next_page_token": -10}),
        ([{"pin": 4821}, "it is 4821, not 48210"], [{"pin": 9001}, "it is 9001, not 48210"]),
        (
            [{"name": "Jane Roe", "email": "j@x.org"}, "Hi Jane, in Janesville"],
            [{"name": "Person1 Person2", "email": "person1@example.com"}, "Hi Person1, in Janesville"],
        ),
        (json.dumps({"last_name": "Müller"}), json.dumps({"last_name": "Person1"})),
        (json.dumps({"note": "to\njo@x.org"}), json.dumps({"note": "to\nperson1@example.com"})),
        (
            {"address": {"line1": "9 Elm Row", "country": "UK"}},
            {"address": {"line1": "1 Example Street", "country": "UK"}},
        ),
        ({"jo@x.org": "?to=jo%40x.org"}, {"person1@example.com": "?to=person1%40example.com"}),
    ],
)
def test_one_value_gets_one_stand_in_wherever_it_stands(data, expected):
    assert anonymous(data) == expected


@pytest.mark.parametrize(
    "data",
    [
        {"max_tokens": 4096, "input_tokens": 12345, "token_count": 1000, "key": "colour", "name": "Desk lamp"},
        {"mobile": True, "order": "1234567890123456", "at": 1735689600000, "host": "10.0.0.1"},
        "Order 123-4567890-1234567 of 2027-01-05 12:30, +3.5%, version 1.2.3. Your password is wrong.",
    ],
)
def test_ordinary_data_stays(data):
    assert anonymous(data) == data


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"id": 7, "sku": "A-1", "rush": True, "unit": "kg", "city": "New York", "status": "in progress"}, ...),
        ({"query": "kettle", "searchTerm": "tea", "body": "Dear all", "why": "it was so very late"}, {}),
        ({"query": "A-1", "day": "2027-03-05"}, ...),
        ({"day": "2031-01-02", "key": "0" * 32, "created_at": 1735689600, "coupon": None}, {}),
        ({"filter": {"text": "a b", "year": 2020}}, {"filter": {"year": 2020}}),
        ({"items": [{"id": 1, "note": "x"}, {"note": "y"}]}, {"items": [{"id": 1}, {"$ignore": True}]}),
        ({"where": {"$regex": "("}}, {}),
    ],
)
def test_patterns_hold_ids_numbers_and_choices_but_no_free_text(arguments, pattern):
    sources = Sources("Send a kettle, A-1, to New York on 5 March 2027", "")
    assert pattern_for(arguments, sources) == (arguments if pattern is ... else pattern)


def draft(answer="Fine, and that is all.", *, judged=False, **keys):
    return draft_scenario(Episode(messages=[{"role": "user", "content": "hi"}], answer=answer, **keys), judged=judged)


def test_repeated_calls_become_a_sequence_and_stricter_mocks_go_first():
    calls = [({"query": "a"}, 1), ({"query": "b", "page": 2}, 2), ({"query": "c"}, 3), ({"query": "d"}, 3)]
    exchanges = [{"name": "find", "arguments": arguments, "result": result} for arguments, result in calls]

    assert draft(exchanges=exchanges)["tool_mocks"] == [
        {"name": "find", "arguments": {"page": 2}, "result": 2},
        {"name": "find", "sequence": [{"result": 1}, {"result": 3}]},
    ]


def test_a_secret_from_the_agents_own_settings_is_not_matched_on():
    call = {"name": "get", "arguments": {"id": 1, "api_key": "opensesame"}}
    assert draft(calls=[call])["expected_tool_calls"] == [{"name": "get", "arguments": {"id": 1}}]


@pytest.mark.parametrize(
    ("scenario", "types"),
    [
        (draft(), ["regex"]),
        (draft("Billing."), ["contains"]),
        (draft(judged=True), ["llm_judge"]),
        (draft("You get 28 days of it.", retrieved=["28 days"]), ["retrieved", "contains"]),
    ],
)
def test_a_call_without_tools_still_gets_a_check(scenario, types):
    assert [check["type"] for check in scenario["checks"]] == types


TRICKY = st.sampled_from(
    ["no", "1e+5", "-.5", "007", "a #1", "~", "", " a\n\n b \n\n", "<<", "a: b", "\ufeff", "x\x85y"]
)
TEXT = st.text(max_size=8) | TRICKY
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30).map(lambda x: round(x, 20)) | TEXT


@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(TEXT, st.lists(LEAVES, max_size=3) | LEAVES, max_size=4))
def test_what_is_written_reads_back_the_same(tmp_path_factory, context):
    path = tmp_path_factory.getbasetemp() / "written.yml"
    ScenarioFile(path, "replace").write([{"context": context}])
    assert [each.value for each in read_scenarios(path)] == [{"context": context}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.yml", "# mine\n- input: '1.10'"),
        ("s.yml", "input: '1.10'\n"),
        ("s.yml", "  - input: '1.10'\r\n"),
        ("s.yaml", '[{"input": "1.10"}]'),
        ("s.json", '\ufeff[ {"input": "1.10"} ]\n'),
        ("s.json", '{"input": "1.10"}'),
        ("s.jsonl", '{"input": "1.10"}'),
    ],
)
def test_appending_keeps_what_is_there(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    ScenarioFile(path, "append").write([{"input": "a"}, {"input": "b"}])
    assert [each.value["input"] for each in read_scenarios(path)] == ["1.10", "a", "b"]


@pytest.mark.parametrize(("name", "text"), [("s.yml", "- [unclosed"), ("s.csv", "input\na")])
def test_a_file_that_cannot_be_extended_is_refused_at_once(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError):
        ScenarioFile(path, "append")


def test_no_check_or_pattern_expects_a_stand_in_from_what_stays_live():
    asked = [{"role": "user", "content": "Who?"}]
    call = {"name": "mail", "arguments": {"to": "jo@x.org"}}
    passage = "Ask jo@x.org about any broken kettle"

    draft = draft_scenario(Episode(messages=asked, answer="Done", calls=[call], retrieved=[passage]))

    assert draft["checks"][0] == {"type": "retrieved", "value": "about any broken kettle"}
    assert draft["expected_tool_calls"] == [{"name": "mail"}]
    assert "example.com" not in str(draft_scenario(Episode(messages=asked, answer="jo@x.org"))["checks"])
