import json
import re

import pytest
from click.testing import CliRunner

from agentci_core.cli.import_ import command
from agentci_core.suite.load import load_suite
from tests.helpers.project import statuses

CONFIG = """\
    prompts: ['Say {{word}}']
    tests:
      - description: agrees
        vars: {word: 'yes'}
        assert:
          - {type: contains, value: 'yes'}
          - {type: javascript, value: 'require("fs").writeFileSync("ran", "")'}
      - description: refuses
        vars: {word: 'yes'}
        assert: [{type: contains, value: 'no'}]
      - vars: {word: nothing}
"""


@pytest.mark.heavy
def test_the_rest_is_written_and_runs_and_nothing_is_overwritten_unasked(project):
    project.write("p.yaml", CONFIG)
    output = project.root / "out.json"
    result = project.run("import", "p.yaml", "--output", "out.json")
    assert result.returncode == 1
    assert "p.yaml:7: assertion javascript: It is code" in result.stderr
    assert "p.yaml:11: test: It has nothing to check" in result.stderr
    code, run = project.eval("--agent", "echo", "--scenarios", "out.json")
    agrees, refuses = statuses(run).values()
    assert (code, agrees) == (1, "passed")
    assert refuses != agrees

    edited = output.read_text().replace('"no"', '"Say"')
    output.write_text(edited)
    assert project.run("import", "p.yaml", "--output", "out.json").returncode == 2
    assert project.run("import", "p.yaml", "--output", "p.yaml", "--replace").returncode == 2
    assert output.read_text() == edited
    project.run("import", "p.yaml", "--output", "out.json", "--append", "--rubric", "Is kind")
    *kept, added = json.loads(output.read_text())
    assert (kept, added["rubric"]) == (json.loads(edited), "Is kind")


def test_a_named_format_and_a_whole_conversion_exit_with_0(project):
    project.write("t.jsonl", '{"query": "Hi"}')
    project.write("out.yml", "old")
    result = project.run("import", "t.jsonl", "-o", "out.yml", "--format", "promptfoo", "--rubric", "Ok", "--replace")
    assert (result.returncode, "Wrote 1 scenario from promptfoo" in result.stderr) == (0, True)
    assert "input: Hi" in (project.root / "out.yml").read_text()


def dataset(word):
    return {"cases": [{"name": "simple", "inputs": word, "expected_output": word}], "evaluators": ["EqualsExpected"]}


@pytest.mark.parametrize("scenarios_path", ["evals", "evals/*.json", ["other", "evals"]], ids=str)
def test_a_namesake_in_another_file_of_the_suite_is_kept_under_a_longer_id(project, monkeypatch, scenarios_path):
    monkeypatch.chdir(project.root)
    project.write(".agentci.yml", {"agent_model": "echo", "scenarios_path": scenarios_path})
    project.write("other/empty.json", [])

    for word, flags in ("a", []), ("b", []), ("a", ["--append"]), ("b", ["--append"]), ("a", ["--replace"]):
        project.write(f"{word}.yaml", dataset(word))
        assert not CliRunner().invoke(command, [f"{word}.yaml", "-o", f"evals/{word}.json", *flags]).exception

    first, second = (case.scenario for case in load_suite(None).cases)
    assert (first.scenario_id, first.opening, second.opening) == ("simple", "a", "b")
    assert re.fullmatch("simple-[0-9a-f]{6}", second.scenario_id)


@pytest.mark.parametrize(
    ("config", "source", "output"),
    [
        ("scenarios_path: evals", "b.yaml", "apart.json"),
        ("scenarios_path: [evals, '!evals/b.json']", "b.yaml", "evals/b.json"),
        ("scenarios_path: evals", "evals/a.json", "evals/b.json"),
        ("scenarios_path: [", "b.yaml", "evals/b.json"),
    ],
    ids=["outside the suite", "excluded", "its own source", "broken config"],
)
def test_an_id_that_will_not_be_in_a_suite_twice_stays(project, monkeypatch, config, source, output):
    monkeypatch.chdir(project.root)
    project.write(".agentci.yml", config)
    project.write("b.yaml", dataset("b"))
    project.write("evals/a.json", {"scenario_id": "simple", "conversation": [{"role": "user", "content": "a"}]})

    CliRunner().invoke(command, [source, "-o", output, "--rubric", "Is kind"], catch_exceptions=False)

    assert [each["scenario_id"] for each in json.loads((project.root / output).read_text())] == ["simple"]
