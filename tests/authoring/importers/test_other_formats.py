import json

import pytest

from agentci_core.support.errors import InputError

FIND = {"name": "find", "arguments": {"id": 1}}
OTHER = {"name": "other", "arguments": {}}
SAID = {"parts": [{"text": "Find it"}], "role": "user"}
USE = {"name": "find", "args": {"id": 1}}
LEGACY = {"query": "Find it", "expected_tool_use": [{"tool_name": "find", "tool_input": {"id": 1}}], "reference": "Ok"}
REPLY = {"parts": [{"text": "Hm", "thought": True}, {"text": "Ok"}]}
EVENTS = {"invocation_events": [{"content": {"parts": [{"function_call": USE}]}}]}


def types(draft):
    return [check["type"] for check in draft["checks"]]


def eval_set(**invocation):
    return {"eval_cases": [{"eval_id": "one", "conversation": [invocation]}]}


@pytest.mark.parametrize(
    "file",
    [
        [LEGACY],
        [{"name": "one", "data": [LEGACY]}],
        eval_set(user_content=SAID, final_response=REPLY, intermediate_data={"tool_uses": [USE]}),
        eval_set(userContent=SAID, finalResponse=REPLY, intermediateData={"toolUses": [USE]}),
        eval_set(user_content=SAID, final_response=REPLY, intermediate_data=EVENTS),
    ],
)
def test_adk_wants_exactly_these_calls_in_each_of_its_shapes(imported, file):
    result = imported({"a.test.json": file})
    assert (result.format, result.drafts[0]["input"], result.drafts[0]["expected"]) == ("adk", "Find it", "Ok")
    tries = [[FIND], [FIND, OTHER], [FIND | {"arguments": {"id": 1, "more": 2}}], []]
    assert [result.passes(tool_calls=calls) for calls in tries] == [True, False, False, False]
    assert result.listed == ["a.test.json:1 criterion response_match_score"]


def test_adk_criteria_come_from_the_config_beside_the_file(imported):
    rubric = {"rubric_id": "r", "rubric_content": {"text_property": "Is kind"}}
    criteria = {
        "tool_trajectory_avg_score": {"threshold": 1, "match_type": "ANY_ORDER", "ignore_args": True},
        "final_response_match_v2": 0.8,
        "rubric_based_final_response_quality_v1": {"threshold": 0.8, "rubrics": [rubric]},
        "hallucinations_v1": 0.7,
    }
    result = imported({"a.test.json": [LEGACY], "test_config.json": {"criteria": criteria}})
    assert result.problems == []
    assert types(result.drafts[0]) == ["expected_tool_calls", "llm_judge", "llm_judge", "hallucination"]
    assert result.passes(tool_calls=[OTHER, FIND | {"arguments": {}}])


@pytest.mark.parametrize(("mean", "listed"), [(0.51, []), (0.5, ["threshold of tool_trajectory_avg_score"])])
def test_an_adk_mean_that_lets_a_turn_fail_is_listed(imported, mean, listed):
    case = {
        "name": "two",
        "data": [LEGACY, {"query": "Thanks", "expected_tool_use": []}],
        "initial_session": {"state": {"user": "u1"}},
    }
    result = imported({"a.json": [case], "test_config.json": {"criteria": {"tool_trajectory_avg_score": mean}}})
    assert [problem.what for problem in result.problems] == listed
    [scenario] = result.scenarios
    assert [len(turn.expected_tool_calls) for turn in scenario.turns] == [1, 0]
    assert (scenario.scenario_id, scenario.context) == ("two", {"user": "u1"})


@pytest.mark.parametrize(("stated", "calls"), [({}, None), ({"intermediate_data": {"tool_uses": []}}, [])])
def test_only_a_stated_empty_trajectory_forbids_tools(imported, stated, calls):
    result = imported({"a.evalset.json": eval_set(user_content=SAID, final_response=REPLY, **stated)})
    [scenario] = result.scenarios
    assert (scenario.expected_tool_calls, scenario.expected, scenario.judged) == (calls, "Ok", True)
    assert ("a.evalset.json:1 criterion tool_trajectory_avg_score" in result.listed) == (calls is None)
    assert "default criteria apply" in result.notes[0]


def test_an_adk_case_that_states_nothing_is_listed(imported):
    result = imported({"a.evalset.json": eval_set(user_content=SAID)})
    assert (result.drafts, result.problems[-1].why) == ([], "It has nothing to check, so it could never fail.")


def test_adk_criteria_are_found_one_folder_up(imported):
    rubrics = {"threshold": 1, "rubrics": [{"rubricContent": {"textProperty": "Books a room"}}]}
    config = {"criteria": {"rubric_based_tool_use_quality_v1": rubrics}}
    result = imported({"eval/sets/a.evalset.json": eval_set(user_content=SAID), "eval/eval_config.json": config})
    assert result.drafts[0]["checks"] == [{"type": "llm_judge", "prompt": "Books a room"}]
    assert (result.problems, result.notes) == ([], ["The criteria come from eval/eval_config.json."])


def test_a_reference_that_no_adk_criterion_reads_is_left_out(imported):
    result = imported({"a.test.json": [LEGACY], "test_config.json": {"criteria": {"tool_trajectory_avg_score": 1}}})
    assert (result.scenarios[0].expected, result.scenarios[0].judged) == (None, False)
    assert "No criterion reads the reference answers" in result.notes[-1]


def test_a_reference_beside_checks_that_ignore_the_answer_gets_a_judge(imported):
    dataset = {"cases": [{"inputs": "Hi", "expected_output": "Hello"}], "evaluators": ["MyOwn", {"MaxDuration": 2}]}
    assert types(imported({"d.yaml": dataset}).drafts[0]) == ["latency", "llm_judge"]


def test_a_keyword_that_ankora_ignored_is_pointed_out(imported):
    schema = {"properties": {"format": {"type": "string"}, "id": {"const": 1}}}
    case = {"id": "a", "input": {"messages": [{"role": "user", "content": "Hi"}]}}
    result = imported({"ankora.yaml": {"scorers": [{"type": "json_schema", "schema": schema}]}, "evals/a.yaml": case})
    assert result.notes == ["ankora ignores `const` in a schema. Here it counts, so more answers may fail."]


def test_an_adk_plan_becomes_a_simulated_user(imported):
    case = {"eval_id": "a", "conversation_scenario": {"starting_prompt": "Hi", "conversation_plan": "Get a refund"}}
    files = {"a.json": {"eval_cases": [case]}, "test_config.json": {"criteria": {"hallucinations_v1": 0.5}}}
    [scenario] = imported(files).scenarios
    assert (scenario.script, scenario.simulated_user.goal) == (["Hi"], "Get a refund")


def test_deepeval_goldens_are_the_same_in_json_and_csv(imported):
    tools = [{"name": "find", "inputParameters": {"id": 1}}]
    golden = {"input": "Find it", "actualOutput": "Old", "expectedOutput": "Ok", "expectedTools": tools}
    cell = json.dumps(tools).replace('"', '""')
    sheet = f'Input;Actual Output;Expected Output;expected_tools\r\n\r\nFind it;Old;Ok;"{cell}"\r\n'
    result = imported({"g.json": [golden]})
    assert result.drafts == imported({"g.csv": sheet.encode("utf-8-sig")}).drafts
    assert (result.format, result.drafts[0]["expected"], types(result.drafts[0])) == ("deepeval", "Ok", ["llm_judge"])
    assert [result.passes(tool_calls=calls) for calls in ([FIND], [OTHER])] == [True, False]


def test_deepeval_conversations_and_ground_truth(imported):
    turns = [{"role": role, "content": str(at)} for at, role in enumerate(["assistant", "user", "assistant", "user"])]
    goldens = [
        {"scenario": "Refund", "turns": json.dumps(turns), "expected_outcome": "Refunded"},
        {"scenario": "Refund", "user_description": "Curt", "expectations": {"mustNot": ["Swear"]}},
        {"input": "When?", "context": ["We open at 9"]},
        {"input": "Nothing expected"},
    ]
    result = imported({"g.jsonl": "\n".join(map(json.dumps, goldens))})
    scripted, simulated, grounded = result.scenarios
    assert [(turn.input, turn.expected) for turn in scripted.turns] == [("1", "2"), ("3", None)]
    assert scripted.history[0].text == "0"
    assert "Refunded" in scripted.rubric.criteria[0].description
    assert (simulated.simulated_user.persona, simulated.checks[0].prompt) == (
        "Curt",
        "The agent does not do this: Swear",
    )
    assert (grounded.context, grounded.expected, grounded.checks[0].type) == ({}, "We open at 9", "hallucination")
    assert result.listed == ["g.jsonl:4 golden"]


@pytest.mark.parametrize(
    ("evaluator", "expected", "good", "bad"),
    [
        ("EqualsExpected", "Oslo", {"output": "Oslo"}, {"output": "oslo"}),
        ("EqualsExpected", {"a": 1}, {"output": '{"a":1}'}, {"output": '{"a":2}'}),
        ({"Equals": 4}, None, {"output": "4"}, {"output": '"4"'}),
        ({"Contains": "Oslo"}, None, {"output": "in Oslo"}, {"output": "in oslo"}),
        ({"Contains": {"value": "Oslo", "case_sensitive": False}}, None, {"output": "oslo"}, {"output": "Rome"}),
        ({"Contains": {"value": {"a": 1}}}, None, {"output": '{"a":1,"b":2}'}, {"output": '{"b":2}'}),
        ({"Contains": "a"}, {"a": 1}, {"output": '{"a":5}'}, {"output": '{"b":"a"}'}),
        ({"Contains": "a"}, ["a"], {"output": '["b","a"]'}, {"output": '["ab"]'}),
        ({"MaxDuration": "PT2S"}, None, {"latency_ms": 2000}, {"latency_ms": 2001}),
        ({"MaxDuration": {"seconds": 0.5}}, None, {"latency_ms": 500}, {"latency_ms": 501}),
        ({"MaxToolCalls": 1}, None, {"tool_calls": [FIND]}, {"tool_calls": [FIND, FIND]}),
        ({"ToolCorrectness": ["find"]}, None, {"tool_calls": [FIND]}, {"tool_calls": [FIND, OTHER]}),
    ],
)
def test_a_pydantic_evaluator_keeps_its_meaning(imported, evaluator, expected, good, bad):
    result = imported({"d.yaml": {"cases": [{"inputs": "Hi", "expected_output": expected}], "evaluators": [evaluator]}})
    assert (result.problems, result.passes(**good), result.passes(**bad)) == ([], True, False)


def test_pydantic_inputs_become_arguments_and_own_evaluators_are_listed(imported):
    dataset = """\
        cases:
          - name: first
            inputs: {question: Why?, plan: free}
            evaluators: [{IsInstance: Reply}, {LLMJudge: Is kind}]
        evaluators: [MyOwn]
    """
    result = imported({"d.yaml": dataset})
    assert result.drafts == [
        {
            "scenario_id": "first",
            "input": "Why?",
            "context": {"question": "Why?", "plan": "free"},
            "checks": [{"type": "llm_judge", "prompt": "Is kind"}],
        }
    ]
    assert result.listed == ["d.yaml:4 evaluator IsInstance", "d.yaml:5 evaluator MyOwn"]


def test_ankora_scorers_apply_to_every_case(imported, project):
    scorers = [
        {"type": "exact"},
        {"type": "regex", "pattern": '^"'},
        {"type": "json_schema", "schema": {"type": "string"}},
        {"type": "llm_judge", "rubric": "Is right"},
        {"type": "embedding_similarity"},
        {"type": "regex", "pattern": "x", "threshold": 0},
    ]
    case = {"id": "case-1", "input": {"messages": [{"role": "user", "content": "Hi"}]}, "reference": {"output": '"Ok"'}}
    result = imported({"ankora.yaml": {"target": {}, "scorers": scorers}, "evals/a/case-1.yaml": case})
    assert [check.get("threshold") for check in result.drafts[0]["checks"]] == [None, None, None, 0.7, 0.85]
    assert (result.passes('"OK" '), result.passes('"No"')) == (True, False)
    assert [problem.what for problem in result.problems] == ["scorer regex"]
    alone = imported(project.root / "evals/a/case-1.yaml")
    assert (alone.format, alone.drafts) == ("ankora", result.drafts)


def test_both_shapes_of_panner_give_the_same_scenario(imported):
    settings = [("status_code", "expected", 200), ("latency", "max_ms", 50), ("regex", "pattern", "ok")]
    settings += [("json_schema", "schema", {"required": ["a"]}), ("llm_judge", "prompt", "Is fair")]
    readme = {"name": "n", "endpoint": "http://shop.test/apply?x=1", "method": "post", "body": {"a": 1}}
    readme["assertions"] = [{"type": kind, key: value} for kind, key, value in settings]
    code = {"name": "n", "payload": {"a": 1}, "assertions": [{"type": k, "expected": v} for k, _, v in settings]}
    result = imported({"s.yaml": {"test_cases": [readme, readme | {"endpoint": "http://other.test/"}]}})
    assert result.drafts == imported({"s.yaml": {"agent_url": readme["endpoint"], "test_cases": [code]}}).drafts
    assert result.drafts[0]["http"] == {"method": "POST", "path": "/apply?x=1", "body": {"a": 1}}
    assert [result.passes('{"a": "ok"}', status_code=code) for code in (200, 201)] == [True, False]
    assert ["other.test" in problem.why for problem in result.problems] == [True]


@pytest.mark.parametrize("key", ["agent_url", "endpoint"])
def test_a_password_in_a_panner_address_is_listed_and_never_repeated(imported, key):
    address = {key: "http://ann:hunter2@shop.test/apply"}
    case = {"name": "n", "assertions": [{"type": "status_code", "expected": 200}]}
    suite = {"test_cases": [case | address]} if key == "endpoint" else address | {"test_cases": [case, case]}
    result = imported({"s.yaml": suite})
    assert [problem.what for problem in result.problems] == ["user name and password in the address"]
    assert result.drafts[0]["http"]["path"] == "/apply"
    assert "hunter2" not in str(result)


def test_panner_flags_and_timeout(imported):
    assertions = [{"type": "regex", "pattern": "^ok", "flags": ["IGNORECASE", "m"]}]
    case = {"name": "n", "endpoint": "/", "method": "GET", "timeout_ms": 9, "assertions": assertions}
    result = imported({"s.yaml": {"test_cases": [case]}})
    assert [result.passes("\nOK", latency_ms=taken) for taken in (9, 10)] == [True, False]


def test_dot_ai_joins_examples_with_their_tasks_metrics(imported, project):
    rubrics = """\
        tasks:
          qa:
            metrics:
              - {name: hallucination_rate, threshold: 0.9, weight: 2}
              - {name: latency_p95, threshold: 800}
          unused: {metrics: [{name: faithfulness}]}
    """
    examples = {"tasks": {"qa": [{"id": "qa_1", "input": {"query": "Why?", "k": 3}, "expected": "So", "tags": ["a"]}]}}
    result = imported({"golden_set.json": examples, "rubrics.yaml": rubrics})
    assert result.drafts == imported(project.root / "rubrics.yaml").drafts
    assert result.drafts == [
        {
            "scenario_id": "qa_1",
            "tags": ["qa", "a"],
            "input": "Why?",
            "context": {"query": "Why?", "k": 3},
            "expected": "So",
            "checks": [{"type": "hallucination", "threshold": 0.9, "weight": 2}],
        }
    ]
    assert result.listed == ["rubrics.yaml:6 task unused", "rubrics.yaml:5 metric latency_p95"]


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.json", {"some": "thing"}, "no format that is known"),
        ("a.json", [], "no format that is known"),
        ("a.csv", "x,y\n1,2", "The first row holds `x`, `y`"),
        ("a.json", {"eval_cases": []}, "holds no adk test"),
        ("a.json", [{"input": "Hi", "checks": []}], "own format already"),
        ("a.yaml", "tests: [", "not valid YAML"),
    ],
)
def test_a_file_that_is_no_suite_is_refused(imported, name, content, why):
    with pytest.raises(InputError, match=why):
        imported({name: content})
