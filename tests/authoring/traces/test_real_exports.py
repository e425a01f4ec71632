"""Exports that real tools wrote, against their model-labelled contents."""

import json

from agentci_core.suite.load import load_suite
from tests.helpers.parts import outside_data


def differences(scenario, label):
    asked = [message["content"].strip() for message in scenario["conversation"] if message["role"] == "user"]
    asked += scenario.get("turns", [])
    answer, start = scenario.get("expected"), label["final_answer_starts_with"]
    calls = [call["name"] for call in scenario.get("expected_tool_calls", ())]
    agreements = {
        "first_user_message": asked[0] == label["first_user_message"].strip(),
        "last_user_message": asked[-1] == label.get("last_user_message", asked[-1]),
        "user_turns": len(asked) == label.get("user_turns", len(asked)),
        "tool_calls": calls == label.get("top_level_tool_calls", label["tool_calls"]),
        "mocks": {mock["name"] for mock in scenario["tool_mocks"]} == set(calls),
        "answer": label["final_answer_contains"] in (answer or "")
        if "final_answer_contains" in label
        else (answer or "").strip().startswith(start or "") and bool(answer) == bool(start),
        "roles": {message["role"] for message in scenario["conversation"]} <= {"user", "assistant"},
    }
    return [what for what, agrees in agreements.items() if not agrees]


def test_every_real_export_gives_the_scenarios_that_it_holds(ingest, project):
    folder = outside_data("traces")
    wrong = {}
    for name, file in json.loads((folder / "expected.json").read_text())["files"].items():
        (project.root / "out.json").unlink(missing_ok=True)
        result = ingest(folder / name, "--no-redact")
        labels = [label for label in file["invocations"] if label["first_user_message"]]
        if len(result.scenarios) != len(labels):
            wrong[name] = result.said
        elif labels:
            found = [differences(*pair) for pair in zip(result.scenarios, labels, strict=True)]
            wrong |= {name: found} if any(found) else {}
            suite = load_suite(None, {"agent_entry": __file__, "scenarios_path": "out.json"})
            assert len(suite.cases) == file["invocation_count"]
        else:
            assert f"{file['invocation_count']} invocations with no message text" in result.said
            assert result.error.exit_code == 2
    assert wrong == {}
