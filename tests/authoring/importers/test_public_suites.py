"""Suites from public repositories."""

import pytest

from tests.helpers.parts import outside_data
from tests.helpers.project import statuses


@pytest.mark.parametrize(
    ("file", "checked", "unchecked", "listed"),
    [
        ("promptfoo-insurance-classification/promptfooconfig.yaml", 68, 0, 1),
        ("promptfoo-jsonl/promptfooconfig.yaml", 2, 0, 0),
        ("promptfoo-lookagain/promptfooconfig.yaml", 11, 0, 0),
        ("promptfoo-multi-turn/promptfooconfig.yaml", 0, 3, 0),
        ("promptfoo-rag-end-to-end/promptfooconfig_end_to_end.yaml", 0, 100, 100),
        ("promptfoo-scenarios/promptfooconfig.yaml", 18, 0, 0),
        ("promptfoo-self-grading/promptfooconfig.yaml", 20, 0, 1),
        ("promptfoo-self-grading/tests.csv", 10, 0, 0),
        ("promptfoo-simple-csv/promptfooconfig.yaml", 8, 0, 0),
        ("promptfoo-text-to-sql/promptfooconfig.yaml", 5, 2, 7),
        ("adk-brand-search-legacy/eval_data1.evalset.json", 1, 0, 2),
        ("adk-customer-service-legacy/full_conversation.test.json", 1, 0, 2),
        ("adk-order-query/order_query.test.json", 1, 0, 1),
        ("deepeval-goldens/convo_goldens.json", 15, 0, 0),
        ("deepeval-goldens/goldens.csv", 15, 0, 0),
        ("deepeval-goldens/goldens.json", 15, 0, 0),
        ("pydantic-evals-time-range/time_range_v2.yaml", 10, 0, 13),
    ],
)
def test_each_is_detected_imported_and_loaded(imported, file, checked, unchecked, listed):
    result = imported(outside_data(f"suites/{file}"), rubric="Is helpful")
    assert file.startswith(result.format)
    bare = sum(draft.get("rubric") == "Is helpful" for draft in result.drafts)
    assert (len(result.scenarios) - bare, bare, len(result.problems)) == (checked, unchecked, listed)
    assert all(problem.place.line for problem in result.problems)


def test_a_suite_written_for_an_echo_passes_with_one(imported, project):
    imported(outside_data("suites/promptfoo-jsonl/promptfooconfig.yaml"))
    code, run = project.eval("--agent", "echo", "--scenarios", "imported.json")
    assert (code, len(statuses(run))) == (0, 2)


def test_an_adk_conversation_passes_only_with_its_calls(imported, project):
    [draft] = imported(outside_data("suites/adk-order-query/order_query.test.json")).drafts
    for turn in draft["turns"]:  # the judge's part is not under test
        del turn["expected"], turn["checks"][1:]
    project.write("imported.json", [draft])
    calls = {
        turn["input"]: [call | {"arguments": call["arguments"]["$exact"]} for call in turn["expected_tool_calls"]]
        for turn in draft["turns"]
    }
    for made, code in ((f"{calls!r}[question]", 0), ("[]", 1)):
        project.write("agent.py", f"def run(question): return {{'response': 'Done', 'tool_calls': {made}}}")
        assert project.eval("--agent", "agent.py", "--scenarios", "imported.json")[0] == code
