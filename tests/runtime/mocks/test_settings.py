import pytest

from agentci_core.suite.load import load_suite
from agentci_core.support.errors import InputError

URL = "http://127.0.0.1:1/"


def load(project, mocks, **config):
    project.suite("", [{"input": "hi", "expected_tool_calls": [], "tool_mocks": mocks}], **config)
    return load_suite(project.root / ".agentci.yml")


@pytest.mark.parametrize(
    ("mock", "message"),
    [
        ({}, "does not say what the call gets"),
        ({"result": 1, "error": "x"}, "both a result and an `error`"),
        ({"result": 1, "real": True}, "says twice"),
        ({"result": 1, "sequence": [{"result": 2}]}, "says twice"),
        ({"sequence": []}, "is empty"),
        ({"results": 1}, "Did you mean `result`"),
        ({"result": 1, "delay_ms": -1}, "at least 0"),
        ({"result": 1, "arguments": {"a": {"$regex": "("}}}, "no regex"),
    ],
)
def test_a_wrong_mock_is_refused_with_its_line(project, mock, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(project, [{"name": "tool", **mock}])
    assert refusal.value.line


@pytest.mark.parametrize(
    "agent",
    [
        {"agent_model": "echo"},
        {"agent_http": {"url": URL, "body": {"question": "{{input}}"}}},
        {"agent_http": {"url": URL, "method": "GET"}},
    ],
)
def test_mocks_that_cannot_reach_the_agent_are_refused(project, agent):
    with pytest.raises(InputError, match="tool_mocks"):
        load(project, [{"name": "tool", "result": 1}] if "agent_model" in agent else [], agent_entry=None, **agent)


def test_mocks_count_in_the_fingerprint(project):
    variants = [None, [], [{"name": "a", "result": 1}], [{"name": "a", "result": 2}], [{"name": "a", "real": True}]]
    assert len({load(project, mocks).cases[0].fingerprint for mocks in variants}) == len(variants)


@pytest.mark.parametrize(
    ("mocks", "fix"),
    [
        ({"lookup": {"result": 1}}, "Write a list like"),
        ([{"name": "lookup", "returns": 1}], "Did you mean `result`?"),
        ([{"name": "lookup", "sequence": [1, 2]}], "Write {result: ...}"),
    ],
)
def test_another_spelling_of_a_mock_is_told_the_right_one(project, mocks, fix):
    with pytest.raises(InputError) as refusal:
        load(project, mocks)
    assert fix in refusal.value.fix


def test_mocks_need_capture(project):
    with pytest.raises(InputError, match="capture: false"):
        load(project, [], capture=False)


def test_a_built_in_scenario_runs_only_the_tools_that_no_scenario_mocks(project):
    own = [
        [{"name": "search", "real": True}, {"name": "pay", "real": True}],
        [{"name": "pay", "arguments": {"to": "Ann"}, "result": "paid", "delay_ms": 5}, {"name": "ping", "error": "no"}],
    ]
    scenarios = [{"input": str(n), "expected_tool_calls": [], "tool_mocks": mocks} for n, mocks in enumerate(own)]
    paths = ["scenarios.json", "builtin:safety/pii_leakage"]
    project.suite("", scenarios, scenarios_path=paths, tools=["shop:pay", "shop:send"])
    borrowing = load_suite(project.root / ".agentci.yml").cases[-1]
    project.suite("", scenarios, scenarios_path=paths[1:])
    alone = load_suite(project.root / ".agentci.yml").cases[-1]

    assert [mock.as_sent() for mock in borrowing.scenario.tool_mocks] == [
        {"name": "search", "arguments": {}, "real": True},
        {"name": "pay", "arguments": {}, "responses": [{"result": "paid"}]},
        {"name": "ping", "arguments": {}, "responses": [{"error": "no"}]},
        {"name": "shop:send", "arguments": {}, "responses": [{"result": "No result."}]},
    ]
    assert (alone.scenario.tool_mocks, alone.fingerprint) == (None, borrowing.fingerprint)
