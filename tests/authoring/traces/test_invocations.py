"""How the spans of a trace are folded."""

import json

import pytest

from tests.authoring.traces.exports import (
    ANSWER,
    ARGUMENTS,
    ASKED,
    MESSAGES,
    OPENAI,
    RESULT,
    agent,
    chat,
    model,
    span,
    tool,
)

REQUEST = span(50, {"http.method": "POST"}, start=0, end=50)


def said(scenario):
    return [message["content"] for message in scenario["conversation"]]


def calls(scenario):
    return [call["name"] for call in scenario.get("expected_tool_calls", ())]


def test_a_session_that_holds_two_invocations_gives_two_scenarios(ingest):
    spans = [span(1, agent("Hi", "Hello"), parent=50), span(2, agent("Bye", "See you"), parent=50), REQUEST]
    assert [(said(each), each["expected"]) for each in ingest(spans).scenarios] == [
        (["Hi"], "Hello"),
        (["Bye"], "See you"),
    ]


def test_a_guard_and_a_second_agent_on_the_same_request_are_one_invocation(ingest):
    spans = [
        REQUEST,
        span(1, model(f"Is this safe? {ASKED}", "safe"), parent=50),
        span(2, agent(ASKED, "A draft of the reply"), parent=50),
        span(3, agent("Polish: A draft of the reply", ANSWER), parent=50),
    ]
    assert [(said(each), each["expected"]) for each in ingest(spans).scenarios] == [([ASKED], ANSWER)]


def test_history_is_kept_without_the_system_prompt_and_its_calls_are_not_expected(ingest):
    sent = [*OPENAI, {"role": "user", "content": "Thanks"}]
    [scenario] = ingest([span(1, agent("Thanks"), end=9), span(2, model(sent, "Welcome"), parent=1)]).scenarios
    assert said(scenario) == [ASKED, ANSWER, "Thanks"]
    assert (calls(scenario), scenario["tool_mocks"]) == ([], [])


@pytest.mark.parametrize("parent", [2, 1], ids=["below the tool", "beside its caller"])
def test_a_mocked_tool_hides_the_agent_inside_it(ingest, parent):
    spans = [
        span(1, agent(ASKED, ANSWER), end=9),
        span(2, tool("ask_expert", ARGUMENTS, "TRK-9041"), parent=1, end=6),
        span(3, agent("Find A-17", "TRK-9041"), parent=parent, end=5),
        span(4, tool("lookup", ARGUMENTS, RESULT), parent=3),
    ]
    result = ingest(spans)
    assert [calls(each) for each in result.scenarios] == [["ask_expert"]]
    assert "1 call made inside a mocked tool" in result.said


def test_a_call_that_two_instrumentations_saw_counts_once(ingest):
    spans = [
        span(1, agent(ASKED, ANSWER), end=9),
        span(2, model(OPENAI[:2], OPENAI[2]), parent=1, end=3),
        span(3, model(OPENAI[:2], OPENAI[2]), parent=2),
        span(4, tool("lookup", ARGUMENTS, RESULT), parent=1, end=5),
        span(5, tool("lookup", ARGUMENTS, RESULT), parent=4),
    ]
    assert [calls(each) for each in ingest(spans + spans).scenarios] == [["lookup"]]


def test_a_failed_call_and_its_retry_are_replayed_in_order(ingest):
    failed = span(2, tool("lookup", ARGUMENTS), parent=1, status={"status_code": "ERROR", "description": "Timeout"})
    retry = span(3, tool("lookup", ARGUMENTS, RESULT), parent=1)
    [scenario] = ingest([retry, failed, span(1, agent(ASKED, ANSWER), end=9)]).scenarios
    assert scenario["tool_mocks"][0]["sequence"] == [{"error": "Timeout"}, {"result": RESULT}]
    assert calls(scenario) == ["lookup", "lookup"]


def test_a_prompt_filled_with_passages_gives_way_to_the_question(ingest):
    retrieval = {"openinference.span.kind": "RETRIEVER", "input.value": ASKED}
    retrieval |= {"retrieval.documents.0.document.content": "A-17 left as TRK-9041"}
    [scenario] = ingest([span(1, retrieval), span(2, model(f"A-17 left as TRK-9041\n{ASKED}", ANSWER))]).scenarios
    assert said(scenario) == [ASKED]
    assert scenario["checks"] == [{"type": "contains", "value": "TRK-9041"}]


@pytest.mark.parametrize(
    "given", [{"args": [ASKED, "u-7"], "kwargs": {}}, {"args": [], "kwargs": {"q": ASKED}}, {"topic": ASKED, "id": "7"}]
)
def test_the_request_is_found_among_a_traced_function_s_arguments(ingest, given):
    [scenario] = ingest([span(1, agent(json.dumps(given), '{"eta": 3}'))]).scenarios
    assert (said(scenario), scenario["expected"]) == ([ASKED], '{"eta": 3}')


SENT = {"type": "tool", "content": json.dumps(RESULT), "tool_call_id": "c1"}


@pytest.mark.parametrize("output", [SENT, {"type": "tool", "data": SENT}, {"output": MESSAGES["langchain"][3]}])
def test_a_mock_gives_what_the_tool_returned_and_not_langchain_s_message(ingest, output):
    spans = [span(1, agent(ASKED, ANSWER)), span(2, tool("lookup", ARGUMENTS, output), parent=1)]
    assert ingest(spans).scenarios[0]["tool_mocks"][0]["result"] == RESULT


def test_a_chat_is_played_from_its_first_turn_with_a_call(ingest):
    opening = chat("Hi", "Hello")["messages"]
    played, asked_once = ingest(
        [{"messages": [*opening, *OPENAI[1:], *chat("Thanks")["messages"]]}, {"messages": opening + opening}]
    ).scenarios
    assert (said(played), played["turns"], calls(played)) == (["Hi", "Hello"], [ASKED, "Thanks"], ["lookup"])
    assert (said(asked_once), "turns" in asked_once) == (["Hi", "Hello", "Hi"], False)


def test_scenarios_are_oldest_first_however_the_spans_are_spread(ingest, project):
    traces = {"b" * 32: 20, "a" * 32: 30, "c" * 32: 10}
    roots = [span(1, agent(f"At {at}"), trace=trace, start=at, end=at + 5) for trace, at in traces.items()]
    replies = [span(2, model("x", f"Re {at}"), parent=1, trace=trace, start=at + 1) for trace, at in traces.items()]
    scenarios = ingest(roots, project.write("more.json", replies[::-1])).scenarios
    assert [(*said(each), each["expected"]) for each in scenarios] == [(f"At {n}", f"Re {n}") for n in (10, 20, 30)]


@pytest.mark.parametrize("second, scenarios", [("You plan.", 2), ("You write.", 1)])
def test_bare_model_calls_are_one_pipeline_unless_the_same_prompt_is_asked_anew(ingest, second, scenarios):
    asked = [("You plan.", "A trip"), (second, "Oslo")]
    sent = [[{"role": "system", "content": system}, {"role": "user", "content": user}] for system, user in asked]
    spans = [REQUEST, span(1, model(sent[0], "Done"), parent=50), span(2, model(sent[1], "Done"), parent=50)]
    spans.append(span(3, {"input.value": '{"query": "INSERT INTO log"}'}, parent=50))
    assert len(ingest(spans).scenarios) == scenarios


@pytest.mark.parametrize(
    "given",
    [json.dumps(OPENAI)[:70], "[SystemMessage(content='You are Shopbot.')]", f"System: Shopbot\nHuman: {ASKED}"],
)
def test_messages_that_were_cut_short_or_joined_do_not_bring_the_system_prompt(ingest, given):
    [scenario] = ingest([span(1, agent(given), end=9), span(2, model(ASKED, ANSWER), parent=1)]).scenarios
    assert said(scenario) == [ASKED]


def test_model_calls_with_a_trace_each_give_the_scenario_of_the_whole_run(ingest):
    first, last = span(1, model(OPENAI[:2], OPENAI[2]), trace="1" * 32), span(2, model(OPENAI[:4], OPENAI[4]))
    logged = {"request": {"messages": OPENAI[:4]}, "response": {"choices": [{"message": OPENAI[4]}]}}
    for export in ([first, last], [last, first], [last], [logged]):
        result = ingest(export, "--replace")
        [scenario] = result.scenarios
        assert (said(scenario), calls(scenario), scenario["expected"]) == ([ASKED], ["lookup"], ANSWER)
        assert scenario["tool_mocks"] == [{"name": "lookup", "arguments": ARGUMENTS, "result": RESULT}]
        assert ("1 model call that a later trace goes on from" in result.said) == (first in export)


@pytest.mark.parametrize(
    "given",
    [
        {"question": ASKED, "user_id": 7, "system_prompt": "Be Shopbot.", "thread_id": "t1", "notes": "long " * 20},
        {"args": [ASKED], "kwargs": {"user_id": 7, "model": "large"}},
        {"args": [{"messages": OPENAI[:2], "context": {"user_id": 7}}], "kwargs": {}},
    ],
)
def test_what_the_agent_was_given_beside_the_request_is_its_context(ingest, given):
    [scenario] = ingest([span(1, agent(json.dumps(given), ANSWER))]).scenarios
    assert (said(scenario), scenario["context"]) == ([ASKED], {"user_id": 7})


def test_a_name_that_the_input_labels_is_redacted_in_the_text_too(ingest):
    given = json.dumps({"message": "I am Dana.", "customer_name": "Dana"})
    [scenario] = ingest([span(1, agent(given, "Hello, Dana."))]).scenarios
    assert "dana" not in json.dumps(scenario).lower()


@pytest.mark.parametrize("answer", ['[{"role": "assistant", "content": "It is', "<generator object run at 0x7f>"])
def test_an_answer_that_was_not_recorded_whole_is_counted_and_not_expected(ingest, answer):
    result = ingest([span(1, agent(ASKED, answer))])
    assert "expected" not in result.scenarios[0]
    assert "1 answer that the trace did not record whole" in result.said
    assert "1 tool list that the trace did not record" in result.said


def test_a_reply_that_is_marked_as_a_bad_example_is_not_expected(ingest):
    [scenario] = ingest([{"messages": [OPENAI[1], {"role": "assistant", "content": "Go away", "weight": 0}]}]).scenarios
    assert "expected" not in scenario
