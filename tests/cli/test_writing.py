"""What all commands that write scenarios have in common."""

import json

import pytest
from click.testing import CliRunner

from agentci_core.cli import generate, import_, ingest, record

KEY = "sk-" + "a1" * 12
CHAT = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}
COMMANDS = {
    "ingest": (ingest, "chat.json"),
    "import": (import_, "tests.json"),
    "generate": (generate, "--prompt", "prompt.md"),
    "record": (record, "--", "true"),
}


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.suite("def run(request): return 'Hello'", [], scenarios_path="evals")
    project.write("chat.json", CHAT)
    project.write("tests.json", [{"vars": {"question": KEY}, "assert": [{"type": "contains", "value": "no"}]}])
    project.write("prompt.md", "Never swear.")
    project.write("package.json", {"name": "shop"})

    def invoke(name, *flags):
        module, *words = COMMANDS[name]
        return CliRunner().invoke(module.command, [*flags, *words])

    return invoke


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("file", "flags", "why"),
    [
        ("package.json", ["--append"], "holds no scenarios"),
        (".agentci.yml", ["--replace"], "is a config"),
        ("package.json", ["--append", "--replace"], "contradict"),
    ],
)
def test_a_file_that_is_not_for_scenarios_is_left_as_it_is(run, project, name, file, flags, why):
    before = (project.root / file).read_bytes()
    assert why in run(name, "--output", file, *flags).exception.why
    assert (project.root / file).read_bytes() == before


def test_the_next_command_keeps_the_settings_but_not_their_secrets(run):
    service = '{url: "http://127.0.0.1:9", headers: {Authorization: Bearer opensesame}}'
    said = run("ingest", "--set", f"agent_http={service}", "--set", "timeout=5").stderr
    assert said.endswith("--set timeout=5 --scenarios .agentci/drafts/ingested.yml\n")
    assert "opensesame" not in said


def test_an_imported_secret_is_pointed_out_and_kept_out_of_the_id(run, project):
    said = run("import", "--output", "out.json").stderr
    [scenario] = json.loads((project.root / "out.json").read_text())
    assert "a1a1" not in scenario["scenario_id"] + said
    assert f"looks like a secret is in {scenario['scenario_id']}" in said
