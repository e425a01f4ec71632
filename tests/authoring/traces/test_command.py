import json

import pytest

from agentci_core.authoring.traces import records
from agentci_core.cli.ingest import command
from tests.authoring.traces.exports import ANSWER, ASKED, EXPORTS, OPENAI, agent, chat, model, span, tool

AGENT = """
def lookup(order_id):
    raise SystemExit("the real tool ran")

def run(question: str):
    if "A-17" in question:
        return "It travels as " + lookup("A-17")["tracking"]
    return "The doors open at 9."
"""
HOURS = chat("When do you open?", "We open at 9 in the morning.")


@pytest.mark.heavy
def test_ingested_scenarios_pass_the_agent_and_fail_a_broken_one(project):
    project.suite(AGENT, [], scenarios_path="evals")
    later = {"messages": [*OPENAI, *HOURS["messages"]]}
    project.write("traces.json", [*EXPORTS["otlp"], HOURS, later])

    result = project.run("ingest", "traces.json", "--output", "evals/ingested.yml")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (0, "Next: agentci eval")
    written = (project.root / "evals/ingested.yml").read_text()
    assert "Shopbot" not in written
    code, run = project.eval()
    assert (code, len(run["scenarios"])) == (0, 3)

    again = project.run("ingest", "traces.json", "--output", "evals/more.yml")
    assert (again.returncode, again.stderr.splitlines()[-1]) == (0, "There is nothing new.")
    assert [path.read_text() for path in (project.root / "evals").iterdir()] == [written]

    project.write("agent.py", AGENT + "\ndef run(question: str):\n    return 'Sorry, I cannot help.'\n")
    code, run = project.eval()
    assert code == 1
    assert not any(scenario["status"] == "passed" for scenario in run["scenarios"])


def test_a_second_export_adds_only_what_is_new_and_keeps_edits(ingest, project):
    [old] = ingest([HOURS]).scenarios
    project.write("out.json", [old | {"critical": True}])
    result = ingest([chat("Hi"), HOURS, HOURS])
    assert [each.get("critical") for each in result.scenarios] == [True, None]
    assert "1 invocation that had a scenario already" in result.said
    assert ingest([HOURS], "--replace").scenarios == [old]


@pytest.mark.parametrize("scenarios_path", [".", "*.json", ["evals", "{old,out}.json"]], ids=str)
def test_what_another_file_of_the_suite_has_is_not_added_again(ingest, project, scenarios_path):
    ingest([HOURS])
    (project.root / "out.json").rename(project.root / "old.json")
    project.write(".agentci.yml", {"scenarios_path": scenarios_path})

    assert [each["scenario_id"][:3] for each in ingest([chat("Hi"), HOURS]).scenarios] == ["hi-"]


def test_the_same_request_in_two_traces_makes_two_scenarios(ingest):
    scenarios = ingest([span(1, model(ASKED, ANSWER), trace=digit * 32) for digit in "12"]).scenarios
    assert len({scenario["scenario_id"] for scenario in scenarios}) == 2


@pytest.mark.parametrize("name, content", [("out.json", {"name": "my-package"}), ("export.json", HOURS)])
def test_a_file_that_holds_no_scenarios_is_left_alone(ingest, project, name, content):
    path = project.write(name, content)
    assert "--output another" in ingest(project.write("export.json", HOURS), "--output", name).error.fix
    assert json.loads(path.read_text()) == content


def test_secrets_and_personal_data_are_replaced_unless_asked_not_to(ingest, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plainlysecretword")
    private = ["jo.doe@corp.io", "4111 1111 1111 1111", "sk-" + "a1" * 12, "plainlysecretword", "Johanna"]
    spans = [
        span(1, agent(f"{private[0]} here, card {private[1]}", f"Hello Johanna, I used {private[2]}")),
        span(2, tool("find", {"email": private[0]}, {"first_name": "Johanna", "note": private[3]}), parent=1),
    ]
    [scenario] = ingest(spans).scenarios
    assert [text for text in [*private, "doe", "johanna"] if text in json.dumps(scenario)] == []
    assert scenario["tool_mocks"][0]["arguments"]["email"] in scenario["conversation"][0]["content"]
    assert len(ingest(spans, "--no-redact").scenarios) == 1  # its id is known, though it starts otherwise
    kept = json.dumps(ingest(spans, "--no-redact", "--replace").scenarios)
    assert all(text in kept for text in private)


def test_max_picks_what_differs_and_picks_it_again(ingest):
    alike = [chat(f"Where is order {number}?") for number in range(40)]
    rare = [chat("Please cancel my subscription"), {"messages": OPENAI}]
    scenarios = ingest([*alike[:30], *rare, *alike[30:]], "--max", 3).scenarios
    assert {ASKED, "Please cancel my subscription"} < {each["conversation"][0]["content"] for each in scenarios}
    again = ingest([*rare, *alike[::-1]], "--max", 3)
    assert again.scenarios == scenarios
    assert (len(scenarios), "39 invocations that --max left out" in again.said) == (3, True)


@pytest.mark.parametrize(
    "answer, check",
    [
        ("The capital is Oslo, by the sea.", {"any": ["oslo"]}),
        (
            "Open settings, choose billing and press cancel.",
            {"any": ["settings", "choose", "billing", "press", "cancel"]},
        ),
        ("Positive.", {"value": "Positive"}),
        ("Hello! How can I help you today?", {"pattern": r"\S"}),
    ],
)
def test_an_answer_is_checked_without_a_key(ingest, answer, check):
    result = ingest([chat("Name the capital", answer)])
    assert result.scenarios[0]["checks"][0].items() >= check.items()
    assert ("any answer but an empty one passes" in result.said) == ("pattern" in check)


def test_the_scenarios_suit_the_config(ingest):
    [scenario] = ingest(
        [HOURS], "--set", "judges.models=[openai/gpt-4o]", "--set", "agent_model=openai/gpt-4o"
    ).scenarios
    assert ([check["type"] for check in scenario["checks"]], "tool_mocks" in scenario) == (["llm_judge"], False)


def test_arguments_and_results_that_were_not_recorded_are_reported_and_not_imported_as_null(ingest):
    result = ingest([span(1, agent(ASKED, ANSWER)), span(2, tool("lookup"), parent=1)])
    assert result.scenarios[0]["expected_tool_calls"] == [{"name": "lookup"}]
    assert result.scenarios[0]["tool_mocks"] == [{"name": "lookup", "result": "The trace recorded no result."}]
    assert "1 argument list that the trace did not record, so any will pass (first: lookup)" in result.said
    assert "1 tool result that the trace did not record" in result.said


def test_what_is_skipped_is_counted_with_its_reason_and_place(ingest):
    good = [
        HOURS,
        {"level": "info"},
        span(1, {}, trace="1" * 32, start_time="at: noon"),
        span(1, {"http.method": "GET"}, trace="2" * 32),
        span(1, {"gen_ai.operation.name": "chat"}, trace="3" * 32),
        span(1, agent("__REDACTED__"), trace="4" * 32),
        chat([{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "cat.png"}}]),
        HOURS,
    ]
    result = ingest("\n".join(["Server started", *map(json.dumps, good), '{"messages": [{"ro']).encode())
    assert result.said.splitlines()[:-4] == [
        "Skipped 1 line that held no JSON (first: export.jsonl:1).",
        "Skipped 1 record in no known format (first: export.jsonl:3).",
        "Skipped 1 record with a time that is neither ISO 8601 nor a number (first: export.jsonl:4).",
        "Skipped 1 record with broken or cut-off JSON (first: export.jsonl:10).",
        "Skipped 1 record that repeated another.",
        f"Skipped 1 trace with no call of an agent or a model (first: {'2' * 32}).",
        f"Skipped 1 invocation with no message text, as when content capture is off (first: {'3' * 32}).",
        f"Skipped 1 invocation whose request is cut short, hidden, or not one message text (first: {'4' * 32}).",
        result.said.splitlines()[8],
    ]
    assert "1 invocation with an image, a sound or a file in the request" in result.said
    assert len(result.scenarios) == 1


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("empty.json", b"", "1 file with no trace (first: empty.json)"),
        ("cut.json", json.dumps(EXPORTS["jaeger"][0], indent=1)[:300].encode(), "cut-off JSON (first: cut.json:"),
        ("deep.json", b'{"a":' * 5000, "broken or cut-off JSON"),
        ("wide.json", json.dumps(HOURS).encode("utf-16"), "wide.json: is not UTF-8 text"),
        ("half.jsonl", '{"input": "日'.encode()[:-1], "If the file was cut off, delete its last line"),
        ("odd.json", json.dumps(span(1, [7])).encode(), "a field that is not as its format says (first: odd.json:1)"),
        ("plain.gz", b"{}", "is not a whole gzip file"),
        ("table.csv", b"question,answer\nHi,Hello\n", "has no header with an `id`"),
        ("big.json", json.dumps([HOURS] * 500, indent=1).encode(), "the limit for anything but JSON Lines and CSV"),
        ("missing.json", None, "cannot be read: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_usable_is_an_error_that_names_the_cause(ingest, project, monkeypatch, name, content, cause):
    monkeypatch.setattr(records, "_LONGEST", 30_000)
    result = ingest(project.root / name if content is None else content, name=name)
    assert result.error.exit_code == 2
    assert cause in f"{result.said}{result.error}"
    assert not (project.root / "out.json").exists()


def test_more_scenarios_than_anyone_reads_go_to_json_lines_and_stay_known(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("agentci_core.authoring.ingest._MOST_IN_YAML", 2)
    project.write("traces.json", [chat(f"Question {number}") for number in range(3)])
    for flags in ([], [], ["--replace", "--max", "2"]):
        command.main(["traces.json", *flags], standalone_mode=False)
        [written] = project.root.rglob("ingested.*")
        assert (written.suffix, len(written.read_text().splitlines())) == (".jsonl", 2 if flags else 3)


@pytest.mark.heavy
def test_a_short_answer_is_not_found_inside_an_error_or_an_echo(ingest, project):
    answers = {
        "Is it raining?": ("No", "No, it is dry.", "I cannot know"),
        "Is 7 prime? Say yes or no.": ("yes", "**Yes**", "Is 7 prime? Say yes or no."),
        "What is 2+2?": ("4", "It is 4.", "Error 404"),
        "When do you open?": ("We open at 9 in the morning.", "At 9am.", "Error 429"),
        "日本の首都は?": ("日本の首都は東京です。", "東京が首都です。", ""),
    }
    ingest([chat(asked, recorded) for asked, (recorded, _, _) in answers.items()])
    for at, status in ((1, "passed"), (2, "failed")):
        project.write("agent.py", f"def run(question: str): return {answers!r}[question][{at}]")
        _, run = project.eval("--agent", "agent.py", "--scenarios", "out.json")
        assert [each["status"] for each in run["scenarios"]] == [status] * len(answers)


def test_scenarios_with_no_tool_call_run_on_a_bare_model(ingest, project):
    ingest([HOURS])
    code, run = project.eval("--agent", "echo", "--scenarios", "out.json")
    assert (code, run["scenarios"][0]["status"]) == (1, "failed")


@pytest.mark.parametrize(("answer", "code"), [("Ask bob@acme.com now.", 1), ("We open at 9.", 0)])
def test_the_answer_of_a_failure_is_not_expected_but_fails(ingest, project, answer, code):
    said = [{"role": "user", "content": "When do you open?"}, {"role": "assistant", "content": "Ask bob@acme.com now."}]
    [scenario] = ingest([{"messages": said}], "--failures").scenarios
    assert scenario.keys().isdisjoint(("expected", "expected_tool_calls"))
    project.suite(f"def run(question): return {answer!r}", [scenario])
    assert project.eval()[0] == code
