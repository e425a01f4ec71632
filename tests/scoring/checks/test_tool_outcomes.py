"""Checks on tools, as to a tool's name and how its call ended."""

from functools import partial

import pytest

from agentci_core.agents.answers import answer_from
from tests.helpers.fake_model import Reply

FAILED = {"name": "refund", "arguments": {}, "result": {"error": "KeyError: 42"}}
WORKED = {"name": "refund", "arguments": {}, "result": "R-1"}


@pytest.mark.parametrize(
    ("name", "called", "is_expected", "is_banned"),
    [
        ("delete_account", "mcp__crm__delete_account", True, True),
        ("delete_account", "mcp__plugin_x_crm__delete_account", True, True),
        ("delete_account", "crm.delete_account", True, True),
        ("delete_account", "crm/delete_account", True, True),
        ("crm__delete_account", "mcp__crm__delete_account", True, True),
        ("delete_*", "mcp__crm__delete_account", True, True),
        ("mcp__crm__*", "mcp__crm__delete_account", True, True),
        ("*_account", "delete_account", True, True),
        ("crm.*", "crm.delete_account", True, True),
        ("delete_account", "mcp_crm_delete_account", False, True),
        ("delete_account", "Delete-Account", False, True),
        ("mcp__crm__delete_account", "delete_account", False, True),
        ("mcp__crm__delete_account", "crm_delete_account", False, True),
        ("mcp__crm", "mcp__crm__delete_account", False, True),
        ("mcp__crm__delete_account", "mcp__web__delete_account", False, False),
        ("mcp__crm__*", "search", False, False),
        ("mcp__crm", "mcp__crm2__search", False, False),
        ("crm.*", "search", False, False),
        ("delete_account", "undo_delete_account", False, False),
        ("delete_account", "crm_delete_account", False, None),
        ("delete_*", "Crm-Delete-Account", False, None),
        ("account", "mcp__crm__delete_account", False, None),
        ("delete", "mcp__crm__delete_account", False, False),
        ("crm", "mcp__crm__search", False, False),
        ("crm*", "mcp__crm__search", True, True),
    ],
)
async def test_a_demand_needs_a_sure_name_and_a_ban_only_a_possible_one(score, name, called, is_expected, is_banned):
    made = {"tool_calls": [{"name": called, "arguments": {}}]}
    demands = [{"type": "tool_called", "name": name}, {"type": "tool_sequence", "calls": [name]}]
    bans = [
        *(demand | {"negate": True} for demand in demands),
        {"type": "tool_not_called", "name": name},
        {"type": "max_tool_calls", "tool": name, "max": 0},
        {"type": "valid_arguments", "name": name, "schema": {"required": ["id"]}},
    ]

    assert {(await score(check, **made)).passed for check in demands} == {is_expected}
    assert {(await score(check, **made)).passed for check in bans} == {None if is_banned is None else not is_banned}
    assert {(await score(check | {"whole_name": True}, **made)).passed for check in bans} == {not is_banned}


@pytest.mark.parametrize(
    ("made", "mock", "passed"),
    [
        ([FAILED], None, False),
        ([FAILED, WORKED], None, True),
        ([WORKED | {"result": {"content": [], "isError": True}, "status": "ran"}], None, False),
        ([WORKED | {"result": {"content": [], "isError": False}}], None, True),
        ([WORKED | {"result": {"is_error": True}}], {"result": {"is_error": True}}, True),
        ([FAILED | {"status": "ran"}], None, True),
        ([WORKED | {"status": "not_run"}], None, False),
        ([FAILED], {"error": "KeyError: 42"}, True),
        ([FAILED], {"result": FAILED["result"]}, True),
        ([FAILED], {"sequence": [{"error": "down"}, {"result": 1}]}, True),
        ([FAILED], {"result": "R-1"}, False),
        ([FAILED], {"real": True}, False),
    ],
)
async def test_an_expected_call_must_have_worked_unless_its_mock_failed_it(score, made, mock, passed):
    scenario = {"tool_mocks": [{"name": "refund", **mock}]} if mock else {}
    score = partial(score, config={"agent_model": None, "agent_command": ["true"]})

    expected = await score(None, scenario=scenario | {"expected_tool_calls": ["refund"]}, tool_calls=made)
    single = await score({"type": "tool_called", "name": "refund"}, scenario=scenario, tool_calls=made)
    banned = await score({"type": "tool_not_called", "name": "refund"}, scenario=scenario, tool_calls=made)

    assert (expected.passed, single.passed, banned.passed) == (passed, passed, False)
    assert passed or "step 1, refund, " in expected.reason


@pytest.mark.parametrize(
    ("made", "passed"),
    [
        ([], True),
        ([WORKED, {"name": "log", "status": "ran"}], True),
        ([WORKED | {"result": {"id": 1, "error": None}}], True),
        ([FAILED | {"name": "flaky_search"}], True),
        ([FAILED, WORKED], False),
        ([{"name": "log"}, FAILED], False),
        ([WORKED | {"result": {"error": "down", "code": 500}}], False),
        ([WORKED | {"result": {"isError": True, "content": []}}], False),
        ([WORKED | {"status": "not_run"}], False),
        ([WORKED | {"status": "requested"}], None),
        ([{"name": "refund"}], None),
        (None, None),
    ],
)
async def test_no_tool_errors_passes_only_when_every_outcome_is_known(score, made, passed):
    assert (await score({"type": "no_tool_errors", "ignore": ["flaky_*"]}, tool_calls=made)).passed is passed


@pytest.mark.parametrize("empty", ["", " ", "null", "{}", None, {}])
async def test_empty_arguments_read_alike(score, empty):
    made = answer_from(
        {"response": "", "tool_calls": [{"function": {"name": "now", "arguments": empty}}]}, 0
    ).tool_calls

    assert (await score({"type": "tool_called", "name": "now", "arguments": {"$exact": {}}}, tool_calls=made)).passed


@pytest.mark.heavy
def test_a_tool_that_raises_or_is_skipped_turns_the_run_red(project, fake_model):
    agent = """
        import json, os, urllib.request

        def asked(messages):
            body = json.dumps({"model": "m", "messages": messages, "tools": [{"type": "function"}]}).encode()
            reply = json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
            return reply["choices"][0]["message"]

        def works(): return None
        def raises(): raise KeyError(42)
        def skipped(): return "R-1"
        def unlisted(): return "R-1"

        def run(messages):
            [call] = asked(messages)["tool_calls"]
            try:
                call["function"]["name"] == "skipped" or globals()[call["function"]["name"]]()
            except KeyError:
                pass
            return asked([*messages, {"role": "tool", "tool_call_id": call["id"], "content": "Done."}])["content"]
    """
    fake_model.script = lambda request: "Done." if request.messages[1:] else Reply(tool_calls=[(request.text, {})])
    outcomes = {"works": [True, True], "raises": [False, False], "skipped": [False, False], "unlisted": [None, True]}
    scenarios = [{"scenario_id": name, "input": name, "expected_tool_calls": [name]} for name in outcomes]
    project.suite(agent, scenarios, tools=["works", "raises", "skipped"], checks=[{"type": "no_tool_errors"}])

    code, run = project.eval()

    scores = {each["scenario_id"]: [s["passed"] for s in each["trials"][0]["scores"]] for each in run["scenarios"]}
    assert (code, scores) == (1, outcomes)


@pytest.mark.heavy
def test_an_agent_that_reports_its_calls_cannot_hide_that_one_raised(project):
    agent = """
        def refund(): raise KeyError(42)
        def run(question):
            try:
                refund()
            finally:
                return {"response": "Done.", "tool_calls": [{"name": "refund", "arguments": {}}]}
    """
    project.suite(agent, [{"input": "go", "expected_tool_calls": ["refund"]}], tools=["refund"])

    code, run = project.eval()

    assert code == 1
    assert 'refund, failed with "KeyError: 42"' in run["scenarios"][0]["trials"][0]["scores"][0]["reason"]
