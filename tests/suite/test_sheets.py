"""A team's own sheet, as the suite loader reads it."""

import pytest

from tests.helpers.loading import SCENARIO


def test_own_columns_are_labels_that_change_no_score(loader):
    header = "Test ID,Question,Contains,Tags,Owner,Last reviewed,Question type,Comment"
    row = f'a,It broke,refund,smoke,"QA, Berlin",2026-11-02,complaint,{"long " * 20}'

    [case] = loader.suite(f"{header}\n{row}", name="own.csv").cases

    labels = ["owner:QA, Berlin", "last_reviewed:2026-11-02", "question_type:complaint"]
    assert (case.scenario.scenario_id, case.scenario.tags, case.scenario.context) == ("a", ["smoke", *labels], {})
    assert case.fingerprint == loader.suite("input,contains\nIt broke,refund", name="s.csv").cases[0].fingerprint


@pytest.mark.parametrize(
    "text",
    [
        "Question,Answer,Rubric\nCapital?,Lima,Is right",
        "user_input,response,reference,rubric\nCapital?,Cusco,Lima,Is right",
        "Description,Our quiz\nPrompt,Expected Output,Rubric\nCapital?,Lima,Is right",
        ",query,groundTruth,answer,rubric\n0,Capital?,Lima,Cusco,Is right",
    ],
)
def test_the_usual_names_of_input_and_reference_are_read(loader, text):
    scenario = loader.scenario(text, name="s.csv")
    assert (scenario.prompt, scenario.expected, scenario.context, scenario.tags) == ("Capital?", "Lima", {}, [])


@pytest.mark.parametrize(
    "title",
    [
        *("not_contians", "notcontains", "regexp", "exatc", "skpi", "critcal", "max_latency", "tool_call"),
        *("Must contain", "Should not say", "Expected keywords", "__expected", "assert", "contexts", "system_prompt"),
    ],
)
def test_a_column_that_was_meant_to_count_is_no_label(loader, title):
    assert f"Unknown column `{title}`" in loader.error(f"input,contains,{title}\nHi,a,b", name="s.csv")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.csv", "Question,Answer\nCapital?,Lima", "`agentci import` turns a file of questions and answers"),
        ("s.csv", "Frage,Art\nWer?,Quiz\nWo?,question\nWas?,Quiz", "The first row holds `Frage`, `Art`"),
        ("s.jsonl", '{"query": "Capital?", "ground_truth": "Lima"}', "For a dataset, `agentci import`"),
    ],
)
def test_a_dataset_is_refused_by_its_cause(loader, name, text, message):
    assert message in loader.error(text, name=name)


def test_a_file_that_only_names_its_schema_is_not_passed_over(loader):
    loader.write("evals/a.json", SCENARIO)
    loader.write("evals/b.json", {"$schema": "scenarios.schema.json", "scenarios": [SCENARIO]})

    assert "Unknown key `scenarios`" in loader.error(scenarios_path="evals")
