"""Plain datasets, how a format is chosen, and that no importer gives the agent the right answer."""

import json

import pytest
from click.testing import CliRunner

from agentci_core.authoring.importers.dataset import parse_columns
from agentci_core.cli.import_ import command
from agentci_core.support.errors import InputError
from tests.helpers.project import statuses

ASKED, RIGHT = "What is the capital of Peru?", "Lima"
PASSAGE = "Lima is its capital."
USER = {"role": "user", "content": ASKED}


def given_to_agent(scenario):
    return scenario.model_dump_json(include={"conversation", "context", "http"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", f"Question,Answer\n{ASKED},{RIGHT}\n"),
        ("d.csv", f"Quiz\n\n;Prompt;Expected Output\r\n0;{ASKED};{RIGHT}\r\n".encode("utf-8-sig")),
        ("d.tsv", f"user_input\tresponse\treference\n{ASKED}\tCusco\t{RIGHT}\n"),
        ("d.csv", f"question,contexts,answer,ground_truth\n{ASKED},['{PASSAGE}'],Cusco,{RIGHT}\n"),
        ("d.csv", f"input,actual_output,ground_truth\n{ASKED},Cusco,{RIGHT}\n"),
        ("d.jsonl", {"query": ASKED, "ground_truth": RIGHT, "context": PASSAGE}),
        ("d.jsonl", {"query": ASKED, "reference": RIGHT}),
        ("d.jsonl", {"question": ASKED, "answer": RIGHT, "sources": [{"text": PASSAGE}]}),
        ("d.csv", f"Question,Answer,Requester,Resolution,Status,Priority\n{ASKED},{RIGHT},Ann,Done,Open,1\n"),
        ("d.jsonl", {"input": ASKED, "target": RIGHT}),
        ("d.jsonl", {"inputs": ASKED, "targets": RIGHT}),
        ("d.jsonl", {"input": [USER], "ideal": [RIGHT]}),
        ("d.jsonl", {"item": {"input": ASKED, "correct_label": RIGHT}}),
        ("d.jsonl", {"messages": [USER, {"role": "assistant", "content": RIGHT}]}),
        ("d.json", [{"question": ASKED, "ground_truths": [RIGHT], "contexts": [PASSAGE], "answer": "Cusco"}]),
        ("d.json", [{"id": 7, "input": {"messages": [USER]}, "expectedOutput": {"answer": RIGHT}}]),
        ("d.json", [{"inputs": {"question": ASKED, "answer": RIGHT}, "reference_outputs": {"answer": RIGHT}}]),
        ("d.json", {"name": "quiz", "data": [{"query": ASKED, "ground_truth": RIGHT}]}),
        *(("d.yaml", {key: [{"question": ASKED, "answer": RIGHT}]}) for key in ("tests", "cases", "test_cases")),
        *(("d.yaml", {key: [{"prompt": ASKED, "answer": RIGHT}]}) for key in ("tasks", "prompts")),
    ],
    ids=lambda value: str(value)[:60],
)
def test_the_usual_names_are_read(imported, name, content):
    result = imported({name: json.dumps(content) if name.endswith("jsonl") else content})

    [scenario] = result.scenarios
    assert (result.format, result.problems, scenario.prompt, scenario.expected) == ("dataset", [], ASKED, RIGHT)
    assert [check.name for check in scenario.checks] == ["agrees"]
    assert RIGHT not in given_to_agent(scenario)


def test_each_row_is_a_scenario_and_foreign_graders_are_listed(imported):
    rows = [{"query": ASKED, "ground_truth": RIGHT, "topic": "maps"}, {"query": "1 - 1?", "ground_truth": 0}]
    rows += [{"query": "Why?", "ground_truth": None}]

    result = imported({"d.json": {"name": "quiz", "evaluators": ["f1_score"], "data": rows}})

    assert [(each.expected, each.tags) for each in result.scenarios] == [(RIGHT, ["topic:maps"]), ("0", [])]
    assert [problem.what for problem in result.problems] == ["evaluators", "row"]


def test_passages_alone_are_for_the_judge(imported):
    [scenario] = imported({"d.json": [{"question": ASKED, "contexts": [PASSAGE, "It is big."]}]}).scenarios
    assert (scenario.expected, scenario.checks[0].type) == (f"{PASSAGE}\nIt is big.", "hallucination")
    assert RIGHT not in given_to_agent(scenario)


def test_mapped_columns_give_a_suite_that_tells_right_from_wrong(project):
    project.write("d.csv", f"Nr;Frage;Antwort;Land;output\n1;{ASKED};{RIGHT};PE;Cusco\n")
    flags = ["scenario_id=nr", "input=Frage", "contains=Antwort", "context.country=Land", "ignore=output"]

    result = project.run("import", "d.csv", "-o", "s.json", *(f"--column={flag}" for flag in flags))

    assert (result.returncode, "Wrote 1 scenario from dataset" in result.stderr) == (0, True)
    for city, status in ((RIGHT, "passed"), ("Cusco", "failed")):
        project.write("agent.py", f"def run(question, country): return {{'PE': '{city}'}}[country]")
        assert statuses(project.eval("--agent", "agent.py", "--scenarios", "s.json")[1]) == {"1": status}


def test_a_nested_value_can_be_mapped(imported):
    rows = [{"inputs": {"question": ASKED}, "outputs": {"city": RIGHT, "source": PASSAGE}}]
    [scenario] = imported({"d.json": rows}, chosen={"outputs.city": "expected"}).scenarios
    assert (scenario.prompt, scenario.expected, scenario.context) == (ASKED, RIGHT, {"question": ASKED})


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("Frage,Antwort\na,b", [], "The first row holds `Frage`, `Antwort`"),
        ("Frage,Answer\na,b", [], "None of the columns `Frage`, `Answer` is the input"),
        ("Question,Antwort\na,b", [], "None of the columns `Question`, `Antwort` is the right answer"),
        ("query,response\na,b", [], "`response` could hold the right answers, or those of an old run"),
        ("instruction,input,answer\na,b,c", [], "`instruction`, `input` could be the `input`"),
        ("question,ground_truth,ideal\na,b,c", [], "`ground_truth`, `ideal` could be the `expected`"),
        ("question,choices,answer\na,b,c", [], "Unknown column `choices`"),
        ("question,anwser\na,b", [], "Did you mean `answer`?"),
        ("question,answer\na,b", ["--column", "input=Frage"], "There is no column `Frage`"),
        ("question,answer\na,b", ["--column", "inptu=question"], "Did you mean `input`?"),
        ("question,answer\na,b", ["--column", "question"], "is not FIELD=NAME"),
        ("question,answer\na,b", ["--column", "input=question", "--format", "adk"], "Leave out --format"),
    ],
)
def test_what_could_be_misread_is_refused_by_its_cause(project, monkeypatch, content, flags, cause):
    monkeypatch.chdir(project.root)
    project.write("d.csv", content)

    error = CliRunner().invoke(command, ["d.csv", "-o", "s.json", *flags]).exception

    assert cause in str(error)
    assert not (project.root / "s.json").exists()


def test_a_column_cannot_be_both_reference_and_context():
    with pytest.raises(InputError, match="names `a` twice"):
        parse_columns(["expected=a", "context.hint=a"])


@pytest.mark.parametrize(
    "content",
    [
        {"name": "sales", "data": [{"month": 1}]},
        {"tasks": {"build": {"run": "make"}}},
        {"target": "es2020"},
        {"cases": [{"court": "A"}]},
        [{"id": 1, "reference": "R-1"}],
    ],
    ids=str,
)
def test_a_common_key_is_no_evidence_of_a_format(imported, content):
    with pytest.raises(InputError, match=r"no format that is known\. Its keys are"):
        imported({"d.json": content})


def test_a_cell_that_mentions_a_promptfoo_column_is_no_evidence(imported):
    assert imported({"d.csv": "question,answer\nWhat is __expected?,A column\n"}).format == "dataset"


def promptfoo(variables, assertion, **config):
    return {"providers": ["file://agent.py"], "tests": [{"vars": variables, "assert": [assertion]}], **config}


JUDGED = {"type": "llm-rubric", "value": "Is right"}
TURN = {"query": ASKED, "reference": RIGHT, "expected_tool_use": []}


@pytest.mark.parametrize(
    "content",
    [
        promptfoo({"question": ASKED, "Answer": RIGHT}, JUDGED),
        promptfoo({"question": ASKED, "Ground Truth": RIGHT}, JUDGED, prompts=["{{question}}"]),
        promptfoo({"question": ASKED, "city": RIGHT}, {"type": "icontains", "value": "{{city}}"}),
        promptfoo({"q": ASKED, "city": RIGHT}, {"type": "equals", "value": "{{city}}"}, prompts=["{{q}}"]),
        promptfoo({"question": ASKED, "meta": {"gold_answer": RIGHT}}, JUDGED),
        [{"input": ASKED, "expected_output": "In Lima", "additional_metadata": {"answer": RIGHT}}],
        [{"input": ASKED, "expected_output": RIGHT, "custom_column_key_values": {"city": RIGHT}}],
        {"cases": [{"inputs": {"of": "Peru", "in": 1990, "ground_truth": RIGHT}}], "evaluators": [{"LLMJudge": "Ok"}]},
        {"tasks": {"qa": [{"input": {"of": "Peru", "by": "law", "answer": RIGHT}, "expected": RIGHT}]}},
        [{"name": "a", "data": [TURN], "initial_session": {"state": {"expected_answer": RIGHT}}}],
    ],
    ids=lambda content: str(content)[-70:],
)
def test_no_importer_gives_the_agent_the_right_answer(imported, content):
    result = imported({"s.json": content})

    [scenario] = result.scenarios
    assert RIGHT not in given_to_agent(scenario)
    assert "Peru" in given_to_agent(scenario)
    assert any("holds the right answer" in note for note in result.notes)


def test_an_input_that_only_has_such_a_name_stays(imported):
    case = {"inputs": {"text": "Hello", "target": "French"}, "expected_output": "Bonjour"}
    [scenario] = imported({"d.yaml": {"cases": [case], "evaluators": ["EqualsExpected"]}}).scenarios
    assert scenario.context == case["inputs"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.json", {"question": {"0": ASKED, "1": "Why?"}, "answer": {"0": RIGHT, "1": "So"}}),
        ("d.json", {"input": {"0": ASKED, "1": "Why?"}, "expected": {"0": RIGHT, "1": "So"}}),
        ("d.json", {"question": {"q1": ASKED, "q2": "Why?"}, "answer": {"q1": RIGHT, "q2": "So"}}),
        ("d.csv", f"| Question | Answer |\n|:---|---:|\n| {ASKED} | {RIGHT} |\n| Why? | So |\n"),
    ],
)
def test_a_data_frame_and_a_markdown_table_give_their_rows(imported, name, content):
    scenarios = imported({name: content}).scenarios
    assert [(each.prompt, each.expected) for each in scenarios] == [(ASKED, RIGHT), ("Why?", "So")]


def test_a_label_inside_the_input_is_withheld_and_a_choice_is_not(imported):
    choices = {"question": ASKED, "answer_a": RIGHT, "answer_b": "Cusco"}
    row = {"input": choices | {"correct": RIGHT, "true_label": RIGHT.lower()}, "expected": RIGHT}
    assert imported({"d.json": [row]}).scenarios[0].context == choices


def test_an_instruction_and_its_text_are_joined_or_refused(imported):
    files = {"d.json": [{"instruction": "Translate", "input": "Hola", "output": "Hello"}]}
    chosen = {"instruction": "input", "output": "expected"}

    with pytest.raises(InputError, match="`input` could be part of the input"):
        imported(files, chosen=chosen)
    assert imported(files, chosen=chosen | {"input": "input"}).scenarios[0].prompt == "Translate\n\nHola"


def test_choices_reach_the_agent_or_are_refused(imported):
    files = {"d.csv": "question,A,B,answer\nCapital?,Lima,Cusco,A\n"}

    with pytest.raises(InputError, match="look like choices"):
        imported(files)
    [scenario] = imported(files, chosen={"A": "context.A", "B": "context.B"}).scenarios
    assert scenario.context == {"A": "Lima", "B": "Cusco"}
