"""A team's own sheet, as the suite loader reads it."""

import pytest

from agentci_core.support.errors import InputError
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


@pytest.mark.parametrize("cell", ["cannot, unable", "cannot;unable", "cannot\nunable", "a | b", "a / b", "不能、无法"])
def test_a_list_of_forbidden_words_is_not_taken_for_one_text(loader, cell):
    with pytest.raises(InputError, match="could be one text or several"):
        loader.suite(f'input,not_contains\nHi,"{cell}"', name="s.csv")


@pytest.mark.parametrize(
    ("cell", "texts"),
    [
        ('["cannot", "unable"]', ["cannot", "unable"]),
        ('["Sorry, no"]', ["Sorry, no"]),
        *((text, [text]) for text in ("$1,000", "[redacted]", "Sorry,", "and/or")),
    ],
)
def test_each_forbidden_text_is_a_check(loader, cell, texts):
    scenario = loader.scenario(f"input\tnot_contains\nHi\t{cell}", name="s.tsv")
    assert [(check.value, check.negate) for check in scenario.checks] == [(text, True) for text in texts]


@pytest.mark.parametrize("title", ["Banned", "Avoid", "Excludes", "Do not say", "Blocklist", "Option A", "Article"])
def test_a_column_of_forbidden_words_or_of_the_question_is_no_label(loader, title):
    with pytest.raises(InputError, match=f"Unknown column `{title}`"):
        loader.suite(f"input,contains,{title}\nHi,refund,cannot", name="s.csv")


@pytest.mark.parametrize("row", ["Hi, can I return it?,Yes", "When?,Yes, you can"])
def test_a_split_sentence_is_refused_even_if_its_cells_fit_the_header(loader, row):
    with pytest.raises(InputError, match="seems to split a sentence"):
        loader.suite(f"input,contains,notes\n{row}", name="s.csv")


@pytest.mark.parametrize("row", ['"Hi, you",Yes,ok', '"Hi, you", Yes, ok', '"Hi, you", "Yes",ok'])
def test_quoted_commas_and_evenly_spaced_cells_are_read(loader, row):
    scenario = loader.scenario(f"input,contains,notes\n{row}", name="s.csv")
    assert (scenario.prompt, scenario.checks[0].value) == ("Hi, you", "Yes")
