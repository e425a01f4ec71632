import pytest

from tests.helpers.loading import CHECK, SCENARIO


def test_unknown_keys_and_scenarios_with_no_checks_are_rejected(loader):
    assert loader.error("- input: Hi\n  assert:\n    - {type: contains, value: a}") == (
        "s.yaml:2: Unknown key `assert`.\n  Fix: Did you mean `checks`?"
    )
    assert "s.yaml:1: This scenario has nothing to check" in loader.error("- input: Hi\n  checks: []")
    assert "`expected` alone is only a reference" in loader.error("- input: Hi\n  expected: Hello")


@pytest.mark.parametrize(
    ("keys", "where"),
    [
        ({"context": {"assert": [CHECK]}}, "`assert` is inside `context`"),
        ({"context": {"rubric": "Polite"}}, "`rubric` is inside `context`"),
        ({"context": {"expected": "Yes"}}, "`expected` is inside `context`"),
        ({"context": {"order": {"id": 1, "checks": [CHECK]}}}, "`checks` is inside `context.order`"),
        ({"input": None, "conversation": [{"role": "user", "content": "", "checks": []}]}, "inside `conversation[0]`"),
        ({"input": None, "conversation": [{"role": "user", "content": "", "critical": True}]}, "`critical` is inside"),
    ],
)
def test_reserved_keys_are_spotted_in_free_form_maps(loader, keys, where):
    assert where in loader.error(SCENARIO | keys)


def test_the_agents_own_data_may_use_a_reserved_word_further_down(loader):
    context = {"account": {"checks": [{"number": 101}], "expected": 3}}

    assert loader.scenario(SCENARIO | {"context": context}).context == context


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input": None}, "has no input"),
        ({"input": {"q": "Hi"}}, "`input` cannot be a mapping"),
        ({"conversation": [{"role": "user", "content": "Hi"}]}, "both given"),
        ({"input": None, "conversation": [{"role": "User", "content": "Hi"}]}, "Did you mean `user`?"),
        ({"input": None, "conversation": [{"role": "user", "contnet": "Hi"}]}, "`content` for `contnet`"),
        ({"input": None, "conversation": [{"content": "Hi"}]}, "`conversation[0].role` is missing"),
        ({"scenario_id": "a\nb"}, "line break"),
        ({"id": "a"}, "Did you mean `scenario_id`?"),
        ({"critical": "very"}, "true or false"),
        ({"context": "text"}, "a mapping"),
        ({"http": {"path": "/x"}}, "not an HTTP service"),
        ({"rubric": {"criteria": []}}, "`rubric.criteria` is empty"),
        ({"rubric": {"criteria": [{"name": "a"}, {"name": "a"}]}}, "two criteria named 'a'"),
        ({"rubric": {"criteria": [{"name": "a"}], "passing_threshold": 0}}, "more than 0"),
        ({"rubric": {"criteria": [{"name": "a"}], "threshold": 1}}, "Did you mean `passing_threshold`?"),
        ({"checks": [{"type": "exact"}]}, "Give it `value`, or the scenario `expected`"),
        ({"checks": [{"type": "context_recall"}]}, "Give the scenario `expected`"),
        ({"checks": ["contains"]}, "Write it like {type: contains"),
        ({"checks": [{"contains": "a"}]}, "no `type`"),
        ({"checks": [{"type": "not-contains"}]}, "Use `contains` with `negate: true`"),
        ({"checks": [{"type": "regex", "value": "a"}]}, "Did you mean `pattern`?"),
        ({"checks": [CHECK | {"name": "rubric"}]}, "kept for AgentCI"),
        ({"checks": [CHECK | {"name": "pass"}]}, "kept for AgentCI"),
        ({"checks": [CHECK | {"name": "x"}, CHECK | {"name": "x"}]}, "also that of the check at s.yaml:"),
    ],
)
def test_a_wrong_scenario_is_refused(loader, keys, message):
    assert message in loader.error(SCENARIO | keys)


@pytest.mark.parametrize(
    ("name", "text"), [("s.json", "[]"), ("s.yaml", "# later"), ("s.jsonl", ""), ("s.csv", "input")]
)
def test_an_empty_suite_is_an_error(loader, name, text):
    assert "The suite has no scenario" in loader.error(text, name=name)


def test_a_duplicate_id_names_both_places(loader):
    loader.write("a.json", [SCENARIO])

    error = loader.error("\n\n- {scenario_id: a, input: Hi, rubric: Polite}", scenarios_path=".")

    assert error.startswith("s.yaml:3: The id `a` is also used at a.json:2.")


def test_a_missing_id_comes_from_the_input_and_not_from_the_position(loader):
    first, second = ({"input": text, "checks": [CHECK]} for text in ("Where is my order?", "Where is my order!"))

    ids = [case.scenario.scenario_id for case in loader.suite([first, second]).cases]

    assert ids[0].startswith("where-is-my-order-")
    assert ids[0] != ids[1] == loader.scenario(second | {"rubric": "Polite"}).scenario_id


def test_a_conversation_keeps_tool_messages_and_content_parts(loader):
    conversation = [
        {"role": "assistant", "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "user", "content": [{"type": "text", "text": "And now?"}]},
    ]

    scenario = loader.scenario({"conversation": conversation, "checks": [CHECK]})

    assert [message.model_dump(exclude_none=True) for message in scenario.conversation] == conversation


def test_an_http_scenario_needs_no_input(loader):
    written = {"http": {"method": "GET", "path": "/health"}, "checks": [{"type": "status_code", "value": 200}]}

    scenario = loader.scenario(written, agent_model=None, agent_http="http://127.0.0.1")

    assert (scenario.http.method, scenario.http.path, scenario.conversation) == ("GET", "/health", [])
    assert scenario.scenario_id.startswith("health-")


def test_checks_of_the_suite_the_scenario_and_implied_ones_get_short_unique_names(loader):
    checks = [
        CHECK | {"ignore_case": True},
        CHECK | {"negate": True},
        CHECK | {"name": "mine"},
        {"type": "tool_called", "name": "lookup"},
        {"type": "regex", "pattern": "a" * 500},
    ]

    scenario = loader.scenario(SCENARIO | {"checks": checks, "expected_tool_calls": ["lookup"]}, checks=[CHECK])

    assert sorted(scenario.measures) == [
        'contains "refund"',
        'contains "refund" (2)',
        "expected_tool_calls",
        "mine",
        'not contains "refund"',
        f"regex /{'a' * 52}…",
        "tool_called lookup",
    ]


def test_the_suites_checks_are_enough_for_a_scenario(loader):
    assert loader.scenario({"input": "Hi", "expected": "Ho"}, checks={"type": "exact"}).measures == {"exact": False}
