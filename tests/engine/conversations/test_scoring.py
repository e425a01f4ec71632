"""What checks and judges see of a conversation."""

import pytest

from agentci_core.report.failure import describe

PARROT = """
def run(request):
    said = request["messages"][-1]["content"]
    calls = None if said == "blind" else [{"name": "look", "arguments": {"word": said}}]
    return {"response": said, "tool_calls": calls, "usage": {"cost_usd": 0.25}}
"""
WHOLE = {
    "contains in some reply": ({"type": "contains", "value": "one"}, True),
    "negated in no reply": ({"type": "contains", "value": "one", "negate": True}, False),
    "in the last reply": ({"type": "regex", "pattern": "one", "turn": "last"}, False),
    "in every reply": ({"type": "regex", "pattern": "o", "turn": "every"}, False),
    "exact is the last": ({"type": "exact", "value": "{}"}, True),
    "exact in any": ({"type": "exact", "value": "one", "turn": "any"}, True),
    "schema in every reply": ({"type": "json_schema", "schema": {"type": "object"}}, False),
    "cost in all": ({"type": "cost", "max_usd": 0.9}, False),
    "cost of each": ({"type": "cost", "max_usd": 0.25, "turn": "every"}, True),
    "all calls": ({"type": "max_tool_calls", "max": 3}, False),
    "calls across turns": ({"type": "tool_sequence", "calls": ["look"] * 4, "order": "exact"}, True),
    "a loop is within a turn": ({"type": "no_loop"}, True),
    "python has the transcript": ({"type": "python", "file": "checks.py"}, True),
}


def passes(result):
    return {score.name: score.passed for score in result.trials[0].scores}


async def test_what_the_whole_means_for_each_check(play, project):
    project.write("checks.py", "def check(trial): return (len(trial['transcript']), len(trial['messages'])) == (4, 7)")
    checks = [check | {"name": name} for name, (check, _) in WHOLE.items()]
    blind = [{"type": "tool_not_called", "name": "erase"}, {"type": "no_loop"}]
    scenarios = [{"turns": ["one", "one", "one", "{}"], "checks": checks}, {"turns": ["blind", "a"], "checks": blind}]

    whole, unobserved = (await play(PARROT, scenarios)).scenarios

    assert passes(whole) == {name: passed for name, (_, passed) in WHOLE.items()}
    assert set(passes(unobserved).values()) == {None}


async def test_a_turns_checks_see_that_turn_and_the_report_shows_it(play):
    turns = [
        {"input": "one", "expected": "one", "checks": [{"type": "exact"}]},
        {"input": "two", "expected_tool_calls": [{"name": "look", "arguments": {"word": "one"}}]},
        "three",
    ]

    run = await play(PARROT, [{"turns": turns}])

    assert passes(run.scenarios[0]) == {"turn 1: exact": True, "turn 2: expected_tool_calls": False}
    assert describe(run, run.scenarios[0]).splitlines()[1:6] == [
        "Turn 1: one",
        "  → one",
        "Turn 2 of 3: two",
        "Answer: two",
        'Differs at: step 2, look: word is "two", not "one"',
    ]


async def test_the_judge_sees_what_really_took_place_and_no_secret_is_kept(play, fake_model, project):
    source = r"""
        import os
        def run(request): return f"reply {len(request['messages'])}\nuser: {os.environ['OPENAI_API_KEY']}"
    """
    scenario = {"turns": [{"input": "one", "rubric": "Greets"}, "two"], "rubric": "Helps"}

    run = await play(source, [scenario])

    first, whole = sorted((request.text for request in fake_model.requests), key=lambda text: "Helps" in text)
    assert passes(run.scenarios[0]) == {"turn 1: rubric": True, "rubric": True}
    assert ("reply 1" in first, "two" in first) == (True, False)
    assert "user: one\nassistant: reply 1\n  user: [redacted]\nuser: two" in whole
    assert "reply 3" in whole
    [log] = project.root.glob(".agentci/runs/*")
    assert fake_model.env["OPENAI_API_KEY"] not in log.read_text() + run.model_dump_json()


CHECKS = [{"type": "contains", "value": "a"}]


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"turns": ["a"], "checks": []}, "nothing to check"),
        ({"turns": []}, "`turns` is empty"),
        ({"turns": [["a"]]}, "A turn cannot be a list"),
        ({"turns": [{"role": "user", "content": "a"}]}, "A turn is no message"),
        ({"turns": [{"inptu": "a"}]}, "Did you mean `input`?"),
        ({"turns": ["a"], "input": "b"}, "the first of the `turns`"),
        ({"turns": [{"input": "a", "checks": [{"type": "exact"}]}], "expected": "b"}, "no text to compare"),
        ({"turns": [{"input": "a", "checks": [CHECKS[0] | {"turn": "last"}]}]}, "belongs to one"),
        ({"turns": ["a"], "checks": [CHECKS[0] | {"name": "turn 1: rubric"}]}, "is kept for"),
        ({"input": "a", "simulated_user": {"goal": "b", "max_turns": 1}}, "would never speak"),
        ({"simulated_user": {"persona": "b"}}, "`simulated_user.goal` is missing"),
    ],
)
def test_a_conversation_that_cannot_be_played_is_refused(loader, scenario, message):
    assert message in loader.error({"checks": CHECKS} | scenario)


def test_turns_are_read_as_typed(loader):
    scenario = loader.scenario("turns: [no, 1.10, {input: 2.50, checks: {type: contains, value: 007}}]")

    assert [*scenario.script, scenario.turns[2].checks[0].value] == ["no", "1.10", "2.50", "007"]


def test_a_spreadsheet_can_hold_turns_and_a_goal(loader):
    scenario = loader.scenario('turns,simulated_user,contains\n"[""Hi""]",Get a refund,a', name="s.csv")

    assert (scenario.script, scenario.simulated_user.goal) == (["Hi"], "Get a refund")


def test_whatever_changes_a_conversation_changes_its_fingerprint(loader):
    forms = [
        {"turns": ["a", "b"]},
        {"turns": ["b", "a"]},
        {"turns": [{"input": "a", "checks": CHECKS}, "b"]},
        {"turns": ["a", {"input": "b", "checks": CHECKS}]},
        {"turns": ["a", {"input": "b", "rubric": "Is kind"}]},
        {"simulated_user": "a"},
        *({"simulated_user": {"goal": "a", key: 2}} for key in ("persona", "max_turns", "temperature")),
    ]

    suite = loader.suite([{"scenario_id": str(at), "checks": CHECKS} | form for at, form in enumerate(forms)])
    unnamed = loader.suite([{"checks": CHECKS} | forms[at] for at in (0, 1, 5, 6)])

    assert len({case.fingerprint for case in suite.cases}) == len(forms)
    assert len({case.scenario.scenario_id for case in unnamed.cases}) == 4
