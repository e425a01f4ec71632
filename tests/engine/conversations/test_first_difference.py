"""The words stay the same, the calls change, and the report names the step."""

import json
import shutil

import pytest

from agentci_core.model.run import ScenarioResult
from agentci_core.model.trial import Trial
from agentci_core.report.trajectory import compare_calls
from tests.helpers.fake_model import Reply
from tests.helpers.parts import ROOT, require
from tests.helpers.project import statuses

LOOK_FIRST, CLOCK = "Look up the free tables before you book one.", "Give times to the tools on the 24-hour clock."


def host(request):
    """A model that does what the example's prompt says, and no more."""
    results = [message["content"] for message in request.messages if message["role"] == "tool"]
    if "at 7" not in request.text:
        return "For how many, and when?"
    plan = [("free_tables", {"guests": 2})] * (LOOK_FIRST in request.text)
    plan.append(("book_table", {"time": "19:00" if CLOCK in request.text else "7:00", "guests": 2}))
    return Reply(tool_calls=[plan[len(results)]]) if plan[len(results) :] else f"You are booked: {results[-1]}"


@pytest.mark.heavy
def test_the_node_example_goes_red_at_the_step_that_broke(project, fake_model):
    require(shutil.which("node"), "Node.js")
    shutil.copytree(ROOT / "examples" / "node-agent", project.root, dirs_exist_ok=True)
    fake_model.script = host
    prompt = (project.root / "prompt.txt").read_text()
    recorded = project.run("baseline", "record", "--format", "json")
    assert set(statuses(json.loads(recorded.stdout)).values()) == {"passed"}

    for rule, tools, step in [
        (LOOK_FIRST, "free_tables, book_table before; book_table now", "step 1: free_tables was skipped"),
        (CLOCK, 'book_table(time="19:00") before', 'step 2, book_table: time is "7:00", not {"$regex": "^19:00"}'),
    ]:
        project.write("prompt.txt", prompt.replace(rule, ""))
        result = project.run("eval", "--only", "booking", "--output", "report.xml", "--output", "report.md")

        assert result.returncode == 1
        assert result.stdout.count('You are booked: {"reference":"R-17"}') == 2
        for report in (result.stdout, (project.root / "report.xml").read_text()):
            assert tools in report
            assert f" {step}\n" in report
        assert f"**Differs at** {step[:18]}" in (project.root / "report.md").read_text()
    assert not (project.root / "bookings.jsonl").exists()


SHOP = """
import os
def run(request):
    if not request["messages"][1:]:
        return {"response": "Which order?", "tool_calls": []}
    calls = [
        {"name": "search", "arguments": {"query": os.urandom(4).hex()}, "result": "Card 4242-4242-4242"},
        {"name": "refund", "arguments": {"memo": "to 4242-4242-4242", "amount": AMOUNT}},
    ]
    return {"response": "Refunded." if AMOUNT == 1999 else "Oops.", "tool_calls": calls}
"""


@pytest.mark.parametrize("store", ["local", "git"])
@pytest.mark.heavy
def test_a_changed_argument_is_found_in_the_local_store_or_on_the_base_commit(project, store):
    turns = ["Refund me", {"input": "The last", "checks": [{"type": "contains", "value": "Refunded"}]}, "Thanks"]
    project.suite(SHOP.replace("AMOUNT", "1999"), [{"turns": turns}], baselines={"store": store})
    project.commit()
    assert project.run("baseline", "record").returncode == 0
    project.write("agent.py", SHOP.replace("AMOUNT", "19"))

    report = project.run("eval", *["--against", "HEAD"] * (store == "git")).stdout

    assert "step 2, refund: amount is 19, not 1999" in report
    assert "Turn 2 of 3  The last\n  Before       Refunded.\n  Now          Oops." in report
    if store == "git":
        stored = project.git("log", "-p", "--glob=refs/agentci/*")
        assert ("Refunded." in stored, "amount" in stored) == (True, False)
    else:
        [stored] = [path.read_text() for path in project.root.glob(".agentci/baselines/*/*.json")]
    assert "4242-4242" not in stored + report


@pytest.mark.parametrize(
    ("before", "now", "step"),
    [
        ("abc", "ac", "step 2: b was skipped"),
        ("ab", "a", "step 2: b was skipped"),
        ("aab", "ab", "step 2: a was skipped"),
        ("ab", "axb", "step 2: x is new"),
        ("ab", "ax", "step 2: x in place of b"),
        ("ab", "ba", "step 1: b in place of a"),
        ("a" * 500 + "b", "a" * 500, "step 501: b was skipped"),
        ("ab", "ab", ""),
    ],
)
def test_the_first_step_that_differs(before, now, step):
    trial = Trial(scenario_id="s", tool_calls=[{"name": name} for name in now])

    found = compare_calls(ScenarioResult.model_construct(measures={}, input=""), list(before), trial)

    assert found.step == step
    assert len(found.before) < 40


def test_an_argument_that_quotes_a_result_is_named_and_not_shown():
    calls = [
        {"name": "read", "result": {"text": "The salary is 91,000"}},
        {"name": "send", "arguments": {"body": "x salary is 91,000"}},
    ]
    result = ScenarioResult.model_construct(measures={}, input="", baseline_arguments=[{}, {"body": "Hello"}])

    found = compare_calls(result, ["read", "send"], Trial(scenario_id="s", tool_calls=calls))

    assert found == ('read, send(body="Hello")', "read, send", 'step 2, send: body is not "Hello"')
